# scripts/fuzz builds this, with Clang.
EXTRA_PROGRAMS = tests/fuzz/fuzz-run
tests_fuzz_fuzz_run_SOURCES = tests/fuzz/fuzz_run.c tests/fuzz/unpack.c tests/fuzz/unpack.h
tests_fuzz_fuzz_run_LDFLAGS = -fsanitize=fuzzer
tests_fuzz_fuzz_run_LDADD = $(mpitrace_LDADD)
