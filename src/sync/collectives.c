/* Gathers the members of each collective, and says whom each of them waited for. All ranks of a
 * communicator, window or file start its collectives in the same order. */
#include <stdlib.h>

#include "base/sorted.h"
#include "sync/state.h"

enum {
    FEW_MEMBERS = 4, /* an instance has room for these in itself */
    /* Neighbouring collectives have one owner until they have about so many members together. */
    MEMBERS_OF_AN_OWNER_BITS = 8
};

/* A collective that some of its members have ended. */
struct instance {
    struct entry entry;
    TAILQ_ENTRY(instance) link;
    const struct comm *comm;
    const struct window *window;
    uint64_t slice; /* in which its first member came */
    size_t awaited; /* members that have events, and have not come */
    bool lossy;     /* one of them may never come */
    struct half *members;
    size_t count, room;
    struct half few[FEW_MEMBERS];
};

struct group_facts {
    bool known, lossy;
    int present;
};

struct arrival {
    nanos time;
    const struct half *member;
};

void collectives_open(struct sync *sync)
{
    sync->groups = g_new0(struct group_facts, sync->run->groups->len);
    sync->arrivals = g_array_new(FALSE, FALSE, sizeof(struct arrival));
    sync->file_sequences = g_hash_table_new(NULL, NULL);
}

static void free_members(struct instance *instance)
{
    if (instance->members != instance->few)
        g_free(instance->members);
}

void collectives_free(struct sync *sync)
{
    const int *blocks = sync->plan.first_blocks + sync->plan.worker;
    struct instance *instance;
    for (int block = 0; block < blocks[1] - blocks[0]; block++)
        TAILQ_FOREACH (instance, &sync->blocks[block].instances, link)
            free_members(instance);
    pool_free(&sync->instance_pool);
    g_free(sync->groups);
    g_free(sync->places);
    g_array_unref(sync->arrivals);
    g_hash_table_unref(sync->file_sequences);
}

/* Returns the place of a member's half in the mail. */
static inline struct half *mail_member(struct sync *sync, const struct comm *comm, uint64_t key)
{
    int size_bits = comm->group ? (int)g_bit_storage((gulong)comm->group->size) : 0;
    size_bits = comm->other ? MEMBERS_OF_AN_OWNER_BITS : MIN(size_bits, MEMBERS_OF_AN_OWNER_BITS);
    int owner = owner_by_hash(sync, key >> (MEMBERS_OF_AN_OWNER_BITS - size_bits));
    return mail_add(sync->plan.halves, owner >> sync->block_bits, sizeof(struct half));
}

void collectives_act(struct sync *sync, const struct event *event, const struct action *action)
{
    const struct operation *op = action->operation;
    if (!op->comm && !op->window)
        return;
    struct half name = {.sequence = op->sequence,
                        .round = op->round,
                        .scope = op->window ? op->window->id : op->comm->id,
                        .scope_kind = op->window ? SCOPE_WINDOW : SCOPE_COMM};
    struct half *half =
        mail_member(sync, op->window ? op->window->comm : op->comm, collective_key(&name));
    enum shape shape = op->function->info.shape;
    half_make(half, event, action, HALF_COLLECTIVE, name.scope);
    half->scope_kind = name.scope_kind;
    half->round = name.round;
    half->neighbors = op->group ? op->group->id + 1 : 0;
    half->no_precede =
        shape == SHAPE_FENCE && event->call && event->call->assertion & ASSERT_NOPRECEDE;
    if (sync->judges && action->kind == ACTION_DONE && !shape_has(shape, TRAIT_LIFETIME))
        half->token = waits_expect(sync, event);
}

static uint64_t next_on_file(struct sync *sync, int rank, const struct file *file)
{
    gpointer key = GSIZE_TO_POINTER((gsize)file->id * MAX_RANKS + (gsize)rank);
    gsize sequence = GPOINTER_TO_SIZE(g_hash_table_lookup(sync->file_sequences, key)) + 1;
    g_hash_table_insert(sync->file_sequences, key, GSIZE_TO_POINTER(sequence));
    return sequence;
}

static void mail_file_half(struct sync *sync, const struct event *event, struct half half)
{
    half.scope_kind = SCOPE_FILE;
    half.peer = PEER_NONE;
    half.token = half.ending.outcome == ACTION_DONE ? waits_expect(sync, event) : NULL;
    const struct file *file = sync->run->files->pdata[half.scope];
    *mail_member(sync, file->comm, collective_key(&half)) = half;
}

/* Reads and writes are operations, which may end in a later call. */
void collectives_file_act(struct sync *sync, const struct event *event, const struct action *action)
{
    struct operation *op = (struct operation *)action->operation;
    if (!is_file_collective(&op->function->info))
        return;
    if (action->kind == ACTION_START) {
        op->sequence = next_on_file(sync, op->rank, op->file);
    } else if (action->last) {
        struct half half;
        half_make(&half, event, action, HALF_COLLECTIVE, op->file->id);
        mail_file_half(sync, event, half);
    }
}

/* The other collective file calls have no operation, and end where they begin. The begin of a split
 * access is both, since MPI may wait for the other ranks there or in its end. */
void collectives_file_call(struct sync *sync, const struct event *event)
{
    const struct call *call = event->call;
    if (call->error || !is_file_collective(&call->function->info))
        return;
    enum mode mode = call->function->info.mode;
    bool has_operation = event->action_count && event->actions->operation;
    if (mode != MODE_SPLIT && (mode != MODE_BLOCKING || has_operation))
        return;
    struct half half = half_of_call(event, HALF_COLLECTIVE, call->file->id,
                                    call->unfinished ? ACTION_LEFT_OPEN : ACTION_DONE);
    half.sequence = next_on_file(sync, event->rank, call->file);
    half.blocking = true;
    mail_file_half(sync, event, half);
}

static void count_members(struct sync *sync, const struct group *group, struct instance *instance)
{
    if (!group)
        return;
    struct group_facts *facts = &sync->groups[group->id];
    for (int i = 0; !facts->known && i < group->size; i++) {
        bool present = !rank_hides(sync, group->members[i], HIDES_COLLECTIVES);
        facts->present += present;
        facts->lossy |= present && rank_hides(sync, group->members[i], HIDES_SOME | HIDES_OLD);
    }
    facts->known = true;
    instance->awaited += (size_t)facts->present;
    instance->lossy |= facts->lossy;
}

static struct instance *add(struct sync *sync, struct own_block *block, const struct half *half)
{
    const struct run *run = sync->run;
    struct instance *instance = pool_take(&sync->instance_pool, sizeof *instance);
    instance->window = NULL;
    instance->awaited = instance->count = 0;
    instance->lossy = false;
    instance->members = instance->few;
    instance->room = FEW_MEMBERS;
    if (half->scope_kind == SCOPE_WINDOW) {
        instance->window = run->windows->pdata[half->scope];
        instance->comm = instance->window->comm;
    } else if (half->scope_kind == SCOPE_FILE) {
        instance->comm = ((const struct file *)run->files->pdata[half->scope])->comm;
    } else {
        instance->comm = run->comms->pdata[half->scope];
    }
    instance->slice = block->slice;
    count_members(sync, instance->comm->group, instance);
    count_members(sync, instance->comm->other, instance);
    table_add(&block->instance_table, &instance->entry, collective_key(half));
    TAILQ_INSERT_TAIL(&block->instances, instance, link);
    return instance;
}

static size_t size_of(const struct comm *comm)
{
    return (comm->group ? comm->group->size : 1) + (comm->other ? comm->other->size : 0);
}

/* When the member arrived; 0 if that was left out. */
static inline nanos arrival_of(const struct half *member)
{
    return member->unrecorded ? 0 : member->start.time;
}

/* Either may be NULL. */
static inline const struct half *later_of(const struct half *one, const struct half *other)
{
    return !one || (other && arrival_of(other) > arrival_of(one)) ? other : one;
}

/* The last member to arrive by `time`, or NULL. It sorts the members when it is first called. */
static const struct half *last_by(GArray *arrivals, const struct instance *instance, nanos time)
{
    if (!arrivals->len) {
        g_array_set_size(arrivals, (guint)instance->count);
        for (size_t i = 0; i < instance->count; i++)
            g_array_index(arrivals, struct arrival, i) =
                (struct arrival){arrival_of(&instance->members[i]), &instance->members[i]};
        g_array_sort(arrivals, sorted_compare);
    }
    size_t arrived = sorted_search(arrivals->data, arrivals->len, sizeof(struct arrival), time + 1);
    return arrived ? g_array_index(arrivals, struct arrival, arrived - 1).member : NULL;
}

static struct edge *answer_member(struct sync *sync, const struct edge *common,
                                  const struct half *member, const struct half *cause)
{
    struct edge *edge = answer(sync, member, common->kind, common->match);
    edge->partner = common->partner;
    edge->unjudged = common->unjudged;
    edge->in_span = common->in_span;
    edge->hub = common->hub;
    if (cause && cause != member && arrival_of(cause))
        edge->from = cause->start;
    return edge;
}

/* A rank's member of the instance in hand, once `places` is filled; NULL if it has none. */
static const struct half *member_of(const struct sync *sync, const struct instance *instance,
                                    int rank)
{
    uint32_t place = rank < 0 ? UINT32_MAX : sync->places[rank];
    bool found = place < instance->count && instance->members[place].start.rank == rank;
    return found ? &instance->members[place] : NULL;
}

/* In a scan a member needs those before it, and in a neighbourhood collective its neighbours. */
static void answer_by_place(struct sync *sync, const struct instance *instance,
                            const struct edge *common, enum collective_flow flow)
{
    if (!sync->places)
        sync->places = g_new0(uint32_t, sync->run->rank_count);
    for (size_t i = 0; i < instance->count; i++)
        sync->places[instance->members[i].start.rank] = (uint32_t)i;
    const struct group *group = instance->comm->group;
    const struct half *before = NULL;
    for (int i = 0; i < group->size; i++) {
        const struct half *member = member_of(sync, instance, group->members[i]);
        if (!member)
            continue;
        if (flow == FLOW_LOWER_RANKS) {
            answer_member(sync, common, member, before)->guaranteed = member->receives;
            before = later_of(before, member);
            continue;
        }
        const struct group *neighbors =
            member->neighbors ? sync->run->groups->pdata[member->neighbors - 1] : NULL;
        const struct half *cause = NULL;
        for (int n = 0; neighbors && n < neighbors->size; n++) {
            const struct half *neighbor = member_of(sync, instance, neighbors->members[n]);
            if (neighbor && arrival_of(neighbor) <= member->ending.end)
                cause = later_of(cause, neighbor);
        }
        answer_member(sync, common, member, cause)->unjudged |= !neighbors;
    }
}

/* A member waited for the root whose data it needed, if that was late, or else for the last member
 * that arrived while it was inside: MPI may pass data through any of them. One that left before
 * another arrived did not wait for it. */
static void answer_members(struct sync *sync, const struct instance *instance, bool complete)
{
    const struct half *members = instance->members;
    const struct function_info *info = &function_numbered(sync->run, members->function)->info;
    enum collective_flow flow = collective_flow(info);
    struct edge common = {.partner.begin = UINT64_MAX,
                          .kind = instance->window || info->shape == SHAPE_WIN_CREATE
                                      ? WAIT_AT_FENCE
                                      : WAIT_AT_COLLECTIVE,
                          .match = complete ? MATCH_FOUND : MATCH_UNCERTAIN,
                          .in_span = instance->count == size_of(instance->comm)};
    const struct half *last = NULL;
    const struct half *root = NULL;
    nanos first_end = UINT64_MAX;
    for (const struct half *member = members; member < members + instance->count; member++) {
        last = later_of(last, member);
        if (flow == FLOW_FROM_ROOT &&
            (member->peer == member->start.rank || member->peer == PEER_ROOT))
            root = member;
        common.partner.begin = MIN(common.partner.begin, member->start.time);
        common.partner.end = MAX(common.partner.end, member->ending.end);
        first_end = MIN(first_end, member->ending.end);
        common.unjudged |= member->unrecorded;
        common.in_span &= !member->before_span && !member->out_of_order;
    }
    common.hub = members->blocking && instance->count > 1 && arrival_of(last) <= first_end &&
                 (flow == FLOW_BARRIER || flow == FLOW_ALL_TO_ALL || flow == FLOW_UNKNOWN);
    if (complete && (flow == FLOW_LOWER_RANKS || flow == FLOW_NEIGHBORS) && instance->comm->group &&
        !instance->comm->other) {
        answer_by_place(sync, instance, &common, flow);
        return;
    }
    sync->arrivals->len = 0;
    for (const struct half *member = members; member < members + instance->count; member++) {
        const struct ending *own = &member->ending;
        const struct half *cause = root && arrival_of(root) > own->begin ? root : last;
        if (arrival_of(cause) > own->end)
            cause = member->token && own->end - own->begin >= SHORTEST_INFERRED_NS
                        ? last_by(sync->arrivals, instance, own->end)
                        : NULL;
        answer_member(sync, &common, member, complete ? cause : NULL)->guaranteed =
            cause &&
            (flow == FLOW_BARRIER || (flow != FLOW_UNKNOWN && member->receives && cause->sends));
    }
}

static void finish(struct sync *sync, struct own_block *block, struct instance *instance)
{
    const struct comm *comm = instance->comm;
    struct collective_instance whole = {comm, instance->window, instance->members, instance->count,
                                        .complete = instance->count == size_of(comm)};
    for (size_t i = 0; i < instance->count; i++)
        whole.complete &= instance->members[i].ending.outcome == ACTION_DONE &&
                          !instance->members[i].out_of_order;
    if (instance->count)
        TELL(sync, collective, &whole);
    if (instance->count && sync->answers)
        answer_members(sync, instance, whole.complete);
    table_remove(&block->instance_table, &instance->entry);
    TAILQ_REMOVE(&block->instances, instance, link);
    free_members(instance);
    pool_give(&sync->instance_pool, instance);
}

/* A half whose place in the order is not known gets an instance of its own. */
void collectives_take(struct sync *sync, struct own_block *block, const struct half *half)
{
    bool in_order = !sync->any_lossy || half_is_in_order(sync, half);
    struct instance *instance =
        in_order ? (struct instance *)table_first(&block->instance_table, collective_key(half))
                 : NULL;
    if (!instance)
        instance = add(sync, block, half);
    if (half->ending.outcome != ACTION_CANCELLED && half->ending.outcome != ACTION_FAILED) {
        if (instance->count == instance->room) {
            instance->room = MIN(16 * instance->room, instance->count + instance->awaited + 1);
            struct half *more = g_new(struct half, instance->room);
            memcpy(more, instance->members, instance->count * sizeof *more);
            free_members(instance);
            instance->members = more;
        }
        instance->members[instance->count++] = *half;
        if (!in_order)
            instance->members->out_of_order = true;
    }
    if (instance->awaited <= 1 || !in_order)
        finish(sync, block, instance);
    else
        instance->awaited--;
}

void collectives_end_slice(struct sync *sync, struct own_block *block)
{
    bool is_over = sync->horizon == NO_MORE_EVENTS;
    if (!is_over && !(sync->any_lossy && block->slice % PATIENCE == 0))
        return;
    for (struct instance *instance = TAILQ_FIRST(&block->instances), *next; instance;
         instance = next) {
        next = TAILQ_NEXT(instance, link);
        if (is_over || (instance->lossy && instance->slice + PATIENCE <= block->slice))
            finish(sync, block, instance);
    }
}
