#include "merger/otf2_size.h"

#include "reader/rank.h"

/* What OTF2's encoding takes for each, in bytes. */
enum {
    EVENT_SIZE = 16, /* a time, an enter or a leave, and its share of the call's attributes */
    ACTION_SIZE = 14,
    COUNTER_SIZE = 12,
    SITE_SIZE = 200,
    MEMBER_SIZE = 4,
    LOCATION_SIZE = 2 * 4096, /* a thread has two files, and each fills at least a block */
    ARCHIVE_SIZE = 64 * 1024
};

static uint64_t size_of_rank(struct run *run, int rank)
{
    uint64_t size = (uint64_t)run->ranks[rank].thread_count * LOCATION_SIZE;
    if (run->ranks[rank].state == RANK_MISSING)
        return size;
    struct rank_reader *reader = rank_reader_open(run, rank, 0);
    for (const struct event *event; (event = rank_reader_next(reader));)
        size += EVENT_SIZE + event->action_count * ACTION_SIZE +
                (event->counters ? run->counters->len * COUNTER_SIZE : 0);
    rank_reader_close(reader);
    return size;
}

uint64_t otf2_size_estimate(struct run *run)
{
    uint64_t size = ARCHIVE_SIZE + (uint64_t)run->sites->len * SITE_SIZE;
    for (guint i = 0; i < run->groups->len; i++)
        size += (uint64_t)((const struct group *)run->groups->pdata[i])->size * MEMBER_SIZE;
    for (int rank = 0; rank < run->rank_count; rank++)
        size += size_of_rank(run, rank);
    return size;
}
