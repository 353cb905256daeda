# All that needs no MPI is built here, from each folder's local.mk. MPICC builds the subfolders.
SUBDIRS = .
if HAVE_MPI
SUBDIRS += src/wrappers src/cli/mpi
endif

AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/src -I$(top_srcdir)/include \
	$(XXHASH_CFLAGS) $(OTF2_CFLAGS) $(GLIB_CFLAGS) $(JANSSON_CFLAGS) $(LIBDW_CFLAGS) \
	$(ZSTD_CFLAGS) $(PAPI_CFLAGS)
AM_CFLAGS = $(WARNING_CFLAGS) -pthread -fPIC -fvisibility=hidden $(HOT_CFLAGS)
ARFLAGS = cr

bin_PROGRAMS =
check_PROGRAMS =
noinst_LIBRARIES = libreader.a
libreader_a_SOURCES =
CLEANFILES =

# tests/test_install.py holds what is distributed against what Git tracks.
EXTRA_DIST = .ci .clang-format .clang-tidy .flake8 .gitignore .shellcheckrc pytest.ini \
	docs examples bench scripts \
	$(wildcard $(srcdir)/tests/*.py) tests/fixtures tests/fuzz/to_input.py tests/programs tests/workloads
dist-hook:
	find '$(distdir)' -name __pycache__ -prune -exec rm -r {} +

include src/format/local.mk
include src/settings/local.mk
include src/base/local.mk
include src/run/local.mk
include src/replay/local.mk
include src/sync/local.mk
include src/engine/local.mk
include src/clocks/local.mk
include src/loader/local.mk
include src/merger/local.mk
include src/stats/local.mk
include src/cli/local.mk
if HAVE_MPI
include include/local.mk
include src/tracer/local.mk
endif
include share/local.mk
include share/paraver/local.mk
include share/report/local.mk
include tests/fuzz/local.mk
include tests/synthetic/local.mk
include tests/unit/local.mk
