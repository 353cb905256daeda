# The libraries that programs load or link. MPICC builds them, for its MPI.
CC = $(MPICC)
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/src -I$(top_srcdir)/include
# With -fexceptions a call is closed when a C++ exception or a cancellation leaves it.
AM_CFLAGS = $(WARNING_CFLAGS) -Wno-deprecated-declarations -pthread -fPIC -fvisibility=hidden \
	-fexceptions $(HOT_CFLAGS)
ARFLAGS = cr

generator = \
	generator/__main__.py generator/body.py generator/c_binding.py generator/definitions.py \
	generator/fortran_binding.py generator/installed.py generator/table.py
generated = functions.h functions.c c_entries.c below_entries.c fortran_entries.c
EXTRA_DIST = calls.txt $(generator)
if HAVE_MPI
BUILT_SOURCES = $(generated)
endif
CLEANFILES = $(generated) generated.stamp

$(generated): generated.stamp ;
generated.stamp: calls.txt mpi_api.h $(generator) $(top_builddir)/config.status
	$(AM_V_GEN)$(PYTHON) -B $(srcdir)/generator generate --mpicc "$(MPICC) $(CPPFLAGS)" \
		--mpifc "$(MPIFC)" && touch $@

# Each source is compiled once. The three libraries differ in where they forward to.
noinst_LIBRARIES = libcommon.a libentries.a liblinked.a
libcommon_a_SOURCES = \
	api.c cancels.c cancels.h claims.c claims.h stand_ins.c stand_ins.h unrecorded.c unrecorded.h \
	datatypes.c datatypes.h groups.c groups.h handles.h lookup.h mismatch.c mismatch.h mpi_api.h \
	objects.c objects.h polled.h requests.c requests.h terms.c terms.h wrapper.c wrapper.h \
	mpi_collective_wrappers.c mpi_collective_wrappers.h \
	mpi_comm_wrappers.c mpi_comm_wrappers.h \
	mpi_init_wrappers.c mpi_init_wrappers.h \
	mpi_io_wrappers.c mpi_io_wrappers.h \
	mpi_p2p_wrappers.c mpi_p2p_wrappers.h \
	mpi_request_wrappers.c mpi_request_wrappers.h \
	mpi_rma_wrappers.c mpi_rma_wrappers.h
nodist_libcommon_a_SOURCES = functions.c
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
CLEANFILES += core.o below_wrappers.o below.names static.names libmpitrace.a

# To Automake a shared object is a program: there is no version to keep, and so no need for Libtool.
shareddir = $(libdir)
shared_PROGRAMS = libmpitrace.so libmpitrace_below.so
AM_LDFLAGS = -shared -Wl,-soname,$(@F),--no-undefined,-z,nodelete
LIBS += -ldl

libmpitrace_so_SOURCES = lookup_next.c
libmpitrace_so_LDADD = $(libentries_a_OBJECTS) core.o
libmpitrace_so_DEPENDENCIES = $(libmpitrace_so_LDADD)

libmpitrace_below_so_SOURCES = below.c below.h
nodist_libmpitrace_below_so_SOURCES = below_entries.c
libmpitrace_below_so_LDADD = below_wrappers.o core.o
below_wrappers.o: c_entries.o
	$(AM_V_GEN)$(NM) -gP --defined-only $< | awk '/^MPI_/ { print $$1, "P" $$1 }' >below.names
	$(AM_V_at)$(OBJCOPY) --redefine-syms=below.names $< $@

# In an archive nothing is hidden, so the internal names get a prefix that no program uses.
staticdir = $(libdir)
static_DATA = libmpitrace.a
libmpitrace.a: $(libentries_a_OBJECTS) $(liblinked_a_OBJECTS) core.o
	$(AM_V_GEN)rm -f $@.tmp && $(AR) $(ARFLAGS) $@.tmp $^
	$(AM_V_at)$(NM) -gP --defined-only $^ | \
		awk 'NF > 1 && $$1 !~ /^(mpi|MPI|_)|\./ { print $$1, "mpitrace__" $$1 }' >static.names
	$(AM_V_at)$(OBJCOPY) --redefine-syms=static.names $@.tmp $@ && $(RANLIB) $@ && rm $@.tmp
