libreader_a_SOURCES += \
	src/clocks/align.c src/clocks/align.h \
	src/clocks/aligner.h \
	src/clocks/fit.c \
	src/clocks/graph.c \
	src/clocks/orders.c \
	src/clocks/sample.c src/clocks/sample.h \
	src/clocks/smooth.c
