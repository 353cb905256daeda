/* There are two times when marks are left out: in a pause, and before MPI_Init once the memory that
 * stands in for the rank's file is crowded. Both leave out whole regions only. */
#include "tracer/marks.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tracer/clock.h"
#include "tracer/ids.h"
#include "tracer/sampler.h"
#include "tracer/store.h"
#include "tracer/tracer.h"

enum {
    LONGEST_NAME = 1024,
    LONGEST_SUFFIX = 64
};

/* A region that began while marks were left out. If it also ends then, it leaves no record. */
struct held_region {
    struct held_region *next;
    uint64_t begin; /* 0 if it began in a pause, and so begins when it is written */
    size_t length;
    char name[];
};

static _Thread_local struct held_region *held_back; /* the innermost first */
static _Thread_local uint64_t open_regions;         /* whose begins this thread has written */
static _Atomic bool pause_is_written;

/* A `time` of 0 means now. */
static void put(struct recorder *recorder, enum mark mark, uint32_t text, double value,
                uint64_t time)
{
    if (tracer_detours & DETOUR_STOPPED || !recorder_make_room(recorder))
        return;
    if (tracer_detours & DETOUR_COUNTERS && (mark == MARK_REGION_BEGIN || mark == MARK_REGION_END))
        counters_record(recorder);
    encoder_mark(&recorder->encoder, mark, text, value, time ? time : clock_ticks());
    recorder_commit(recorder);
    if (mark == MARK_REGION_BEGIN)
        open_regions++;
    else if (mark == MARK_REGION_END && open_regions)
        open_regions--;
}

/* A name that is too long is cut between two UTF-8 characters. It then says so, and ends in a hash
 * of the whole, so that names with the same start stay apart. */
static uint32_t id_of_name(const char *name, size_t length)
{
    if (likely(length <= LONGEST_NAME))
        return id_of_text(name, length);
    int kept = LONGEST_NAME;
    while (kept > LONGEST_NAME - 3 && ((uint8_t)name[kept] & 0xc0) == 0x80)
        kept--;
    char cut[LONGEST_NAME + LONGEST_SUFFIX];
    (void)snprintf(cut, sizeof cut, "%.*s... (cut at %d bytes, %08" PRIx32 ")", kept, name,
                   LONGEST_NAME, (uint32_t)hash_bytes(name, length, 0));
    return id_of_text(cut, strlen(cut));
}

static void hold_back(const char *name, size_t length, uint64_t begin)
{
    struct held_region *region = malloc(sizeof *region + length);
    if (!region)
        return;
    *region = (struct held_region){held_back, begin, length};
    memcpy(region->name, name, length);
    held_back = region;
}

/* Returns whether the innermost region that is held back had this name, and is now forgotten. */
static bool end_held_back(const char *name, size_t length)
{
    struct held_region *region = held_back;
    if (!region || region->length != length || memcmp(region->name, name, length) != 0)
        return false;
    held_back = region->next;
    free(region);
    return true;
}

static void begin_held_back(struct recorder *recorder)
{
    struct held_region *outermost = NULL;
    for (struct held_region *region; (region = held_back); outermost = region) {
        held_back = region->next;
        region->next = outermost;
    }
    for (struct held_region *region; (region = outermost); free(region)) {
        outermost = region->next;
        /* Once the thread has later records, a region cannot get its true begin. */
        if (!region->begin || region->begin >= recorder->encoder.time)
            put(recorder, MARK_REGION_BEGIN, id_of_name(region->name, region->length), 0,
                region->begin);
    }
}

void mark_named(struct recorder *recorder, enum mark mark, const char *name, size_t length,
                double value)
{
    bool paused = tracer_detours & DETOUR_PAUSE;
    bool crowded = store_is_crowded();
    if (tracer_detours & DETOUR_STOPPED)
        return;
    if (unlikely(crowded))
        store_note_omission(OMITTED_EARLY_MARKS);
    length = strnlen(name, length);
    if (mark == MARK_REGION_END) {
        if (end_held_back(name, length) || (crowded && !open_regions))
            return;
    } else if (paused || crowded) {
        if (mark == MARK_REGION_BEGIN)
            hold_back(name, length, paused ? 0 : clock_ticks());
        return;
    }
    if (unlikely(held_back) && !crowded)
        begin_held_back(recorder);
    put(recorder, mark, id_of_name(name, length), value, 0);
}

static void write_pause(struct recorder *recorder)
{
    if (!atomic_exchange(&pause_is_written, true))
        put(recorder, MARK_PAUSE, 0, 0, 0);
}

void mark_pause(struct recorder *recorder)
{
    sampler_switch();
    store_note_omission(OMITTED_PAUSE);
    if (store_is_crowded())
        store_note_omission(OMITTED_EARLY_MARKS);
    else
        write_pause(recorder);
}

void mark_resume(struct recorder *recorder)
{
    sampler_switch();
    if (atomic_exchange(&pause_is_written, false))
        put(recorder, MARK_RESUME, 0, 0, 0);
    if (!store_is_crowded())
        begin_held_back(recorder);
    for (struct held_region *region = held_back; region && !region->begin; region = region->next)
        region->begin = clock_ticks();
}

void marks_before_init(struct recorder *recorder)
{
    if (tracer_detours & DETOUR_PAUSE)
        write_pause(recorder);
    else
        begin_held_back(recorder);
}
