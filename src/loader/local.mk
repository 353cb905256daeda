noinst_LIBRARIES += libbuilds.a
libbuilds_a_SOURCES = src/loader/builds.c src/loader/builds.h

if HAVE_MPI
bin_PROGRAMS += mpitrace-merge
mpitrace_merge_SOURCES = src/loader/merge_main.c
mpitrace_merge_LDADD = libbuilds.a

# To Automake a shared object is a program: there is no version to keep, and so no need for Libtool.
# The two differ only in their sonames.
shareddir = $(libdir)
shared_PROGRAMS = libmpitrace.so libmpitrace_below.so
loader_sources = \
	src/loader/asan.c src/loader/asan.h \
	src/loader/causes.c src/loader/causes.h \
	src/loader/handle.c src/loader/handle.h \
	src/loader/link_names.c \
	src/loader/loader.c \
	src/loader/marks.c src/loader/marks.h \
	src/loader/mpi_library.c src/loader/mpi_library.h \
	src/loader/object.c src/loader/object.h \
	src/loader/openshmem.c src/loader/openshmem.h \
	src/loader/patch.c src/loader/patch.h \
	src/loader/plugin.h \
	src/loader/redirect.c src/loader/redirect.h \
	src/loader/signals.c src/loader/signals.h
loader_libraries = libbuilds.a libtracer.a libsettings.a libformat.a -ldl
loader_ldflags = -shared -Wl,-soname,$(@F),--no-undefined,-z,nodelete
libmpitrace_so_SOURCES = $(loader_sources)
libmpitrace_so_LDADD = $(loader_libraries)
libmpitrace_so_LDFLAGS = $(loader_ldflags)
libmpitrace_below_so_SOURCES = $(loader_sources)
libmpitrace_below_so_LDADD = $(loader_libraries)
libmpitrace_below_so_LDFLAGS = $(loader_ldflags)
endif
