libreader_a_SOURCES += \
	src/replay/arguments.c \
	src/replay/backlog.c \
	src/replay/clipper.c \
	src/replay/collectives.c \
	src/replay/cursor.c src/replay/cursor.h \
	src/replay/describe.c src/replay/describe.h \
	src/replay/event.h \
	src/replay/files.c \
	src/replay/guesser.c src/replay/guesser.h \
	src/replay/heap.c \
	src/replay/messages.c \
	src/replay/rank.c src/replay/rank.h \
	src/replay/requests.c \
	src/replay/rma.c \
	src/replay/samples.c src/replay/samples.h \
	src/replay/spill_list.c src/replay/spill_list.h \
	src/replay/thread.c src/replay/thread.h \
	src/replay/tracker.c src/replay/tracker.h \
	src/replay/view.h \
	src/replay/windows.h
