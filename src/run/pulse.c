#include "run/pulse.h"

#include "base/table.h"
#include "run/source.h"

static void add_buffer(struct pulse *pulse, const struct live_header *header)
{
    pulse->progress = table_key(pulse->progress, header->last_completed);
    pulse->position = table_key(table_key(pulse->position, header->sequence),
                                header->committed + header->last_completed);
    pulse->polls += header->last_counted;
    for (size_t i = 0; i < MIN(header->committed >> 32, MAX_POLL_RUNS); i++)
        pulse->polls += header->polls.runs[i].steps;
}

static void read_buffers(struct pulse *pulse, const struct source *source)
{
    struct raw_file file;
    if (!source_open(source, source->live_name, &file))
        return;
    if (!pulse->is_on_this_host)
        raw_drop_cache(&file);
    for (uint64_t i = 0; i < MAX_THREADS && i * LIVE_SIZE < file.size; i++) {
        struct live_header header;
        if (!raw_read(&file, &header, sizeof header, i * LIVE_SIZE) || header.magic != LIVE_MAGIC ||
            header.version != FORMAT_VERSION) {
            pulse->is_visible = false;
            break;
        }
        add_buffer(pulse, &header);
        if (i > 0)
            continue;
        pulse->has_finalized = header.finalized;
        /* MPI_Init is a call too. If its return does not show, the rank's stores do not arrive. */
        pulse->is_visible =
            header.last_completed && !(header.omissions & (OMITTED_THREADS | OMITTED_BYPASS));
    }
    raw_close(&file);
}

static uint64_t size_of_parts(const struct source *source)
{
    uint64_t size = 0;
    for (unsigned place = 0; source->may_have_parts && place < MAX_PARTS; place++) {
        g_autofree char *name = source_part_name(source, place);
        struct raw_file file;
        size += source_open(source, name, &file) ? file.size : 0;
        raw_close(&file);
    }
    return size;
}

struct pulse pulse_take(struct run *run, const char *events_name)
{
    struct source *source = source_new(run, events_name, 0);
    source_identify(source);
    const struct process_id *reach = &source->process.reach;
    /* In a task farm, each of the launcher's processes has a world of one. */
    int64_t job_size = source->world_size > 1 ? source->world_size : source->process.size;
    struct pulse pulse = {
        .has_world = source->has_world,
        .is_alive = source->process.alive,
        .is_on_this_host = source->process.is_on_this_host,
        .job_size = source->has_world ? (int)CLAMP(job_size, 1, MAX_RANKS) : 0,
        .raw_size = source->size + size_of_parts(source),
    };
    if (pulse.is_alive && pulse.is_on_this_host && !reach->namespace)
        pulse.pid = (int)reach->pid;
    read_buffers(&pulse, source);
    source_free(source);
    return pulse;
}

bool pulse_is_blocked(struct run *run, const char *events_name)
{
    struct source *source = source_new(run, events_name, 0);
    live_look(source);
    bool is_blocked = source->live.usable;
    for (guint i = 0; i < source->live.snapshots->len; i++) {
        const struct snapshot *thread = source->live.snapshots->pdata[i];
        is_blocked &= thread && (thread->is_in_call || thread->exited);
    }
    source_free(source);
    return is_blocked;
}
