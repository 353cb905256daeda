/* Verifies the chunks of an events file, and notes what source_load() needs of them. */
#include <errno.h>
#include <string.h>

#include "base/progress.h"
#include "run/catalog.h"
#include "run/samples.h"
#include "run/source.h"

enum {
    USUAL_FINDINGS = 4 << 10 /* bytes, of checking one file */
};

bool checked_chunk_has_payload(const struct checked_chunk *found)
{
    return !found->lost && found->chunk.type != CHUNK_EVENTS &&
           found->chunk.type != CHUNK_FUNCTIONS;
}

static void note_chunk(struct source *source, struct checked_chunk found, const uint8_t *payload)
{
    size_t at = source->checked.size;
    source->checked.size +=
        sizeof found + (checked_chunk_has_payload(&found) ? found.chunk.size : 0);
    if (source->checked.size > source->checked.capacity) {
        source->checked.capacity = MAX(2 * source->checked.size, USUAL_FINDINGS);
        source->checked.bytes = g_realloc(source->checked.bytes, source->checked.capacity);
    }
    memcpy(source->checked.bytes + at, &found, sizeof found);
    if (payload && checked_chunk_has_payload(&found))
        memcpy(source->checked.bytes + at + sizeof found, payload, found.chunk.size);
}

/* Offsets in a file are `start` less than those that are noted. */
static void note_loss(struct source *source, const struct raw_file *file, uint64_t start,
                      uint64_t from, uint64_t to)
{
    note_chunk(source, (struct checked_chunk){losses_guess(file, from, to), start + to, true},
               NULL);
}

/* Notes the chunks of one file, and continues the source's walk with it. With `drops_old`, a
 * checkpoint stands for the file's events and objects. */
static void check_file(struct source *source, struct chunks *chunks, uint64_t start, bool drops_old)
{
    struct run *run = source->run;
    chunks->trusts_events = run->private_->trusts_events || raw_is_verified(chunks->file);
    for (uint64_t end = chunks->sound_end; chunks_next(chunks); end = chunks->sound_end) {
        enum chunk_type type = chunks->chunk.type;
        uint64_t begin = chunks->payload_offset - CHUNK_HEADER_SIZE;
        if (begin > end)
            note_loss(source, chunks->file, start, end, begin);
        bool counts = !drops_old || !chunk_is_in_parts(type);
        if (counts && type == CHUNK_SAMPLES)
            samples_survey(source, chunks, start + begin);
        else if (counts)
            note_chunk(source,
                       (struct checked_chunk){chunks->chunk, start + chunks->sound_end, false},
                       chunks->payload.data);
        if (type == CHUNK_FUNCTIONS && !source->checked.functions)
            source->checked.functions = catalog_function_list(run, chunks->payload);
        progress_advance(CHUNK_HEADER_SIZE + chunks->chunk.size);
    }
    chunks_finish(chunks);
    struct chunks *walk = &source->checked.walk;
    if (!walk->skipped)
        walk->first_skipped = start + chunks->first_skipped;
    walk->skipped += chunks->skipped;
    walk->sound_end = start + chunks->sound_end;
    walk->error = walk->error ? walk->error : chunks->error;
}

/* Only the oldest part's checkpoint is read, if that is sound. */
static void check_part(struct source *source, struct open_part *part, bool is_oldest,
                       bool is_newest)
{
    uint64_t start = source->size;
    struct chunks chunks = chunks_start(&part->file, part->present);
    if (!is_oldest || source->parts.unusable & 1U << part->heading.number % MAX_PARTS)
        chunks.sound_end = part->checkpoint_end;
    check_file(source, &chunks, start, false);
    if (is_newest || chunks.sound_end < part->size)
        note_loss(source, &part->file, start, chunks.sound_end, part->present);
    struct chunks *walk = &source->checked.walk;
    if (!is_newest && chunks.sound_end < part->size) {
        walk->first_skipped = walk->skipped ? walk->first_skipped : walk->sound_end - 1;
        walk->skipped += part->size - chunks.sound_end;
    }
    source_keep_part(source, part);
}

/* The events file is opened after the parts, so that it defines all that they refer to. */
void source_check(struct source *source)
{
    if (source->fault)
        return;
    struct open_part parts[MAX_PARTS];
    unsigned count = source_open_parts(source, parts);
    struct raw_file file;
    int error = source_open(source, source->events_name, &file) ? 0 : errno;
    if (!error && (count || source_has_exited(source)))
        source->size = file.size;
    struct chunks chunks = chunks_start(&file, source->size);
    chunks.error = error;
    check_file(source, &chunks, 0, count && parts[0].heading.number);
    if (!count)
        note_loss(source, &file, 0, chunks.sound_end, source->size);
    raw_close(&file);
    source->parts.events_file_is_cut =
        count &&
        chunks.sound_end < (source->live.present ? source->parts.events_size
                                                 : MAX(source->parts.events_size, source->size));
    for (unsigned i = 0; i < count; i++)
        check_part(source, &parts[i], i == 0, i == count - 1);
}
