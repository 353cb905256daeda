/* The buffers that a rank had not written out when it died, or has not yet. They have no checksum,
 * and a running rank changes them while they are read. */
#include <errno.h>
#include <string.h>

#include "format/decoder.h"
#include "run/catalog.h"
#include "run/chunks.h"
#include "run/source.h"

enum {
    RECORDS_OFFSET = offsetof(struct live, events),
    RECORDS_ROOM = LIVE_SIZE - RECORDS_OFFSET,
};

static void set_fault(struct source *source, const char *fault)
{
    if (!source->live.fault)
        source->live.fault = g_strconcat(fault, "; the last calls of its rank are lost", NULL);
}

static void free_segment(struct segment *segment)
{
    if (segment->place == IN_MEMORY)
        g_free(segment->bytes);
}

void snapshot_free(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    free_segment(&snapshot->records);
    free_segment(&snapshot->poll_runs);
    g_clear_pointer(&snapshot->totals, g_array_unref);
    g_free(snapshot);
}

void live_forget(struct source *source)
{
    g_clear_pointer(&source->live.snapshots, g_ptr_array_unref);
    g_clear_pointer(&source->live.fault, g_free);
    chunks_finish(&source->live.pending);
}

bool live_still_holds(const struct raw_file *file, const struct segment *segment)
{
    uint64_t sequence = 0;
    uint64_t at = segment->offset - RECORDS_OFFSET + offsetof(struct live_header, sequence);
    return raw_read(file, &sequence, sizeof sequence, at) && sequence == segment->sequence;
}

static void find_last_record(struct snapshot *snapshot, const uint8_t *records, size_t size)
{
    struct decoder decoder = {0};
    struct record record;
    if (!decoder_start(&decoder))
        return;
    for (const uint8_t *at = records; at < records + size;) {
        enum record_kind kind = decoder_next(&decoder, &at, &record);
        if (kind == RECORD_MALFORMED || at > records + size)
            break;
        snapshot->latest =
            MAX(snapshot->latest, kind == RECORD_WRITE_OUT ? record.a + record.b : decoder.time);
        if (kind == RECORD_BEGIN || kind == RECORD_END || kind == RECORD_ABANDON)
            snapshot->is_in_call = kind == RECORD_BEGIN;
    }
    decoder_free(&decoder);
}

static void take_poll_runs(struct snapshot *snapshot, const struct polls *polls, unsigned count)
{
    g_autofree struct encoder *encoder = g_new(struct encoder, 1);
    uint8_t *bytes = g_malloc0(POLL_RUNS_MAX_SIZE + RECORD_MAX);
    encoder_start(encoder, bytes);
    poll_runs_encode(encoder, polls, count);
    uint32_t size = (uint32_t)(encoder->cursor - bytes);
    snapshot->poll_runs = (struct segment){
        .place = IN_MEMORY, .size = size, .bytes = g_realloc(bytes, size + RECORD_MAX)};
    snapshot->latest = MAX(snapshot->latest, encoder->time);
}

/* NULL if the header is one of this rank's, and otherwise what is wrong. */
static const char *check_header(const struct source *source, const struct live_header *header)
{
    if (header->magic != LIVE_MAGIC)
        return "is damaged";
    if (!format_is_readable(header->version))
        return "is damaged, or of another format version";
    if (source->has_process &&
        (header->job != source->process.job || header->pid != source->process.pid))
        return "belongs to another run or rank";
    if ((uint32_t)header->committed > RECORDS_ROOM || header->committed >> 32 > MAX_POLL_RUNS ||
        header->total_count > MAX_TOTALS || header->polls.counter_count > MAX_COUNTERS)
        return "is damaged";
    return NULL;
}

static void take_records(struct source *source, const struct raw_file *file,
                         struct snapshot *snapshot)
{
    struct segment *records = &snapshot->records;
    uint64_t present = file->size > records->offset ? file->size - records->offset : 0;
    if (records->size > present) {
        set_fault(source, "is cut short");
        records->size = (uint32_t)present;
    }
    g_autofree uint8_t *bytes = g_malloc0(records->size + RECORD_MAX);
    if (!raw_read(file, bytes, records->size, records->offset)) {
        set_fault(source, "cannot be read");
        records->size = 0;
    } else if (!live_still_holds(file, records)) {
        records->size = 0; /* they have just been written out */
    }
    find_last_record(snapshot, bytes, records->size);
    if (source->process.alive) {
        records->place = IN_MEMORY;
        records->bytes = g_steal_pointer(&bytes);
    }
}

static struct snapshot *take_buffer(struct source *source, const struct raw_file *file,
                                    uint64_t offset)
{
    struct live_header header;
    uint64_t committed = 0;
    bool whole = raw_read(file, &header, sizeof header, offset) &&
                 raw_read(file, &committed, sizeof committed,
                          offset + offsetof(struct live_header, committed));
    const char *fault = whole ? check_header(source, &header) : "is cut short";
    if (fault) {
        set_fault(source, fault);
        return NULL;
    }
    if (!offset) {
        source->live.usable = true;
        source->live.finalized = header.finalized;
        source->live.events_size = header.events_size;
        source->live.omissions = header.omissions;
        source->live.write_errno = header.write_errno;
    }

    struct snapshot *snapshot = g_new0(struct snapshot, 1);
    snapshot->records = (struct segment){.place = IN_LIVE_FILE,
                                         .size = (uint32_t)header.committed,
                                         .sequence = header.sequence,
                                         .offset = offset + RECORDS_OFFSET};
    take_records(source, file, snapshot);
    /* Poll runs that were changing are records by now, and belong to a later moment. */
    if (committed == header.committed && committed >> 32)
        take_poll_runs(snapshot, &header.polls, committed >> 32);
    snapshot->unrecorded = header.unrecorded;
    snapshot->latest = MAX(snapshot->latest, header.unrecorded.begin);
    snapshot->latest = MAX(snapshot->latest, header.last_counted);
    snapshot->is_in_call |= header.unrecorded.begin != 0;
    snapshot->exited = !header.in_use;
    snapshot->awaited_count = header.awaited_count;
    memcpy(snapshot->awaited, header.awaited, sizeof header.awaited);

    snapshot->totals = g_array_new(FALSE, FALSE, sizeof(struct total));
    g_array_set_size(snapshot->totals, (guint)header.total_count);
    if (!raw_read(file, snapshot->totals->data, header.total_count * sizeof(struct total),
                  offset + offsetof(struct live, totals))) {
        set_fault(source, "is cut short");
        g_clear_pointer(&snapshot->totals, g_array_unref);
    }
    return snapshot;
}

/* Call it after the buffers have been taken, so that all that they refer to is defined by now. */
static void take_pending(struct source *source, const struct raw_file *file)
{
    struct live_header header;
    if (!raw_read(file, &header, sizeof header, 0) || header.pending_end <= header.events_size)
        return;
    uint64_t size = header.pending_end - header.events_size;
    bool plausible = size <= LIVE_PENDING_SIZE && header.pending_end <= INT64_MAX;
    g_autofree uint8_t *bytes = g_malloc(LIVE_PENDING_SIZE);
    uint64_t events_size = 0;
    if (!raw_read(file, bytes, MIN(size, LIVE_PENDING_SIZE), offsetof(struct live, pending)) ||
        !raw_read(file, &events_size, sizeof events_size,
                  offsetof(struct live_header, events_size)))
        set_fault(source, "is cut short");
    else if (events_size != header.events_size)
        return; /* the rank has just written them to the events file */
    else if (plausible)
        source->live.pending = chunks_start_in_memory(g_steal_pointer(&bytes), size, events_size);
    else
        set_fault(source, "is damaged");
}

void live_look(struct source *source)
{
    struct raw_file file;
    bool opened = source_open(source, source->live_name, &file);
    source->live.present = opened || errno != ENOENT;
    source->live.snapshots = g_ptr_array_new_with_free_func((GDestroyNotify)snapshot_free);
    if (!source->live.present)
        return;
    if (!opened) {
        g_autofree char *fault = g_strconcat("cannot be read: ", g_strerror(errno), NULL);
        set_fault(source, fault);
        return;
    }
    if (!file.size)
        set_fault(source, "is empty");
    for (uint64_t i = 0; i < MAX_THREADS && i * LIVE_SIZE < file.size; i++)
        g_ptr_array_add(source->live.snapshots, take_buffer(source, &file, i * LIVE_SIZE));
    if (source->live.usable)
        take_pending(source, &file);
    raw_close(&file);
}

static void join_thread(struct source *source, uint32_t number, struct snapshot *snapshot)
{
    struct thread_source *thread = source_thread(source, number);
    if (snapshot->totals) {
        g_clear_pointer(&thread->totals, g_array_unref);
        thread->totals = g_steal_pointer(&snapshot->totals);
    }
    if (!thread_source_add(thread, snapshot->records)) {
        snapshot_free(snapshot);
        return;
    }
    if (snapshot->poll_runs.size)
        g_array_append_val(thread->segments, snapshot->poll_runs);
    thread->snapshot = snapshot;
    source->latest = MAX(source->latest, snapshot->latest);
}

void live_add_late_marks(struct source *source)
{
    GPtrArray *snapshots = source->live.snapshots;
    for (guint i = 0; source->live.usable && !source->live.fault && i < snapshots->len; i++) {
        const struct snapshot *snapshot = snapshots->pdata[i];
        const GArray *saved = snapshot ? source_thread(source, i)->segments : NULL;
        if (!saved)
            continue;
        const struct segment *live = &snapshot->records;
        struct segment last =
            saved->len ? g_array_index(saved, struct segment, saved->len - 1) : (struct segment){0};
        if (live->sequence == last.sequence ? live->size > last.size
                                            : live->sequence == last.sequence + 1 && live->size)
            join_thread(source, i, g_steal_pointer(&snapshots->pdata[i]));
    }
}

void live_join(struct source *source)
{
    struct rank *rank = source->rank;
    GPtrArray *snapshots = source->live.snapshots;
    bool gave_up = source->live.omissions & (OMITTED_WRITE_FAILED | OMITTED_DISK_LIMIT);
    if (source->live.usable && snapshots->len < source->threads->len && !gave_up &&
        !source->process.alive)
        set_fault(source, "is cut short");
    for (guint i = 0; i < snapshots->len; i++)
        if (snapshots->pdata[i])
            join_thread(source, i, g_steal_pointer(&snapshots->pdata[i]));

    if (source->live.usable) {
        /* No checksum guards the flag, so a CLOSE has to bear it out, unless none could be written.
         */
        bool finished = source->live.finalized &&
                        (rank->state == RANK_FINISHED || gave_up || source->live.write_errno);
        rank->state = finished ? RANK_FINISHED : RANK_DEAD;
        rank_note_omissions(rank, source->live.omissions);
        rank->write_errno = (int)source->live.write_errno;
    }
    if (source->live.pending.skipped || source->live.pending.sound_end < source->live.pending.size)
        set_fault(source, "is damaged");
    if (source->live.fault && source->has_started)
        source_damage(source, source->live_name, source->live.fault);
}
