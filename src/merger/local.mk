noinst_LIBRARIES += libmerger.a
libmerger_a_SOURCES = \
	src/merger/merger.c src/merger/merger.h \
	src/merger/otf2.h \
	src/merger/otf2_actions.c \
	src/merger/otf2_archive.c \
	src/merger/otf2_definitions.c \
	src/merger/otf2_events.c src/merger/otf2_events.h \
	src/merger/otf2_terms.c src/merger/otf2_terms.h
