noinst_LIBRARIES += libstats.a
libstats_a_SOURCES = \
	src/stats/bins.c src/stats/bins.h \
	src/stats/causes/blame.c src/stats/causes/blame.h \
	src/stats/causes/causes.c src/stats/causes/causes.h \
	src/stats/causes/diffuse.c src/stats/causes/diffuse.h \
	src/stats/causes/gain.c src/stats/causes/gain.h \
	src/stats/causes/log.c src/stats/causes/log.h \
	src/stats/causes/logger.c src/stats/causes/logger.h \
	src/stats/causes/path.c src/stats/causes/path.h \
	src/stats/causes/pieces.c src/stats/causes/pieces.h \
	src/stats/causes/rerun.c src/stats/causes/rerun.h \
	src/stats/causes/words.c src/stats/causes/words.h \
	src/stats/causes/code.h \
	src/stats/compare/comparison.c src/stats/compare/comparison.h \
	src/stats/compare/digest.c src/stats/compare/digest.h \
	src/stats/compare/json.c \
	src/stats/compare/page.c \
	src/stats/compare/plots.c src/stats/compare/plots.h \
	src/stats/compare/render.h \
	src/stats/compare/tables.c src/stats/compare/tables.h \
	src/stats/compare/text.c \
	src/stats/compare/verdict.c src/stats/compare/verdict.h \
	src/stats/profile/cause_sheets.c \
	src/stats/focus.c src/stats/focus.h \
	src/stats/profile/accumulator.h \
	src/stats/profile/call_counts.c src/stats/profile/call_counts.h \
	src/stats/profile/calls.c \
	src/stats/profile/counters.c \
	src/stats/profile/hottest.c src/stats/profile/hottest.h \
	src/stats/profile/intervals.c src/stats/profile/intervals.h \
	src/stats/profile/profile.c src/stats/profile/profile.h \
	src/stats/profile/ranks.c \
	src/stats/profile/regions.c \
	src/stats/profile/timing.c src/stats/profile/timing.h \
	src/stats/profile/traffic.c \
	src/stats/profile/tree.c src/stats/profile/tree.h \
	src/stats/profile/usage.h \
	src/stats/profile/waiting.c \
	src/stats/profile/windows.c \
	src/stats/render/json.c \
	src/stats/render/render.h \
	src/stats/samples/cores.c \
	src/stats/samples/excess.c src/stats/samples/excess.h \
	src/stats/samples/functions.c \
	src/stats/samples/sampled.c src/stats/samples/sampled.h \
	src/stats/samples/sums.c src/stats/samples/sums.h \
	src/stats/samples/threads.c \
	src/stats/sheet/sheet.c src/stats/sheet/sheet.h \
	src/stats/sheet/sheet_text.c \
	src/stats/sheet/terminal.c src/stats/sheet/terminal.h \
	src/stats/render/text.c \
	src/stats/report/json.c src/stats/report/json.h \
	src/stats/report/report.c src/stats/report/report.h \
	src/stats/report/sources.c src/stats/report/sources.h \
	src/stats/report/tables.c src/stats/report/tables.h \
	src/stats/report/timeline.c src/stats/report/timeline.h \
	src/stats/report/timeline_json.c \
	src/stats/sieve.c src/stats/sieve.h \
	src/stats/spread.c src/stats/spread.h \
	src/stats/state.c src/stats/state.h \
	src/stats/status/classes.c \
	src/stats/status/collectives.c \
	src/stats/status/graph.c src/stats/status/graph.h \
	src/stats/status/hang_words.c \
	src/stats/status/hangs.c \
	src/stats/status/json.c \
	src/stats/status/messages.c \
	src/stats/status/status.c src/stats/status/status.h \
	src/stats/status/template.c \
	src/stats/status/text.c \
	src/stats/status/variables.c \
	src/stats/status/windows.c \
	src/stats/status/words.c src/stats/status/words.h \
	src/stats/waits/diagnosis.c src/stats/waits/diagnosis.h \
	src/stats/waits/findings.c src/stats/waits/findings.h \
	src/stats/waits/longest.c src/stats/waits/longest.h \
	src/stats/waits/misuse.c src/stats/waits/misuse.h \
	src/stats/waits/words.c src/stats/waits/words.h

# The analysis that a run keeps is read only by a build from the same sources.
nodist_libstats_a_SOURCES = src/stats/build.c
CLEANFILES += src/stats/build.c
src/stats/build.c: $(libstats_a_SOURCES) $(libreader_a_SOURCES) $(libformat_a_SOURCES)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && sum=$$(cat $^ | cksum | cut -d' ' -f1) && \
	printf '#include <stdint.h>\nconst uint64_t analysis_build = %sU;\n' $$sum > $@
