noinst_LIBRARIES += libtracer.a
libtracer_a_SOURCES = \
	src/tracer/announce.c src/tracer/announce.h \
	src/tracer/batch.c src/tracer/batch.h \
	src/tracer/binaries.c src/tracer/binaries.h \
	src/tracer/cache.h \
	src/tracer/call.c src/tracer/call.h \
	src/tracer/callers.c src/tracer/callers.h \
	src/tracer/clock.c src/tracer/clock.h \
	src/tracer/counters.h \
	src/tracer/cpython.c src/tracer/cpython.h \
	src/tracer/descriptor.c src/tracer/descriptor.h \
	src/tracer/faults.c src/tracer/faults.h \
	src/tracer/file.c src/tracer/file.h \
	src/tracer/folder.c src/tracer/folder.h \
	src/tracer/frame_rules.c src/tracer/frame_rules.h \
	src/tracer/history/checkpoint.c \
	src/tracer/history/follow.c \
	src/tracer/history/history.h \
	src/tracer/history/memory.c \
	src/tracer/history/objects.c \
	src/tracer/history/operations.c \
	src/tracer/history/state.h \
	src/tracer/ids.c src/tracer/ids.h \
	src/tracer/jiffies.c src/tracer/jiffies.h \
	src/tracer/job.c src/tracer/job.h \
	src/tracer/keep_last.c src/tracer/keep_last.h \
	src/tracer/line_tables.c src/tracer/line_tables.h \
	src/tracer/live_file.c src/tracer/live_file.h \
	src/tracer/marks.c src/tracer/marks.h \
	src/tracer/memo.c src/tracer/memo.h \
	src/tracer/modules.c src/tracer/modules.h \
	src/tracer/nesting.c src/tracer/nesting.h \
	src/tracer/parts.c src/tracer/parts.h \
	src/tracer/python.c src/tracer/python.h \
	src/tracer/recorder.c src/tracer/recorder.h \
	src/tracer/ring.c src/tracer/ring.h \
	src/tracer/sampled_code.c src/tracer/sampled_code.h \
	src/tracer/sampler.c src/tracer/sampler.h \
	src/tracer/space.c src/tracer/space.h \
	src/tracer/spin.c src/tracer/spin.h \
	src/tracer/store.c src/tracer/store.h \
	src/tracer/store_append.c \
	src/tracer/store_extras.c \
	src/tracer/store_state.h \
	src/tracer/store_troubles.c \
	src/tracer/system.c src/tracer/system.h \
	src/tracer/tasks.c src/tracer/tasks.h \
	src/tracer/totals.c src/tracer/totals.h \
	src/tracer/tracer.c src/tracer/tracer.h \
	src/tracer/unloads.c src/tracer/unloads.h \
	src/tracer/unwind.c src/tracer/unwind.h \
	src/tracer/volume.c src/tracer/volume.h
if HAVE_PAPI
libtracer_a_SOURCES += src/tracer/counters.c src/tracer/papi.c src/tracer/papi.h
src/tracer/papi.$(OBJEXT): src/tracer/papi_dlopen.so
else
libtracer_a_SOURCES += src/tracer/counters_absent.c
endif

# CFLAGS is left out: this needs optimization, and must not depend on a sanitizer's library.
src/tracer/papi_dlopen.so: src/tracer/papi_dlopen.c src/tracer/$(am__dirstamp)
	$(AM_V_CCLD)$(CC) -D_GNU_SOURCE -O2 -fPIC -shared -s -o $@ $< -ldl
EXTRA_DIST += src/tracer/papi_dlopen.c
CLEANFILES += src/tracer/papi_dlopen.so
