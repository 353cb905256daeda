# The tracer for the MPI of MPICC: as the loader's plug-in, and as an archive to link with.
CC = $(MPICC)
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/src -I$(top_srcdir)/include
# With -fexceptions a call is closed when a C++ exception or a cancellation leaves it.
AM_CFLAGS = $(WARNING_CFLAGS) -Wno-deprecated-declarations -pthread -fPIC -fvisibility=hidden \
	-fexceptions $(HOT_CFLAGS)
ARFLAGS = cr

generator = \
	generator/__main__.py generator/body.py generator/c_binding.py generator/definitions.py \
	generator/entry_table.py generator/fortran_binding.py generator/installed.py \
	generator/openshmem.py generator/table.py
generated = functions.h functions.c c_entries.c entry_points.c fortran_entries.c
if OPENSHMEM
generated += openshmem_functions.h openshmem_functions.c openshmem_entries.c \
	openshmem_entry_points.c
generator_options = --openshmem="$(OPENSHMEM_LIBS)"
endif
EXTRA_DIST = calls.txt openshmem.txt plugin.map $(generator)
if HAVE_MPI
BUILT_SOURCES = $(generated)
endif
CLEANFILES = $(generated) generated.stamp

$(generated): generated.stamp ;
generated.stamp: calls.txt openshmem.txt mpi_api.h openshmem_api.h $(generator) \
		$(top_builddir)/config.status
	$(AM_V_GEN)$(PYTHON) -B $(srcdir)/generator generate --mpicc "$(MPICC) $(CPPFLAGS)" \
		--mpifc "$(MPIFC)" $(generator_options) && touch $@

# Each source is compiled once. The libraries differ in their functions, and in where they forward to.
noinst_LIBRARIES = libcommon.a libentries.a libfunctions.a liblinked.a
libcommon_a_SOURCES = \
	api.c cancels.c cancels.h deferred.c deferred.h handles.c \
	stand_ins.c stand_ins.h unrecorded.c unrecorded.h untimed.h \
	datatypes.c datatypes.h groups.c groups.h handles.h lookup.h mpi_api.h openshmem_api.h \
	neighbors.c neighbors.h objects.c objects.h requests.c requests.h terms.c terms.h wrapper.c wrapper.h \
	mpi_collective_wrappers.c mpi_collective_wrappers.h \
	mpi_comm_wrappers.c mpi_comm_wrappers.h \
	mpi_init_wrappers.c mpi_init_wrappers.h \
	mpi_io_wrappers.c mpi_io_wrappers.h \
	mpi_p2p_wrappers.c mpi_p2p_wrappers.h \
	mpi_request_wrappers.c mpi_request_wrappers.h \
	mpi_rma_wrappers.c mpi_rma_wrappers.h
libfunctions_a_SOURCES =
nodist_libfunctions_a_SOURCES = functions.c
libentries_a_SOURCES =
nodist_libentries_a_SOURCES = c_entries.c
liblinked_a_SOURCES = lookup_linked.c
if FORTRAN
libentries_a_SOURCES += fortran.c fortran.h
nodist_libentries_a_SOURCES += fortran_entries.c
liblinked_a_SOURCES += lookup_linked_fortran.c
endif

core = libcommon.a \
	$(top_builddir)/libtracer.a $(top_builddir)/libsettings.a $(top_builddir)/libformat.a
core.o: $(core)
	$(AM_V_GEN)$(LD) -r -o $@ --whole-archive $(core)
CLEANFILES += core.o static.names libmpitrace.a

# To Automake a shared object is a program: there is no version to keep, and so no need for Libtool.
tracerdir = $(libdir)/$(build_folder)
tracer_PROGRAMS = tracer.so
tracer_so_SOURCES = plugin.c plugin.h
nodist_tracer_so_SOURCES = entry_points.c
tracer_so_LDFLAGS = -shared -Wl,--as-needed,--no-undefined,-z,nodelete \
	-Wl,--version-script=$(srcdir)/plugin.map
tracer_so_LDADD = $(libentries_a_OBJECTS) $(libfunctions_a_OBJECTS) core.o
tracer_so_DEPENDENCIES = $(tracer_so_LDADD) plugin.map
LIBS += -ldl

# Only a process that has OpenSHMEM loads this one, so no other pays for its many functions.
if OPENSHMEM
openshmemdir = $(tracerdir)/$(openshmem_soname)
openshmem_PROGRAMS = openshmem/tracer.so
openshmem_tracer_so_SOURCES = plugin.c plugin.h openshmem_wrappers.c openshmem_wrappers.h
nodist_openshmem_tracer_so_SOURCES = \
	openshmem_functions.c openshmem_entries.c openshmem_entry_points.c
openshmem_tracer_so_LDFLAGS = $(tracer_so_LDFLAGS)
openshmem_tracer_so_LDADD = $(libentries_a_OBJECTS) core.o $(OPENSHMEM_LIBS)
openshmem_tracer_so_DEPENDENCIES = $(libentries_a_OBJECTS) core.o plugin.map
endif

# In an archive nothing is hidden, so the internal names get a prefix that no program uses.
tracer_DATA = libmpitrace.a $(top_builddir)/share/build.txt
libmpitrace.a: $(libentries_a_OBJECTS) $(libfunctions_a_OBJECTS) $(liblinked_a_OBJECTS) core.o
	$(AM_V_GEN)rm -f $@.tmp && $(AR) $(ARFLAGS) $@.tmp $^
	$(AM_V_at)$(NM) -gP --defined-only $^ | \
		awk 'NF > 1 && $$1 !~ /^(mpi|MPI|_)|\./ { print $$1, "mpitrace__" $$1 }' >static.names
	$(AM_V_at)$(OBJCOPY) --redefine-syms=static.names $@.tmp $@ && $(RANLIB) $@ && rm $@.tmp

buildpkgconfigdir = $(libdir)/pkgconfig
buildpkgconfig_DATA = mpitrace-$(build_name).pc
CLEANFILES += $(buildpkgconfig_DATA)
mpitrace-$(build_name).pc: $(top_builddir)/share/build.pc
	$(AM_V_GEN)cp -f $< $@

# The archive's plain name stays with the first build in a prefix, or with its successor.
install-data-hook:
	cd '$(DESTDIR)$(libdir)' && case $$(readlink -e libmpitrace.a) in \
		*/$(dir $(build_folder))*) ;; */mpitrace/*/*/libmpitrace.a) test ! -L libmpitrace.a || exit 0;; \
	esac && ln -sfn '$(build_folder)/libmpitrace.a' libmpitrace.a
