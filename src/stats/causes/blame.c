/* Waits are taken from the latest to the earliest. For each, the late thread is compared with the
 * waiter, over the time since the two were last in step. What the late one spent more on shares the
 * wait's cost. Work keeps its share. The late thread's own waits inherit theirs, and pass it on
 * when their turn comes. */
#include "stats/causes/blame.h"

#include "base/heap.h"
#include "run/rank_list.h"

enum {
    /* A wait that costs less than this fraction of all waiting is a sample: it is followed with a
     * chance that is its cost's share of that, and then stands for the ones that were passed over.
     */
    SAMPLE_FRACTION = 1 << 16,
    /* The steps that the search for a wait's beginning may read: these, and its cost's share of so
     * many more. */
    LEAST_SEARCHED = 64,
    ALL_SEARCHED = 1 << 22,
    SEARCHED_A_STEP = 4,

    MOST_UNEQUAL = 16,        /* pieces in which two threads differ, for looking for counterparts */
    RANK_SHARE_FRACTION = 20, /* of a wait; a smaller share is charged to a piece, but to no rank */
};

/* Each wait of a thread since `from` inherits `rate` times its length. */
struct claim {
    nanos from;
    double rate;
};

struct thread {
    struct log_step wait; /* its latest that has not been followed */
    struct log_cursor before_wait;
    struct log_cursor now; /* for the waits of others */
    GArray *claims;        /* or NULL */
};

/* Times by number, of which few are not 0. */
struct sparse_times {
    int64_t *times;
    uint32_t *used;
    uint32_t count;
};

struct follower {
    const struct wait_log *log;
    const struct pieces *pieces;
    struct blame blame;
    struct thread *threads;
    struct heap heap; /* by the complement of each thread's next wait's end */
    double sample, passed_over;
    uint64_t draws;

    /* For the wait in hand. */
    struct sparse_times late_parts, own_parts, late_pieces;
    int64_t *excess;       /* by piece: the late thread's time less the waiter's */
    uint32_t *counterpart; /* likewise */
};

static struct sparse_times sparse_times_new(size_t size)
{
    return (struct sparse_times){g_new0(int64_t, size), g_new(uint32_t, size), 0};
}

static void sparse_times_free(struct sparse_times *sums)
{
    g_free(sums->times);
    g_free(sums->used);
}

static inline void tally(struct sparse_times *sums, uint32_t number, nanos time)
{
    if (time && !sums->times[number])
        sums->used[sums->count++] = number;
    sums->times[number] += (int64_t)time;
}

static void sparse_times_clear(struct sparse_times *sums)
{
    while (sums->count)
        sums->times[sums->used[--sums->count]] = 0;
}

static bool is_same_hub(const struct log_step *one, const struct log_step *other)
{
    return one->source == other->source && one->ready == other->ready;
}

/* Returns when the late thread was last known not to be behind the waiter: at the source of an
 * earlier edge to the waiter, at the end of its own wait for the waiter, or at a common hub. If
 * there is none within `most` steps, it returns how far it looked. */
static nanos last_in_step(const struct follower *follower, const struct thread *waiter,
                          const struct thread *late, double most)
{
    const struct wait_log *log = follower->log;
    nanos since = waiter->wait.arrival;
    struct log_cursor cursors[] = {waiter->before_wait, late->now};
    struct log_step steps[2];
    struct log_step hubs[2] = {{.source = NO_TRACK}, {.source = NO_TRACK}};
    bool has[2];
    for (int side = 0; side < 2; side++)
        has[side] = log_previous(log, &cursors[side], &steps[side]);
    for (uint64_t left = (uint64_t)most; has[0] || has[1]; left--) {
        int side = !has[0] || (has[1] && steps[1].release > steps[0].release);
        const struct log_step *step = &steps[side];
        if (!left)
            return MIN(step->release, since);
        if (step->source != NO_TRACK && step->release <= since) {
            if (step->source == cursors[!side].track && (!side || log_waited(step)))
                return step->ready;
            if (step->hub && is_same_hub(step, &hubs[!side]))
                return step->ready;
            if (step->hub)
                hubs[side] = *step;
        }
        has[side] = log_previous(log, &cursors[side], &steps[side]);
    }
    return MIN(log->tracks[cursors[0].track].begin, since);
}

/* Tallies the work that lies between two times and before the cursor, and returns the waiting. */
static nanos tally_steps(const struct wait_log *log, struct log_cursor cursor, nanos from, nanos to,
                         struct sparse_times *parts)
{
    nanos waited = 0;
    for (struct log_step step; cursor.time > from && log_previous(log, &cursor, &step);) {
        tally(parts, part_number(step.stretch, PART_OUTSIDE),
              overlap_of(step.begin, step.arrival, from, to));
        tally(parts, part_number(step.stretch, PART_INSIDE),
              overlap_of(step.release, step.end, from, to));
        waited += overlap_of(step.arrival, step.release, from, to);
    }
    return waited;
}

/* How far a length is from the one sought. Those under half of it come after all others. */
static int64_t misfit(int64_t length, int64_t sought)
{
    return ABS(length - sought) + (2 * length < sought ? INT64_MAX / 2 : 0);
}

/* What only the waiter ran is set against the late thread's stretch that is like it, and has the
 * nearest length. */
static void find_counterpart(struct follower *follower, uint32_t own)
{
    const struct sparse_times *late = &follower->late_pieces;
    int64_t *excess = follower->excess;
    const uint32_t *best = NULL;
    for (const uint32_t *piece = late->used; piece < late->used + late->count; piece++)
        if (excess[*piece] == late->times[*piece] &&
            (!best || misfit(excess[*piece], -excess[own]) < misfit(excess[*best], -excess[own])) &&
            pieces_are_alike(follower->pieces, *piece, own))
            best = piece;
    if (best) {
        excess[*best] += excess[own];
        follower->counterpart[*best] = own;
    }
    excess[own] = 0;
}

/* The longest piece that only the waiter ran and that is not dealt with yet, or NULL. */
static const uint32_t *longest_unequal(const struct follower *follower)
{
    const struct sparse_times *own = &follower->own_parts;
    const uint32_t *longest = NULL;
    for (uint32_t i = 0; i < own->count; i++) {
        const uint32_t *piece = &follower->pieces->piece_of[own->used[i]];
        if (!follower->late_pieces.times[*piece] &&
            follower->excess[*piece] < (longest ? follower->excess[*longest] : 0))
            longest = piece;
    }
    return longest;
}

/* Fills `excess` for the late thread's pieces, and returns the sum of what is positive. */
static int64_t compare(struct follower *follower)
{
    const uint32_t *piece_of = follower->pieces->piece_of;
    const struct sparse_times *late = &follower->late_parts;
    const struct sparse_times *own = &follower->own_parts;
    struct sparse_times *pieces = &follower->late_pieces;
    for (uint32_t i = 0; i < late->count; i++) {
        uint32_t piece = piece_of[late->used[i]];
        tally(pieces, piece, (nanos)late->times[late->used[i]]);
        follower->excess[piece] = pieces->times[piece];
        follower->counterpart[piece] = piece;
    }
    for (uint32_t i = 0; i < own->count; i++)
        follower->excess[piece_of[own->used[i]]] -= own->times[own->used[i]];
    const uint32_t *unequal;
    for (int left = MOST_UNEQUAL; left && (unequal = longest_unequal(follower)); left--)
        find_counterpart(follower, *unequal);
    for (uint32_t i = 0; i < own->count; i++)
        if (!pieces->times[piece_of[own->used[i]]])
            follower->excess[piece_of[own->used[i]]] = 0;
    int64_t sum = 0;
    for (uint32_t i = 0; i < pieces->count; i++)
        sum += MAX(follower->excess[pieces->used[i]], 0);
    return sum;
}

static struct charge *charge(struct follower *follower, uint32_t part, int rank, double share,
                             double cost, double direct)
{
    uint32_t piece = follower->pieces->piece_of[part];
    struct charge *charge = &follower->blame.charges[piece];
    charge->time += share * cost;
    charge->direct += share * direct;
    if (share * RANK_SHARE_FRACTION >= 1)
        share_add(&follower->blame.shares, piece, rank, share * cost);
    return charge;
}

/* `whole` is the time that shares the cost. */
static void charge_work(struct follower *follower, int rank, double whole, double cost,
                        double direct, bool holds_lock)
{
    const struct sparse_times *late = &follower->late_parts;
    for (const uint32_t *part = late->used; part < late->used + late->count; part++) {
        uint32_t piece = follower->pieces->piece_of[*part];
        if (follower->excess[piece] <= 0)
            continue;
        double delay = (double)follower->excess[piece];
        double share =
            delay / whole * (double)late->times[*part] / (double)follower->late_pieces.times[piece];
        struct charge *sum = charge(follower, *part, rank, share, cost, direct);
        sum->delay += share * direct * delay;
        sum->under_lock += holds_lock ? share * direct : 0;
        if (follower->own_parts.count && share * cost > sum->largest) {
            sum->largest = share * cost;
            sum->counterpart = follower->counterpart[piece];
        }
    }
}

static void add_claim(struct thread *late, struct claim claim)
{
    if (!late->claims)
        late->claims = g_array_new(FALSE, FALSE, sizeof claim);
    struct claim *last = late->claims->len
                             ? &g_array_index(late->claims, struct claim, late->claims->len - 1)
                             : NULL;
    if (last && last->from == claim.from)
        last->rate += claim.rate;
    else
        g_array_append_val(late->claims, claim);
}

/* What the thread's wait inherits. Claims that end with it are dropped. */
static double inherit(struct thread *thread)
{
    const struct log_step *wait = &thread->wait;
    double inherited = 0;
    guint kept = 0;
    FOR_EACH (const struct claim, claim, thread->claims) {
        inherited +=
            claim->rate * (double)overlap_of(wait->arrival, wait->release, claim->from, UINT64_MAX);
        if (claim->from < wait->arrival)
            g_array_index(thread->claims, struct claim, kept++) = *claim;
    }
    if (thread->claims && kept < thread->claims->len)
        g_array_set_size(thread->claims, kept);
    return inherited;
}

/* The holder of a lock, and a rank outside MPI, were late only for as long as the wait lasted. Time
 * that is not in the late thread's track shares the cost too, and so leaves some of it uncharged.
 */
static void follow(struct follower *follower, const struct thread *waiter, double cost,
                   double direct)
{
    const struct wait_log *log = follower->log;
    const struct log_step *wait = &waiter->wait;
    const struct track *track = &log->tracks[wait->source];
    if (wait->kind == EMPTY_FLUSH) {
        charge(follower, part_number(wait->stretch, PART_FLUSH), track->rank, 1, cost, direct);
        return;
    }
    struct thread *late = &follower->threads[wait->source];
    log_rewind(log, &late->now, wait->release);
    double most = LEAST_SEARCHED + (ALL_SEARCHED + SEARCHED_A_STEP * (double)log->step_count) *
                                       MIN(cost / (double)log->waiting, 1);
    nanos from = wait->kind == LOCK_CONTENTION || wait->kind == WAIT_FOR_PROGRESS
                     ? wait->arrival
                     : last_in_step(follower, waiter, late, most);
    nanos late_waited = tally_steps(log, late->now, from, wait->release, &follower->late_parts);
    nanos own_waited =
        tally_steps(log, waiter->before_wait, from, wait->arrival, &follower->own_parts);
    tally(&follower->own_parts, part_number(wait->stretch, PART_OUTSIDE),
          overlap_of(wait->begin, wait->arrival, from, wait->arrival));
    nanos passed_on = late_waited - MIN(own_waited, late_waited);
    nanos unknown =
        wait->release - from - overlap_of(from, wait->release, track->begin, track->end);
    double whole = (double)compare(follower) + (double)(passed_on + unknown);
    charge_work(follower, track->rank, whole, cost, direct, wait->kind == LOCK_CONTENTION);
    if (passed_on)
        add_claim(late,
                  (struct claim){from, cost * (double)passed_on / whole / (double)late_waited});
    for (uint32_t i = 0; i < follower->late_pieces.count; i++)
        follower->excess[follower->late_pieces.used[i]] = 0;
    sparse_times_clear(&follower->late_parts);
    sparse_times_clear(&follower->own_parts);
    sparse_times_clear(&follower->late_pieces);
}

/* Samples are drawn at uneven distances, so that they do not fall in step with the program. */
static void take_wait(struct follower *follower, struct thread *waiter)
{
    double direct = (double)waiter->wait.cost;
    double cost = direct + inherit(waiter);
    if (cost <= 0)
        return;
    if (cost < follower->sample) {
        follower->passed_over += cost;
        double distance = 1 + (double)(uint8_t)table_key(follower->draws, 0) / UINT8_MAX;
        if (follower->passed_over < follower->sample * distance)
            return;
        direct *= follower->passed_over / cost;
        cost = follower->passed_over;
        follower->passed_over = 0;
        follower->draws++;
    }
    follow(follower, waiter, cost, direct);
}

/* Moves on to the thread's next earlier wait. Returns the thread, or NULL if it has none. */
static inline struct thread *find_wait(const struct wait_log *log, struct thread *thread)
{
    while (log_previous(log, &thread->before_wait, &thread->wait))
        if (thread->wait.source != NO_TRACK &&
            (thread->wait.cost || thread->wait.release > thread->wait.arrival))
            return thread;
    return NULL;
}

struct blame blame_find(const struct wait_log *log, const struct pieces *pieces)
{
    size_t parts = (size_t)PARTS * log->stretches->len;
    struct follower follower = {
        log,
        pieces,
        {g_new0(struct charge, pieces->codes->len), keyed_new(sizeof(struct share))},
        g_new0(struct thread, log->track_count),
        {g_new(struct head, log->track_count), 0},
        .sample = (double)log->waiting / SAMPLE_FRACTION,
        .late_parts = sparse_times_new(parts),
        .own_parts = sparse_times_new(parts),
        .late_pieces = sparse_times_new(pieces->codes->len),
        .excess = g_new0(int64_t, pieces->codes->len),
        .counterpart = g_new(uint32_t, pieces->codes->len)};
    for (uint32_t track = 0; log->waiting && track < log->track_count; track++) {
        struct thread *thread = &follower.threads[track];
        thread->now = thread->before_wait = log_cursor_at_end(log, track);
        if (find_wait(log, thread))
            heap_push(&follower.heap, (struct head){~thread->wait.release, track, thread});
    }
    while (follower.heap.count) {
        struct thread *thread = &follower.threads[follower.heap.heads->reader];
        take_wait(&follower, thread);
        const struct thread *next = find_wait(log, thread);
        heap_advance(&follower.heap, next, ~thread->wait.release);
    }
    for (uint32_t track = 0; track < log->track_count; track++)
        g_clear_pointer(&follower.threads[track].claims, g_array_unref);
    g_free(follower.threads);
    g_free(follower.heap.heads);
    sparse_times_free(&follower.late_parts);
    sparse_times_free(&follower.own_parts);
    sparse_times_free(&follower.late_pieces);
    g_free(follower.excess);
    g_free(follower.counterpart);
    return follower.blame;
}

void blame_free(struct blame *blame)
{
    g_free(blame->charges);
    keyed_free(&blame->shares);
}
