noinst_LIBRARIES += libmerger.a
libmerger_a_SOURCES = \
	src/merger/arrows.c \
	src/merger/epochs.c \
	src/merger/merger.c src/merger/merger.h \
	src/merger/numbering.h \
	src/merger/otf2.h \
	src/merger/otf2_actions.c \
	src/merger/otf2_archive.c \
	src/merger/otf2_definitions.c \
	src/merger/otf2_events.c src/merger/otf2_events.h \
	src/merger/otf2_processes.c \
	src/merger/otf2_size.c \
	src/merger/otf2_terms.c \
	src/merger/output.c src/merger/output.h \
	src/merger/overlay.h \
	src/merger/paraver.c src/merger/paraver.h \
	src/merger/paraver_events.c \
	src/merger/paraver_labels.c \
	src/merger/paraver_numbers.c src/merger/paraver_numbers.h \
	src/merger/paraver_records.c \
	src/merger/patches.c src/merger/patches.h \
	src/merger/perfetto.c \
	src/merger/sorter.c src/merger/sorter.h \
	src/merger/survey.c src/merger/survey.h \
	src/merger/time_text.c src/merger/time_text.h
