#include "run/rank_list.h"

#include <stdlib.h>

#include "base/sorted.h"

void rank_list_add_group(GArray *ranks, const struct group *group)
{
    for (int i = 0; group && i < group->size; i++)
        if (group->members[i] >= 0)
            g_array_append_vals(ranks, &group->members[i], 1);
}

static int compare_ranks(gconstpointer left, gconstpointer right)
{
    return *(const int *)left - *(const int *)right;
}

void rank_list_settle(GArray *ranks)
{
    sort_unique(ranks, compare_ranks);
}

bool rank_list_has(const GArray *ranks, int rank)
{
    return ranks->len && bsearch(&rank, ranks->data, ranks->len, sizeof rank, compare_ranks);
}

void ranks_append(GString *out, const int *ranks, size_t count, size_t most)
{
    size_t done = 0;
    for (size_t ranges = 0; done < count && ranges < most; ranges++) {
        size_t last = done;
        while (last + 1 < count && ranks[last + 1] == ranks[last] + 1)
            last++;
        g_string_append_printf(out, "%s%d", done ? "," : "", ranks[done]);
        if (last > done)
            g_string_append_printf(out, "-%d", ranks[last]);
        done = last + 1;
    }
    if (done < count)
        g_string_append_printf(out, " and %zu more", count - done);
}

void rank_list_append_most(GString *out, const GArray *ranks, size_t most)
{
    g_string_append(out, ranks->len == 1 ? "rank " : "ranks ");
    ranks_append(out, (const int *)(void *)ranks->data, ranks->len, most);
}

void rank_list_append(GString *out, const GArray *ranks)
{
    rank_list_append_most(out, ranks, FEW_RANGES);
}
