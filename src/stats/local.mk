noinst_LIBRARIES += libstats.a
libstats_a_SOURCES = \
	src/stats/absences.c src/stats/absences.h \
	src/stats/per_thread.c src/stats/per_thread.h \
	src/stats/diagnosis.c src/stats/diagnosis.h \
	src/stats/diagnosis_words.c src/stats/diagnosis_words.h \
	src/stats/findings.c src/stats/findings.h \
	src/stats/misuse.c src/stats/misuse.h \
	src/stats/waits.h src/stats/waits_epochs.c src/stats/waits_partners.c src/stats/waits_passive.c \
	src/stats/profile/accumulator.h \
	src/stats/profile/calls.c \
	src/stats/profile/counters.c \
	src/stats/profile/hottest.c src/stats/profile/hottest.h \
	src/stats/profile/keyed.c src/stats/profile/keyed.h \
	src/stats/profile/profile.c src/stats/profile/profile.h \
	src/stats/profile/ranks.c \
	src/stats/profile/regions.c \
	src/stats/profile/spread.c src/stats/profile/spread.h \
	src/stats/profile/traffic.c \
	src/stats/profile/waiting.c \
	src/stats/profile/windows.c \
	src/stats/render/json.c \
	src/stats/render/render.h \
	src/stats/render/sheet.c src/stats/render/sheet.h \
	src/stats/render/sheet_text.c \
	src/stats/render/terminal.c src/stats/render/terminal.h \
	src/stats/render/text.c \
	src/stats/report.c src/stats/report.h \
	src/stats/report_json.c src/stats/report_json.h \
	src/stats/timeline.c src/stats/timeline.h src/stats/timeline_json.c \
	src/stats/status.c src/stats/status.h \
	src/stats/status_collectives.c \
	src/stats/status_fold.c \
	src/stats/status_hangs.c \
	src/stats/status_inquiry.c src/stats/status_inquiry.h \
	src/stats/status_json.c \
	src/stats/status_messages.c \
	src/stats/status_phrases.c src/stats/status_phrases.h \
	src/stats/status_render.h \
	src/stats/status_text.c \
	src/stats/status_waits.c \
	src/stats/status_windows.c \
	src/stats/status_words.c src/stats/status_words.h
