/* Puts ranks whose states differ only in numbers into one class. A peer that follows a rule, such
 * as rank+1, is shown as that rule, and the few ranks that break a rule which most keep are set
 * apart. */
#include <inttypes.h>
#include <string.h>

#include "stats/status/words.h"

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

struct classifier {
    int rank_count;
    GArray *numbers; /* of all ranks */
    guint *starts;   /* of each rank's among them */
    GPtrArray *classes;
    const struct hang *gravest; /* or NULL */
};

static int64_t number_of(const struct classifier *classifier, int rank, guint index)
{
    return g_array_index(classifier->numbers, int64_t, classifier->starts[rank] + index);
}

/* What is the same for all ranks that keep the rule. */
static int64_t term_of(const struct classifier *classifier, int rank, guint index, enum rule rule)
{
    int64_t number = number_of(classifier, rank, index);
    if (rule == RULE_CONSTANT)
        return number;
    if (rule == RULE_XOR)
        return number ^ rank;
    bool in_ring = number >= 0 && number < classifier->rank_count;
    return in_ring && number < rank ? number - rank + classifier->rank_count : number - rank;
}

struct vote {
    enum rule rule;
    int64_t term;
    guint count;
};

/* Finds the rule that more than half of the ranks keep, if there is one. */
static struct vote vote(const struct classifier *classifier, const GArray *ranks, guint index)
{
    struct vote best = {0};
    for (enum rule rule = 0; rule < RULE_COUNT && best.count < ranks->len; rule++) {
        struct vote leader = {.rule = rule};
        FOR_EACH (const int, rank, ranks) {
            int64_t term = term_of(classifier, *rank, index, rule);
            if (!leader.count)
                leader.term = term;
            leader.count = term == leader.term ? leader.count + 1 : leader.count - 1;
        }
        leader.count = 0;
        FOR_EACH (const int, rank, ranks)
            leader.count += term_of(classifier, *rank, index, rule) == leader.term;
        if (leader.count > best.count)
            best = leader;
    }
    return best;
}

static void rule_append(GString *out, const struct classifier *classifier, const GArray *ranks,
                        guint index, struct vote rule)
{
    int first = g_array_index(ranks, int, 0);
    int64_t offset = number_of(classifier, first, index) - first;
    bool wraps = false;
    FOR_EACH (const int, rank, ranks)
        wraps |= number_of(classifier, *rank, index) - *rank != offset;
    if (rule.rule == RULE_XOR)
        g_string_append_printf(out, "rank^%" PRId64, rule.term);
    else if (wraps)
        g_string_append_printf(
            out, "(rank%+" PRId64 ")%%%d",
            rule.term > classifier->rank_count / 2 ? rule.term - classifier->rank_count : rule.term,
            classifier->rank_count);
    else if (offset)
        g_string_append_printf(out, "rank%+" PRId64, offset);
    else
        g_string_append(out, "rank");
}

static void range_append(GString *out, const struct classifier *classifier, const GArray *ranks,
                         guint index, enum placeholder kind)
{
    int64_t ends[] = {INT64_MAX, INT64_MIN};
    FOR_EACH (const int, rank, ranks) {
        ends[0] = MIN(ends[0], number_of(classifier, *rank, index));
        ends[1] = MAX(ends[1], number_of(classifier, *rank, index));
    }
    g_autoptr(GString) high = g_string_new(NULL);
    if (kind == PLACEHOLDER_RANK)
        g_string_append(out, ends[0] == ends[1] ? "rank " : "a rank in ");
    gsize low = out->len;
    for (int i = 0; i < 2; i++) {
        if (kind == PLACEHOLDER_DURATION)
            duration_append(i ? high : out, (nanos)ends[i]);
        else
            g_string_append_printf(i ? high : out, "%" PRId64, ends[i]);
    }
    if (strcmp(out->str + low, high->str) != 0)
        g_string_append_printf(out, kind == PLACEHOLDER_DURATION ? " to %s" : "..%s", high->str);
}

static bool names_a_peer(char c)
{
    return c == PLACEHOLDER_RANK || c == PLACEHOLDER_PEER;
}

static bool is_placeholder(char c)
{
    return c > 0 && c < PLACEHOLDER_LIMIT;
}

static void add_class(struct classifier *classifier, const char *text, GArray *ranks)
{
    g_autoptr(GString) out = g_string_new(NULL);
    for (guint index = 0; *text; index += is_placeholder(*text++)) {
        struct vote rule = names_a_peer(*text) ? vote(classifier, ranks, index) : (struct vote){0};
        if (rule.count == ranks->len && rule.rule != RULE_CONSTANT)
            rule_append(out, classifier, ranks, index, rule);
        else if (is_placeholder(*text))
            range_append(out, classifier, ranks, index, (enum placeholder) * text);
        else
            g_string_append_c(out, *text);
    }
    struct rank_class *class = g_new(struct rank_class, 1);
    *class = (struct rank_class){ranks, g_strsplit(out->str, "\n", -1), ranks->len};
    bool blamed = false;
    FOR_EACH (const int, rank, ranks)
        blamed |= classifier->gravest && rank_list_has(classifier->gravest->ranks, *rank);
    class->weight += blamed ? (guint)classifier->rank_count : 0;
    g_ptr_array_add(classifier->classes, class);
}

/* Takes over `ranks`. What is set apart is less than half each time, so the work stays linear. */
static void classify(struct classifier *classifier, const char *text, GArray *ranks)
{
    guint index = 0;
    for (const char *at = text; *at && ranks->len > 1; index += is_placeholder(*at++)) {
        if (!names_a_peer(*at))
            continue;
        struct vote rule = vote(classifier, ranks, index);
        if (rule.rule != RULE_CONSTANT && rule.count < FEWEST_UNDER_A_RULE)
            rule.count = 0;
        if (rule.count <= ranks->len / 2 && ranks->len <= 2 * FEWEST_UNDER_A_RULE) {
            while (ranks->len > 1) {
                int last = g_array_index(ranks, int, ranks->len - 1);
                add_class(classifier, text, g_array_append_val(rank_list_new(), last));
                g_array_set_size(ranks, ranks->len - 1);
            }
        } else if (rule.count > ranks->len / 2 && rule.count < ranks->len) {
            GArray *sorts[] = {rank_list_new(), rank_list_new()};
            FOR_EACH (const int, rank, ranks)
                g_array_append_vals(
                    sorts[term_of(classifier, *rank, index, rule.rule) == rule.term], rank, 1);
            g_array_unref(ranks);
            classify(classifier, text, sorts[false]);
            ranks = sorts[true];
        }
    }
    add_class(classifier, text, ranks);
}

static void free_class(void *pointer)
{
    struct rank_class *class = pointer;
    g_array_unref(class->ranks);
    g_strfreev(class->lines);
    g_free(class);
}

static int compare_classes(gconstpointer left, gconstpointer right)
{
    return g_array_index((*(struct rank_class *const *)left)->ranks, int, 0) -
           g_array_index((*(struct rank_class *const *)right)->ranks, int, 0);
}

GPtrArray *status_classes(const struct job_status *status, bool whole)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autofree guint *starts = g_new(guint, status->run->rank_count);
    g_autoptr(GHashTable) alike = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct classifier classifier = {status->run->rank_count, numbers, starts,
                                    g_ptr_array_new_with_free_func(free_class),
                                    status->hangs->len ? status->hangs->pdata[0] : NULL};
    for (int rank = 0; rank < classifier.rank_count; rank++) {
        starts[rank] = numbers->len;
        template_of_rank(g_string_truncate(text, 0), numbers, status, rank, whole);
        GArray *ranks = g_hash_table_lookup(alike, text->str);
        if (!ranks)
            g_hash_table_insert(alike, g_strdup(text->str), ranks = rank_list_new());
        g_array_append_val(ranks, rank);
    }
    GHashTableIter walk;
    g_hash_table_iter_init(&walk, alike);
    for (void *key, *ranks; g_hash_table_iter_next(&walk, &key, &ranks);)
        classify(&classifier, key, ranks);
    g_ptr_array_sort(classifier.classes, compare_classes);
    return classifier.classes;
}
