#include "stats/profile/tree.h"

#include "replay/describe.h"
#include "run/symbols.h"

enum {
    BRIEF_FRACTION = 50, /* a brief tree has the nodes with at least this part of the time */
    DEEPEST_INDENT = 40,
};

/* A function of the program or of MPI, called from one line of its parent. */
struct node {
    struct entry entry;
    struct node *parent;
    const char *name, *short_name;
    const struct location *from; /* NULL for a root */
    bool is_mpi;
    unsigned depth;
    struct tree_sums sums;
    nanos within;        /* its time, without that of the calls which start and end MPI */
    GPtrArray *children; /* or NULL */
};

struct tree {
    struct state *state;
    const struct run *run;
    struct keyed nodes;
    struct node top; /* the roots are its children */
    GPtrArray *frames;
};

struct tree *tree_new(struct state *state, const struct run *run)
{
    struct tree *tree = state_alloc(state, sizeof *tree);
    *tree = (struct tree){state, run, keyed_new(sizeof(struct node)),
                          .frames = state_list(state, NULL)};
    state_own(state, &tree->nodes, (GDestroyNotify)keyed_free);
    return tree;
}

/* A run has one copy of each text, so their addresses tell them apart. */
static struct node *child_of(struct tree *tree, struct node *parent, const char *name,
                             const char *short_name, const struct location *from)
{
    uint64_t key =
        table_key(table_key((uintptr_t)parent, (uintptr_t)name), from ? (uintptr_t)from->label : 0);
    struct node *node = keyed_get(&tree->nodes, key);
    if (!node->parent) {
        *node = (struct node){node->entry, parent, name,
                              short_name,  from,   .depth = parent->parent ? parent->depth + 1 : 0};
        if (!parent->children)
            parent->children = state_list(tree->state, NULL);
        g_ptr_array_add(parent->children, node);
    }
    return node;
}

void tree_add(struct tree *tree, const struct function *function, const struct site *stack,
              struct tree_sums sums)
{
    g_ptr_array_set_size(tree->frames, 0);
    for (const struct location *at = site_location(tree->run, stack); at; at = at->caller)
        g_ptr_array_add(tree->frames, (gpointer)at);
    struct node *node = &tree->top;
    const struct location *from = NULL;
    for (guint i = tree->frames->len; i-- > 0;) {
        const struct location *at = tree->frames->pdata[i];
        node = child_of(tree, node, at->function ? at->function : at->owner, at->owner, from);
        from = at;
    }
    node = child_of(tree, node, function->info.name, function->info.name, from);
    node->is_mpi = true;
    for (; node; node = node->parent) {
        node->sums.count += sums.count;
        node->sums.guessed_count += sums.guessed_count;
        node->sums.time += sums.time;
        node->sums.guessed_time += sums.guessed_time;
        node->sums.waiting += sums.waiting;
        traffic_add(&node->sums.traffic, sums.traffic);
        node->within += shape_has(function->info.shape, TRAIT_LIFETIME) ? 0 : sums.time;
    }
}

static int by_falling_time(gconstpointer left, gconstpointer right)
{
    const struct node *a = *(const struct node *const *)left;
    const struct node *b = *(const struct node *const *)right;
    int order = heavier_first(a->within, b->within);
    order = order ? order : heavier_first(a->sums.time, b->sums.time);
    order = order ? order : strcmp(a->name, b->name);
    return order || !a->from ? order : strcmp(a->from->label, b->from->label);
}

/* It recurses as deep as a stack is. */
static void list_below(GPtrArray *rows, const struct node *parent, nanos least)
{
    if (parent->children)
        g_ptr_array_sort(parent->children, by_falling_time);
    FOR_EACH_ITEM (struct node, node, parent->children) {
        const struct tree_sums *sums = &node->sums;
        if (node->within >= least &&
            (sums->count || sums->time || sums->traffic.sent || sums->traffic.received)) {
            g_ptr_array_add(rows, node);
            list_below(rows, node, least);
        }
    }
}

/* No node is lighter than its child, so the heaviest nodes are still a tree. */
static void keep_heaviest(GPtrArray *rows, size_t most)
{
    g_autoptr(GPtrArray) ranked = list_sort_falling(list_copy(rows), offsetof(struct node, within));
    g_autoptr(GHashTable) kept = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < most; i++)
        g_hash_table_add(kept, ranked->pdata[i]);
    guint count = 0;
    for (guint i = 0; i < rows->len; i++)
        if (g_hash_table_contains(kept, rows->pdata[i]))
            rows->pdata[count++] = rows->pdata[i];
    g_ptr_array_set_size(rows, (int)count);
}

static const struct column columns[] = {
    {"depth", NULL, COLUMN_INTEGER, false},
    {"name", NULL, COLUMN_TEXT, false},
    {"short_name", NULL, COLUMN_TEXT, false},
    {"site", NULL, COLUMN_TEXT, false},
    {"file", NULL, COLUMN_TEXT, false},
    {"line", NULL, COLUMN_INTEGER, false},
    {"seconds", "seconds", COLUMN_SECONDS, false},
    {"share", NULL, COLUMN_SHARE, false},
    {NULL, "of time", COLUMN_SHARE, false},
    {"waiting_seconds", "waiting", COLUMN_SECONDS, false},
    {"count", "count", COLUMN_INTEGER, false},
    {"bytes_sent", "sent", COLUMN_BYTES, false},
    {"bytes_received", "received", COLUMN_BYTES, false},
    {"estimated_seconds", NULL, COLUMN_SECONDS, false},
    {"estimated_count", NULL, COLUMN_INTEGER, false},
    {NULL, "estimated", COLUMN_SHARE, false},
    {NULL, "function, and where it is called", COLUMN_LINES, false},
    {0}};

static void node_fill(json_t *cells, const void *item, const void *context)
{
    const struct profile *profile = context;
    const struct node *node = item;
    const struct tree_sums *sums = &node->sums;
    const struct location *from = node->from;
    cell_count(cells, node->depth);
    cell_text(cells, node->name);
    cell_text(cells, node->short_name);
    cell_text(cells, from ? from->label : NULL);
    cell_text(cells, from ? from->file : NULL);
    json_array_append_new(cells, from && from->file ? json_integer(from->line) : json_null());
    cell_seconds(cells, sums->time);
    cell_ratio(cells, sums->time, profile->mpi_time);
    cell_ratio(cells, node->within, node->within || !sums->time ? profile->base : 0);
    cell_seconds(cells, sums->waiting);
    cell_count(cells, sums->count);
    cell_count(cells, sums->traffic.sent);
    cell_count(cells, sums->traffic.received);
    cell_seconds(cells, sums->guessed_time);
    cell_count(cells, sums->guessed_count);
    cell_ratio(cells, sums->guessed_time, sums->guessed_count ? sums->time : 0);

    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%*s", (int)MIN(node->depth, DEEPEST_INDENT), "");
    text_append(text, node->short_name);
    if (from)
        text_append(g_string_append(text, node->is_mpi ? " at " : ", from "), from->label);
    cell_text(cells, text->str);
}

struct sheet tree_sheet(struct tree *tree, const struct profile *profile)
{
    struct sheet sheet = {"tree",  "Call tree",       columns, node_fill,
                          profile, g_ptr_array_new(), true,    NULL};
    bool is_brief = profile->options.brief_tree && !profile->options.most_rows;
    list_below(sheet.items, &tree->top,
               is_brief ? (tree->top.within + BRIEF_FRACTION - 1) / BRIEF_FRACTION : 0);
    if (is_brief)
        sentence_add(&sheet.notes, "MPI's start and end have no rows, nor has what takes under 2%% "
                                   "of the other time in MPI; --top N and --json have more.");
    if (profile->options.most_rows && sheet.items->len > profile->options.most_rows) {
        sentence_add(&sheet.notes, "These are the %zu heaviest of %u rows.",
                     profile->options.most_rows, sheet.items->len);
        keep_heaviest(sheet.items, profile->options.most_rows);
    }
    if (tree->top.sums.guessed_count)
        sentence_add(&sheet.notes,
                     "Calls without a stack are given that of a like call. The part of a row that "
                     "is from such calls is estimated; all rows of a site add up exactly.");
    return sheet;
}
