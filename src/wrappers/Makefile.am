# The libraries that programs load or link. MPICC builds them, for its MPI.
CC = $(MPICC)
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/src -I$(top_srcdir)/include
# With -fexceptions a call is closed when a C++ exception or a cancellation leaves it.
AM_CFLAGS = $(WARNING_CFLAGS) -Wno-deprecated-declarations -pthread -fPIC -fvisibility=hidden \
	-fexceptions
ARFLAGS = cr

generator = \
	generator/__main__.py generator/body.py generator/c_binding.py generator/definitions.py \
	generator/fortran_binding.py generator/installed.py generator/table.py
generated = functions.h functions.c c_entries.c fortran_entries.c
EXTRA_DIST = calls.txt $(generator)
BUILT_SOURCES = $(generated)
CLEANFILES = $(generated) generated.stamp

$(generated): generated.stamp ;
generated.stamp: calls.txt mpi_api.h $(generator) $(top_builddir)/config.status
	$(AM_V_GEN)$(PYTHON) -B $(srcdir)/generator generate --mpicc "$(MPICC) $(CPPFLAGS)" \
		--mpifc "$(MPIFC)" && touch $@

common = \
	datatypes.c datatypes.h groups.c groups.h handles.h lookup.h mpi_api.h objects.c objects.h \
	requests.c requests.h terms.c terms.h wrapper.c wrapper.h \
	mpi_collective_wrappers.c mpi_collective_wrappers.h \
	mpi_comm_wrappers.c mpi_comm_wrappers.h \
	mpi_init_wrappers.c mpi_init_wrappers.h \
	mpi_io_wrappers.c mpi_io_wrappers.h \
	mpi_p2p_wrappers.c mpi_p2p_wrappers.h \
	mpi_request_wrappers.c mpi_request_wrappers.h \
	mpi_rma_wrappers.c mpi_rma_wrappers.h
below = $(top_builddir)/libtracer.a $(top_builddir)/libsettings.a $(top_builddir)/libformat.a

# To Automake a shared object is a program: there is no version to keep, and so no need for Libtool.
sharedlibdir = $(libdir)
sharedlib_PROGRAMS = libmpitrace.so
libmpitrace_so_SOURCES = $(common) lookup_next.c
nodist_libmpitrace_so_SOURCES = functions.c c_entries.c
libmpitrace_so_LDFLAGS = -shared -Wl,-soname,libmpitrace.so,--no-undefined,-z,nodelete
libmpitrace_so_LDADD = $(below) -ldl

if FORTRAN
libmpitrace_so_SOURCES += fortran.c fortran.h
nodist_libmpitrace_so_SOURCES += fortran_entries.c
endif
