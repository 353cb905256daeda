noinst_PROGRAMS = tests/synthetic/write-run
tests_synthetic_write_run_SOURCES = \
	tests/synthetic/main.c \
	tests/synthetic/patterns.c tests/synthetic/patterns.h \
	tests/synthetic/writer.c tests/synthetic/writer.h
tests_synthetic_write_run_LDADD = libformat.a $(GLIB_LIBS) -lm
