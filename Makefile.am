# All that needs no MPI is built here, from each folder's local.mk. MPICC builds the subfolders.
SUBDIRS = . src/wrappers src/merger/mpi

AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/src -I$(top_srcdir)/include \
	$(XXHASH_CFLAGS) $(OTF2_CFLAGS) $(GLIB_CFLAGS) $(JANSSON_CFLAGS) $(LIBDW_CFLAGS) $(PAPI_CFLAGS)
AM_CFLAGS = $(WARNING_CFLAGS) -pthread -fPIC -fvisibility=hidden $(HOT_CFLAGS)
ARFLAGS = cr

bin_PROGRAMS =
check_PROGRAMS =
noinst_LIBRARIES =
EXTRA_DIST =
CLEANFILES =

include include/local.mk
include src/format/local.mk
include src/settings/local.mk
include src/tracer/local.mk
include src/reader/local.mk
include src/merger/local.mk
include src/stats/local.mk
include src/cli/local.mk
include share/paraver/local.mk
include tests/fuzz/local.mk
include tests/synthetic/local.mk
include tests/unit/local.mk
