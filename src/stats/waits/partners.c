/* Waits for the other side of a message, and for the other members of a collective. */
#include "reader/table.h"
#include "stats/per_thread.h"
#include "stats/waits/detectors.h"

/* The probe or the failed polls just before a call: where the program did that call's waiting. */
struct lead {
    const struct function *function; /* NULL if there is none */
    const struct site *site;
    nanos first, end, time;
    bool probed;
};

/* A call that ended operations. It waited until the latest of their partners arrived. */
struct stall {
    struct entry entry;
    struct place waiter;
    nanos begin, end;
    struct lead lead;
    size_t undecided; /* operations that the matcher still holds */

    nanos until; /* 0 if nobody was late */
    enum wait_kind kind;
    struct place cause;
};

struct partner_waits {
    struct findings *findings;
    struct lead **leads;
    /* Only calls with a lead or several operations are kept here; others are judged at once. */
    struct table stalls;
    struct pool pool;
    GPtrArray *arrivals; /* of the collective in hand */
};

struct partner_waits *partner_waits_new(const struct run *run, struct findings *findings)
{
    struct partner_waits *waits = g_new(struct partner_waits, 1);
    *waits = (struct partner_waits){
        .findings = findings,
        .leads = (struct lead **)per_thread_new(run, sizeof(struct lead)),
        .arrivals = g_ptr_array_new(),
    };
    return waits;
}

void partner_waits_free(struct partner_waits *waits)
{
    table_free(&waits->stalls);
    pool_free(&waits->pool);
    g_ptr_array_unref(waits->arrivals);
    g_free(waits->leads);
    g_free(waits);
}

static uint64_t stall_key(int rank, int thread, nanos begin, nanos end)
{
    return table_key(table_key((uint64_t)rank * MAX_THREADS + (uint64_t)thread, begin), end);
}

static size_t count_matched(const struct event *event)
{
    size_t count = 0;
    for (const struct action *a = event->actions; a < event->actions + event->action_count; a++)
        count += a->kind == ACTION_DONE && a->operation->kind <= OP_COLLECTIVE;
    return count;
}

static bool continues(const struct lead *lead, const struct call *call)
{
    if (lead->probed)
        return call->function->info.shape == SHAPE_RECEIVE;
    return lead->function == call->function && lead->site == call->site;
}

void partner_waits_feed(struct partner_waits *waits, const struct event *event)
{
    const struct call *call = event->call;
    if (event->kind != EVENT_LEAVE)
        return;
    struct lead *lead = &waits->leads[event->rank][event->thread];
    if (lead->function && !continues(lead, call))
        *lead = (struct lead){0};

    size_t count = count_matched(event);
    if ((count > 1 || (count && lead->function)) && call->end > call->begin) {
        struct stall *stall = pool_take(&waits->pool, sizeof *stall);
        *stall = (struct stall){.waiter = place_of(event),
                                .begin = call->begin,
                                .end = call->end,
                                .lead = *lead,
                                .undecided = count};
        table_add(&waits->stalls, &stall->entry,
                  stall_key(event->rank, event->thread, call->begin, call->end));
    }

    bool probes = call->function->info.shape == SHAPE_PROBE;
    nanos first = call->failed_poll ? call->first : call->begin;
    if (call->failed_poll || probes)
        *lead = (struct lead){.function = call->function,
                              .site = call->site,
                              .first = lead->function ? lead->first : first,
                              .end = call->end,
                              .time = lead->time + call->end - call->begin,
                              .probed = !call->failed_poll};
    else if (lead->function)
        *lead = (struct lead){0};
}

/* Polls are taken to be spread evenly from the first to the last. */
static nanos time_in_lead(const struct lead *lead, nanos until)
{
    if (until <= lead->first || until >= lead->end)
        return until <= lead->first ? 0 : lead->time;
    return (nanos)((double)lead->time * (double)(until - lead->first) /
                   (double)(lead->end - lead->first));
}

static void settle(struct partner_waits *waits, struct stall *stall)
{
    nanos own = CLAMP(stall->until, stall->begin, stall->end) - stall->begin;
    nanos before = time_in_lead(&stall->lead, stall->until);
    if (before > own)
        stall->waiter = (struct place){stall->waiter.rank, stall->lead.function, stall->lead.site};
    findings_add(waits->findings, stall->kind, &stall->waiter, &stall->cause, own + before);
    table_remove(&waits->stalls, &stall->entry);
    pool_give(&waits->pool, stall);
}

static struct place starter_of(const struct party *party)
{
    const struct operation *op = &party->operation;
    return (struct place){op->rank, op->starter, op->site};
}

static void add_wait(struct partner_waits *waits, int rank, const struct span *call,
                     enum wait_kind kind, const struct place *cause, nanos until)
{
    if (until > call->begin)
        findings_add(waits->findings, kind, &(struct place){rank, call->function, call->site},
                     cause, MIN(until, call->end) - call->begin);
}

/* Each party comes here once. `cause` arrived at `until`, which is 0 if nobody held it up. */
static void judge(struct partner_waits *waits, const struct party *party, enum wait_kind kind,
                  struct place cause, nanos until)
{
    const struct span *call = party ? &party->ended : NULL;
    if (!call || !call->function || party->outcome != ACTION_DONE)
        return;
    int rank = party->operation.rank;
    struct stall *stall =
        (void *)table_first(&waits->stalls, stall_key(rank, call->thread, call->begin, call->end));
    if (!stall) {
        add_wait(waits, rank, call, kind, &cause, until);
        return;
    }
    if (until > stall->until) {
        stall->until = until;
        stall->kind = kind;
        stall->cause = cause;
    }
    if (--stall->undecided == 0)
        settle(waits, stall);
}

/* When the call that started it began; 0 if that was left out. */
static nanos arrival(const struct party *party)
{
    return party->operation.unseen ? 0 : party->operation.started;
}

void partner_waits_message(struct partner_waits *waits, const struct message *message)
{
    const struct party *send = message->send;
    const struct party *receive = message->receive;
    if (!send || !receive || message->unknowable) {
        if (send)
            judge(waits, send, LATE_SENDER, (struct place){0}, 0);
        if (receive)
            judge(waits, receive, LATE_SENDER, (struct place){0}, 0);
        return;
    }
    struct place sender = starter_of(send);
    if (message->probe && message->probe->function)
        add_wait(waits, receive->operation.rank, message->probe, LATE_SENDER, &sender,
                 arrival(send));
    judge(waits, receive, LATE_SENDER, sender, arrival(send));
    /* A send that returned before its receive was posted did not wait for it. */
    judge(waits, send, LATE_RECEIVER, starter_of(receive),
          arrival(receive) < send->ended.end ? arrival(receive) : 0);
}

static int by_arrival(gconstpointer left, gconstpointer right)
{
    nanos a = arrival(*(const struct party *const *)left);
    nanos b = arrival(*(const struct party *const *)right);
    return (a > b) - (a < b);
}

/* The last member to arrive by `time`, or NULL. Sorts the members when first needed. */
static const struct party *last_by(GPtrArray *arrivals, const struct collective *collective,
                                   nanos time)
{
    if (!arrivals->len) {
        for (size_t i = 0; i < collective->count; i++)
            g_ptr_array_add(arrivals, (gpointer)&collective->members[i]);
        g_ptr_array_sort(arrivals, by_arrival);
    }
    guint low = 0;
    for (guint high = arrivals->len; low < high;) {
        guint middle = low + (high - low) / 2;
        if (arrival(arrivals->pdata[middle]) <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? arrivals->pdata[low - 1] : NULL;
}

static bool is_root_of_scatter(const struct operation *op)
{
    enum variant variant = op->function->info.variant;
    return (op->peer == op->rank || op->peer == PEER_ROOT) &&
           (variant == VARIANT_BCAST || variant == VARIANT_SCATTER || variant == VARIANT_SCATTERV);
}

/* A member waited for the root whose data it needed, if that was late, or else for the last member
 * that arrived while it was inside. One that left before another arrived did not wait for it. */
void partner_waits_collective(struct partner_waits *waits, const struct collective *collective)
{
    const struct party *end = collective->members + collective->count;
    const struct party *last = collective->members;
    const struct party *root = NULL;
    for (const struct party *member = collective->members; member < end; member++) {
        last = arrival(member) > arrival(last) ? member : last;
        root = is_root_of_scatter(&member->operation) ? member : root;
    }
    enum shape shape = last->operation.function->info.shape;
    enum wait_kind kind =
        collective->window || shape == SHAPE_WIN_CREATE ? WAIT_AT_FENCE : WAIT_AT_COLLECTIVE;
    bool judged = collective->complete && shape != SHAPE_INIT && shape != SHAPE_FINALIZE;

    g_ptr_array_set_size(waits->arrivals, 0);
    for (const struct party *member = collective->members; member < end; member++) {
        const struct party *cause = last;
        if (root && arrival(root) > member->ended.begin)
            cause = root;
        else if (judged && arrival(last) > member->ended.end)
            cause = last_by(waits->arrivals, collective, member->ended.end);
        bool waited = judged && cause && cause != member && arrival(cause) <= member->ended.end;
        judge(waits, member, kind, starter_of(waited ? cause : member),
              waited ? arrival(cause) : 0);
    }
}
