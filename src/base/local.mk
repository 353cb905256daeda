libreader_a_SOURCES += \
	src/base/bytes.h \
	src/base/file.c src/base/file.h \
	src/base/heap.h \
	src/base/keyed.c src/base/keyed.h \
	src/base/progress.c src/base/progress.h \
	src/base/sorted.h \
	src/base/table.c src/base/table.h
