/* How workers reach each other. It has two forms, memory between threads and MPI between processes,
 * and no pass knows which it has. All workers must make the same calls here. */
#ifndef ENGINE_EXCHANGE_H
#define ENGINE_EXCHANGE_H

#include "base/bytes.h"
#include "sync/mail.h"

/* Numbers that are combined over all workers along with the mail. */
struct tally {
    uint64_t least, sums[2];
};

static inline void tally_add(struct tally *all, const struct tally *one)
{
    all->least = MIN(all->least, one->least);
    for (size_t i = 0; i < G_N_ELEMENTS(all->sums); i++)
        all->sums[i] += one->sums[i];
}

struct exchange {
    int worker, workers;

    /* Worker W gets the boxes from `first_boxes[W]` up to `first_boxes[W + 1]`. The result has, for
     * each sender, its boxes for this worker, counted from that first one. They are valid, and the
     * caller must leave its own mail as it is, until the next swap. */
    const struct mailbox *const *(*swap)(struct exchange *exchange, const struct mail *mail,
                                         const int *first_boxes, struct tally *tally);

    /* The first block of each worker and then the number of blocks, where workers are bound to the
     * ranks whose files they have opened; otherwise NULL. engine_open() sets it, and the
     * owner of the exchange frees it. */
    int *first_blocks;
};

/* Whether this process can read the rank's events. `processes` is NULL if there is only one. */
static inline bool exchange_reads(const struct exchange *processes, int rank_count, int rank)
{
    const int *blocks = processes ? processes->first_blocks : NULL;
    int block = rank >> block_bits(rank_count);
    return !blocks || (block >= blocks[processes->worker] && block < blocks[processes->worker + 1]);
}

/* Gives every worker the bytes of each one that has any, in order. */
void exchange_share(struct exchange *exchange, const GByteArray *own,
                    void (*take)(void *context, struct byte_reader bytes), void *context);

/* In the following, `exchange` may be NULL for a worker that is alone. */

static inline bool exchange_is_first(const struct exchange *exchange)
{
    return !exchange || !exchange->worker;
}

/* Gives the first worker the bytes of each other one, in order. `own` is ignored on the first. */
void exchange_gather(struct exchange *exchange, const GByteArray *own,
                     void (*take)(void *context, struct byte_reader bytes), void *context);

/* Replaces every worker's bytes by the first's. */
void exchange_broadcast(struct exchange *exchange, GByteArray *bytes);

/* The text of the first worker that has one, for g_free(); NULL if none has. */
char *exchange_first_text(struct exchange *exchange, const char *text);

/* Runs `work` on the caller's thread and on up to `most - 1` others, as far as they can be started,
 * and returns when all are done. The caller is the first worker. */
void threads_run(int most, void (*work)(struct exchange *exchange, void *context), void *context);

/* How many cores the process is bound to. */
int cores_at_hand(void);

#endif
