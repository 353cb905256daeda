#include "stats/profile/call_counts.h"

#include "base/keyed.h"
#include "base/sorted.h"
#include "engine/exchange.h"
#include "format/traits.h"
#include "replay/cursor.h"

struct function_sums {
    const struct function *function;
    uint64_t count;
    nanos time;
    nanos open_time; /* of calls that never returned */
};

struct piece {
    uint64_t order; /* the key to sort by */
    struct source *source;
    guint thread, segment;
};

struct counting {
    const struct run *run;
    int64_t deadline;
    GArray *pieces; /* shuffled, so that any number of the first stand for all */
    atomic_uint next;
    GMutex lock; /* guards the rest */
    struct function_sums *sums;
    uint64_t bytes_read;
};

/* Sums the calls that begin in the segment, and reads on until they have ended. Each stretch of
 * time goes to the innermost call. */
static void count_piece(const struct piece *piece, struct function_sums *sums)
{
    const struct source *source = piece->source;
    struct function_sums *open[MAX_DEPTH]; /* NULL for a call of a later segment */
    struct timed_record timed = {0};
    struct cursor cursor;
    uint64_t ticks = 0;
    unsigned depth = 0;
    cursor_start_at(&cursor, piece->source, (int)piece->thread, piece->segment);
    for (cursor_next(&cursor, &timed); timed.kind != TIMED_LAST; cursor_next(&cursor, &timed)) {
        bool is_own = cursor.next_segment <= piece->segment + 1;
        if (!is_own && !depth)
            break;
        struct function_sums *inside = depth ? open[depth - 1] : NULL;
        if (inside && timed.ticks > ticks)
            inside->time += clock_duration(source->clock, timed.ticks - ticks);
        ticks = MAX(ticks, timed.ticks);
        if (timed.kind == TIMED_BEGIN && depth < MAX_DEPTH) {
            const struct function *function = source->functions->pdata[timed.slot->function];
            open[depth++] = is_own ? &sums[function->id] : NULL;
            sums[function->id].count += is_own && !timed.unrecorded;
        } else if (timed.kind == TIMED_GAP) {
            depth = 0;
        } else if (timed.kind != TIMED_MARK && depth) {
            depth--;
            if (inside && timed.repeats)
                inside->count += timed.repeats - 1;
        }
    }
    nanos last = clock_time(source->clock, ticks);
    if (depth && open[depth - 1])
        open[depth - 1]->open_time += source->rank->end - MIN(last, source->rank->end);
    g_free(timed.items);
    cursor_finish(&cursor);
}

static void count_pieces(struct exchange *threads, void *data)
{
    (void)threads;
    struct counting *counting = data;
    guint functions = counting->run->functions->len;
    g_autofree struct function_sums *sums = g_new0(struct function_sums, functions);
    uint64_t bytes = 0;
    for (guint index; (!bytes || g_get_monotonic_time() < counting->deadline) &&
                      (index = counting->next++) < counting->pieces->len;) {
        const struct piece *piece = &g_array_index(counting->pieces, struct piece, index);
        count_piece(piece, sums);
        const GArray *segments = source_thread(piece->source, piece->thread)->segments;
        bytes += g_array_index(segments, struct segment, piece->segment).size;
    }
    g_mutex_lock(&counting->lock);
    counting->bytes_read += bytes;
    for (guint id = 0; id < functions; id++) {
        counting->sums[id].count += sums[id].count;
        counting->sums[id].time += sums[id].time;
        counting->sums[id].open_time += sums[id].open_time;
    }
    g_mutex_unlock(&counting->lock);
}

static GArray *shuffled_pieces(const struct run *run)
{
    GArray *pieces = g_array_new(FALSE, FALSE, sizeof(struct piece));
    for (int rank = 0; rank < run->rank_count; rank++) {
        struct source *source = run->ranks[rank].source;
        for (guint thread = 0; source && thread < source->threads->len; thread++) {
            for (guint i = 0; i < source_thread(source, thread)->segments->len; i++) {
                struct piece piece = {hash_bytes(&pieces->len, sizeof pieces->len, 0), source,
                                      thread, i};
                g_array_append_val(pieces, piece);
            }
        }
    }
    g_array_sort(pieces, sorted_compare);
    return pieces;
}

static void fill_row(json_t *cells, const void *item, const void *context)
{
    const struct function_sums *sums = item;
    const struct run *run = context;
    cell_text(cells, sums->function->info.name);
    cell_count(cells, sums->count);
    cell_seconds(cells, sums->time);
    cell_real(cells, (double)sums->time / (double)run->end / run->rank_count);
}

static int by_time(gconstpointer left, gconstpointer right)
{
    return heavier_first((*(struct function_sums *const *)left)->time,
                         (*(struct function_sums *const *)right)->time);
}

struct call_counts call_counts_read(const struct run *run, int64_t deadline)
{
    static const struct column columns[] = {{NULL, "call", COLUMN_TEXT, false},
                                            {NULL, "count", COLUMN_INTEGER, false},
                                            {NULL, "seconds", COLUMN_SECONDS, false},
                                            {NULL, "of time", COLUMN_SHARE, false},
                                            {0}};
    g_autoptr(GArray) pieces = shuffled_pieces(run);
    g_autofree struct function_sums *all = g_new0(struct function_sums, run->functions->len);
    struct counting counting = {.run = run, .deadline = deadline, .pieces = pieces, .sums = all};
    threads_run(cores_at_hand(), count_pieces, &counting);
    bool is_whole = counting.bytes_read == run_event_bytes(run);
    struct call_counts counts = {
        run, is_whole ? 1 : (double)counting.bytes_read / (double)run_event_bytes(run),
        .top_calls = {.columns = columns,
                      .fill = fill_row,
                      .context = run,
                      .items = g_ptr_array_new_with_free_func(g_free)}};

    /* One open call can outweigh all others, so it stands for no chunk that was not read. */
    for (struct function_sums *sums = all; sums < all + run->functions->len; sums++) {
        sums->count = is_whole ? sums->count : (uint64_t)((double)sums->count / counts.share_read);
        sums->time = is_whole ? sums->time + sums->open_time
                              : (nanos)((double)sums->time / counts.share_read);
    }
    for (int rank = 0; rank < run->rank_count; rank++) {
        FOR_EACH (const struct call_total, total, run->ranks[rank].totals) {
            all[total->function->id].count += total->count;
            all[total->function->id].time += total->time;
        }
    }
    FOR_EACH_ITEM (const struct function, function, run->functions) {
        counts.call_count += all[function->id].count;
        counts.calls_mpi |= all[function->id].count && !is_of_openshmem(&function->info);
        if (!all[function->id].count || shape_has(function->info.shape, TRAIT_LIFETIME))
            continue;
        struct function_sums *row = g_new(struct function_sums, 1);
        *row = (struct function_sums){function, all[function->id].count, all[function->id].time, 0};
        g_ptr_array_add(counts.top_calls.items, row);
    }
    g_ptr_array_sort(counts.top_calls.items, by_time);
    return counts;
}
