#include "stats/status/words.h"

const char *state_name(enum rank_state state)
{
    static const char *const names[] = {[RANK_MISSING] = "missing",
                                        [RANK_RUNNING] = "running",
                                        [RANK_FINISHED] = "finished",
                                        [RANK_DEAD] = "dead"};
    return names[state];
}

void activity_append(GString *out, const struct run *run, const struct thread_status *thread)
{
    static const char *const openings[] = {[ACTIVITY_OUTSIDE] = "outside MPI, after ",
                                           [ACTIVITY_IN_CALL] = "in ",
                                           [ACTIVITY_POLLING] = "polling with "};
    if (thread->activity == ACTIVITY_NONE || !thread->call.function) {
        g_string_append(out, thread->activity == ACTIVITY_NONE ? "exited" : "outside MPI");
        return;
    }
    text_append_at(g_string_append(out, openings[thread->activity]),
                   thread->call.function->info.name, run, thread->call.site);
}

void condition_open(GString *out, const struct condition *condition)
{
    g_string_append(out, condition->kind == MUST_SEND ? "for a message from " : "for ");
    if (condition->any)
        g_string_append(out, "one of ");
}

void condition_close(GString *out, const struct condition *condition)
{
    static const char *const closings[] = {[MUST_SEND] = "",
                                           [MUST_RECEIVE] = " to receive",
                                           [MUST_JOIN] = " to join",
                                           [MUST_UNLOCK] = " to unlock",
                                           [MUST_POST] = " to call MPI_Win_post",
                                           [MUST_COMPLETE] = " to call MPI_Win_complete",
                                           [MUST_PROGRESS] = " to make progress in MPI",
                                           [MUST_UPDATE] = " to update"};
    g_string_append(out, closings[condition->kind]);
    if (condition->variable)
        text_append(g_string_append_c(out, ' '), condition->variable);
}

const char *wait_verb(const struct job_status *status, enum certainty certainty, bool plural)
{
    if (certainty == CERTAINTY_LOOSE)
        return status->live ? "may wait" : "may have waited";
    return !status->live ? "waited" : plural ? "wait" : "waits";
}

bool lock_is_awaited(const struct rank_status *rank, const struct operation *lock)
{
    FOR_EACH (const struct thread_status, thread, rank->threads)
        if (is_in_mpi(thread) && thread->call.window == lock->window &&
            thread->call.peer == lock->peer &&
            (!is_symmetric(lock->window) || thread->call.displacement == lock->displacement) &&
            (thread->call.function->info.shape == SHAPE_LOCK ||
             thread->call.function->info.shape == SHAPE_SET_LOCK ||
             (thread->waits &&
              g_array_index(thread->waits, struct dependency, 0).condition->kind == MUST_UNLOCK)))
            return true;
    return false;
}

bool request_is_awaited(const struct rank_status *rank, const struct operation *request)
{
    return request->awaiter && request->awaiter <= rank->threads->len &&
           status_awaits(&g_array_index(rank->threads, struct thread_status, request->awaiter - 1),
                         request);
}
