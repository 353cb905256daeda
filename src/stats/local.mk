noinst_LIBRARIES += libstats.a
libstats_a_SOURCES = \
	src/stats/absences.c src/stats/absences.h \
	src/stats/analysis.h \
	src/stats/diagnosis.c src/stats/diagnosis.h \
	src/stats/diagnosis_words.c src/stats/diagnosis_words.h \
	src/stats/findings.c src/stats/findings.h \
	src/stats/misuse.c src/stats/misuse.h \
	src/stats/waits.h src/stats/waits_epochs.c src/stats/waits_partners.c src/stats/waits_passive.c \
	src/stats/counters.c src/stats/counters.h \
	src/stats/sites.c src/stats/sites.h \
	src/stats/profile.c src/stats/profile.h \
	src/stats/regions.c src/stats/regions.h \
	src/stats/render.c src/stats/render.h \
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
