/* The one rule for when a pairing is uncertain.
 *
 * Halves are paired by counting: the Nth of one side belongs to the Nth of the other. That holds
 * only while both sides' counts are known. A half is therefore given no partner
 *
 * - if its rank had lost records by then;
 * - if either rank has no events, or left calls of that kind out without counting them;
 * - if it follows a wildcard receive that has no status and may have taken its message, which
 *   channels.c notes in `out_of_order`.
 *
 * A pause counts its messages, collectives and epochs, so those after it are paired. So does a rank
 * that drops its old events; see tags.c. A half that
 * finds no partner on a rank that hides any call at all is uncertain too, and never a sign of
 * misuse. */
#include "sync/state.h"

/* The tracer counts no file calls that it leaves out, and epochs only in a pause, since version 2
 * of the format. */
static unsigned hidden_by_totals(const struct rank *rank)
{
    unsigned hidden = 0;
    bool counts_epochs = !(rank->omissions & OMITTED_FILTER) && rank->format > 1;
    for (guint i = 0; i < rank->totals->len; i++) {
        const struct function_info *info =
            &g_array_index(rank->totals, struct call_total, i).function->info;
        if (shape_has(info->shape, TRAIT_GROUP_EPOCH) && !counts_epochs)
            hidden |= HIDES_EPOCHS;
        if (is_file_collective(info))
            hidden |= HIDES_FILE_CALLS;
    }
    return hidden;
}

static uint8_t hidden_by(const struct sync *sync, const struct rank *rank)
{
    if (!view_shows(sync->run, sync->plan.view, rank->number) || rank->omissions & OMITTED_SUMMARY)
        return UINT8_MAX;
    unsigned omissions = rank->omissions & ~(unsigned)OMITTED_OLD;
    unsigned hidden = rank->omissions & OMITTED_OLD ? HIDES_OLD | hidden_by_totals(rank) : 0;
    if (!omissions && !rank->damaged_when_opened)
        return (uint8_t)hidden;
    hidden |= HIDES_SOME;
    if (omissions != OMITTED_PAUSE || rank->damaged_when_opened)
        hidden |= HIDES_PRESENCE;
    if (rank->omissions & OMITTED_SENDS)
        hidden |= HIDES_SENDS;
    if (rank->omissions & OMITTED_RECEIVES)
        hidden |= HIDES_RECEIVES;
    if (rank->omissions & (OMITTED_FILTER | OMITTED_PAUSE))
        hidden |= hidden_by_totals(rank);
    return (uint8_t)hidden;
}

void certainty_open(struct sync *sync)
{
    sync->hidden = g_new(uint8_t, sync->run->rank_count);
    for (int rank = 0; rank < sync->run->rank_count; rank++)
        sync->any_lossy |= sync->hidden[rank] = hidden_by(sync, &sync->run->ranks[rank]);
}

/* A process of another job hides everything. */
bool rank_hides(const struct sync *sync, int rank, unsigned hidden)
{
    return rank < 0 || sync->hidden[rank] & hidden;
}

bool half_is_in_order(const struct sync *sync, const struct half *half)
{
    static const uint8_t needed[][2] = {[HALF_SEND] = {HIDES_SENDS, HIDES_RECEIVES},
                                        [HALF_RECEIVE] = {HIDES_RECEIVES, HIDES_SENDS},
                                        [HALF_PROBE] = {HIDES_RECEIVES, HIDES_SENDS},
                                        [HALF_ACCESS] = {HIDES_EPOCHS, HIDES_EPOCHS},
                                        [HALF_EXPOSURE] = {HIDES_EPOCHS, HIDES_EPOCHS}};
    if (half->after_data_loss)
        return false;
    if (half->kind == HALF_COLLECTIVE)
        return half->scope_kind != SCOPE_FILE ||
               !rank_hides(sync, half->start.rank, HIDES_FILE_CALLS);
    return !rank_hides(sync, half->start.rank, needed[half->kind][0]) &&
           (half->peer == PEER_ANY || !rank_hides(sync, half->peer, needed[half->kind][1]));
}
