/* What a send, a receive or a probe waits for. */
#include "replay/describe.h"
#include "stats/status/inquiry.h"

/* A send for which no receive has been posted by name. */
struct stray {
    const struct comm *comm;
    int sender, receiver, tag;
    const struct site *site;
    uint64_t id;
    bool open;
    bool taken; /* by a wildcard receive that has not finished */
};

/* The strays that fit one pattern. All before `next` are taken. */
struct offers {
    GArray *strays;
    guint next;
};

enum {
    ANY_COMM = -1
};

void messages_note(struct inquiry *inquiry, const struct message *message)
{
    const struct operation *op = &message->send->operation;
    if (message->unknowable || inquiry->run->ranks[op->peer].state == RANK_FINISHED)
        return;
    if (!inquiry->strays)
        inquiry->strays = inquiry_array(inquiry, sizeof(struct stray));
    struct stray stray = {op->comm,
                          op->rank,
                          op->peer,
                          op->tag,
                          op->site,
                          op->id,
                          .open = message->send->outcome == ACTION_LEFT_OPEN};
    g_array_append_val(inquiry->strays, stray);
}

static void offer(struct inquiry *inquiry, struct stray *stray, int64_t comm, int sender, int tag)
{
    void **place = inquiry_place(inquiry, TOPIC_STRAYS, comm, stray->receiver, sender, tag);
    struct offers *offers = *place;
    if (!offers) {
        offers = *place = inquiry_block(inquiry, sizeof *offers);
        offers->strays = inquiry_array(inquiry, sizeof(void *));
    }
    g_array_append_val(offers->strays, stray);
}

static struct stray *first_offer(const struct inquiry *inquiry, int64_t comm, int receiver,
                                 int sender, int tag)
{
    struct offers *offers = inquiry_find(inquiry, TOPIC_STRAYS, comm, receiver, sender, tag);
    for (; offers && offers->next < offers->strays->len; offers->next++) {
        struct stray *stray = g_array_index(offers->strays, struct stray *, offers->next);
        if (!stray->taken)
            return stray;
    }
    return NULL;
}

static bool is_wildcard(const struct operation *op)
{
    return op->kind == OP_RECEIVE && (op->peer == PEER_ANY || op->tag == TAG_ANY);
}

/* How many receives, or how many wildcard ones, a rank has open on a communicator. */
static guint receives_open(const struct inquiry *inquiry, const struct comm *comm, int rank,
                           bool wildcards)
{
    return GPOINTER_TO_UINT(inquiry_find(inquiry, TOPIC_RECEIVES, comm->id, rank, wildcards, 0));
}

static void take_offer(struct inquiry *inquiry, struct unfinished *receive)
{
    const struct operation *op = &receive->operation;
    for (int wildcards = 0; wildcards <= is_wildcard(op); wildcards++) {
        void **count = inquiry_place(inquiry, TOPIC_RECEIVES, op->comm->id, op->rank, wildcards, 0);
        *count = GUINT_TO_POINTER(GPOINTER_TO_UINT(*count) + 1);
    }
    struct stray *stray =
        is_wildcard(op) ? first_offer(inquiry, op->comm->id, op->rank, op->peer, op->tag) : NULL;
    if (stray) {
        stray->taken = true;
        receive->partner = stray->sender;
        *inquiry_place(inquiry, TOPIC_TAKEN, stray->sender, (int64_t)stray->id, 0, 0) = stray;
    }
}

/* A wildcard that has not finished may have its message already. Which one is not recorded, but a
 * send that has finished is likelier than one that is still blocked. */
void messages_prepare(struct inquiry *inquiry)
{
    for (int open = 0; open < 2; open++) {
        FOR_EACH (struct stray, stray, inquiry->strays) {
            if (stray->open != open)
                continue;
            for (int wild = 0; wild < 4; wild++)
                offer(inquiry, stray, stray->comm->id, wild & 1 ? PEER_ANY : stray->sender,
                      wild & 2 ? TAG_ANY : stray->tag);
            offer(inquiry, stray, ANY_COMM, stray->sender, TAG_ANY);
        }
    }
    for (int rank = 0; rank < inquiry->run->rank_count; rank++)
        FOR_EACH (struct unfinished, unfinished, inquiry->status->ranks[rank].unfinished)
            if (unfinished->operation.kind == OP_RECEIVE)
                take_offer(inquiry, unfinished);
}

static struct need *need_anyone(struct inquiry *inquiry, const struct comm *comm, int rank)
{
    if (!comm->group)
        return need_of_rank(inquiry, NEED_SEND, rank);
    if (comm->foreign)
        return NULL;
    bool on_first_side = comm->other && rank_list_has(group_ranks(inquiry, comm->group), rank);
    const struct group *senders = on_first_side ? comm->other : comm->group;
    void **place = inquiry_place(inquiry, TOPIC_ANYONE, senders->id, 0, 0, 0);
    if (!*place) {
        GArray *ranks = rank_list_new();
        rank_list_add_group(ranks, senders);
        *place = need_new(inquiry, NEED_SEND, ranks, true);
    }
    return *place;
}

/* The commonest reason for a receive that never ends is a send that nearly fits it. */
static const char *near_miss(struct inquiry *inquiry, const struct comm *comm, int rank, int sender)
{
    const struct stray *stray = first_offer(inquiry, comm->id, rank, sender, TAG_ANY);
    if (!stray)
        stray = first_offer(inquiry, ANY_COMM, rank, sender, TAG_ANY);
    if (!stray)
        return NULL;
    GString *note = g_string_new(NULL);
    g_string_printf(note,
                    "Rank %d has sent rank %d a message that it has not asked for: tag %d on ",
                    sender, rank, stray->tag);
    text_append(note, comm_label(inquiry->run, stray->comm));
    site_append(note, inquiry->run, stray->site);
    return inquiry_note(inquiry, g_string_append_c(note, '.'));
}

static struct need *need_send(struct inquiry *inquiry, const struct comm *comm, int rank,
                              int sender)
{
    if (sender == PEER_ANY)
        return need_anyone(inquiry, comm, rank);
    struct need *need = need_of_rank(inquiry, NEED_SEND, sender);
    if (need)
        need->note = near_miss(inquiry, comm, rank, sender);
    return need;
}

/* Whether a thread of `peer` is in a call that sends to `rank`, or else that receives from it. */
static bool is_facing(const struct inquiry *inquiry, int peer, int rank, bool sending)
{
    const struct rank_status *other = &inquiry->status->ranks[peer];
    for (int i = 0; i < other->thread_count; i++) {
        if (!is_in_mpi(&other->threads[i]))
            continue;
        const struct call *call = &other->threads[i].call;
        enum shape shape = call->function->info.shape;
        int source = shape == SHAPE_SENDRECV ? call->source : call->peer;
        if (sending ? (shape == SHAPE_SEND || shape == SHAPE_SENDRECV) && call->peer == rank
                    : (shape == SHAPE_RECEIVE || shape == SHAPE_SENDRECV) &&
                          (source == rank || source == PEER_ANY))
            return true;
    }
    return false;
}

/* Where messages cannot be counted off, only the calls that are open can be compared. */
static struct demand guess(struct inquiry *inquiry, const struct comm *comm, int rank, int peer,
                           bool sending)
{
    if (peer >= 0 && is_facing(inquiry, peer, rank, !sending))
        return (struct demand){0};
    return (struct demand){sending ? need_of_rank(inquiry, NEED_RECEIVE, peer)
                                   : need_send(inquiry, comm, rank, peer),
                           EVIDENCE_INDIRECT, .maybe_met = sending};
}

/* A wildcard could be answered by any rank, including one whose sends are not all recorded. */
static enum evidence receive_evidence(struct inquiry *inquiry, const struct comm *comm, int rank,
                                      int peer)
{
    if (peer >= 0 ? rank_is_lossy(&inquiry->run->ranks[peer]) : comm_is_lossy(inquiry, comm))
        return EVIDENCE_INDIRECT;
    bool contested =
        receives_open(inquiry, comm, rank, true) && receives_open(inquiry, comm, rank, false) > 1;
    return contested ? EVIDENCE_USUAL : EVIDENCE_PROOF;
}

struct demand message_demand(struct inquiry *inquiry, const struct thread_status *thread,
                             const struct unfinished *message)
{
    const struct operation *op = &message->operation;
    enum variant variant = op->function->info.variant;
    bool sending = op->kind == OP_SEND;
    if (variant == VARIANT_BUFFERED)
        return (struct demand){0};
    if (message->partner != PEER_NONE)
        return demand_progress(inquiry, thread, message->partner);
    if (message->unknowable)
        return guess(inquiry, op->comm, op->rank, op->peer, sending);
    if (!sending)
        return (struct demand){need_send(inquiry, op->comm, op->rank, op->peer),
                               receive_evidence(inquiry, op->comm, op->rank, op->peer), false};
    if (inquiry_find(inquiry, TOPIC_TAKEN, op->rank, (int64_t)op->id, 0, 0))
        return demand_progress(inquiry, thread, op->peer);
    bool sure = variant == VARIANT_SYNCHRONOUS && !receives_open(inquiry, op->comm, op->peer, true);
    return (struct demand){need_of_rank(inquiry, NEED_RECEIVE, op->peer),
                           sure ? EVIDENCE_PROOF : EVIDENCE_USUAL,
                           .maybe_met = variant != VARIANT_SYNCHRONOUS};
}

struct demand message_call_demand(struct inquiry *inquiry, const struct thread_status *thread)
{
    const struct call *call = &thread->call;
    const struct function_info *info = &call->function->info;
    if (!call->comm || info->mode == MODE_NONBLOCKING || info->mode == MODE_PERSISTENT ||
        info->variant == VARIANT_BUFFERED)
        return (struct demand){0};
    int peer = info->shape == SHAPE_SENDRECV ? call->source : call->peer;
    if (info->shape != SHAPE_PROBE && info->shape != SHAPE_MATCH)
        return guess(inquiry, call->comm, thread->rank, peer, info->shape == SHAPE_SEND);
    if (rank_is_lossy(&inquiry->run->ranks[thread->rank]))
        return guess(inquiry, call->comm, thread->rank, peer, false);
    if (first_offer(inquiry, call->comm->id, thread->rank, peer, call->tag))
        return (struct demand){0};
    enum evidence evidence = receive_evidence(inquiry, call->comm, thread->rank, peer);
    if (receives_open(inquiry, call->comm, thread->rank, true))
        evidence = MAX(evidence, EVIDENCE_USUAL);
    return (struct demand){need_send(inquiry, call->comm, thread->rank, peer), evidence, false};
}
