/* Copies what one process has found in a rank's files to the others. The same code saves and
 * restores. A pointer that is copied with its struct says only whether anything follows for it. */
#include "run/catalog.h"
#include "run/samples.h"
#include "run/source.h"

static void copy_bytes(struct source_copy *copy, void *bytes, size_t size)
{
    if (copy->out)
        bytes_put(copy->out, bytes, size);
    else
        bytes_get(&copy->in, bytes, size);
}

#define COPY(copy, value) copy_bytes(copy, &(value), sizeof(__typeof__(value)))

static size_t copy_number(struct source_copy *copy, size_t number)
{
    COPY(copy, number);
    return number;
}

/* Each of these returns what the pointer is to be. */

static void *copy_block(struct source_copy *copy, void *block, size_t size)
{
    if (block)
        copy_bytes(copy, block = copy->out ? block : g_malloc(size), size);
    return block;
}

static char *copy_text(struct source_copy *copy, char *text)
{
    return text ? copy_block(copy, text, copy_number(copy, copy->out ? strlen(text) + 1 : 0))
                : NULL;
}

static const char *copy_name(struct source_copy *copy, const struct run *run, const char *name)
{
    char *text = copy_text(copy, (char *)name);
    if (copy->out)
        return name;
    name = catalog_string(run, text);
    g_free(text);
    return name;
}

static GArray *copy_totals(struct source_copy *copy, GArray *array)
{
    if (array && copy->out)
        bytes_put_array(copy->out, array);
    else if (array)
        bytes_get_array(&copy->in, array = g_array_new(FALSE, FALSE, sizeof(struct total)));
    return array;
}

static void copy_records(struct source_copy *copy, struct segment *segment)
{
    if (segment->place == IN_MEMORY)
        segment->bytes = copy_block(copy, segment->bytes, segment->size + RECORD_MAX);
}

static GPtrArray *copy_snapshots(struct source_copy *copy, GPtrArray *snapshots)
{
    if (!copy->out)
        snapshots = g_ptr_array_new_with_free_func((GDestroyNotify)snapshot_free);
    g_ptr_array_set_size(snapshots, (int)copy_number(copy, snapshots->len));
    for (void **place = snapshots->pdata, **end = place + snapshots->len; place < end; place++) {
        COPY(copy, *place);
        struct snapshot *snapshot = *place = copy_block(copy, *place, sizeof *snapshot);
        if (!snapshot)
            continue;
        copy_records(copy, &snapshot->records);
        copy_records(copy, &snapshot->poll_runs);
        snapshot->totals = copy_totals(copy, snapshot->totals);
    }
    return snapshots;
}

void source_copy_look(struct source_copy *copy, struct source *source)
{
    COPY(copy, source->fault);
    source->fault = copy_text(copy, source->fault);
    if (source->fault)
        return;
    COPY(copy, source->size);
    COPY(copy, source->has_process);
    COPY(copy, source->has_world);
    COPY(copy, source->has_lost_chunks);
    COPY(copy, source->may_have_parts);
    COPY(copy, source->number);
    COPY(copy, source->world_size);
    if (source->has_process) {
        COPY(copy, source->process);
        COPY(copy, source->anchors);
        const char **names[] = {&source->process.host, &source->process.program,
                                &source->process.mpi, &source->process.launcher,
                                &source->process.batch_job};
        for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
            *names[i] = copy_name(copy, source->run, *names[i]);
    }
    COPY(copy, source->live);
    source->live.fault = copy_text(copy, source->live.fault);
    source->live.snapshots = copy_snapshots(copy, source->live.snapshots);
    struct chunks *pending = &source->live.pending;
    pending->window = copy_block(copy, pending->window, pending->window_size);
}

/* Ranks nearly always have the same list of functions, so it is copied only where it changes. */
void source_copy_check(struct source_copy *copy, struct source *source)
{
    COPY(copy, source->size);
    COPY(copy, source->parts);
    for (struct part *part = source->parts.list; part < source->parts.list + source->parts.count;
         part++)
        part->bytes = copy_block(copy, part->bytes, part->size);
    COPY(copy, source->checked);
    source->checked.bytes = copy_block(copy, source->checked.bytes, source->checked.size);
    bool has_samples = copy_number(copy, source->samples != NULL);
    if (has_samples && copy->out)
        sample_survey_save(source->samples, copy->out);
    else if (has_samples)
        source->samples = sample_survey_restore(&copy->in);
    struct function_list *list = source->checked.functions;
    if (!list)
        return;
    if (copy_number(copy, list != copy->functions)) {
        size_t size = copy_number(copy, copy->out ? list->payload.size : 0);
        if (copy->out) {
            bytes_put(copy->out, list->payload.data, size);
        } else {
            list = catalog_function_list(source->run, (struct bytes){copy->in.at, size});
            copy->in.at += size;
        }
        copy->functions = list;
    }
    source->checked.functions = copy->functions;
}
