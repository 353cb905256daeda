/* Copies what one process has found in a rank's files to the others. The same code saves and
 * restores. A pointer that is copied with its struct says only whether anything follows for it. */
#include "run/catalog.h"
#include "run/source.h"

struct copy {
    struct run *run;
    GByteArray *out; /* NULL while restoring */
    struct byte_reader *in;
};

static void copy_bytes(const struct copy *copy, void *bytes, size_t size)
{
    if (copy->out)
        bytes_put(copy->out, bytes, size);
    else
        bytes_get(copy->in, bytes, size);
}

#define COPY(copy, value) copy_bytes(copy, &(value), sizeof(__typeof__(value)))

static size_t copy_size(const struct copy *copy, size_t size)
{
    COPY(copy, size);
    return size;
}

/* Each of these returns what the pointer is to be. */

static void *copy_block(const struct copy *copy, void *block, size_t size)
{
    if (block)
        copy_bytes(copy, block = copy->out ? block : g_malloc(size), size);
    return block;
}

static char *copy_text(const struct copy *copy, char *text)
{
    return text ? copy_block(copy, text, copy_size(copy, copy->out ? strlen(text) + 1 : 0)) : NULL;
}

static const char *copy_name(const struct copy *copy, const char *name)
{
    char *text = copy_text(copy, (char *)name);
    if (copy->out)
        return name;
    name = catalog_string(copy->run, text);
    g_free(text);
    return name;
}

static GArray *copy_array(const struct copy *copy, GArray *array, guint element_size)
{
    if (array && copy->out)
        bytes_put_array(copy->out, array);
    else if (array)
        bytes_get_array(copy->in, array = g_array_new(FALSE, FALSE, element_size));
    return array;
}

static void copy_records(const struct copy *copy, struct segment *segment)
{
    if (segment->place == IN_MEMORY)
        segment->bytes = copy_block(copy, segment->bytes, segment->size + RECORD_MAX);
}

static GPtrArray *copy_snapshots(const struct copy *copy, GPtrArray *snapshots)
{
    if (!copy->out)
        snapshots = g_ptr_array_new_with_free_func((GDestroyNotify)snapshot_free);
    g_ptr_array_set_size(snapshots, (int)copy_size(copy, snapshots->len));
    for (void **place = snapshots->pdata, **end = place + snapshots->len; place < end; place++) {
        COPY(copy, *place);
        struct snapshot *snapshot = *place = copy_block(copy, *place, sizeof *snapshot);
        if (!snapshot)
            continue;
        copy_records(copy, &snapshot->records);
        copy_records(copy, &snapshot->folds);
        snapshot->totals = copy_array(copy, snapshot->totals, sizeof(struct total));
    }
    return snapshots;
}

/* Ranks nearly always have the same list, and it is larger than all their other definitions. */
static const struct bytes *copy_functions(const struct copy *copy, const struct bytes *list,
                                          const struct source *previous)
{
    const struct bytes *known = previous ? previous->checked.functions : NULL;
    if (!list || copy_size(copy, list == known && copy->out))
        return list ? known : NULL;
    size_t size = copy_size(copy, copy->out ? list->size : 0);
    if (copy->out) {
        bytes_put(copy->out, list->data, size);
        return list;
    }
    copy->in->at += size;
    return catalog_function_list(copy->run, (struct bytes){copy->in->at - size, size});
}

static void copy_source(const struct copy *copy, struct source *source,
                        const struct source *previous)
{
    COPY(copy, source->fault);
    source->fault = copy_text(copy, source->fault);
    if (source->fault)
        return;
    COPY(copy, source->size);
    COPY(copy, source->has_process);
    COPY(copy, source->has_world);
    COPY(copy, source->has_lost_chunks);
    COPY(copy, source->number);
    COPY(copy, source->world_size);
    if (source->has_process) {
        COPY(copy, source->job);
        COPY(copy, source->pid);
        COPY(copy, source->alive);
        COPY(copy, source->clock);
        source->clock.name = copy_name(copy, source->clock.name);
        source->host = copy_name(copy, source->host);
        source->program = copy_name(copy, source->program);
        source->mpi = copy_name(copy, source->mpi);
    }
    COPY(copy, source->live);
    source->live.fault = copy_text(copy, source->live.fault);
    source->live.snapshots = copy_snapshots(copy, source->live.snapshots);
    struct chunks *pending = &source->live.pending;
    pending->window = copy_block(copy, pending->window, pending->window_size);
    COPY(copy, source->checked);
    source->checked.bytes = copy_array(copy, source->checked.bytes, 1);
    source->checked.functions = copy_functions(copy, source->checked.functions, previous);
}

void source_save(struct source *source, const struct source *previous, GByteArray *out)
{
    copy_source(&(struct copy){source->run, .out = out}, source, previous);
}

void source_restore(struct source *source, const struct source *previous, struct byte_reader *in)
{
    copy_source(&(struct copy){source->run, .in = in}, source, previous);
}
