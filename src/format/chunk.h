/* A run's folder, and the checksummed chunks that a rank's events file is a sequence of. */
#ifndef FORMAT_CHUNK_H
#define FORMAT_CHUNK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* RUN/raw holds rank-N.events for each rank, and rank-N.live until the rank has exited cleanly.
 * layout.h says where. */
#define RAW_FOLDER "raw"
#define RANK_PREFIX "rank-"
#define EVENTS_SUFFIX ".events"
#define LIVE_SUFFIX ".live"
/* Empty files beside them: this with the job's key in 16 hex digits... */
#define JOB_MARK "job-"
/* ...and, under `mpitrace run`, this with the token by which that command finds its runs. */
#define LAUNCH_MARK "launch-"
/* This one is followed by the latest moment at which `mpitrace run` saw the job stand still, in
 * nanoseconds since 1970. */
#define ALIVE_MARK "alive-"

#define CHUNK_MAGIC "MPTr"

enum {
    FORMAT_VERSION = 2, /* what is written; every version from 1 up to it is read */
    CHUNK_HEADER_SIZE = 40,
    CHUNK_MAX_SIZE = 1 << 26,
    MAX_RANKS = 1 << 24,
    MAX_THREADS = 1 << 12, /* of one rank, in MPI at the same time */
};

enum chunk_type {
    CHUNK_PROCESS, /* this and the following hold the like-named struct of definitions.h */
    CHUNK_FUNCTIONS,
    CHUNK_WORLD,
    CHUNK_ANCHOR,
    CHUNK_MODULE,
    CHUNK_SITE,
    CHUNK_TEXT,
    CHUNK_GROUP,
    CHUNK_OBJECT,
    CHUNK_COUNTERS,
    CHUNK_TOTALS,
    CHUNK_CLOSE,
    CHUNK_EVENTS, /* records.h */
    CHUNK_LIMITS, /* definitions again, from format 2 on */
    CHUNK_LOSS,
    CHUNK_BYPASS,
    CHUNK_LINE,
    CHUNK_PART,
    CHUNK_DROPPED,
    CHUNK_DROPPED_TOTALS, /* a struct totals_definition */
    CHUNK_SAMPLER,
    CHUNK_AFFINITY,
    CHUNK_SAMPLES,
    CHUNK_SYMMETRIC,
    CHUNK_TYPE_COUNT
};

struct chunk {
    uint16_t version, type;
    uint32_t thread;
    uint32_t size; /* of the payload, which follows the header */
    /* A thread's event chunks count from 0. One may be written again, longer, under its number. */
    uint64_t sequence;
    uint64_t time;     /* when it was written, in ticks */
    uint64_t checksum; /* as chunk_parse() found it */
};

/* Under MPITRACE_KEEP_LAST these go to a rank's parts, and all others to its events file. */
static inline bool chunk_is_in_parts(enum chunk_type type)
{
    return type == CHUNK_EVENTS || type == CHUNK_OBJECT || type == CHUNK_ANCHOR ||
           type == CHUNK_LOSS || type == CHUNK_CLOSE || type == CHUNK_SAMPLES;
}

static inline bool format_is_readable(unsigned version)
{
    return version >= 1 && version <= FORMAT_VERSION;
}

void chunk_seal(uint8_t header[CHUNK_HEADER_SIZE], const struct chunk *chunk, const void *payload);

/* False if `header` cannot be one. The fields are trustworthy only after chunk_verify(). */
bool chunk_parse(const uint8_t header[CHUNK_HEADER_SIZE], struct chunk *chunk);
bool chunk_verify(const uint8_t header[CHUNK_HEADER_SIZE], const void *payload, size_t size);

/* The 64-bit hash behind checksums and keys. The seed may be another hash, or any small number. */
uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed);

#endif
