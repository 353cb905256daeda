/* Who is missing from a collective or a fence. */
#include "replay/describe.h"
#include "stats/status/inquiry.h"

enum {
    MOST_FACTIONS = 8,
    MOST_FACTIONS_NAMED = 3,
};

/* The members that made the same call. */
struct faction {
    const struct function *function;
    int root;
    GArray *ranks;
    bool asked;
    struct need *absent;
};

/* One collective that some rank has not finished. */
struct gathering {
    const struct comm *comm;
    const struct window *window;
    GArray *factions;
    const char *note;
};

bool comm_is_lossy(struct inquiry *inquiry, const struct comm *comm)
{
    const struct group *sides[] = {comm->group, comm->other};
    bool lossy = false;
    for (int i = 0; i < 2 && sides[i]; i++) {
        void **place = inquiry_place(inquiry, TOPIC_LOSSY, sides[i]->id, 0, 0, 0);
        if (!*place) {
            bool *answer = *place = inquiry_block(inquiry, sizeof *answer);
            const GArray *members = group_ranks(inquiry, sides[i]);
            FOR_EACH (const int, rank, members)
                *answer |= rank_is_lossy(&inquiry->run->ranks[*rank]);
        }
        lossy |= *(bool *)*place;
    }
    return lossy;
}

/* MPI_Bcast and MPI_Bcast_c are one call. */
static bool is_same_call(const struct function *left, const struct function *right)
{
    const struct function_info *a = &left->info;
    const struct function_info *b = &right->info;
    return a->shape == b->shape && a->variant == b->variant && a->mode == b->mode;
}

/* The two sides of an intercommunicator name the root differently. */
static int root_of(const struct operation *op)
{
    return op->comm && op->comm->other ? PEER_NONE : op->peer;
}

static struct faction *faction_of(const struct gathering *gathering, const struct operation *op)
{
    FOR_EACH (struct faction, faction, gathering->factions)
        if (is_same_call(faction->function, op->function) && faction->root == root_of(op))
            return faction;
    return NULL;
}

static const char *describe_factions(struct inquiry *inquiry, const struct gathering *gathering)
{
    GString *note = g_string_new("The ranks disagree about this collective on ");
    text_append(note, gathering->window ? window_label(inquiry->run, gathering->window)
                                        : comm_label(inquiry->run, gathering->comm));
    for (guint i = 0; i < MIN(gathering->factions->len, MOST_FACTIONS_NAMED); i++) {
        const struct faction *faction = &g_array_index(gathering->factions, struct faction, i);
        g_string_append(note, i ? "; " : ": ");
        rank_list_append(note, faction->ranks);
        g_string_append(note, " called ");
        text_append(note, faction->function->info.name);
        if (faction->root >= 0)
            g_string_append_printf(note, " with root %d", faction->root);
    }
    bool more = gathering->factions->len > MOST_FACTIONS_NAMED;
    return inquiry_note(inquiry, g_string_append(note, more ? "; and so on." : "."));
}

static int compare_factions(gconstpointer left, gconstpointer right)
{
    return g_array_index(((const struct faction *)left)->ranks, int, 0) -
           g_array_index(((const struct faction *)right)->ranks, int, 0);
}

/* Only the ranks that have returned know which window was made, so they come apart from the rest.
 */
void collectives_note(struct inquiry *inquiry, const struct collective *collective)
{
    for (size_t i = 0; collective->window && i < collective->count; i++) {
        const struct operation *op = &collective->members[i].operation;
        if (op->function->info.shape == SHAPE_WIN_CREATE)
            *inquiry_place(inquiry, TOPIC_AHEAD, collective->comm->id, op->rank, 0, 0) = inquiry;
    }
}

struct gathering *gathering_new(struct inquiry *inquiry, const struct collective *collective)
{
    struct gathering *gathering = inquiry_block(inquiry, sizeof *gathering);
    *gathering = (struct gathering){collective->comm, collective->window,
                                    inquiry_array(inquiry, sizeof(struct faction)), NULL};
    GArray *factions = gathering->factions;
    for (size_t i = 0; i < collective->count; i++) {
        const struct party *member = &collective->members[i];
        const struct operation *op = &member->operation;
        if (member->outcome == ACTION_LEFT_OPEN && rank_has_died(inquiry, op->rank))
            continue;
        if (!faction_of(gathering, op) && factions->len < MOST_FACTIONS) {
            struct faction added = {op->function, root_of(op),
                                    .ranks = inquiry_array(inquiry, sizeof(int))};
            g_array_append_val(factions, added);
        }
        struct faction *faction = faction_of(gathering, op);
        if (faction)
            g_array_append_vals(faction->ranks, &op->rank, 1);
    }
    FOR_EACH (struct faction, faction, factions)
        rank_list_settle(faction->ranks);
    g_array_sort(factions, compare_factions);
    if (factions->len > 1)
        gathering->note = describe_factions(inquiry, gathering);
    return gathering;
}

/* Whether no member can have its result before every other has come. */
static bool needs_everyone(const struct function_info *info)
{
    return info->shape == SHAPE_COLLECTIVE &&
           (info->variant == VARIANT_BARRIER || info->variant == VARIANT_ALLREDUCE ||
            info->variant == VARIANT_ALLGATHER || info->variant == VARIANT_ALLTOALL);
}

/* The standard lets these return early, but MPIs seldom do. */
static bool usually_needs_everyone(const struct function_info *info)
{
    return needs_everyone(info) || (info->shape != SHAPE_COLLECTIVE &&
                                    info->shape != SHAPE_COMM_FREE && info->family != FAMILY_IO);
}

static GArray *members_of(const struct comm *comm)
{
    GArray *ranks = rank_list_new();
    rank_list_add_group(ranks, comm->group);
    rank_list_add_group(ranks, comm->other);
    return ranks;
}

static const struct comm *comm_of(const struct run *run, const struct call *call)
{
    if (call->function->info.shape == SHAPE_INIT || call->function->info.shape == SHAPE_FINALIZE)
        return run->world;
    return call->comm     ? call->comm
           : call->window ? call->window->comm
           : call->file   ? call->file->comm
                          : NULL;
}

static bool is_in_same_call(const struct inquiry *inquiry, int rank,
                            const struct function *function, const struct comm *comm)
{
    const struct rank_status *status = &inquiry->status->ranks[rank];
    for (int i = 0; i < status->thread_count && !rank_has_died(inquiry, rank); i++) {
        const struct call *call = &status->threads[i].call;
        if (is_in_mpi(&status->threads[i]) && is_same_call(call->function, function) &&
            comm_of(inquiry->run, call) == comm)
            return true;
    }
    return false;
}

/* Where collectives cannot be counted off, a rank that is elsewhere may as well be past this one.
 */
static struct demand guess(struct inquiry *inquiry, const struct function *function,
                           const struct comm *comm)
{
    const struct function_info *info = &function->info;
    if (!comm || info->mode != MODE_BLOCKING)
        return (struct demand){0};
    void **place = inquiry_place(inquiry, TOPIC_ELSEWHERE, comm->id, function->id, 0, 0);
    if (!*place) {
        g_autoptr(GArray) members = members_of(comm);
        GArray *elsewhere = rank_list_new();
        FOR_EACH (const int, rank, members)
            if (!is_in_same_call(inquiry, *rank, function, comm) &&
                !(info->shape == SHAPE_FINALIZE &&
                  inquiry->run->ranks[*rank].state == RANK_FINISHED))
                g_array_append_vals(elsewhere, rank, 1);
        struct demand *demand = *place = inquiry_block(inquiry, sizeof *demand);
        demand->need = need_new(inquiry, NEED_JOIN, elsewhere, !usually_needs_everyone(info));
        demand->evidence = usually_needs_everyone(info) ? EVIDENCE_INDIRECT : EVIDENCE_WEAK;
    }
    return *(struct demand *)*place;
}

static void ask_faction(struct inquiry *inquiry, const struct gathering *gathering,
                        struct faction *faction)
{
    const struct function_info *info = &faction->function->info;
    g_autoptr(GArray) members = members_of(gathering->comm);
    GArray *absent = rank_list_new();
    FOR_EACH (const int, rank, members)
        if (!rank_list_has(faction->ranks, *rank) &&
            !(info->shape == SHAPE_WIN_CREATE &&
              inquiry_find(inquiry, TOPIC_AHEAD, gathering->comm->id, *rank, 0, 0)))
            g_array_append_vals(absent, rank, 1);
    bool from_root = info->variant == VARIANT_BCAST || info->variant == VARIANT_SCATTER ||
                     info->variant == VARIANT_SCATTERV;
    if (from_root && faction->root >= 0 && !rank_list_has(faction->ranks, faction->root))
        g_array_append_val(g_array_set_size(absent, 0), faction->root);
    faction->asked = true;
    faction->absent = need_new(inquiry, NEED_JOIN, absent, !usually_needs_everyone(info));
    if (faction->absent) {
        faction->absent->note = gathering->note;
        faction->absent->mismatched = gathering->note != NULL;
    }
}

struct demand collective_demand(struct inquiry *inquiry, const struct unfinished *collective)
{
    const struct operation *op = &collective->operation;
    const struct gathering *gathering = collective->gathering;
    if (comm_is_lossy(inquiry, gathering->comm))
        return guess(inquiry, op->function, gathering->comm);
    struct faction *faction = faction_of(gathering, op);
    if (!faction)
        return (struct demand){0};
    if (!faction->asked)
        ask_faction(inquiry, gathering, faction);
    bool sure = needs_everyone(&op->function->info) && !gathering->comm->other;
    return (struct demand){faction->absent, sure ? EVIDENCE_PROOF : EVIDENCE_USUAL, false};
}

struct demand collective_call_demand(struct inquiry *inquiry, const struct thread_status *thread)
{
    const struct function_info *info = &thread->call.function->info;
    bool by_all = info->variant == VARIANT_COLLECTIVE;
    switch (info->shape) {
    case SHAPE_FINALIZE:
    case SHAPE_COLLECTIVE:
    case SHAPE_COMM_CREATE:
    case SHAPE_WIN_CREATE:
    case SHAPE_WIN_FREE:
    case SHAPE_FENCE:
    case SHAPE_FILE_OPEN:
    case SHAPE_FILE_CLOSE:
        by_all = info->variant != VARIANT_BY_MEMBERS && info->variant != VARIANT_SESSION;
        break;
    default:
        break;
    }
    return guess(inquiry, thread->call.function,
                 by_all ? comm_of(inquiry->run, &thread->call) : NULL);
}
