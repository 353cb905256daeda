/* Finds where among a damaged rank's events some are, or may be, missing. */
#include "run/source.h"

/* Damage seldom hits the header, so one whose size fits is believed. */
struct chunk losses_guess(const struct raw_file *file, uint64_t from, uint64_t to)
{
    uint8_t header[CHUNK_HEADER_SIZE];
    struct chunk chunk;
    bool fits = from < to && raw_read(file, header, sizeof header, from) &&
                chunk_parse(header, &chunk) && from + sizeof header + chunk.size == to;
    return fits ? chunk : (struct chunk){.type = CHUNK_TYPE_COUNT};
}

enum chunk_type losses_note(struct source *source, const struct checked_chunk *lost)
{
    if (lost->chunk.type >= CHUNK_TYPE_COUNT || lost->chunk.thread >= source->threads->len) {
        source->last_loss = lost->end;
        return CHUNK_TYPE_COUNT;
    }
    if (lost->chunk.type == CHUNK_EVENTS)
        source_thread(source, lost->chunk.thread)->last_loss = lost->end;
    return (enum chunk_type)lost->chunk.type;
}

/* What one thread has lost at its end is missing between the events of the others. */
void losses_mark(struct source *source)
{
    for (guint number = 0; source->threads->len > 1 && number < source->threads->len; number++) {
        const struct thread_source *thread = source_thread(source, number);
        GArray *segments = thread->segments;
        uint64_t last =
            segments->len ? g_array_index(segments, struct segment, segments->len - 1).offset : 0;
        if (!thread->snapshot && last < MAX(thread->last_loss, source->last_loss))
            g_array_append_vals(segments, &(struct segment){.after_gap = true}, 1);
    }
}

bool losses_leave_a_gap(const struct source *source)
{
    for (guint thread = 0; thread < source->threads->len; thread++) {
        const GArray *segments =
            g_array_index(source->threads, struct thread_source, thread).segments;
        for (guint i = 0; i < segments->len; i++)
            if (g_array_index(segments, struct segment, i).after_gap)
                return true;
    }
    return false;
}
