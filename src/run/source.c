#include "run/source.h"

#include <errno.h>
#include <string.h>

#include "run/catalog.h"
#include "run/objects.h"
#include "run/samples.h"

#define UNKNOWN "unknown"

static void clear_thread(gpointer data)
{
    struct thread_source *thread = data;
    g_array_unref(thread->segments);
    g_clear_pointer(&thread->totals, g_array_unref);
    g_clear_pointer(&thread->dropped_totals, g_array_unref);
    snapshot_free(thread->snapshot);
}

struct source *source_new(struct run *run, const char *events_name, guint index)
{
    struct source *source = g_new0(struct source, 1);
    g_autofree char *stem = g_strndup(events_name, strlen(events_name) - strlen(EVENTS_SUFFIX));
    source->run = run;
    source->index = index;
    source->number = -1;
    source->process.launcher = source->process.batch_job = "";
    source->events_name = g_strdup(events_name);
    source->live_name = g_strconcat(stem, LIVE_SUFFIX, NULL);
    source->process.host = source->process.program = source->process.mpi = UNKNOWN;
    source->anchors = (struct anchors){.counter = index, .counts_cycles = true};
    source->modules = g_ptr_array_new();
    source->lines = g_ptr_array_new();
    source->sites = g_ptr_array_new();
    source->texts = g_ptr_array_new();
    source->groups = g_ptr_array_new();
    source->threads = g_array_new(FALSE, FALSE, sizeof(struct thread_source));
    g_array_set_clear_func(source->threads, clear_thread);
    return source;
}

void source_free(struct source *source)
{
    live_forget(source);
    g_clear_pointer(&source->objects, objects_free);
    g_clear_pointer(&source->samples, sample_survey_free);
    g_array_unref(source->threads);
    g_ptr_array_unref(source->modules);
    g_ptr_array_unref(source->lines);
    g_ptr_array_unref(source->sites);
    g_ptr_array_unref(source->texts);
    g_ptr_array_unref(source->groups);
    for (unsigned i = 0; i < source->parts.count; i++)
        g_free(source->parts.list[i].bytes);
    g_free(source->checked.bytes);
    g_free(source->fault);
    g_free(source->events_name);
    g_free(source->live_name);
    g_free(source);
}

void source_damage(struct source *source, const char *file, const char *what)
{
    source->rank->damaged = true;
    catalog_damage(source->run, file, "%s", what);
}

struct thread_source *source_thread(struct source *source, uint32_t thread)
{
    while (source->threads->len <= thread) {
        struct thread_source added = {.segments =
                                          g_array_new(FALSE, FALSE, sizeof(struct segment))};
        g_array_append_val(source->threads, added);
    }
    return &g_array_index(source->threads, struct thread_source, thread);
}

bool thread_source_add(struct thread_source *thread, struct segment segment)
{
    GArray *segments = thread->segments;
    struct segment *last = segments->len > thread->has_checkpoint
                               ? &g_array_index(segments, struct segment, segments->len - 1)
                               : NULL;
    uint64_t first = thread->dropped.sequence;
    segment.dropped = segment.sequence == first ? (uint32_t)thread->dropped.offset : 0;
    if (segment.sequence < first || segment.size < segment.dropped)
        return false;
    if (!last || segment.sequence > last->sequence) {
        segment.after_gap = segment.sequence != (last ? last->sequence + 1 : first);
        g_array_append_val(segments, segment);
        return true;
    }
    if (segment.sequence < last->sequence || segment.size < last->size)
        return false;
    segment.after_gap = last->after_gap;
    if (segment.size > last->size)
        *last = segment;
    return true;
}

bool source_open(const struct source *source, const char *name, struct raw_file *file)
{
    return raw_open(source->run->private_->raw, name, file);
}

bool source_read(struct source *source, const struct segment *segment, uint32_t from, void *bytes,
                 uint32_t size)
{
    bool live = segment->place == IN_LIVE_FILE;
    uint64_t offset = segment->offset + from;
    const struct part *part = live ? NULL : source_part_at(source, offset);
    if (part && part->bytes) {
        memcpy(bytes, part->bytes + (offset - part->start), size);
        return true;
    }
    g_autofree char *name = live ? g_strdup(source->live_name) : source_file_at(source, &offset);
    struct raw_file file;
    const char *fault = NULL;
    if (!source_open(source, name, &file) || !raw_read(&file, bytes, size, offset))
        fault = g_strerror(errno);
    else if (part && !source_still_has_part(source, &file, part))
        fault = "its rank has dropped these events meanwhile";
    else if (live && !live_still_holds(&file, segment))
        fault = "its rank is still writing it, from a host whose locks do not show here";
    raw_close(&file);
    if (fault) {
        g_autofree char *what = g_strdup_printf("could not be read: %s; calls are lost", fault);
        source_damage(source, name, what);
    }
    return !fault;
}
