/* Who is missing from a collective, a fence or a collective file call. */
#include "stats/status/graph.h"

enum {
    MOST_CALLS = 8, /* different ones that are told apart in one instance */
    MOST_CALLS_NAMED = 3,
};

/* What a member called. In a correct program, that is the same for all members of an instance. */
struct collective_call {
    const struct function *function;
    int root;
};

/* MPI_Bcast and MPI_Bcast_c are one call. */
static bool is_same_call(const struct function *left, const struct function *right)
{
    const struct function_info *a = &left->info;
    const struct function_info *b = &right->info;
    return a->shape == b->shape && a->variant == b->variant && a->mode == b->mode;
}

/* Returns the place of the member's call among those of its instance, or MOST_CALLS if there is no
 * room. The two sides of an intercommunicator name the root differently, so that is not compared.
 */
static guint place_call(struct graph *graph, const struct open_half *member)
{
    const struct comm *comm = graph->run->comms->pdata[member->comm];
    struct collective_call call = {function_numbered(graph->run, member->half.function),
                                   comm->other ? PEER_NONE : member->half.peer};
    const GArray *calls = list_at(graph, key_of(LIST_CALLS, collective_key(&member->half), 0, 0));
    guint place = 0;
    FOR_EACH (const struct collective_call, known, calls) {
        if (is_same_call(known->function, call.function) && known->root == call.root)
            return place;
        place++;
    }
    if (place < MOST_CALLS)
        list_add(graph, key_of(LIST_CALLS, collective_key(&member->half), 0, 0), &call,
                 sizeof call);
    return place;
}

/* The members that have returned from making a window are an instance apart from the others. */
void collectives_index(struct graph *graph, const struct open_half *member)
{
    const struct half *half = &member->half;
    int rank = half->start.rank;
    if (half->scope_kind == SCOPE_WINDOW &&
        function_numbered(graph->run, half->function)->info.shape == SHAPE_WIN_CREATE)
        list_add(graph, key_of(LIST_MAKERS, member->comm, rank, 0), &rank, sizeof rank);
    else if (half->ending.outcome != ACTION_LEFT_OPEN || !rank_has_died(graph->status, rank))
        list_add(graph, key_of(LIST_CALLERS, collective_key(half), place_call(graph, member), 0),
                 &rank, sizeof rank);
}

/* Returns NULL if all members made the same call. */
static const char *describe_mismatch(struct graph *graph, uint64_t instance, const char *scope)
{
    const GArray *calls = list_at(graph, key_of(LIST_CALLS, instance, 0, 0));
    if (calls->len == 1)
        return NULL;
    g_autoptr(GString) note = g_string_new("The ranks disagree about this collective on ");
    text_append(note, scope);
    for (guint i = 0; i < MIN(calls->len, MOST_CALLS_NAMED); i++) {
        const struct collective_call *call = &g_array_index(calls, struct collective_call, i);
        rank_list_append(g_string_append(note, i ? "; " : ": "),
                         list_at(graph, key_of(LIST_CALLERS, instance, i, 0)));
        text_append(g_string_append(note, " called "), call->function->info.name);
        if (call->root >= 0)
            g_string_append_printf(note, " with root %d", call->root);
    }
    g_string_append(note, calls->len > MOST_CALLS_NAMED ? "; and so on." : ".");
    return g_string_chunk_insert_const(graph->status->notes, note->str);
}

static GArray *members_of(const struct comm *comm)
{
    GArray *ranks = rank_list_new();
    rank_list_add_group(ranks, comm->group);
    rank_list_add_group(ranks, comm->other);
    return ranks;
}

bool comm_is_lossy(struct graph *graph, const struct comm *comm)
{
    int8_t *lossy = &graph->lossy[comm->id];
    g_autoptr(GArray) members = *lossy ? NULL : members_of(comm);
    FOR_EACH (const int, rank, members)
        *lossy = *lossy > 0 || rank_is_lossy(&graph->run->ranks[*rank]) ? 1 : -1;
    return *lossy > 0;
}

static bool needs_everyone(const struct function_info *info)
{
    return collective_flow(info) == FLOW_BARRIER || collective_flow(info) == FLOW_ALL_TO_ALL;
}

/* The standard lets a fence or a constructor return early, but MPIs seldom do. */
static bool usually_needs_everyone(const struct function_info *info)
{
    return needs_everyone(info) || (info->shape != SHAPE_COLLECTIVE &&
                                    info->shape != SHAPE_COMM_FREE && info->family != FAMILY_IO);
}

static const struct comm *comm_of(const struct run *run, const struct call *call)
{
    if (shape_has(call->function->info.shape, TRAIT_LIFETIME))
        return run->is_task_farm ? run->self : run->world;
    return call->comm     ? call->comm
           : call->window ? call->window->comm
           : call->file   ? call->file->comm
                          : NULL;
}

static bool is_in_same_call(const struct job_status *status, int rank, const struct call *call)
{
    FOR_EACH (const struct thread_status, thread, status->ranks[rank].threads)
        if (is_in_mpi(thread) && is_same_call(thread->call.function, call->function) &&
            comm_of(status->run, &thread->call) == comm_of(status->run, call))
            return !rank_has_died(status, rank);
    return call->function->info.shape == SHAPE_FINALIZE &&
           status->run->ranks[rank].state == RANK_FINISHED;
}

/* Where collectives cannot be paired, a rank that is elsewhere may as well be past this one. */
static struct blocker guess(struct graph *graph, const struct call *call, const struct comm *comm)
{
    bool all = usually_needs_everyone(&call->function->info);
    struct blocker blocker = {.evidence = all ? EVIDENCE_INDIRECT : EVIDENCE_WEAK};
    gpointer key = key_of(MUST_JOIN, comm->id, call->function->id, 0);
    if (call->function->info.mode != MODE_BLOCKING ||
        condition_find(graph, key, &blocker.condition))
        return blocker;
    g_autoptr(GArray) members = members_of(comm);
    GArray *elsewhere = status_ranks(graph->status);
    FOR_EACH (const int, rank, members)
        if (!is_in_same_call(graph->status, *rank, call))
            g_array_append_vals(elsewhere, rank, 1);
    blocker.condition =
        condition_share(graph, key, condition_new(graph, MUST_JOIN, elsewhere, !all));
    return blocker;
}

/* The members that have not made this member's call in its instance. */
static struct condition *absent_join(struct graph *graph, const struct call *call,
                                     const struct comm *comm, const struct open_half *member)
{
    uint64_t instance = collective_key(&member->half);
    guint place = place_call(graph, member);
    gpointer key = key_of(MUST_JOIN, instance, place, 1);
    struct condition *condition = NULL;
    if (place == MOST_CALLS || condition_find(graph, key, &condition))
        return condition;
    const struct function_info *info = &call->function->info;
    const GArray *present = list_at(graph, key_of(LIST_CALLERS, instance, place, 0));
    g_autoptr(GArray) members = members_of(comm);
    GArray *absent = status_ranks(graph->status);
    FOR_EACH (const int, rank, members)
        if (!rank_list_has(present, *rank) &&
            !(info->shape == SHAPE_WIN_CREATE &&
              list_at(graph, key_of(LIST_MAKERS, comm->id, *rank, 0))))
            g_array_append_vals(absent, rank, 1);
    int root = comm->other ? PEER_NONE : member->half.peer;
    if (collective_flow(info) == FLOW_FROM_ROOT && root >= 0 && !rank_list_has(present, root))
        g_array_append_val(g_array_set_size(absent, 0), root);
    condition = condition_new(graph, MUST_JOIN, absent, !usually_needs_everyone(info));
    if (condition)
        condition->note = describe_mismatch(graph, instance,
                                            call->window ? window_label(graph->run, call->window)
                                            : call->file ? call->file->name
                                                         : comm_label(graph->run, comm));
    return condition_share(graph, key, condition);
}

struct blocker collective_blocker(struct graph *graph, const struct call *call,
                                  const GArray *halves)
{
    const struct function_info *info = &call->function->info;
    const struct comm *comm = comm_of(graph->run, call);
    if (!comm || info->variant == VARIANT_BY_MEMBERS || info->variant == VARIANT_SESSION ||
        !(shape_has(info->shape, TRAIT_COLLECTIVE) || info->variant == VARIANT_COLLECTIVE))
        return (struct blocker){0};
    if (!halves || comm_is_lossy(graph, comm))
        return guess(graph, call, comm);
    /* A file call may as well be waiting for the file system. */
    enum evidence evidence = needs_everyone(info) && !comm->other ? EVIDENCE_PROOF
                             : info->family == FAMILY_IO          ? EVIDENCE_INDIRECT
                                                                  : EVIDENCE_USUAL;
    return (struct blocker){
        absent_join(graph, call, comm, &g_array_index(halves, struct open_half, 0)), evidence,
        false};
}
