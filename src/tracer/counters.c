#include "tracer/counters.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "settings/settings.h"
#include "tracer/call.h"
#include "tracer/papi.h"
#include "tracer/store.h"
#include "tracer/system.h"

/* The counters of one component, which one event set reads. */
struct batch {
    int component;
    bool software;
    unsigned first, count; /* in `running` */
};

struct candidate {
    const char *name;
    int component, code;
};

static struct counters_definition running;
static struct batch batches[MAX_COUNTERS];
static unsigned batch_count;
static bool may_be_cancelled; /* reading makes system calls */

/* Software-defined counters that the program has not registered yet, one bit for each. */
static _Atomic unsigned unregistered;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* around making and dropping sets */

/* Counters start before the rank is known, so what there is to say waits here, a line each. */
static char troubles[8192];

static void leave_out(const char *name, const char *reason)
{
    size_t used = strlen(troubles);
    (void)snprintf(troubles + used, sizeof troubles - used, "counter %.200s is left out: %s\n",
                   name, reason);
}

void counters_report(bool finalized)
{
    char *rest = NULL;
    for (char *line = strtok_r(troubles, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        system_say("%s", line);
    troubles[0] = '\0';
    unsigned missing = finalized ? atomic_exchange(&unregistered, 0) : 0;
    for (unsigned i = 0; i < running.count; i++)
        if (missing >> i & 1)
            system_say("counter %s stayed at 0: the program registered no such event",
                       running.names[i]);
}

/* Returns how many of the names PAPI knows; a counter that is named twice counts once. */
static unsigned find_candidates(char *names, struct candidate *list)
{
    unsigned count = 0;
    char *rest = NULL;
    for (char *name = strtok_r(names, COUNTER_SEPARATORS, &rest); name;
         name = strtok_r(NULL, COUNTER_SEPARATORS, &rest)) {
        struct candidate *found = &list[count];
        const char *reason = papi_find(found->name = name, &found->component, &found->code);
        if (reason) {
            leave_out(name, reason);
            continue;
        }
        const struct candidate *same = list;
        while (same->code != found->code)
            same++;
        count += same == found;
    }
    return count;
}

/* Starts the candidates that share the first one's component, as many as fit. It clears the names
 * of all of them. */
static void start_batch(struct candidate *list, unsigned count, int *set)
{
    struct batch batch = {list->component, papi_is_software(list->component),
                          (unsigned)running.count, 0};
    const char **names = &running.names[batch.first];
    *set = PAPI_NO_SET;
    for (struct candidate *next = list; next < list + count; next++) {
        if (next->component != batch.component)
            continue;
        const char *reason = batch.first + batch.count < MAX_COUNTERS
                                 ? papi_add(set, next->name)
                                 : "a run has room for 8 counters";
        if (reason)
            leave_out(next->name, reason);
        else
            names[batch.count++] = next->name;
        next->name = NULL;
    }
    const char *reason = batch.count ? papi_start(*set) : NULL;
    for (unsigned i = 0; reason && i < batch.count; i++)
        leave_out(names[i], reason);
    if (reason || !batch.count) {
        papi_drop(set);
        return;
    }
    batches[batch_count++] = batch;
    running.count += batch.count;
    may_be_cancelled |= !batch.software;
    if (batch.software)
        unregistered = ((1U << batch.count) - 1) << batch.first;
}

static void set_running(struct recorder *recorder, bool on)
{
    recorder->counters.plain = false;
    recorder->counters.set_count = on ? batch_count : 0;
    recorder->live->header.polls.counter_count = recorder->counters.count = on ? running.count : 0;
}

static void start_all(char *names, struct candidate *list, struct recorder *recorder)
{
    unsigned count = find_candidates(names, list);
    int sets[MAX_COUNTERS + 1];
    for (unsigned i = 0; i < count; i++)
        if (list[i].name)
            start_batch(&list[i], count - i, &sets[batch_count]);
    if (!batch_count)
        return;
    recorder->counters.tried = true;
    memcpy(recorder->counters.sets, sets, batch_count * sizeof *sets);
    set_running(recorder, true);
    store_define(CHUNK_COUNTERS, 0, &running);
    tracer_detours |= DETOUR_COUNTERS;
}

void counters_setup(const char *names, struct recorder *recorder)
{
    static char *kept; /* `running` points into it */
    KEEP_ERRNO;
    kept = strdup(names);
    struct candidate *list = calloc(strlen(names) / 2 + 1, sizeof *list);
    const char *reason = kept && list && recorder ? papi_load() : "there is no memory";
    if (reason)
        (void)snprintf(troubles, sizeof troubles, "no counters are read: %s", reason);
    else
        start_all(kept, list, recorder);
    free(list);
}

static void drop_sets(struct recorder *recorder)
{
    set_running(recorder, false);
    pthread_mutex_lock(&lock);
    for (unsigned i = 0; i < batch_count; i++)
        papi_drop(&recorder->counters.sets[i]);
    pthread_mutex_unlock(&lock);
}

static __attribute__((cold)) void give_up(struct recorder *recorder, const char *reason)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&said))
        system_say("a thread goes on without counters: %s", reason);
    drop_sets(recorder);
}

/* Until the program registers it, libsde reads a counter as -1. */
static __attribute__((cold)) void notice_registered(long long *values)
{
    for (unsigned i = 0, waiting = unregistered; waiting >> i; i++) {
        if (!(waiting >> i & 1))
            continue;
        if (values[i] == -1)
            values[i] = 0;
        else
            unregistered &= ~(1U << i);
    }
}

/* False if this thread has none. */
ALWAYS_INLINE bool read_all(struct recorder *recorder, int64_t *values)
{
    struct thread_counters *counters = &recorder->counters;
    unsigned sets = counters->set_count;
    if (unlikely(!sets))
        return false;
    long long read[MAX_COUNTERS];
    int cancel_state = 0;
    int error = 0;
    bool waiting = atomic_load_explicit(&unregistered, memory_order_relaxed);
    if (may_be_cancelled)
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    for (unsigned i = 0; i < sets && !error; i++)
        error = papi_read(counters->sets[i], &read[batches[i].first]);
    if (unlikely(error))
        give_up(recorder, papi_reason(error));
    if (may_be_cancelled)
        pthread_setcancelstate(cancel_state, NULL);
    if (unlikely(error))
        return false;
    if (unlikely(waiting))
        notice_registered(read);
    for (unsigned i = 0; i < running.count; i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the sets fill it */
        values[i] = (int64_t)((uint64_t)read[i] + (uint64_t)counters->offsets[i]);
    return true;
}

static __attribute__((cold)) void start_thread(struct recorder *recorder)
{
    KEEP_ERRNO;
    int cancel_state = 0;
    const char *reason = NULL;
    recorder->counters.tried = true;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&lock);
    papi_enter_thread();
    for (unsigned i = 0; i < batch_count; i++) {
        int *set = &recorder->counters.sets[i];
        *set = PAPI_NO_SET;
        for (unsigned j = 0; j < batches[i].count && !reason; j++)
            reason = papi_add(set, running.names[batches[i].first + j]);
        reason = reason ? reason : papi_start(*set);
    }
    pthread_mutex_unlock(&lock);
    if (reason)
        give_up(recorder, reason);
    else
        set_running(recorder, true);

    int64_t first[MAX_COUNTERS] = {0};
    int64_t *offsets = recorder->counters.offsets;
    if (recorder->counters.inherited && read_all(recorder, first))
        for (unsigned i = 0; i < running.count; i++)
            offsets[i] = (int64_t)(2 * (uint64_t)offsets[i] - (uint64_t)first[i]);
    pthread_setcancelstate(cancel_state, NULL);
}

static __attribute__((noinline)) void record_carefully(struct recorder *recorder)
{
    int64_t values[MAX_COUNTERS];
    struct thread_counters *counters = &recorder->counters;
    if (unlikely(!counters->tried))
        start_thread(recorder);
    if (read_all(recorder, values))
        encoder_counters(&recorder->encoder, values, (unsigned)running.count);
    counters->plain =
        counters->set_count == 1 && !may_be_cancelled && !counters->inherited && !unregistered;
}

void counters_record(struct recorder *recorder)
{
    int64_t values[MAX_COUNTERS];
    if (recorder->counters.plain && !papi_read(recorder->counters.sets[0], (long long *)values))
        encoder_counters(&recorder->encoder, values, (unsigned)running.count);
    else
        record_carefully(recorder);
}

void counters_begin(struct call *call)
{
    struct recorder *recorder = call->recorder;
    if (call->route == ROUTE_EVENT) {
        counters_record(recorder);
        return;
    }
    if (unlikely(!recorder->counters.tried))
        start_thread(recorder);
    read_all(recorder, recorder->live->header.polls.counters_at_begin);
}

void counters_end_failed_poll(struct call *call)
{
    struct polls *polls = &call->recorder->live->header.polls;
    if (!read_all(call->recorder, polls->counters_at_end))
        return;
    for (unsigned i = 0; i < running.count; i++) {
        uint64_t more = (uint64_t)polls->counters_at_end[i] - (uint64_t)polls->counters_at_begin[i];
        call->poll_run->counted[i] = (int64_t)((uint64_t)call->poll_run->counted[i] + more);
    }
    call->recorder->spin.own_ticks = clock_ticks() - call->end;
}

void counters_stop(struct recorder *recorder)
{
    if (!recorder->counters.tried)
        return;
    KEEP_ERRNO;
    read_all(recorder, recorder->counters.offsets);
    drop_sets(recorder);
    pthread_mutex_lock(&lock);
    papi_leave_thread();
    pthread_mutex_unlock(&lock);
    recorder->counters.tried = false;
    recorder->counters.inherited = true;
}
