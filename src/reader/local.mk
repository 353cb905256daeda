noinst_LIBRARIES += libreader.a
libreader_a_SOURCES = \
	src/reader/align.c src/reader/align.h \
	src/reader/align_fit.c \
	src/reader/align_graph.c \
	src/reader/align_orders.c \
	src/reader/align_sample.c src/reader/align_sample.h \
	src/reader/arguments.c \
	src/reader/binaries.c src/reader/binaries.h \
	src/reader/catalog.c src/reader/catalog.h \
	src/reader/chunks.c src/reader/chunks.h \
	src/reader/clipper.c \
	src/reader/clock.c src/reader/clock.h \
	src/reader/clock_map.c src/reader/clock_map.h \
	src/reader/collectives.c \
	src/reader/cursor.c src/reader/cursor.h \
	src/reader/describe.c src/reader/describe.h \
	src/reader/event.h \
	src/reader/files.c \
	src/reader/folder.c src/reader/folder.h \
	src/reader/gaps.c \
	src/reader/heap.h \
	src/reader/ledger.c src/reader/ledger.h \
	src/reader/live.c \
	src/reader/match.c src/reader/match.h src/reader/matcher.h \
	src/reader/match_collectives.c \
	src/reader/match_messages.c \
	src/reader/messages.c \
	src/reader/objects.c src/reader/objects.h \
	src/reader/progress.c src/reader/progress.h \
	src/reader/rank.c \
	src/reader/rank_list.c src/reader/rank_list.h \
	src/reader/requests.c \
	src/reader/rma.c \
	src/reader/run.c src/reader/run.h \
	src/reader/source.c src/reader/source.h \
	src/reader/stream.c src/reader/stream.h \
	src/reader/symbols.c src/reader/symbols.h \
	src/reader/table.c src/reader/table.h \
	src/reader/thread.c src/reader/thread.h \
	src/reader/view.c src/reader/view.h
