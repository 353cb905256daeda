/* The files that one rank adds to the run for all. */
#include "tracer/folder.h"
#include "tracer/space.h"
#include "tracer/store_state.h"
#include "tracer/system.h"

enum {
    EXTRAS_IN_THE_LIMIT = 8 /* one takes at most this part of the run's disk space */
};

bool store_may_lack_extra(const char *name)
{
    SHIELDED(&store.lock);
    return store.launcher_rank == 0 || !folder_has(name);
}

int store_create_extra(const char *subfolder, const char *name, mode_t mode)
{
    SHIELDED(&store.lock);
    return folder_create(subfolder, name, mode);
}

bool store_link_extra(const char *source, const char *name)
{
    SHIELDED(&store.lock);
    return folder_link(source, name);
}

bool store_reserve_extra(uint64_t size)
{
    SHIELDED(&store.lock);
    bool fits = size <= space_limit() / EXTRAS_IN_THE_LIMIT && store_leaves_room_to_finish(size);
    if (fits)
        space_use(size);
    return fits;
}
