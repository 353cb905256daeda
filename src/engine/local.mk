libreader_a_SOURCES += \
	src/engine/engine.c src/engine/engine.h \
	src/engine/exchange.c src/engine/exchange.h \
	src/engine/open.c src/engine/open.h \
	src/engine/threads.c
