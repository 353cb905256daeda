libreader_a_SOURCES += \
	src/replay/arguments.c \
	src/replay/clipper.c \
	src/replay/cursor.c src/replay/cursor.h \
	src/replay/describe.c src/replay/describe.h \
	src/replay/event.h \
	src/replay/rank.c src/replay/rank.h \
	src/replay/thread.c src/replay/thread.h \
	src/replay/view.h \
	src/replay/tracker/backlog.c \
	src/replay/tracker/collectives.c \
	src/replay/tracker/files.c \
	src/replay/tracker/messages.c \
	src/replay/tracker/requests.c \
	src/replay/tracker/rma.c \
	src/replay/tracker/spill_list.c src/replay/tracker/spill_list.h \
	src/replay/tracker/tracker.c src/replay/tracker/tracker.h \
	src/replay/tracker/windows.h
