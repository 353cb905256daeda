if HAVE_CMOCKA
unit_programs = \
	tests/unit/test_alignment \
	tests/unit/test_cache \
	tests/unit/test_chunk \
	tests/unit/test_clock_map \
	tests/unit/test_definitions \
	tests/unit/test_poll_runs \
	tests/unit/test_handles \
	tests/unit/test_memo \
	tests/unit/test_names \
	tests/unit/test_sync \
	tests/unit/test_patches \
	tests/unit/test_records \
	tests/unit/test_settings \
	tests/unit/test_sieve \
	tests/unit/test_spill_list \
	tests/unit/test_sorter \
	tests/unit/test_table \
	tests/unit/test_time_text \
	tests/unit/test_totals \
	tests/unit/test_unwind \
	tests/unit/test_varint \
	tests/unit/test_wait_log
check_PROGRAMS += $(unit_programs)
TESTS = $(unit_programs)
AM_CPPFLAGS += $(CMOCKA_CFLAGS)

# Each is built from the source of its own name, and linked with these.
LDADD = libmerger.a libreader.a libsettings.a libformat.a $(LIBDW_LIBS) $(ZSTD_LIBS) $(GLIB_LIBS) \
	$(XXHASH_LIBS) $(CMOCKA_LIBS)

tests_unit_test_unwind_SOURCES = tests/unit/test_unwind.c src/tracer/frame_rules.c \
	src/tracer/memo.c src/tracer/modules.c src/tracer/system.c src/tracer/unwind.c

tests_unit_test_sieve_LDADD = libstats.a $(LDADD)
tests_unit_test_wait_log_LDADD = libstats.a $(LDADD)

# scripts/test reads this, to run the programs and count their tests.
unit-programs.list: $(unit_programs) Makefile
	$(AM_V_GEN)printf '%s\n' $(unit_programs) >$@
endif

CLEANFILES += unit-programs.list
EXTRA_DIST += tests/unit/codec.h tests/unit/unit.h
