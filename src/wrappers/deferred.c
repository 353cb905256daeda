#include "wrappers/deferred.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "tracer/marks.h"
#include "tracer/system.h"
#include "tracer/volume.h"
#include "wrappers/handles.h"

enum {
    OVERTAKEN_SEARCH = 256, /* how many older open calls a finished receive is compared with */
    WINDOW_BITS = 10,
    CACHE_LINE = 64
};

struct open_entry {
    struct handle_entry entry;
    TAILQ_ENTRY(open_entry) link;
    struct holder *holder;
    bool written; /* only a request is kept after that, and it is then in no queue */
    enum open_kind kind;
    struct stand_in call;
};

/* A holder has one thread's deferred marks. Its lock guards all of it, and its entries. */
struct holder {
    pthread_mutex_t lock;
    struct holder *next;
    TAILQ_HEAD(, open_entry) unwritten; /* the oldest first */
    struct tallies tallies;
};

/* This lock guards the list of holders and the state of the pause. It is taken before theirs. */
static pthread_mutex_t all_lock = PTHREAD_MUTEX_INITIALIZER;
static struct holder *holders;
static struct holder *_Atomic holder_of_thread[MAX_THREADS];
static _Atomic uint64_t pauses;

static struct handle_table open_entries;

/* Windows that share one of these only cause marks that were not needed. */
static struct window_state {
    _Alignas(CACHE_LINE) _Atomic uint64_t generation; /* odd if it has been asked for */
    _Atomic unsigned unwritten;                       /* locks and epochs */
} windows[1 << WINDOW_BITS];

static _Thread_local volatile unsigned locks_held __attribute__((tls_model("initial-exec")));

bool deferred_is_busy(void)
{
    return locks_held;
}

static void lock(pthread_mutex_t *mutex)
{
    locks_held++;
    pthread_mutex_lock(mutex);
}

static void unlock(pthread_mutex_t *mutex)
{
    pthread_mutex_unlock(mutex);
    locks_held--;
}

static struct window_state *state_of(uint64_t window)
{
    return &windows[cache_mix(window) >> (64 - WINDOW_BITS)];
}

/* Most events only read the state, so threads can share a window without sharing a store. */
static void window_changed(struct window_state *state)
{
    uint64_t generation = state->generation;
    if (generation % 2)
        atomic_compare_exchange_strong(&state->generation, &generation, generation + 1);
}

uint64_t deferred_window_generation(uint64_t window)
{
    struct window_state *state = state_of(window);
    uint64_t generation = state->generation;
    if (generation % 2 == 0)
        generation = atomic_fetch_or(&state->generation, 1) | 1;
    return generation + 2 * pauses;
}

uint64_t deferred_pauses(void)
{
    return pauses;
}

static uint64_t key_of(struct opened what)
{
    return cache_mix(cache_mix(what.handle) + (uint64_t)what.target) + what.kind;
}

static void leave_queue(struct open_entry *open)
{
    TAILQ_REMOVE(&open->holder->unwritten, open, link);
    if (open->kind >= OPEN_LOCK)
        state_of(open->call.handle)->unwritten--;
}

static void drop(struct open_entry *open)
{
    handles_remove(&open_entries, &open->entry);
    free(open);
}

static void write_entry(struct recorder *recorder, struct open_entry *open, uint64_t time)
{
    /* Another thread's time may be from before the entry, when its handle meant something else. */
    uint64_t created = open->entry.created;
    stand_in_write(recorder, &open->call, 0, time > created ? time : created);
    if (open->kind >= OPEN_LOCK)
        window_changed(state_of(open->call.handle));
    leave_queue(open);
    open->written = true;
    if (open->kind != OPEN_REQUEST)
        drop(open);
}

/* Writes the holder's tallies, and then its entries that are older than `end`, or all if that is
 * NULL. */
static void write_holder(struct recorder *recorder, struct holder *holder,
                         const struct open_entry *end, uint64_t time)
{
    tallies_write(&holder->tallies, recorder, time);
    for (struct open_entry *open = TAILQ_FIRST(&holder->unwritten), *next; open != end;
         open = next) {
        next = TAILQ_NEXT(open, link);
        write_entry(recorder, open, time);
    }
}

/* Returns the thread's holder, locked. NULL if there is no memory for it. */
static struct holder *lock_holder(uint32_t thread)
{
    struct holder *_Atomic *place = &holder_of_thread[handles_are_shared ? thread : 0];
    struct holder *holder = *place;
    if (unlikely(!holder)) {
        KEEP_ERRNO;
        lock(&all_lock);
        if (!(holder = *place) && (holder = calloc(1, sizeof *holder))) {
            pthread_mutex_init(&holder->lock, NULL);
            TAILQ_INIT(&holder->unwritten);
            holder->next = holders;
            *place = holders = holder;
        }
        unlock(&all_lock);
    }
    if (holder)
        lock(&holder->lock);
    return holder;
}

/* Nobody will resume after a call that is unrecorded for another reason than a pause that still
 * lasts. So what such a call has added is written at once, unless the filter has left it out. */
static void unlock_holder(const struct mpi_call *call, struct holder *holder)
{
    if (!(tracer_detours & DETOUR_PAUSE) && call->base.route == ROUTE_UNRECORDED &&
        !volume_filters(call->base.function))
        write_holder(call->base.recorder, holder, NULL, clock_ticks());
    unlock(&holder->lock);
}

/* The entry may be freed by its holder as soon as the bucket is unlocked. */
static struct holder *holder_of_key(uint64_t key, uint64_t time, struct open_entry **open)
{
    struct bucket *bucket = bucket_of(&open_entries, key);
    if (bucket_is_empty(bucket))
        return NULL;
    bucket_lock(bucket);
    *open = bucket_find(bucket, key, time);
    struct holder *holder = *open ? (*open)->holder : NULL;
    bucket_unlock(bucket);
    return holder;
}

/* Returns the entry, with its holder locked, or NULL. */
static struct open_entry *lock_entry(const struct mpi_call *call, struct opened what)
{
    uint64_t key = key_of(what);
    struct open_entry *open = NULL;
    for (struct holder *holder; (holder = holder_of_key(key, call->base.begin, &open));) {
        lock(&holder->lock);
        if (holder_of_key(key, call->base.begin, &open) == holder)
            return open;
        unlock(&holder->lock);
    }
    return NULL;
}

void deferred_tally(const struct mpi_call *call, uint32_t thread, uint32_t function,
                    uint64_t handle, int64_t peer, int64_t tag)
{
    struct holder *holder = lock_holder(thread);
    if (!holder)
        return;
    tallies_add(&holder->tallies, call, function, handle, peer, tag);
    unlock_holder(call, holder);
}

static bool could_receive(const struct open_entry *open, uint64_t comm, int64_t source, int64_t tag)
{
    const int64_t *wants = open->call.args;
    return open->kind <= OPEN_MESSAGE && open->call.handle == comm &&
           (wants[ARG_PEER] == source || wants[ARG_PEER] == PEER_ANY) &&
           (wants[ARG_TAG] == tag || wants[ARG_TAG] == TAG_ANY);
}

/* A receive that was posted earlier may have taken an earlier message of the same channel, and so
 * must be written before this one is tallied. `own` is NULL for a blocking receive. */
static void tally_receive(const struct mpi_call *call, struct holder *holder,
                          const struct open_entry *own, uint64_t comm, int64_t source, int64_t tag)
{
    int compared = 0;
    for (struct open_entry *older = TAILQ_FIRST(&holder->unwritten); older != own;
         older = TAILQ_NEXT(older, link)) {
        if (++compared == OVERTAKEN_SEARCH || could_receive(older, comm, source, tag)) {
            write_holder(call->base.recorder, holder, own, call->base.end);
            break;
        }
    }
    tallies_add(&holder->tallies, call, FUNCTION_Recv, comm, source, tag);
}

void deferred_receive(const struct mpi_call *call, uint64_t comm, int64_t source, int64_t tag)
{
    struct holder *holder = lock_holder(call->base.recorder->thread);
    if (!holder)
        return;
    tally_receive(call, holder, NULL, comm, source, tag);
    unlock_holder(call, holder);
}

void deferred_open(const struct mpi_call *call, struct opened what, const struct stand_in *opener)
{
    KEEP_ERRNO;
    struct holder *holder = lock_holder(call->base.recorder->thread);
    if (!holder)
        return;
    struct open_entry *open = malloc(sizeof *open);
    if (open) {
        *open = (struct open_entry){.entry = {.key = key_of(what), .created = call->base.end},
                                    .holder = holder,
                                    .kind = what.kind,
                                    .call = *opener};
        handles_add(&open_entries, &open->entry);
        TAILQ_INSERT_TAIL(&holder->unwritten, open, link);
        if (what.kind >= OPEN_LOCK)
            state_of(opener->handle)->unwritten++;
    }
    unlock_holder(call, holder);
}

enum closing deferred_close(const struct mpi_call *call, struct opened what, int64_t source,
                            int64_t tag)
{
    struct open_entry *open = lock_entry(call, what);
    if (!open)
        return CLOSED_UNKNOWN;
    struct holder *holder = open->holder;
    bool written = open->written;
    if (what.kind == OPEN_MESSAGE) {
        source = open->call.results[RESULT_SOURCE];
        tag = open->call.results[RESULT_TAG];
    }
    if (!written && call->base.route == ROUTE_UNRECORDED)
        stand_in_end_items(call); /* They would go to the next mark otherwise. */
    if (!written && source >= 0 && !volume_filters(open->call.function))
        tally_receive(call, holder, open, open->call.handle, source, tag);
    if (!written && (what.kind == OPEN_ACCESS || what.kind == OPEN_EXPOSURE) &&
        !volume_filters(open->call.function))
        tallies_add(&holder->tallies, call, open->call.function, what.handle,
                    open->call.args[ARG_GROUP], 0);
    if (!written)
        leave_queue(open);
    drop(open);
    if (written)
        unlock(&holder->lock);
    else
        unlock_holder(call, holder);
    return written ? CLOSED_WRITTEN : CLOSED_FORGOTTEN;
}

void deferred_write_thread(const struct mpi_call *call, uint32_t thread)
{
    struct holder *holder = lock_holder(thread);
    if (!holder)
        return;
    write_holder(call->base.recorder, holder, NULL, call->base.end);
    unlock(&holder->lock);
}

void deferred_write_holder(const struct mpi_call *call, struct opened what)
{
    struct open_entry *open = lock_entry(call, what);
    if (!open)
        return;
    struct holder *holder = open->holder;
    write_holder(call->base.recorder, holder, NULL, call->base.end);
    unlock(&holder->lock);
}

static struct open_entry *oldest_unwritten(void)
{
    struct open_entry *oldest = NULL;
    for (struct holder *holder = holders; holder; holder = holder->next) {
        struct open_entry *first = TAILQ_FIRST(&holder->unwritten);
        if (first && (!oldest || first->entry.created < oldest->entry.created))
            oldest = first;
    }
    return oldest;
}

/* Needs `all_lock`. Leaves every holder locked, for unlock_holders(). */
static void write_holders(struct recorder *recorder, uint64_t time)
{
    for (struct holder *holder = holders; holder; holder = holder->next) {
        lock(&holder->lock);
        tallies_write(&holder->tallies, recorder, time);
    }
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): an entry leaves its queue before it is freed */
    for (struct open_entry *open; (open = oldest_unwritten());)
        write_entry(recorder, open, time);
}

static void unlock_holders(void)
{
    for (struct holder *holder = holders; holder; holder = holder->next)
        unlock(&holder->lock);
}

void deferred_write_all(const struct mpi_call *call)
{
    lock(&all_lock);
    write_holders(call->base.recorder, call->base.end);
    unlock_holders();
    unlock(&all_lock);
}

void deferred_write_window(const struct mpi_call *call)
{
    struct window_state *state = state_of(call->base.handle);
    window_changed(state);
    if (state->unwritten)
        deferred_write_thread(call, call->base.recorder->thread);
    if (state->unwritten)
        deferred_write_all(call);
}

void deferred_pause(struct recorder *recorder)
{
    lock(&all_lock);
    if (!(atomic_fetch_or(&tracer_detours, DETOUR_PAUSE) & DETOUR_PAUSE)) {
        pauses++;
        mark_pause(recorder);
    }
    unlock(&all_lock);
}

void deferred_resume(struct recorder *recorder)
{
    lock(&all_lock);
    if (tracer_detours & DETOUR_PAUSE) {
        mark_resume(recorder);
        write_holders(recorder, clock_ticks());
        tracer_detours &= ~(unsigned)DETOUR_PAUSE;
        unlock_holders();
    }
    unlock(&all_lock);
}
