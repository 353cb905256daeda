/* What a send, a receive or a probe waits for. */
#include "stats/status/graph.h"

#define ANY_COMM UINT32_MAX

void messages_index(struct graph *graph, const struct half *half)
{
    bool wildcard = half->peer == PEER_ANY || half->tag == TAG_ANY;
    if (half->kind == HALF_RECEIVE)
        list_add(graph, key_of(LIST_RECEIVES, half->start.rank, half->scope, wildcard), &half->peer,
                 sizeof(int));
    for (int any = 0; any < 2 && half->kind == HALF_SEND; any++) {
        gpointer key =
            key_of(LIST_UNRECEIVED, half->peer, half->start.rank, any ? ANY_COMM : half->scope);
        if (!list_at(graph, key))
            list_add(graph, key, half, sizeof *half);
    }
}

static guint open_receives(const struct graph *graph, int rank, const struct comm *comm,
                           bool wildcards)
{
    const GArray *sources = list_at(graph, key_of(LIST_RECEIVES, rank, comm->id, wildcards));
    return sources ? sources->len : 0;
}

static struct condition *any_member_sends(struct graph *graph, const struct group *senders)
{
    gpointer key = key_of(MUST_SEND, senders->id, 0, 0);
    struct condition *condition;
    if (condition_find(graph, key, &condition))
        return condition;
    GArray *ranks = status_ranks(graph->status);
    rank_list_add_group(ranks, senders);
    return condition_share(graph, key, condition_new(graph, MUST_SEND, ranks, true));
}

/* The commonest reason for a receive that never ends is a send that nearly fits it. */
static const char *describe_near_miss(struct graph *graph, const struct comm *comm, int sender)
{
    int rank = graph->thread->rank;
    const GArray *found = list_at(graph, key_of(LIST_UNRECEIVED, rank, sender, comm->id));
    if (!found && !(found = list_at(graph, key_of(LIST_UNRECEIVED, rank, sender, ANY_COMM))))
        return NULL;
    const struct half *send = &g_array_index(found, struct half, 0);
    g_autoptr(GString) note = g_string_new(NULL);
    g_string_printf(note,
                    "Rank %d has sent rank %d a message that it has not asked for: tag %d on ",
                    sender, rank, send->tag);
    text_append_at(note, comm_label(graph->run, graph->run->comms->pdata[send->scope]), graph->run,
                   bare_site_numbered(graph->run, send->start.site));
    return g_string_chunk_insert_const(graph->status->notes, g_string_append_c(note, '.')->str);
}

static struct condition *peer_answers(struct graph *graph, const struct comm *comm, int peer,
                                      bool sending)
{
    if (!sending && peer == PEER_ANY && comm->group && !comm->foreign) {
        struct condition *first_side = any_member_sends(graph, comm->group);
        bool from_other =
            comm->other && first_side && rank_list_has(first_side->ranks, graph->thread->rank);
        return from_other ? any_member_sends(graph, comm->other) : first_side;
    }
    peer = peer == PEER_ANY && !comm->group ? graph->thread->rank : peer;
    struct condition *condition =
        condition_on_rank(graph, sending ? MUST_RECEIVE : MUST_SEND, peer);
    if (condition && !sending)
        condition->note = describe_near_miss(graph, comm, peer);
    return condition;
}

static int source_of(const struct call *call)
{
    return call->function->info.shape == SHAPE_SENDRECV ? call->source : call->peer;
}

/* Where messages cannot be paired, the peer is waited for unless it is in the opposite call. */
static struct blocker guess(struct graph *graph, const struct comm *comm, int peer, bool sending)
{
    int rank = graph->thread->rank;
    const GArray *threads = peer >= 0 ? graph->status->ranks[peer].threads : NULL;
    FOR_EACH (const struct thread_status, other, threads) {
        enum shape shape = is_in_mpi(other) ? other->call.function->info.shape : SHAPE_PLAIN;
        if (shape != SHAPE_SENDRECV && shape != (sending ? SHAPE_RECEIVE : SHAPE_SEND))
            continue;
        int named = sending ? source_of(&other->call) : other->call.peer;
        if (named == rank || named == PEER_ANY)
            return (struct blocker){0};
    }
    return (struct blocker){peer_answers(graph, comm, peer, sending), EVIDENCE_INDIRECT,
                            .maybe_met = sending};
}

/* A wildcard that is open may have taken another message than the one that it was paired with. */
static enum evidence evidence_for(struct graph *graph, const struct comm *comm,
                                  const struct half *half, bool synchronous)
{
    if (half->kind == HALF_SEND)
        return synchronous && !open_receives(graph, half->peer, comm, true) ? EVIDENCE_PROOF
                                                                            : EVIDENCE_USUAL;
    if (half->peer == PEER_ANY && comm_is_lossy(graph, comm))
        return EVIDENCE_INDIRECT;
    guint wildcards = open_receives(graph, half->start.rank, comm, true);
    guint others = open_receives(graph, half->start.rank, comm, false) + (half->kind == HALF_PROBE);
    return wildcards && wildcards + others > 1 ? EVIDENCE_USUAL : EVIDENCE_PROOF;
}

struct blocker message_blocker(struct graph *graph, const struct call *call, const GArray *halves)
{
    const struct function_info *info = &call->function->info;
    bool returns_at_once = info->mode == MODE_NONBLOCKING || info->mode == MODE_PERSISTENT;
    if (!call->comm || info->variant == VARIANT_BUFFERED || (!halves && returns_at_once))
        return (struct blocker){0};
    if (!halves)
        return guess(graph, call->comm, source_of(call), info->shape == SHAPE_SEND);
    const struct open_half *open = &g_array_index(halves, struct open_half, 0);
    const struct half *half = &open->half;
    bool sending = half->kind == HALF_SEND;
    bool synchronous = info->variant == VARIANT_SYNCHRONOUS;
    if (open->partner != PEER_NONE)
        return progress_blocker(graph, half->kind == HALF_PROBE ? PEER_NONE : open->partner);
    if (open->match == MATCH_UNCERTAIN)
        return guess(graph, call->comm, half->peer, sending);
    return (struct blocker){peer_answers(graph, call->comm, half->peer, sending),
                            evidence_for(graph, call->comm, half, synchronous),
                            .maybe_met = sending && !synchronous};
}
