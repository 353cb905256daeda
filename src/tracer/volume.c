#include "tracer/volume.h"

#include "settings/selection.h"
#include "tracer/store.h"

enum {
    /* Once events have stopped, definitions serve only to say where a rank hangs. */
    LATE_DEFINITIONS = 16 << 10,
};

static bool left_out[MAX_FUNCTIONS];
static bool has_events[FAMILY_COUNT];
static char complaint[SELECTION_MESSAGE_SIZE];

static uint64_t max_size;
static _Atomic uint64_t spent, spent_late;

void volume_setup(const struct settings *settings, size_t function_count)
{
    max_size = settings->max_size;
    if (settings->calls)
        selection_apply(settings->calls, tracer_functions, function_count, left_out, complaint);
    for (size_t i = 0; i < function_count; i++) {
        if (left_out[i])
            tracer_detours |= DETOUR_FILTER;
        else if (tracer_functions[i].shape != SHAPE_QUERY)
            has_events[tracer_functions[i].family] = true;
    }
}

const char *volume_complaint(void)
{
    return *complaint ? complaint : NULL;
}

bool volume_filters(uint32_t function)
{
    return left_out[function];
}

bool volume_filters_family(enum family family)
{
    return !has_events[family];
}

static unsigned omissions_of(enum shape shape)
{
    bool both = shape == SHAPE_SENDRECV || shape == SHAPE_START;
    unsigned omissions = OMITTED_FILTER;
    if (both || shape == SHAPE_SEND)
        omissions |= OMITTED_SENDS;
    if (both || shape == SHAPE_RECEIVE || shape == SHAPE_MATCH || shape == SHAPE_RECEIVE_MATCHED)
        omissions |= OMITTED_RECEIVES;
    return omissions;
}

bool volume_hides(uint32_t function)
{
    static _Atomic bool noted[MAX_FUNCTIONS];
    if (!left_out[function])
        return tracer_detours & DETOUR_PAUSE;
    if (unlikely(!noted[function])) {
        const struct function_info *info = &tracer_functions[function];
        store_note_omission(info->mode == MODE_PERSISTENT ? OMITTED_FILTER
                                                          : omissions_of(info->shape));
        noted[function] = true;
    }
    return true;
}

uint64_t volume_max_size(void)
{
    return max_size;
}

bool volume_spend(size_t size)
{
    if (!max_size || atomic_fetch_add(&spent, size) + size < max_size)
        return true;
    tracer_leave_out(OMITTED_MAX_SIZE);
    return false;
}

bool volume_admits(enum chunk_type type, const void *definition, size_t size)
{
    if (type == CHUNK_SAMPLES && !(tracer_detours & DETOUR_STOPPED))
        volume_spend(size + CHUNK_HEADER_SIZE);
    if (type != CHUNK_OBJECT && type != CHUNK_GROUP && type != CHUNK_TEXT && type != CHUNK_SITE &&
        type != CHUNK_LINE)
        return true;
    size += CHUNK_HEADER_SIZE;
    if (!(tracer_detours & DETOUR_STOPPED)) {
        volume_spend(size);
        return true;
    }
    /* Sites are as few as totals, and only an object that was defined is said to be freed. */
    const struct object_definition *object = type == CHUNK_OBJECT ? definition : NULL;
    if (type == CHUNK_SITE || type == CHUNK_LINE || (object && object->change == OBJECT_FREED))
        return true;
    return atomic_fetch_add(&spent_late, size) < LATE_DEFINITIONS;
}
