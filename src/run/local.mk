libreader_a_SOURCES += \
	src/run/binaries.c src/run/binaries.h \
	src/run/cache.c src/run/cache.h \
	src/run/catalog.c src/run/catalog.h \
	src/run/chunks.c src/run/chunks.h \
	src/run/clock.c src/run/clock.h \
	src/run/clock_map.c src/run/clock_map.h \
	src/run/faults.c src/run/faults.h \
	src/run/folder.c src/run/folder.h \
	src/run/frames.c src/run/frames.h \
	src/run/gaps.c \
	src/run/join.c src/run/join.h \
	src/run/launch.c \
	src/run/live.c \
	src/run/losses.c \
	src/run/nesting.c src/run/nesting.h \
	src/run/names.c src/run/names.h \
	src/run/objects.c src/run/objects.h \
	src/run/opening.h \
	src/run/pack.c src/run/pack.h \
	src/run/pack_label.c src/run/pack_label.h \
	src/run/packer.c src/run/packer.h \
	src/run/places.c src/run/places.h \
	src/run/pulse.c src/run/pulse.h \
	src/run/rank_list.c src/run/rank_list.h \
	src/run/raw.c src/run/raw.h \
	src/run/resolver.c \
	src/run/run.c src/run/run.h \
	src/run/samples.c src/run/samples.h \
	src/run/source.c src/run/source.h \
	src/run/source_check.c \
	src/run/source_copy.c \
	src/run/source_load.c \
	src/run/source_look.c \
	src/run/source_parts.c \
	src/run/symbols.c src/run/symbols.h \
	src/run/symmetric.c src/run/symmetric.h
