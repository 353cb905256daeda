# The merger that runs as an MPI job. MPICC builds it, and bin/mpitrace-merge starts it.
CC = $(MPICC)
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/src -I$(top_srcdir)/include \
	$(OTF2_CFLAGS) $(GLIB_CFLAGS) $(JANSSON_CFLAGS)
AM_CFLAGS = $(WARNING_CFLAGS) -pthread

mergerdir = $(libdir)/$(build_folder)
merger_PROGRAMS = mpitrace-merge
mpitrace_merge_SOURCES = main.c processes.c processes.h
mpitrace_merge_LDADD = $(top_builddir)/libcli.a $(top_builddir)/libmerger.a \
	$(top_builddir)/libstats.a $(top_builddir)/libreader.a \
	$(top_builddir)/libsettings.a $(top_builddir)/libformat.a \
	$(OTF2_LIBS) $(JANSSON_LIBS) $(LIBDW_LIBS) $(ZSTD_LIBS) $(GLIB_LIBS) $(XXHASH_LIBS)
