noinst_LIBRARIES += libformat.a
libformat_a_SOURCES = \
	src/format/binaries.h \
	src/format/chunk.c src/format/chunk.h \
	src/format/decoder.c src/format/decoder.h \
	src/format/definitions.c src/format/definitions.h \
	src/format/encoder.c src/format/encoder.h \
	src/format/layout.c src/format/layout.h \
	src/format/live.c src/format/live.h \
	src/format/records.h \
	src/format/traits.c src/format/traits.h \
	src/format/varint.h \
	src/format/vocabulary.c src/format/vocabulary.h
