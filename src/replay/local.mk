libreader_a_SOURCES += \
	src/replay/arguments.c \
	src/replay/clipper.c \
	src/replay/cursor.c src/replay/cursor.h \
	src/replay/describe.c src/replay/describe.h \
	src/replay/event.h \
	src/replay/rank.c src/replay/rank.h \
	src/replay/thread.c src/replay/thread.h \
	src/replay/view.h \
	src/replay/ledger/backlog.c \
	src/replay/ledger/collectives.c \
	src/replay/ledger/files.c \
	src/replay/ledger/ledger.c src/replay/ledger/ledger.h \
	src/replay/ledger/messages.c \
	src/replay/ledger/requests.c \
	src/replay/ledger/rma.c \
	src/replay/ledger/spill_list.c src/replay/ledger/spill_list.h \
	src/replay/ledger/windows.h
