#include "stats/status/render.h"
#include "stats/status/words.h"

enum {
    CLASS_LINES = 24,
    MOST_HANGS = 3,
};

static void summary_append(GString *out, const struct job_status *status)
{
    const struct run *run = status->run;
    int counts[RANK_DEAD + 1] = {0};
    for (int rank = 0; rank < run->rank_count; rank++)
        counts[run->ranks[rank].state]++;
    g_string_append_printf(out, "%d rank%s", run->rank_count, run->rank_count == 1 ? "" : "s");
    const char *separator = ":";
    static const enum rank_state order[] = {RANK_RUNNING, RANK_FINISHED, RANK_DEAD, RANK_MISSING};
    for (size_t i = 0; i < G_N_ELEMENTS(order); i++) {
        if (counts[order[i]]) {
            g_string_append_printf(out, "%s %d %s", separator, counts[order[i]],
                                   state_name(order[i]));
            separator = ",";
        }
    }
    g_string_append(out, status->live        ? ". The job began "
                         : counts[RANK_DEAD] ? ". The job has ended; its last record is from "
                                             : ". The job took ");
    duration_append(out, run->end);
    g_string_append(out, status->live ? " ago.\n" : counts[RANK_DEAD] ? " into the run.\n" : ".\n");
}

static void lines_append(GString *out, char **lines)
{
    for (char **line = lines; *line; line++)
        g_string_append_printf(out, "%s%s\n", line == lines ? "" : "    ", *line);
}

struct choice {
    guint class;
    guint weight;
};

static int compare_choices(gconstpointer left, gconstpointer right)
{
    guint a = ((const struct choice *)left)->weight;
    guint b = ((const struct choice *)right)->weight;
    return (a < b) - (a > b);
}

/* The screen goes first to the ranks that others wait for, and then to the largest classes. */
static bool *choose_classes(const struct job_status *status, const GPtrArray *classes, bool whole)
{
    const struct hang *gravest = status->hangs->len ? status->hangs->pdata[0] : NULL;
    g_autoptr(GArray) choices = g_array_new(FALSE, FALSE, sizeof(struct choice));
    for (guint i = 0; i < classes->len; i++) {
        const GArray *ranks = ((const struct rank_class *)classes->pdata[i])->ranks;
        bool blamed = false;
        FOR_EACH (const int, rank, ranks)
            blamed |= gravest && rank_list_has(gravest->ranks, *rank);
        struct choice choice = {i, ranks->len + (blamed ? (guint)status->run->rank_count : 0)};
        g_array_append_val(choices, choice);
    }
    g_array_sort(choices, compare_choices);
    bool *chosen = g_new0(bool, classes->len);
    guint lines = 0;
    FOR_EACH (const struct choice, choice, choices) {
        chosen[choice->class] = whole || lines < CLASS_LINES;
        lines += g_strv_length(((const struct rank_class *)classes->pdata[choice->class])->lines);
    }
    return chosen;
}

static void classes_append(GString *out, const struct job_status *status, bool whole)
{
    g_autoptr(GPtrArray) classes = status_classes(status, whole);
    g_autofree bool *chosen = choose_classes(status, classes, whole);
    guint other_classes = 0;
    guint other_ranks = 0;
    for (guint i = 0; i < classes->len; i++) {
        const struct rank_class *class = classes->pdata[i];
        if (!chosen[i]) {
            other_classes++;
            other_ranks += class->ranks->len;
            continue;
        }
        rank_list_append_most(out, class->ranks, whole ? SIZE_MAX : FEW_RANGES);
        lines_append(g_string_append(out, ": "), class->lines);
    }
    if (other_classes)
        g_string_append_printf(out, "%u more rank(s) in %u other state(s); --all shows them\n",
                               other_ranks, other_classes);
}

void status_render_hangs(GString *out, const struct job_status *status, bool whole)
{
    guint shown = whole ? status->hangs->len : MIN(status->hangs->len, MOST_HANGS);
    for (guint i = 0; i < shown; i++) {
        g_auto(GStrv) lines = hang_lines(status, status->hangs->pdata[i]);
        lines_append(g_string_append_c(out, '\n'), lines);
    }
    if (shown < status->hangs->len)
        g_string_append_printf(out, "\n%u more finding(s); 'mpitrace status --all' shows them\n",
                               status->hangs->len - shown);
    if (status->hangs->len || !status->live)
        return;
    g_string_append(out,
                    status->conditions->len
                        ? "\nNo rank is known to be stuck. Ask again to see whether they move.\n"
                        : "\nNo rank is seen waiting for another.\n");
}

void status_render_text(GString *out, const struct job_status *status, bool whole)
{
    summary_append(out, status);
    classes_append(g_string_append_c(out, '\n'), status, whole);
    status_render_hangs(out, status, whole);
}
