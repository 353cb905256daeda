#include "tracer/marks.h"

#include <string.h>

#include "tracer/clock.h"
#include "tracer/ids.h"
#include "tracer/store.h"
#include "tracer/tracer.h"

enum {
    LONGEST_NAME = 1024,
    MAX_HELD_BACK = 32
};

/* The thread's innermost regions, which began in a pause. One that also ends in it leaves nothing
 * behind; the others begin when it is over. */
static _Thread_local struct {
    unsigned count;
    uint32_t texts[MAX_HELD_BACK];
} held_back;

static void put(struct recorder *recorder, enum mark mark, uint32_t text, double value)
{
    if (tracer_detours & DETOUR_STOPPED || !recorder_make_room(recorder))
        return;
    if (tracer_detours & DETOUR_COUNTERS && (mark == MARK_REGION_BEGIN || mark == MARK_REGION_END))
        counters_record(recorder);
    encoder_mark(&recorder->encoder, mark, text, value, clock_ticks());
    recorder_commit(recorder);
}

static void begin_held_back(struct recorder *recorder)
{
    for (unsigned i = 0; i < held_back.count; i++)
        put(recorder, MARK_REGION_BEGIN, held_back.texts[i], 0);
    held_back.count = 0;
}

void mark_named(struct recorder *recorder, enum mark mark, const char *name, size_t length,
                double value)
{
    bool paused = tracer_detours & DETOUR_PAUSE;
    if (tracer_detours & DETOUR_STOPPED || (paused && mark == MARK_VALUE))
        return;
    if (unlikely(store_is_crowded())) {
        store_note_omission(OMITTED_EARLY_MARKS);
        return;
    }
    uint32_t text = id_of_text(name, strnlen(name, length < LONGEST_NAME ? length : LONGEST_NAME));
    if (paused && mark == MARK_REGION_BEGIN && held_back.count < MAX_HELD_BACK) {
        held_back.texts[held_back.count++] = text;
    } else if (mark == MARK_REGION_END && held_back.count &&
               held_back.texts[held_back.count - 1] == text) {
        held_back.count--;
    } else {
        begin_held_back(recorder);
        put(recorder, mark, text, value);
    }
}

void mark_pause(struct recorder *recorder)
{
    store_note_omission(OMITTED_PAUSE);
    if (!store_is_crowded())
        put(recorder, MARK_PAUSE, 0, 0);
}

void mark_resume(struct recorder *recorder)
{
    if (store_is_crowded())
        return;
    put(recorder, MARK_RESUME, 0, 0);
    begin_held_back(recorder);
}
