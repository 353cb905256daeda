# What mpitrace-merge needs too.
noinst_LIBRARIES += libcli.a
libcli_a_SOURCES = src/cli/cli.c src/cli/cli.h src/cli/cut.c src/cli/cut.h \
	src/cli/report.c src/cli/report.h

bin_PROGRAMS += mpitrace
mpitrace_SOURCES = \
	src/cli/calls.c src/cli/calls.h \
	src/cli/compare.c \
	src/cli/dump.c src/cli/dump_line.c src/cli/dump_line.h \
	src/cli/environment.c src/cli/environment.h \
	src/cli/formats.c src/cli/formats.h \
	src/cli/info.c \
	src/cli/job.c src/cli/job.h \
	src/cli/launch.c src/cli/launch.h \
	src/cli/main.c \
	src/cli/merge.c \
	src/cli/no_run.c src/cli/no_run.h \
	src/cli/pack.c \
	src/cli/preload.c src/cli/preload.h \
	src/cli/present.c src/cli/present.h \
	src/cli/process.c src/cli/process.h \
	src/cli/run.c \
	src/cli/stats.c \
	src/cli/status.c \
	src/cli/watch.c src/cli/watch.h \
	src/cli/watchdog.c src/cli/watchdog.h \
	src/cli/witness.c src/cli/witness.h
mpitrace_LDADD = libcli.a libmerger.a libstats.a libreader.a libbuilds.a libsettings.a \
	libformat.a $(OTF2_LIBS) $(JANSSON_LIBS) $(LIBDW_LIBS) $(ZSTD_LIBS) $(GLIB_LIBS) $(XXHASH_LIBS) -lm
