/* Who is missing from a collective, a fence or a collective file call. */
#include "stats/status/graph.h"

enum {
    MOST_CALLS = 8, /* different ones that are told apart in one instance */
    MOST_CALLS_NAMED = 3,
};

/* A collective instance that some member has not finished. In a correct program it has one call. */
struct open_collective {
    struct entry entry;
    guint count;
    struct collective_call {
        const struct function *function;
        int root;
    } calls[MOST_CALLS]; /* in the order of their lowest ranks */
};

struct keyed open_collectives_new(void)
{
    return keyed_new(sizeof(struct open_collective));
}

/* MPI_Bcast and MPI_Bcast_c are one call. */
static bool is_same_call(const struct function *left, const struct function *right)
{
    const struct function_info *a = &left->info;
    const struct function_info *b = &right->info;
    return a->shape == b->shape && a->variant == b->variant && a->mode == b->mode;
}

/* Returns the place of the member's call in its instance, or MOST_CALLS if there is no room. The
 * two sides of an intercommunicator name the root differently, so theirs is not compared. */
static guint place_call(struct graph *graph, const struct open_half *member,
                        struct open_collective **instance)
{
    const struct comm *comm = graph->run->comms->pdata[member->comm];
    struct collective_call call = {function_numbered(graph->run, member->half.function),
                                   comm->other ? PEER_NONE : member->half.peer};
    struct open_collective *open = *instance =
        keyed_get(&graph->collectives, collective_key(&member->half));
    guint place = 0;
    while (place < open->count && (!is_same_call(open->calls[place].function, call.function) ||
                                   open->calls[place].root != call.root))
        place++;
    if (place == open->count && place < MOST_CALLS)
        open->calls[open->count++] = call;
    return place;
}

void collectives_index(struct graph *graph, const struct open_half *member)
{
    int rank = member->half.start.rank;
    if (member->half.ending.outcome == ACTION_LEFT_OPEN && rank_has_died(graph->status, rank))
        return;
    struct open_collective *open;
    guint place = place_call(graph, member, &open);
    list_add(graph->callers, key_of(open->entry.key, place, 0), &rank, sizeof rank);
}

static const char *describe_mismatch(struct graph *graph, const struct open_collective *open,
                                     const char *scope)
{
    g_autoptr(GString) note = g_string_new("The ranks disagree about this collective on ");
    text_append(note, scope);
    for (guint i = 0; i < MIN(open->count, MOST_CALLS_NAMED); i++) {
        rank_list_append(g_string_append(note, i ? "; " : ": "),
                         list_at(graph->callers, key_of(open->entry.key, i, 0)));
        text_append(g_string_append(note, " called "), open->calls[i].function->info.name);
        if (open->calls[i].root >= 0)
            g_string_append_printf(note, " with root %d", open->calls[i].root);
    }
    g_string_append(note, open->count > MOST_CALLS_NAMED ? "; and so on." : ".");
    return g_string_chunk_insert_const(graph->status->notes, note->str);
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
    uint64_t key = key_of(MUST_JOIN, comm->id, call->function->id);
    if (call->function->info.mode != MODE_BLOCKING ||
        condition_find(graph, key, &blocker.condition))
        return blocker;
    const GArray *members = members_of(graph, comm)->all;
    GArray *elsewhere = rank_list_new();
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
    struct open_collective *open;
    guint place = place_call(graph, member, &open);
    uint64_t key = key_of(MUST_JOIN, open->entry.key, place);
    struct condition *condition = NULL;
    if (place == MOST_CALLS || condition_find(graph, key, &condition))
        return condition;
    const struct function_info *info = &call->function->info;
    const GArray *present = list_at(graph->callers, key_of(open->entry.key, place, 0));
    const GArray *members = members_of(graph, comm)->all;
    GArray *absent = rank_list_new();
    FOR_EACH (const int, rank, members)
        if (!rank_list_has(present, *rank) &&
            !(info->shape == SHAPE_WIN_CREATE &&
              keyed_find(&graph->status->window_makers, key_of(comm->id, *rank, 0))))
            g_array_append_vals(absent, rank, 1);
    int root = open->calls[place].root;
    if (collective_flow(info) == FLOW_FROM_ROOT && root >= 0 && !rank_list_has(present, root))
        g_array_append_val(g_array_set_size(absent, 0), root);
    condition = condition_new(graph, MUST_JOIN, absent, !usually_needs_everyone(info));
    if (condition && open->count > 1)
        condition->note = describe_mismatch(graph, open,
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
    if (!halves || members_of(graph, comm)->lossy)
        return guess(graph, call, comm);
    /* A file call may as well be waiting for the file system. */
    enum evidence evidence = needs_everyone(info) && !comm->other ? EVIDENCE_PROOF
                             : info->family == FAMILY_IO          ? EVIDENCE_INDIRECT
                                                                  : EVIDENCE_USUAL;
    return (struct blocker){
        absent_join(graph, call, comm, &g_array_index(halves, struct open_half, 0)), evidence,
        false};
}
