/* Folds ranks whose states differ only in numbers. A peer that follows a rule, such as rank+1, is
 * shown as that rule, and the few ranks that break a rule which most keep are set apart. */
#include <inttypes.h>
#include <string.h>

#include "stats/status/phrases.h"

/* Fewer ranks than this are clearer one by one than under a rule. */
enum {
    FEWEST_UNDER_A_RULE = 3
};

enum rule {
    RULE_CONSTANT,
    RULE_OFFSET, /* round the ring of all ranks */
    RULE_XOR,
    RULE_COUNT
};

struct folder {
    int rank_count;
    GArray *numbers; /* of all ranks */
    guint *starts;   /* of each rank's among them */
    GPtrArray *folds;
};

static int64_t number_of(const struct folder *folder, int rank, guint blank)
{
    return g_array_index(folder->numbers, int64_t, folder->starts[rank] + blank);
}

/* What is the same for all ranks that keep the rule. */
static int64_t term_of(const struct folder *folder, int rank, guint blank, enum rule rule)
{
    int64_t number = number_of(folder, rank, blank);
    if (rule == RULE_CONSTANT)
        return number;
    if (rule == RULE_XOR)
        return number ^ rank;
    bool in_ring = number >= 0 && number < folder->rank_count;
    return in_ring && number < rank ? number - rank + folder->rank_count : number - rank;
}

struct vote {
    enum rule rule;
    int64_t term;
    guint count;
};

/* Finds the rule that more than half of the ranks keep, if there is one. */
static struct vote vote(const struct folder *folder, const GArray *ranks, guint blank)
{
    struct vote best = {0};
    for (enum rule rule = 0; rule < RULE_COUNT && best.count < ranks->len; rule++) {
        struct vote leader = {.rule = rule};
        FOR_EACH (const int, rank, ranks) {
            int64_t term = term_of(folder, *rank, blank, rule);
            if (!leader.count)
                leader.term = term;
            leader.count = term == leader.term ? leader.count + 1 : leader.count - 1;
        }
        leader.count = 0;
        FOR_EACH (const int, rank, ranks)
            leader.count += term_of(folder, *rank, blank, rule) == leader.term;
        if (leader.count > best.count)
            best = leader;
    }
    return best;
}

static void rule_append(GString *out, const struct folder *folder, const GArray *ranks, guint blank,
                        struct vote rule)
{
    int first = g_array_index(ranks, int, 0);
    int64_t offset = number_of(folder, first, blank) - first;
    bool wraps = false;
    FOR_EACH (const int, rank, ranks)
        wraps |= number_of(folder, *rank, blank) - *rank != offset;
    if (rule.rule == RULE_XOR)
        g_string_append_printf(out, "rank^%" PRId64, rule.term);
    else if (wraps)
        g_string_append_printf(out, "(rank%+" PRId64 ")%%%d",
                               rule.term > folder->rank_count / 2 ? rule.term - folder->rank_count
                                                                  : rule.term,
                               folder->rank_count);
    else if (offset)
        g_string_append_printf(out, "rank%+" PRId64, offset);
    else
        g_string_append(out, "rank");
}

static void range_append(GString *out, const struct folder *folder, const GArray *ranks,
                         guint blank, enum blank kind)
{
    int64_t ends[] = {INT64_MAX, INT64_MIN};
    FOR_EACH (const int, rank, ranks) {
        ends[0] = MIN(ends[0], number_of(folder, *rank, blank));
        ends[1] = MAX(ends[1], number_of(folder, *rank, blank));
    }
    g_autoptr(GString) high = g_string_new(NULL);
    if (kind == BLANK_RANK)
        g_string_append(out, ends[0] == ends[1] ? "rank " : "a rank in ");
    gsize low = out->len;
    for (int i = 0; i < 2; i++) {
        if (kind == BLANK_DURATION)
            duration_append(i ? high : out, (nanos)ends[i]);
        else
            g_string_append_printf(i ? high : out, "%" PRId64, ends[i]);
    }
    if (strcmp(out->str + low, high->str) != 0)
        g_string_append_printf(out, kind == BLANK_DURATION ? " to %s" : "..%s", high->str);
}

static bool names_a_peer(char c)
{
    return c == BLANK_RANK || c == BLANK_PEER;
}

static bool is_blank(char c)
{
    return c > 0 && c < BLANK_LIMIT;
}

static void add_fold(struct folder *folder, const char *text, GArray *ranks)
{
    g_autoptr(GString) out = g_string_new(NULL);
    for (guint blank = 0; *text; blank += is_blank(*text++)) {
        struct vote rule = names_a_peer(*text) ? vote(folder, ranks, blank) : (struct vote){0};
        if (rule.count == ranks->len && rule.rule != RULE_CONSTANT)
            rule_append(out, folder, ranks, blank, rule);
        else if (is_blank(*text))
            range_append(out, folder, ranks, blank, (enum blank) * text);
        else
            g_string_append_c(out, *text);
    }
    struct fold_of_ranks *fold = g_new(struct fold_of_ranks, 1);
    *fold = (struct fold_of_ranks){ranks, g_strsplit(out->str, "\n", -1)};
    g_ptr_array_add(folder->folds, fold);
}

/* Takes over `ranks`. What is set apart is less than half each time, so the work stays linear. */
static void fold_alike(struct folder *folder, const char *text, GArray *ranks)
{
    guint blank = 0;
    for (const char *at = text; *at && ranks->len > 1; blank += is_blank(*at++)) {
        if (!names_a_peer(*at))
            continue;
        struct vote rule = vote(folder, ranks, blank);
        if (rule.rule != RULE_CONSTANT && rule.count < FEWEST_UNDER_A_RULE)
            rule.count = 0;
        if (rule.count <= ranks->len / 2 && ranks->len <= 2 * FEWEST_UNDER_A_RULE) {
            while (ranks->len > 1) {
                int last = g_array_index(ranks, int, ranks->len - 1);
                add_fold(folder, text, g_array_append_val(rank_list_new(), last));
                g_array_set_size(ranks, ranks->len - 1);
            }
        } else if (rule.count > ranks->len / 2 && rule.count < ranks->len) {
            GArray *sorts[] = {rank_list_new(), rank_list_new()};
            FOR_EACH (const int, rank, ranks)
                g_array_append_vals(sorts[term_of(folder, *rank, blank, rule.rule) == rule.term],
                                    rank, 1);
            g_array_unref(ranks);
            fold_alike(folder, text, sorts[false]);
            ranks = sorts[true];
        }
    }
    add_fold(folder, text, ranks);
}

static void free_fold(void *pointer)
{
    struct fold_of_ranks *fold = pointer;
    g_array_unref(fold->ranks);
    g_strfreev(fold->lines);
    g_free(fold);
}

static int compare_folds(gconstpointer left, gconstpointer right)
{
    return g_array_index((*(struct fold_of_ranks *const *)left)->ranks, int, 0) -
           g_array_index((*(struct fold_of_ranks *const *)right)->ranks, int, 0);
}

GPtrArray *status_fold(const struct job_status *status, bool whole)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autofree guint *starts = g_new(guint, status->run->rank_count);
    g_autoptr(GHashTable) alike = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct folder folder = {status->run->rank_count, numbers, starts,
                            g_ptr_array_new_with_free_func(free_fold)};
    for (int rank = 0; rank < folder.rank_count; rank++) {
        starts[rank] = numbers->len;
        phrases_of_rank(&(struct phrases){g_string_truncate(text, 0), numbers}, status, rank,
                        whole);
        GArray *ranks = g_hash_table_lookup(alike, text->str);
        if (!ranks)
            g_hash_table_insert(alike, g_strdup(text->str), ranks = rank_list_new());
        g_array_append_val(ranks, rank);
    }
    GHashTableIter walk;
    g_hash_table_iter_init(&walk, alike);
    for (void *key, *ranks; g_hash_table_iter_next(&walk, &key, &ranks);)
        fold_alike(&folder, key, ranks);
    g_ptr_array_sort(folder.folds, compare_folds);
    return folder.folds;
}
