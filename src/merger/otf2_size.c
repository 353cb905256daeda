/* The pass that estimates the size of an OTF2 archive. */
#include "merger/merger.h"
#include "replay/samples.h"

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

struct estimate {
    uint64_t counters, bytes;
};

static void *open_state(void *run, const struct worker *worker G_GNUC_UNUSED)
{
    struct estimate *estimate = g_new(struct estimate, 1);
    *estimate = (struct estimate){((const struct run *)run)->counters->len, 0};
    return estimate;
}

static void take_event(void *state, const struct event *event)
{
    struct estimate *estimate = state;
    estimate->bytes += EVENT_SIZE + event->action_count * ACTION_SIZE +
                       (event->counters ? estimate->counters * COUNTER_SIZE : 0);
}

static void save(void *state, GByteArray *out)
{
    bytes_put_number(out, ((struct estimate *)state)->bytes);
}

static void merge(void *state, struct byte_reader *in)
{
    ((struct estimate *)state)->bytes += bytes_get_number(in);
}

uint64_t otf2_size_estimate(const struct run *run)
{
    static const struct pass_type type = {open_state, g_free, take_event, .save = save,
                                          .merge = merge};
    struct pass pass = {&type, (void *)run, NULL};
    engine_run(&(struct reading){.run = run}, &pass, 1);
    g_autofree struct estimate *events = pass.result;
    uint64_t size = events->bytes + ARCHIVE_SIZE +
                    ((uint64_t)run->sites->len + run->sampled_code->len) * SITE_SIZE;
    for (guint i = 0; i < run->groups->len; i++)
        size += (uint64_t)((const struct group *)run->groups->pdata[i])->size * MEMBER_SIZE;
    for (int rank = 0; rank < run->rank_count; rank++)
        size += (uint64_t)view_row_count(run, NULL, rank) * LOCATION_SIZE +
                run->ranks[rank].sampling.count * EVENT_SIZE;
    return size;
}
