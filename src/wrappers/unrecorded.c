#include "wrappers/unrecorded.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "tracer/marks.h"
#include "tracer/system.h"
#include "tracer/volume.h"
#include "wrappers/stand_ins.h"

enum {
    OVERTAKEN_SEARCH = 256 /* older openings that a finished receive is compared with */
};

enum opening_kind {
    OPEN_REQUEST,
    OPEN_MESSAGE,
    OPEN_LOCK,
    OPEN_ACCESS,
    OPEN_EXPOSURE
};

/* A receive, a matched message, a lock or an epoch that a call which was left out has opened. */
struct opening {
    struct handle_entry entry;
    TAILQ_ENTRY(opening) link; /* until the reader is told */
    bool told;                 /* only a request is kept beyond that */
    enum opening_kind kind;
    struct stand_in call;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct handle_table openings;
static TAILQ_HEAD(, opening) untold = TAILQ_HEAD_INITIALIZER(untold); /* the oldest first */

/* It goes up whenever the reader may have learnt of something new on a window. A call that ends
 * things there is written once in each era: after that, it can end only what is unseen too. */
static uint64_t era;
static struct cache last_written; /* from such a call to an era */

static _Atomic uint64_t pauses;
static struct cache started_unrecorded; /* from a request's handle and variable to `pauses` + 1 */

/* A signal handler's calls must not wait for a lock that their own thread holds. */
static _Thread_local volatile bool is_locking;

static int take_lock(void)
{
    is_locking = true;
    pthread_mutex_lock(&lock);
    return errno;
}

static void drop_lock(const int *saved_errno)
{
    pthread_mutex_unlock(&lock);
    is_locking = false;
    errno = *saved_errno;
}

#define LOCKED const int guard __attribute__((cleanup(drop_lock), unused)) = take_lock()

/* Whether nothing may be written for this call. */
static bool is_mute(const struct mpi_call *call)
{
    return tracer_detours & DETOUR_STOPPED ||
           (call->base.route == ROUTE_UNRECORDED && !call->base.is_followed) || is_locking;
}

/* What the filter leaves out is not counted off: all ranks leave the same collectives out, and a
 * rank that leaves messages out says so in its omissions. */
static void tally_call(const struct mpi_call *call, uint32_t function, uint64_t handle,
                       int64_t peer, int64_t tag)
{
    if (peer >= 0 && !volume_filters(call->base.function))
        tallies_add(call, function, handle, peer, tag);
}

static uint64_t key_of(enum opening_kind kind, uint64_t handle, int64_t target)
{
    return hash_bytes((uint64_t[]){handle, (uint64_t)target}, 2 * sizeof handle, kind);
}

/* Another thread may have been given the same handle since this call began. */
static struct opening *find(const struct mpi_call *call, uint64_t key)
{
    return handles_find(&openings, key, call->base.begin);
}

static struct opening *add(enum opening_kind kind, uint64_t key, const struct stand_in *call)
{
    struct opening *opening = malloc(sizeof *opening);
    if (!opening)
        return NULL;
    *opening = (struct opening){
        .entry = {.key = key, .created = clock_ticks()}, .kind = kind, .call = *call};
    handles_add(&openings, &opening->entry);
    TAILQ_INSERT_TAIL(&untold, opening, link);
    return opening;
}

static void drop(struct opening *opening)
{
    if (!opening->told)
        TAILQ_REMOVE(&untold, opening, link);
    handles_remove(&openings, &opening->entry);
    free(opening);
}

static void tell_opening(struct recorder *recorder, struct opening *opening, uint64_t time)
{
    /* Another thread's time may be from before this, when the handle meant something else. */
    uint64_t created = opening->entry.created;
    stand_in_write(recorder, &opening->call, 0, time > created ? time : created);
    TAILQ_REMOVE(&untold, opening, link);
    opening->told = true;
    era += opening->kind >= OPEN_LOCK;
    if (opening->kind != OPEN_REQUEST)
        drop(opening);
}

/* The tallies, and then the openings that are older than `end`, which is NULL for all. */
static void catch_up(struct recorder *recorder, const struct opening *end, uint64_t time)
{
    tallies_write(recorder, time);
    for (struct opening *opening = TAILQ_FIRST(&untold), *next; opening != end; opening = next) {
        next = TAILQ_NEXT(opening, link);
        tell_opening(recorder, opening, time);
    }
}

/* Tallies a receive that is over. Those that were posted before it, and may yet turn out to have
 * taken an earlier message of its channel, get their places first. `own` may be NULL. */
static void received(const struct mpi_call *call, const struct opening *own, uint64_t comm,
                     int64_t source, int64_t tag)
{
    if (source < 0 || volume_filters(own ? own->call.function : call->base.function))
        return;
    int looked = 0;
    for (struct opening *older = TAILQ_FIRST(&untold); older != own;
         older = TAILQ_NEXT(older, link)) {
        const int64_t *wants = older->call.args;
        if (++looked == OVERTAKEN_SEARCH ||
            (older->kind <= OPEN_MESSAGE && older->call.handle == comm &&
             (wants[ARG_PEER] == source || wants[ARG_PEER] == PEER_ANY) &&
             (wants[ARG_TAG] == tag || wants[ARG_TAG] == TAG_ANY))) {
            catch_up(call->base.recorder, own, call->base.end);
            break;
        }
    }
    tallies_add(call, FUNCTION_Recv, comm, source, tag);
}

/* A call that began in a pause may end after it. */
static void catch_up_if_late(const struct mpi_call *call)
{
    if (!(tracer_detours & DETOUR_PAUSE) && !volume_filters(call->base.function))
        catch_up(call->base.recorder, NULL, clock_ticks());
}

void unrecorded_pause(struct recorder *recorder)
{
    if (tracer_detours & DETOUR_STOPPED || is_locking)
        return;
    LOCKED;
    if (atomic_fetch_or(&tracer_detours, DETOUR_PAUSE) & DETOUR_PAUSE)
        return;
    era++;
    pauses++;
    mark_pause(recorder);
}

void unrecorded_resume(struct recorder *recorder)
{
    if (is_locking)
        return;
    LOCKED;
    if (!(tracer_detours & DETOUR_PAUSE))
        return;
    mark_resume(recorder);
    catch_up(recorder, NULL, clock_ticks());
    tracer_detours &= ~(unsigned)DETOUR_PAUSE;
}

void unrecorded_before_event(const struct mpi_call *call)
{
    const struct function_info *function = function_of(call);
    if ((function->family != FAMILY_RMA && function->shape != SHAPE_RECEIVE_MATCHED) ||
        is_mute(call))
        return;
    LOCKED;
    era++;
    if (!TAILQ_EMPTY(&untold)) {
        catch_up(call->base.recorder, NULL, clock_ticks());
        recorder_make_room(call->base.recorder);
    }
}

static uint64_t request_key(uint64_t handle)
{
    return key_of(OPEN_REQUEST, handle, 0);
}

static void end_receive(const struct mpi_call *call, const struct stand_in *it)
{
    if (function_of(call)->mode == MODE_BLOCKING)
        received(call, NULL, it->handle, it->results[RESULT_SOURCE], it->results[RESULT_TAG]);
    else if (it->args[ARG_PEER] != PEER_NULL && !volume_filters(it->function))
        add(OPEN_REQUEST, request_key((uint64_t)it->results[RESULT_HANDLE]), it);
}

static void end_sendrecv(const struct mpi_call *call, struct stand_in *it)
{
    tally_call(call, FUNCTION_Send, it->handle, it->args[ARG_PEER], it->args[ARG_TAG]);
    if (!volume_filters(it->function))
        it->function = FUNCTION_Irecv;
    it->args[ARG_PEER] = it->args[ARG_SOURCE];
    it->args[ARG_TAG] = it->args[ARG_RECEIVE_TAG];
    end_receive(call, it);
}

static void end_matched_receive(const struct mpi_call *call, const struct stand_in *it)
{
    uint64_t message = (uint64_t)it->args[ARG_MESSAGE];
    struct opening *probe = find(call, key_of(OPEN_MESSAGE, message, 0));
    if (probe) {
        const int64_t *found = probe->call.results;
        received(call, probe, probe->call.handle, found[RESULT_SOURCE], found[RESULT_TAG]);
        drop(probe);
    } else if (message == HANDLE(MPI_MESSAGE_NO_PROC)) {
        return;
    } else if (function_of(call)->mode == MODE_BLOCKING) {
        stand_in_write(call->base.recorder, it, 0, call->base.end);
    } else if ((probe = add(OPEN_REQUEST, request_key((uint64_t)it->results[RESULT_HANDLE]), it))) {
        tell_opening(call->base.recorder, probe, call->base.end);
    }
}

/* Whether this is the first of its like in the era. */
static bool may_end_something(const struct stand_in *it)
{
    uint64_t key = key_of(0, it->handle, it->args[ARG_PEER]) + it->function;
    if (cache_get(&last_written, key) == era)
        return false;
    cache_put(&last_written, key, era);
    return true;
}

static uint64_t epoch_key(enum opening_kind kind, const struct stand_in *it)
{
    bool all = function_table[it->function].variant == VARIANT_ALL;
    return key_of(kind, it->handle, kind == OPEN_LOCK && !all ? it->args[ARG_PEER] : PEER_ALL);
}

static void close_epoch(const struct mpi_call *call, enum opening_kind kind,
                        const struct stand_in *it)
{
    struct opening *opening = find(call, epoch_key(kind, it));
    if (opening)
        drop(opening);
    else if (may_end_something(it))
        stand_in_write(call->base.recorder, it, 0, call->base.end);
}

/* What is still to be told of a handle has to be told while it means something. */
static void end_lifetime(const struct mpi_call *call, const struct stand_in *it)
{
    struct recorder *recorder = call->base.recorder;
    const struct opening *opening = TAILQ_FIRST(&untold);
    while (opening && opening->call.handle != it->handle)
        opening = TAILQ_NEXT(opening, link);
    catch_up(recorder, opening ? NULL : TAILQ_FIRST(&untold), call->base.end);
    if (!volume_filters(it->function))
        stand_in_write(recorder, it, 1, call->base.end);
}

static void follow(const struct mpi_call *call, struct stand_in *it)
{
    struct recorder *recorder = call->base.recorder;
    switch (function_of(call)->shape) {
    case SHAPE_SEND:
        tally_call(call, FUNCTION_Send, it->handle, it->args[ARG_PEER], it->args[ARG_TAG]);
        break;
    case SHAPE_RECEIVE:
        end_receive(call, it);
        break;
    case SHAPE_SENDRECV:
        end_sendrecv(call, it);
        break;
    case SHAPE_MATCH:
        if (it->results[RESULT_SOURCE] >= 0)
            add(OPEN_MESSAGE, key_of(OPEN_MESSAGE, (uint64_t)it->results[RESULT_HANDLE], 0), it);
        break;
    case SHAPE_RECEIVE_MATCHED:
        end_matched_receive(call, it);
        break;
    case SHAPE_COLLECTIVE:
        tally_call(call, FUNCTION_Barrier, it->handle, 0, 0);
        break;
    case SHAPE_INIT:
    case SHAPE_COMM_CREATE:
    case SHAPE_WIN_CREATE:
        if (!volume_filters(it->function))
            stand_in_write(recorder, it, 1, call->base.end);
        break;
    case SHAPE_FINALIZE:
    case SHAPE_COMM_FREE:
    case SHAPE_WIN_FREE:
        end_lifetime(call, it);
        break;
    case SHAPE_FENCE:
        tally_call(call, FUNCTION_Win_fence, it->handle, 0, 0);
        /* fall through */
    case SHAPE_FLUSH:
    case SHAPE_FLUSH_LOCAL:
        if (may_end_something(it))
            stand_in_write(recorder, it, 0, call->base.end);
        break;
    case SHAPE_LOCK:
        add(OPEN_LOCK, epoch_key(OPEN_LOCK, it), it);
        break;
    case SHAPE_ACCESS_BEGIN:
        add(OPEN_ACCESS, epoch_key(OPEN_ACCESS, it), it);
        break;
    case SHAPE_EXPOSURE_BEGIN:
        add(OPEN_EXPOSURE, epoch_key(OPEN_EXPOSURE, it), it);
        break;
    case SHAPE_UNLOCK:
        close_epoch(call, OPEN_LOCK, it);
        break;
    case SHAPE_ACCESS_END:
        close_epoch(call, OPEN_ACCESS, it);
        break;
    case SHAPE_EXPOSURE_END:
        close_epoch(call, OPEN_EXPOSURE, it);
        break;
    default:
        break;
    }
}

static uint64_t variable_key(const int64_t *values)
{
    return key_of(OPEN_REQUEST, (uint64_t)values[RESULT_HANDLE], values[RESULT_VARIABLE]);
}

bool unrecorded_forget(const int64_t *values)
{
    uint64_t key = variable_key(values);
    if (!handles_are_shared || cache_get(&started_unrecorded, key) != pauses + 1)
        return false;
    cache_put(&started_unrecorded, key, 0);
    return true;
}

/* Notes a request that starts unseen, so that its completion needs no item. */
static void note_request(struct mpi_call *call, const int64_t *results)
{
    /* An MPI may give one handle to many threads at once, which would all take the same entry. */
    if (handles_are_shared) {
        cache_put(&started_unrecorded, variable_key(results), pauses + 1);
        return;
    }
    uint64_t handle = (uint64_t)results[RESULT_HANDLE];
    struct request *request = handles_find(&request_table, handle, UINT64_MAX);
    if (!request || request->entry.created != call->base.end)
        request = request_add(call, handle, call->base.end);
    if (request)
        request->unrecorded = true;
}

/* The hooks have written items, but only if the reader knows a request. */
static void end_items(const struct mpi_call *call)
{
    struct recorder *recorder = call->base.recorder;
    if (!recorder_has_uncommitted(recorder))
        return;
    /* Another thread may have told of one of them since the call returned. */
    encoder_mark(&recorder->encoder, MARK_UNSEEN, call->base.function, 0, clock_ticks());
    recorder_commit(recorder);
}

void unrecorded_end(struct mpi_call *call, const int64_t *results, unsigned count)
{
    const struct function_info *function = function_of(call);
    if (call->base.is_followed &&
        (function->shape == SHAPE_COMPLETE || function->shape == SHAPE_REQUEST_FREE))
        end_items(call);
    /* Of the calls that fail, only a truncated receive has results, and has taken its message. */
    if (is_mute(call) || (call->error && count < FIELD_COUNT))
        return;
    if (function->mode == MODE_NONBLOCKING && count)
        note_request(call, results);
    /* No event of another family depends on these two. */
    if ((function->family == FAMILY_P2P || function->family == FAMILY_RMA) &&
        volume_filters_family(function->family))
        return;
    struct stand_in it = stand_in_for(call, results, count);
    LOCKED;
    if (function->mode == MODE_PERSISTENT) {
        tallies_write(call->base.recorder, call->base.end);
        stand_in_write(call->base.recorder, &it, 0, call->base.end);
    } else {
        follow(call, &it);
    }
    catch_up_if_late(call);
}

void unrecorded_start(const struct mpi_call *call, const struct request *request)
{
    if (is_mute(call) || volume_filters(call->base.function))
        return;
    LOCKED;
    uint64_t handle = request->entry.key;
    if (request->shape != SHAPE_RECEIVE || request->partitioned)
        tally_call(call, FUNCTION_Start, handle, 0, 0);
    else
        add(OPEN_REQUEST, request_key(handle),
            &(struct stand_in){.function = call->base.function,
                               .origin = call->base.origin,
                               .handle = request->comm,
                               .request = handle,
                               .args = {[ARG_PEER] = request->peer, [ARG_TAG] = request->tag}});
}

bool unrecorded_finish(const struct mpi_call *call, const struct request *request,
                       const MPI_Status *status)
{
    if (is_mute(call) || !request->has_bytes)
        return false;
    LOCKED;
    struct opening *opening = find(call, request_key(request->entry.key));
    bool told = opening && opening->told;
    if (opening && !told && status)
        received(call, opening, request->comm, peer_of(status->MPI_SOURCE),
                 tag_of(status->MPI_TAG));
    if (opening)
        drop(opening);
    return told;
}

void unrecorded_free(const struct mpi_call *call, const struct request *request)
{
    if (is_mute(call))
        return;
    LOCKED;
    struct opening *opening =
        request->unrecorded ? find(call, request_key(request->entry.key)) : NULL;
    if (opening || request->persistent)
        catch_up(call->base.recorder, opening ? NULL : TAILQ_FIRST(&untold), call->base.end);
}

void unrecorded_report(const struct mpi_call *call, const int64_t *results, unsigned count)
{
    struct stand_in it = stand_in_for(call, results, count);
    if (!is_mute(call))
        stand_in_write(call->base.recorder, &it, 0, call->base.end);
}
