#include "stats/status/words.h"

const char *state_name(enum rank_state state)
{
    static const char *const names[] = {[RANK_MISSING] = "missing",
                                        [RANK_RUNNING] = "running",
                                        [RANK_FINISHED] = "finished",
                                        [RANK_DEAD] = "dead"};
    return names[state];
}

void activity_append(GString *out, struct run *run, const struct thread_status *thread)
{
    static const char *const openings[] = {[ACTIVITY_OUTSIDE] = "outside MPI, after ",
                                           [ACTIVITY_IN_CALL] = "in ",
                                           [ACTIVITY_POLLING] = "polling with "};
    if (thread->activity == ACTIVITY_NONE || !thread->call.function) {
        g_string_append(out, thread->activity == ACTIVITY_NONE ? "exited" : "outside MPI");
        return;
    }
    text_append(g_string_append(out, openings[thread->activity]), thread->call.function->info.name);
    site_append(out, run, thread->call.site);
}

void need_open(GString *out, const struct need *need)
{
    g_string_append(out, need->kind == NEED_SEND ? "for a message from " : "for ");
    if (need->any)
        g_string_append(out, "one of ");
}

void need_close(GString *out, const struct need *need)
{
    static const char *const closings[] = {[NEED_SEND] = "",
                                           [NEED_RECEIVE] = " to receive",
                                           [NEED_JOIN] = " to join",
                                           [NEED_UNLOCK] = " to unlock",
                                           [NEED_POST] = " to call MPI_Win_post",
                                           [NEED_COMPLETE] = " to call MPI_Win_complete",
                                           [NEED_PROGRESS] = " to make progress in MPI"};
    g_string_append(out, closings[need->kind]);
}

const char *wait_verb(const struct job_status *status, enum certainty certainty, bool plural)
{
    if (certainty == CERTAINTY_LOOSE)
        return status->live ? "may wait" : "may have waited";
    return !status->live ? "waited" : plural ? "wait" : "waits";
}

bool lock_is_awaited(const struct rank_status *rank, const struct operation *lock)
{
    for (int i = 0; i < rank->thread_count; i++) {
        const struct thread_status *thread = &rank->threads[i];
        if (!is_in_mpi(thread) || thread->call.window != lock->window)
            continue;
        if (thread->call.peer == lock->peer &&
            (thread->call.function->info.shape == SHAPE_LOCK ||
             (thread->waits &&
              g_array_index(thread->waits, struct dependency, 0).need->kind == NEED_UNLOCK)))
            return true;
    }
    return false;
}

bool request_is_awaited(const struct rank_status *rank, const struct operation *request)
{
    return request->awaiter && request->awaiter <= rank->thread_count &&
           status_awaits(&rank->threads[request->awaiter - 1], request);
}

struct call request_as_call(const struct operation *request)
{
    static const unsigned fields[OP_FILE_SYNC + 1] = {[OP_SEND] = HAS_PEER | HAS_TAG | HAS_BYTES,
                                                      [OP_RECEIVE] = HAS_PEER | HAS_TAG,
                                                      [OP_PUT] = HAS_TARGET | HAS_BYTES,
                                                      [OP_GET] = HAS_TARGET | HAS_BYTES,
                                                      [OP_ATOMIC] = HAS_TARGET | HAS_BYTES,
                                                      [OP_READ] = HAS_BYTES,
                                                      [OP_WRITE] = HAS_BYTES};
    bool rooted = request->kind == OP_COLLECTIVE && request->peer != PEER_NONE;
    return (struct call){.comm = request->comm,
                         .window = request->window,
                         .file = request->file,
                         .has = rooted ? HAS_ROOT : fields[request->kind],
                         .peer = request->peer,
                         .tag = request->tag,
                         .bytes = request->kind == OP_GET ? request->received : request->sent};
}

size_t status_arguments(struct run *run, const struct call *call,
                        struct argument out[MAX_ARGUMENTS])
{
    struct call given = *call;
    given.unfinished = given.failed_poll = false;
    return call_arguments(run, &given, out);
}
