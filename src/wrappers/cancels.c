#include "wrappers/cancels.h"

#include <stdlib.h>

#include "tracer/clock.h"
#include "tracer/system.h"

atomic_uint cancel_count;
static struct handle_table cancels;

void cancels_add(uint64_t handle)
{
    KEEP_ERRNO;
    struct handle_entry *entry = malloc(sizeof *entry);
    if (!entry)
        return;
    *entry = (struct handle_entry){.key = handle, .created = clock_ticks()};
    cancel_count++;
    handles_add(&cancels, entry);
}

bool cancels_have(uint64_t handle)
{
    return handles_find(&cancels, handle, UINT64_MAX);
}

void cancels_remove(uint64_t handle, uint64_t time)
{
    struct bucket *bucket = bucket_of(&cancels, handle);
    bucket_lock(bucket);
    struct handle_entry *entry = bucket_find(bucket, handle, time);
    if (entry) {
        bucket_remove(bucket, entry);
        cancel_count--;
    }
    bucket_unlock(bucket);
    free(entry);
}
