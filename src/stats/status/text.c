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
    bool knows_end = !counts[RANK_DEAD] || run->alive >= run->realtime + run->end;
    g_string_append(out, status->live ? ". The job began "
                         : knows_end  ? ". The job took "
                                      : ". The job has ended; its last record is from ");
    duration_append(out, run->end);
    g_string_append(out, status->live ? " ago.\n" : knows_end ? ".\n" : " into the run.\n");
}

static void lines_append(GString *out, char **lines)
{
    for (char **line = lines; *line; line++)
        g_string_append_printf(out, "%s%s\n", line == lines ? "" : "    ", *line);
}

/* The screen goes to the classes with the most weight. The others lose theirs, and are counted. */
static void classes_append(GString *out, const struct job_status *status, bool whole)
{
    g_autoptr(GPtrArray) classes = status_classes(status, whole);
    g_autoptr(GPtrArray) by_weight =
        list_sort_falling(list_copy(classes), offsetof(struct rank_class, weight));
    guint other_classes = 0;
    guint other_ranks = 0;
    for (guint i = 0, lines = 0; i < by_weight->len && !whole; i++) {
        struct rank_class *class = by_weight->pdata[i];
        if (lines >= CLASS_LINES) {
            class->weight = 0;
            other_classes++;
            other_ranks += class->ranks->len;
        }
        lines += g_strv_length(class->lines);
    }
    FOR_EACH_ITEM (const struct rank_class, class, classes) {
        if (!class->weight)
            continue;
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
