noinst_LIBRARIES += libreader.a
libreader_a_SOURCES = \
	src/reader/arguments.c \
	src/reader/binaries.c src/reader/binaries.h \
	src/reader/cache.c src/reader/cache.h \
	src/reader/catalog.c src/reader/catalog.h \
	src/reader/chunks.c src/reader/chunks.h \
	src/reader/clipper.c \
	src/reader/clock.c src/reader/clock.h \
	src/reader/clock_map.c src/reader/clock_map.h \
	src/reader/cursor.c src/reader/cursor.h \
	src/reader/describe.c src/reader/describe.h \
	src/reader/event.h \
	src/reader/folder.c src/reader/folder.h \
	src/reader/frames.c src/reader/frames.h \
	src/reader/gaps.c \
	src/reader/heap.h \
	src/reader/journal.c src/reader/journal.h \
	src/reader/launch.c src/reader/launch.h \
	src/reader/live.c \
	src/reader/losses.c src/reader/losses.h \
	src/reader/objects.c src/reader/objects.h \
	src/reader/progress.c src/reader/progress.h \
	src/reader/rank.c src/reader/rank.h \
	src/reader/rank_list.c src/reader/rank_list.h \
	src/reader/resolver.c src/reader/resolver.h \
	src/reader/run.c src/reader/run.h \
	src/reader/shares.c src/reader/shares.h \
	src/reader/shelf.c src/reader/shelf.h \
	src/reader/slices.c src/reader/slices.h \
	src/reader/source.c src/reader/source.h \
	src/reader/stream.c src/reader/stream.h \
	src/reader/symbols.c src/reader/symbols.h \
	src/reader/table.c src/reader/table.h \
	src/reader/thread.c src/reader/thread.h \
	src/reader/view.c src/reader/view.h \
	src/reader/align/align.c src/reader/align/align.h \
	src/reader/align/fit.c \
	src/reader/align/graph.c \
	src/reader/align/orders.c \
	src/reader/align/sample.c src/reader/align/sample.h \
	src/reader/align/smooth.c \
	src/reader/ledger/backlog.c \
	src/reader/ledger/collectives.c \
	src/reader/ledger/files.c \
	src/reader/ledger/ledger.c src/reader/ledger/ledger.h \
	src/reader/ledger/messages.c \
	src/reader/ledger/requests.c \
	src/reader/ledger/rma.c src/reader/ledger/windows.h \
	src/reader/match/collectives.c \
	src/reader/match/match.c src/reader/match/match.h \
	src/reader/match/matcher.h \
	src/reader/match/messages.c
