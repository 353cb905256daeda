#include "stats/waits/misuse.h"

#include "run/rank_list.h"

/* One rank's misuses of one kind at one call. */
struct sum {
    struct entry entry;
    int64_t count;
    uint32_t kind, error, function, site;
    int rank;
};

struct misuse_sums {
    const struct run *run;
    struct keyed sums;
    /* A window counts as never freed from its making on. This leads from each open window and rank
     * to the sum that its freeing takes it from again. */
    GHashTable *windows;
};

static void add_count(void *sum, const void *other)
{
    ((struct sum *)sum)->count += ((const struct sum *)other)->count;
}

struct misuse_sums *misuses_new(struct state *state, const struct run *run)
{
    struct misuse_sums *misuses = state_alloc(state, sizeof *misuses);
    misuses->run = run;
    misuses->windows =
        state_own(state, g_hash_table_new(NULL, NULL), (GDestroyNotify)g_hash_table_unref);
    state_add_table(state, &misuses->sums, sizeof(struct sum), add_count);
    return misuses;
}

static struct sum *add(struct misuse_sums *misuses, enum misuse_kind kind, struct point point,
                       enum error_class error)
{
    point.site = site_number(bare_site_numbered(misuses->run, point.site));
    uint64_t key = table_key(kind + (uint64_t)MISUSE_KINDS * error, point.function);
    struct sum *sum =
        keyed_get(&misuses->sums, table_key(key, (uint64_t)point.rank << 32 | point.site));
    *sum = (struct sum){sum->entry,     sum->count + 1, kind,      error,
                        point.function, point.site,     point.rank};
    return sum;
}

static bool had_its_chance(const struct misuse_sums *misuses, int number)
{
    const struct rank *rank = &misuses->run->ranks[number];
    return !rank->omissions && !rank_is_lossy(rank) && rank->state == RANK_FINISHED;
}

static enum misuse_kind kind_of_open(const struct operation *op)
{
    if (op->kind == OP_LOCK)
        return MISUSE_LOCK_LEFT_OPEN;
    if (op->kind == OP_ACCESS || op->kind == OP_EXPOSURE)
        return MISUSE_EPOCH_LEFT_OPEN;
    return is_transfer(op) ? MISUSE_TRANSFER_NOT_COMPLETED : MISUSE_REQUEST_NOT_FREED;
}

static void follow_window(struct misuse_sums *misuses, const struct event *event,
                          const struct action *action)
{
    if (is_symmetric(action->window))
        return; /* The library frees it at the exit, if the program has not. */
    gpointer key = GSIZE_TO_POINTER((gsize)action->window->id * (gsize)misuses->run->rank_count +
                                    (gsize)event->rank);
    struct sum *made = g_hash_table_lookup(misuses->windows, key);
    if (action->kind == ACTION_CREATE) {
        g_hash_table_insert(
            misuses->windows, key,
            add(misuses, MISUSE_WINDOW_NOT_FREED, point_of_call(event), ERROR_NONE));
    } else if (made) {
        made->count--;
        g_hash_table_remove(misuses->windows, key);
    }
}

static void check_call(struct misuse_sums *misuses, const struct event *event)
{
    const struct call *call = event->call;
    enum shape shape = call->function->info.shape;
    if (call->error)
        add(misuses, MISUSE_ERROR, point_of_call(event), call->error);
    if (call->error || !call->window || call->epoch.kind == EPOCH_OF_LOCK ||
        is_symmetric(call->window) || call->peer == PEER_NULL ||
        rank_is_lossy(&misuses->run->ranks[event->rank]))
        return;
    if (shape_has(shape, TRAIT_TRANSFER) && call->epoch.kind == EPOCH_NONE)
        add(misuses, MISUSE_TRANSFER_OUTSIDE_EPOCH, point_of_call(event), ERROR_NONE);
    if (shape_has(shape, TRAIT_FLUSH))
        add(misuses, MISUSE_FLUSH_OUTSIDE_EPOCH, point_of_call(event), ERROR_NONE);
}

void misuses_event(struct misuse_sums *misuses, const struct event *event)
{
    if (event->kind == EVENT_LEAVE)
        check_call(misuses, event);
    for (const struct action *a = event->actions; a < event->actions + event->action_count; a++) {
        if ((a->operation && a->kind != ACTION_LEFT_OPEN) || !had_its_chance(misuses, event->rank))
            continue;
        if (a->operation && !a->operation->blocking)
            add(misuses, kind_of_open(a->operation), point_of_start(a->operation), ERROR_NONE);
        else if (!a->operation && a->window && event->call)
            follow_window(misuses, event, a);
    }
    if (event->kind == EVENT_END && had_its_chance(misuses, event->rank))
        for (size_t i = 0; i < event->unfreed_count; i++)
            add(misuses, MISUSE_REQUEST_NOT_FREED, point_of_start(event->unfreed[i]), ERROR_NONE);
}

void misuses_unreceived(struct misuse_sums *misuses, const struct half *send)
{
    if (had_its_chance(misuses, send->peer))
        add(misuses, MISUSE_MESSAGE_NOT_RECEIVED, send->start, ERROR_NONE);
}

static int compare_calls(const struct sum *a, const struct sum *b)
{
    return memcmp(&a->kind, &b->kind, offsetof(struct sum, rank) - offsetof(struct sum, kind));
}

static int by_call_and_rank(gconstpointer left, gconstpointer right)
{
    const struct sum *a = *(const struct sum *const *)left;
    const struct sum *b = *(const struct sum *const *)right;
    return compare_calls(a, b) ? compare_calls(a, b) : a->rank - b->rank;
}

static int by_kind_and_count(gconstpointer left, gconstpointer right)
{
    const struct misuse *a = *(const struct misuse *const *)left;
    const struct misuse *b = *(const struct misuse *const *)right;
    return a->kind != b->kind ? (int)a->kind - (int)b->kind
                              : (a->count < b->count) - (a->count > b->count);
}

GPtrArray *misuses_list(const struct misuse_sums *misuses, struct state *state)
{
    const struct run *run = misuses->run;
    g_autoptr(GPtrArray) sums = keyed_sorted(&misuses->sums, by_call_and_rank);
    GPtrArray *list = state_list(state, g_free);
    const struct sum *previous = NULL;
    struct misuse *misuse = NULL;
    FOR_EACH_ITEM (const struct sum, sum, sums) {
        if (!sum->count)
            continue;
        if (!previous || compare_calls(previous, sum) != 0) {
            struct place first = {sum->rank, function_numbered(run, sum->function),
                                  site_numbered(run, sum->site)};
            g_ptr_array_add(list, misuse = g_new(struct misuse, 1));
            *misuse =
                (struct misuse){sum->kind, first, sum->error, 0, state_array(state, sizeof(int))};
        }
        misuse->count += (uint64_t)sum->count;
        g_array_append_vals(misuse->ranks, &sum->rank, 1);
        previous = sum;
    }
    g_ptr_array_sort(list, by_kind_and_count);
    return list;
}
