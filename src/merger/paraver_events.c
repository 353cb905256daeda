/* What an event says in a Paraver trace, as pairs of a type and a value.
 *
 * Paraver's usual views show the last value of a type and know no nesting. So a call or a region
 * ends where another begins inside it, and begins again afterwards; a write-out interrupts a call
 * in the same way. That gives each the time that the statistics give it. */
#include "merger/paraver.h"

#include <math.h>

#include "base/keyed.h"
#include "run/samples.h"
#include "run/symbols.h"

static struct prv_site number_site(struct paraver *paraver, const struct site *site)
{
    char pairs[OUTPUT_ROOM];
    char *at = pairs;
    const struct location *frame = site_location(paraver->run, site);
    int depth = 0;
    for (; frame && depth < MOST_CALLERS; frame = frame->caller) {
        depth++;
        const char *function = frame->function ? frame->function : frame->owner;
        at = put_pair(at, TYPE_CALLER + depth, 1 + number_text(&paraver->callers, function));
        at = put_pair(at, TYPE_CALLER_LINE + depth,
                      1 + number_text(&paraver->caller_lines, frame->label));
        paraver->caller_depth = MAX(paraver->caller_depth, depth);
    }
    return (struct prv_site){g_string_new_len(pairs, at - pairs), depth};
}

void paraver_number_callers(struct paraver *paraver)
{
    FOR_EACH_ITEM (const struct site, site, paraver->run->sites)
        if (site->innermost)
            paraver->sites[site->id] = number_site(paraver, site);
}

/* A view shows a type's last value, so the callers that the call before had beyond this one's must
 * be ended. */
static inline char *put_callers(char *at, const struct paraver *paraver, struct prv_thread *thread,
                                const struct site *stack)
{
    struct prv_site site = stack ? paraver->sites[stack->id] : (struct prv_site){0};
    if (stack)
        at = put_bytes(at, site.pairs->str, site.pairs->len);
    for (int depth = site.depth + 1; depth <= thread->caller_depth; depth++)
        at = put_pair(put_pair(at, TYPE_CALLER + depth, 0), TYPE_CALLER_LINE + depth, 0);
    thread->caller_depth = site.depth;
    return at;
}

void paraver_number_samples(struct paraver *paraver)
{
    const GPtrArray *codes = paraver->run->sampled_code;
    paraver->sample_values = g_malloc_n(codes->len, sizeof *paraver->sample_values);
    for (guint id = 0; id < codes->len; id++) {
        struct sampled_name name = sampled_name(paraver->run, codes->pdata[id]);
        paraver->sample_values[id][0] = 1 + number_text(&paraver->sampled, name.whole);
        paraver->sample_values[id][1] = 1 + number_text(&paraver->sampled_lines, name.label);
    }
}

/* A store each time would take the cache line from the other threads. */
static inline void note_use(atomic_uchar *uses, unsigned char use)
{
    if (!(atomic_load_explicit(uses, memory_order_relaxed) & use))
        *uses |= use;
}

static inline char *put_call(char *at, const struct prv_call *call)
{
    memcpy(at, call->pair, sizeof call->pair);
    return at + call->pair_length;
}

static inline char *put_call_end(char *at, const struct prv_thread *thread)
{
    if (!thread->depth)
        return at;
    return put_text(put_bytes(at, thread->calls[thread->depth - 1]->pair, strlen(":50000001:")),
                    "0");
}

static inline char *put_call_again(char *at, const struct prv_thread *thread)
{
    if (!thread->depth)
        return at;
    return put_pair(put_call(at, thread->calls[thread->depth - 1]), TYPE_CALL_COUNT, 0);
}

static char *put_window(char *at, const struct run *run, const struct call *call)
{
    at = put_pair(at, TYPE_WINDOW, call->window->id + 1);
    if (call->has & HAS_TARGET && call->local_peer >= 0)
        at = put_pair(at, TYPE_RMA_TARGET, call->local_peer);
    if (call->has & HAS_TARGET)
        at = put_pair(at, TYPE_WORLD_TARGET, paraver_target(run, call->peer));
    if (call->has & HAS_LOCK_TYPE)
        at = put_pair(at, TYPE_LOCK, 1 + call->exclusive);
    return at;
}

static char *put_enter(char *at, struct paraver *paraver, struct prv_thread *thread,
                       const struct call *call)
{
    const struct prv_call *numbers = &paraver->calls[call->function->id];
    note_use(&paraver->function_used[call->function->id], true);
    at = put_call(put_call_end(at, thread), numbers);
    thread->calls[thread->depth++] = numbers;
    if (call->count != 1)
        at = put_pair(at, TYPE_CALL_COUNT, (int64_t)call->count);
    if (call->failed_poll) {
        at = put_pair(at, numbers->failed_polls, (int64_t)call->count);
        at = put_pair(at, numbers->failed_polls + 1, (int64_t)(call->end - call->begin));
    }
    if (call->unfinished)
        at = put_pair(at, TYPE_UNFINISHED, 1);
    if (call->error)
        at = put_pair(at, TYPE_ERROR, call->error);
    if (call->window)
        at = put_window(at, paraver->run, call);
    return put_callers(at, paraver, thread, call_recorded_stack(call));
}

static inline char *put_bytes_if_any(char *at, enum prv_type type, uint64_t bytes)
{
    return bytes ? put_pair(at, type, (int64_t)bytes) : at;
}

/* One call may start or end any number of operations, so their bytes are summed. */
__attribute__((noinline)) static char *put_traffic(char *at, const struct run *run,
                                                   const struct event *event)
{
    struct traffic messages = {0};
    struct traffic collectives = {0};
    struct traffic transfers = {0};
    struct traffic files = {0};
    const struct operation *collective = NULL;
    for (size_t i = 0; i < event->action_count; i++) {
        const struct action *action = &event->actions[i];
        const struct operation *op = action->operation;
        if (!op)
            continue;
        struct traffic *sum = op->file                    ? &files
                              : op->kind == OP_COLLECTIVE ? &collectives
                              : op->window                ? &transfers
                                                          : &messages;
        sum->sent += action->traffic.sent;
        sum->received += action->traffic.received;
        if (action->kind == ACTION_START && op->function->info.shape == SHAPE_COLLECTIVE)
            collective = op;
    }
    if (collective || collectives.sent || collectives.received) {
        at = put_pair(at, TYPE_COLLECTIVE_SENT, (int64_t)collectives.sent);
        at = put_pair(at, TYPE_COLLECTIVE_RECEIVED, (int64_t)collectives.received);
    }
    if (collective && (collective->peer == event->rank || collective->peer == PEER_ROOT))
        at = put_pair(at, TYPE_ROOT, 1);
    if (collective && collective->comm)
        at = put_pair(at, TYPE_COMM, (int64_t)paraver_comm(run, collective->comm, event->rank));
    at = put_bytes_if_any(at, TYPE_P2P_SENT, messages.sent);
    at = put_bytes_if_any(at, TYPE_P2P_RECEIVED, messages.received);
    at = put_bytes_if_any(at, TYPE_RMA_BYTES, transfers.sent + transfers.received);
    at = put_bytes_if_any(at, TYPE_RMA_FETCHED, transfers.received);
    return put_bytes_if_any(at, TYPE_IO_BYTES, files.sent + files.received);
}

/* Each is what was counted since the thread's last reading. */
__attribute__((noinline)) static char *put_counters(char *at, const struct paraver *paraver,
                                                    struct prv_thread *thread,
                                                    const struct event *event)
{
    for (guint i = 0; i < MIN(paraver->run->counters->len, MAX_COUNTERS); i++) {
        uint64_t more = (uint64_t)event->counters[i] - (uint64_t)thread->reading[i];
        if (paraver->run->ranks[event->rank].counters >> i & 1)
            at = put_pair(at, paraver->counter_types[i], thread->has_reading ? (int64_t)more : 0);
        thread->reading[i] = event->counters[i];
    }
    thread->has_reading = true;
    return at;
}

__attribute__((noinline)) static char *
put_region(char *at, struct paraver *paraver, struct prv_thread *thread, const struct event *event)
{
    if (!thread->regions)
        thread->regions = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    GArray *open = thread->regions;
    if (open->len)
        at = put_pair(at, TYPE_REGION, 0);
    if (event->kind == EVENT_REGION_ENTER)
        g_array_append_vals(open, &(uint32_t){event->text->id + 1}, 1);
    else
        g_array_set_size(open, open->len - 1);
    note_use(&paraver->text_used[event->text->id], USED_AS_REGION);
    return open->len ? put_pair(at, TYPE_REGION, g_array_index(open, uint32_t, open->len - 1)) : at;
}

/* Paraver has only integers. */
__attribute__((noinline)) static char *put_rounded(char *at, uint64_t type, double value)
{
    const double most = 9e18;
    if (isnan(value))
        return at;
    value = CLAMP(value, -most, most);
    at = put_text(put_number(put_text(at, ":"), type), ":");
    return put_signed(at, (int64_t)(value < 0 ? value - 0.5 : value + 0.5));
}

char *paraver_put_event(char *at, struct paraver *paraver, struct prv_thread *thread,
                        const struct event *event)
{
    switch (event->kind) {
    case EVENT_ENTER:
        at = put_enter(at, paraver, thread, event->call);
        break;
    case EVENT_LEAVE:
        at = put_call_end(at, thread);
        thread->depth--;
        at = put_call_again(at, thread);
        break;
    case EVENT_WRITE_OUT:
        at = put_pair(put_call_end(at, thread), TYPE_WRITE_OUT, 1);
        thread->writing_out = true;
        break;
    case EVENT_REGION_ENTER:
    case EVENT_REGION_LEAVE:
        at = put_region(at, paraver, thread, event);
        break;
    case EVENT_VALUE:
        note_use(&paraver->text_used[event->text->id], USED_AS_VALUE);
        at = put_rounded(at, TYPE_VALUE + 2 * (uint64_t)event->text->id, event->value);
        at = put_rounded(at, TYPE_VALUE + 2 * (uint64_t)event->text->id + 1, event->value * 1e6);
        break;
    case EVENT_PAUSE:
    case EVENT_RESUME:
        at = put_pair(at, TYPE_TRACING, event->kind == EVENT_RESUME);
        break;
    case EVENT_END:
        at = put_pair(at, TYPE_APPLICATION, 0);
        break;
    case EVENT_UNRECORDED:
    case EVENT_BACKLOG:
        break;
    }
    if (event->action_count)
        at = put_traffic(at, paraver->run, event);
    if (event->counters)
        return put_counters(at, paraver, thread, event);
    if (event->call)
        thread->has_reading = false;
    return at;
}

char *paraver_put_written(char *at, struct prv_thread *thread)
{
    thread->writing_out = false;
    return put_call_again(put_pair(at, TYPE_WRITE_OUT, 0), thread);
}
