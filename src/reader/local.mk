libreader_a_SOURCES += \
	src/reader/journal.c src/reader/journal.h \
	src/reader/shares.c src/reader/shares.h \
	src/reader/slices.c src/reader/slices.h \
	src/reader/stream.c src/reader/stream.h \
	src/reader/view.c \
	src/reader/match/collectives.c \
	src/reader/match/match.c src/reader/match/match.h \
	src/reader/match/matcher.h \
	src/reader/match/messages.c
