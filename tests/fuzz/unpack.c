#include "unpack.h"

#include <err.h>
#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

#include "format/live.h"

/* A run may truly have millions of ranks and thousands of threads, each with files of its own in an
 * archive. Trying those would only be slow. */
enum {
    FILES = 8,
    MOST_RANKS = 16,
    MOST_THREADS = 4,
    MARK_SIZE = 4,
    PIECE_HEADER_SIZE = MARK_SIZE + 4,
    LEAVE_UNSEALED = 0xff, /* in the last two bytes of a checksum */
};

static bool claims_many_ranks(const struct chunk *chunk, const uint8_t *payload)
{
    struct process_definition process = {0};
    struct world_definition world = {0};
    if (chunk->type == CHUNK_PROCESS &&
        definition_decode(chunk->type, &process, payload, chunk->size))
        world = (struct world_definition){process.rank, process.size};
    else if (chunk->type == CHUNK_WORLD)
        definition_decode(chunk->type, &world, payload, chunk->size);
    int64_t most = MAX(world.rank, world.size);
    return most > MOST_RANKS && MIN(world.rank, MAX_RANKS) != MAX_RANKS && world.size <= MAX_RANKS;
}

static uint8_t *find(uint8_t *from, const uint8_t *end, const char *mark)
{
    uint8_t *found = memmem(from, (size_t)(end - from), mark, MARK_SIZE);
    return found ? found : from + (end - from);
}

static void seal_chunks(uint8_t *at, const uint8_t *end)
{
    for (at = find(at, end, CHUNK_MAGIC); end - at >= CHUNK_HEADER_SIZE;) {
        uint8_t *payload = at + CHUNK_HEADER_SIZE;
        uint8_t *next = find(payload, end, CHUNK_MAGIC);
        struct chunk chunk;
        chunk_parse(at, &chunk);
        chunk.size = (uint32_t)(next - payload);
        chunk.thread = chunk.thread < MAX_THREADS ? chunk.thread % MOST_THREADS : chunk.thread;
        bool wanted = payload[-1] != LEAVE_UNSEALED || payload[-2] != LEAVE_UNSEALED;
        if (wanted && !claims_many_ranks(&chunk, payload))
            chunk_seal(at, &chunk, payload);
        at = next;
    }
}

static const char *name_of(unsigned file)
{
    static char name[32];
    g_snprintf(name, sizeof name, RANK_PREFIX "%u%s", file / 2,
               file % 2 ? LIVE_SUFFIX : EVENTS_SUFFIX);
    return name;
}

static void write_piece(int raw, uint8_t *piece, const uint8_t *end)
{
    const uint8_t *fields = piece + MARK_SIZE;
    unsigned file = fields[0] % FILES;
    bool live = file % 2;
    off_t offset = (fields[1] | fields[2] << 8 | fields[3] << 16) % (MOST_THREADS * LIVE_SIZE);
    uint8_t *contents = piece + PIECE_HEADER_SIZE;
    if (!live)
        seal_chunks(contents, end);
    int fd = openat(raw, name_of(file), O_WRONLY | O_CREAT | (live ? 0 : O_APPEND), 0666);
    if (fd < 0 || pwrite(fd, contents, (size_t)(end - contents), offset) < 0 || close(fd) != 0)
        err(1, "%s", name_of(file));
}

void unpack(int raw, const uint8_t *data, size_t size)
{
    for (unsigned file = 0; file < FILES; file++)
        unlinkat(raw, name_of(file), 0);
    g_autofree uint8_t *copy = memcpy(g_malloc(size + 1), data, size);
    const uint8_t *end = copy + size;
    for (uint8_t *piece = find(copy, end, PIECE_MARK); end - piece >= PIECE_HEADER_SIZE;) {
        uint8_t *next = find(piece + PIECE_HEADER_SIZE, end, PIECE_MARK);
        write_piece(raw, piece, next);
        piece = next;
    }
}
