libreader_a_SOURCES += \
	src/sync/certainty.c \
	src/sync/channels.c \
	src/sync/collectives.c \
	src/sync/edge.h \
	src/sync/epochs.c \
	src/sync/locks.c \
	src/sync/mail.h \
	src/sync/messages.c \
	src/sync/orders.c src/sync/orders.h \
	src/sync/progress.c \
	src/sync/state.h \
	src/sync/sync.c src/sync/sync.h \
	src/sync/tags.c \
	src/sync/updates.c \
	src/sync/waits.c
