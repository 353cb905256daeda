/* Verifies the chunks of an events file, and notes what source_load() needs of them. */
#include <errno.h>
#include <string.h>

#include "base/progress.h"
#include "run/catalog.h"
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

static void note_loss(struct source *source, const struct raw_file *file, uint64_t from,
                      uint64_t to)
{
    note_chunk(source, (struct checked_chunk){losses_guess(file, from, to), to, true}, NULL);
}

void source_check(struct source *source)
{
    if (source->fault)
        return;
    struct run *run = source->run;
    struct raw_file file;
    int error = source_open(source, source->events_name, &file) ? 0 : errno;
    if (!error && source_has_exited(source))
        source->size = file.size;
    struct chunks chunks = chunks_start(&file, source->size);
    chunks.error = error;
    chunks.trusts_events = run->private_->trusts_events;
    for (uint64_t end = 0; chunks_next(&chunks); end = chunks.sound_end) {
        uint64_t start = chunks.payload_offset - CHUNK_HEADER_SIZE;
        if (start > end)
            note_loss(source, &file, end, start);
        note_chunk(source, (struct checked_chunk){chunks.chunk, chunks.sound_end, false},
                   chunks.payload.data);
        if (chunks.chunk.type == CHUNK_FUNCTIONS && !source->checked.functions)
            source->checked.functions = catalog_function_list(run, chunks.payload);
        progress_advance(CHUNK_HEADER_SIZE + chunks.chunk.size);
    }
    note_loss(source, &file, chunks.sound_end, source->size);
    chunks_finish(&chunks);
    source->checked.walk = chunks;
    raw_close(&file);
}
