/* Names the pieces of a program that time and blame are summed by. */
#ifndef STATS_CAUSES_CODE_H
#define STATS_CAUSES_CODE_H

#include "base/table.h"
#include "stats/focus.h"

#define NO_FUNCTION UINT32_MAX

struct call_site {
    uint32_t function; /* its id, or NO_FUNCTION before a thread's first call */
    uint32_t site;     /* as from site_number() */
};

/* What a thread does in a moment in which it does not wait for another. */
enum code_kind {
    CODE_STRETCH,   /* it runs the program, between two calls */
    CODE_CALL,      /* it is in a call */
    CODE_FLUSH,     /* it is in a needless flush */
    CODE_WRITE_OUT, /* the tracer writes a buffer */
    CODE_PAUSE,     /* tracing is paused, so nothing is known */
};

/* A piece of the program. A call is named by `before` alone, and a write-out by nothing. */
struct code {
    struct call_site after, before;
    uint32_t region; /* as from region_number() */
    uint32_t kind;
};

static inline uint64_t code_key(const struct code *code)
{
    uint64_t after = (uint64_t)code->after.function << 32 | code->after.site;
    uint64_t before = (uint64_t)code->before.function << 32 | code->before.site;
    return table_key(table_key(after, before), (uint64_t)code->region << 32 | code->kind);
}

/* The reasons why a replay may differ from what the changed program would really do. */
enum doubt {
    DOUBT_LOCKS = 1 << 0,
    DOUBT_PROGRESS = 1 << 1,
    DOUBT_WILDCARDS = 1 << 2,
    DOUBT_THREADS = 1 << 3,
    DOUBT_UNRECORDED = 1 << 4,
};

#endif
