#include "run/join.h"

#include "run/catalog.h"

/* What tells one rank's file from that of any other launch. */
struct identity {
    uint64_t job, pid, origin, size;
    int64_t world_size; /* 0 if MPI_Init has not returned */
    const char *part;
};

struct joining {
    GHashTable *ranks; /* struct identity, by the name of the events file */
    const struct identity *first, *first_with_world;
};

static bool refuse(GError **error, const struct identity *one, const struct identity *other,
                   const char *reason)
{
    g_set_error(error, RUN_ERROR, 0, "'%s' and '%s' are not parts of one run: %s", one->part,
                other->part, reason);
    return false;
}

/* Files of one part need not agree: opening the run leaves out those that have strayed there. */
static bool differ(const struct identity *one, const struct identity *other, bool is_different)
{
    return one->part != other->part && is_different;
}

static bool add_rank(struct joining *joining, const struct source *source, const char *part,
                     GError **error)
{
    struct identity own = {source->process.job,
                           source->process.pid,
                           source->anchors.first.realtime,
                           source->size,
                           source->has_world ? source->world_size : 0,
                           part};
    const struct identity *first = joining->first;
    const struct identity *sized = own.world_size ? joining->first_with_world : NULL;
    const struct identity *twin = g_hash_table_lookup(joining->ranks, source->events_name);
    if (first && differ(first, &own, first->job != own.job))
        return refuse(error, first, &own, "they come from different jobs");
    if (sized && differ(sized, &own, sized->world_size != own.world_size))
        return refuse(error, sized, &own, "their jobs differ in size");
    if (twin && (twin->pid != own.pid || twin->origin != own.origin || twin->size != own.size)) {
        g_autofree char *reason = g_strdup_printf("each has its own %s", source->events_name);
        return refuse(error, twin, &own, reason);
    }
    if (twin)
        return true;
    struct identity *kept = g_new(struct identity, 1);
    *kept = own;
    g_hash_table_insert(joining->ranks, g_strdup(source->events_name), kept);
    joining->first = first ? first : kept;
    if (own.world_size && !sized)
        joining->first_with_world = kept;
    return true;
}

/* Returns the part's files, or NULL if they do not go with those before. */
static struct raw *add_part(struct joining *joining, const char *path, GError **error)
{
    struct opening part;
    if (!opening_begin(&part, path, error))
        return NULL;
    bool fits = true;
    FOR_EACH_ITEM (struct source, source, part.sources) {
        source_identify(source);
        fits = fits && (!source->has_process || add_rank(joining, source, path, error));
    }
    struct raw *raw = fits ? g_steal_pointer(&part.run->private_->raw) : NULL;
    opening_end(&part);
    return raw;
}

bool opening_join(struct opening *opening, char *const *paths, GError **error)
{
    if (!paths[1])
        return opening_begin(opening, paths[0], error);
    g_autoptr(GHashTable) ranks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    struct joining joining = {.ranks = ranks};
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func((GDestroyNotify)raw_free);
    for (; *paths; paths++) {
        struct raw *part = add_part(&joining, *paths, error);
        if (!part)
            return false;
        g_ptr_array_add(parts, part);
    }
    opening_begin_with(opening, raw_join(g_steal_pointer(&parts)));
    return true;
}
