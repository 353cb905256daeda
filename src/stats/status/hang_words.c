/* Puts a hang into words: a headline, who waits for whom, and how sure that is. */

#include "stats/status/words.h"

enum {
    MOST_STEPS = 4, /* lines of each sort under a headline */
    MOST_NOTES = 2,
};

static void add_line(GPtrArray *lines, GString *line)
{
    line->str[0] = g_ascii_toupper(line->str[0]);
    g_ptr_array_add(lines, g_strconcat(line->str, ".", NULL));
    g_string_truncate(line, 0);
}

static void wait_append(GString *out, const struct job_status *status,
                        const struct dependency *wait, const GArray *ranks, bool plural)
{
    const struct condition *condition = wait->condition;
    /* A thread that polls is said to wait, even where that is no evidence of a hang. */
    bool polls = wait->thread->activity == ACTIVITY_POLLING;
    g_string_append(out, ", ");
    activity_append(out, status->run, wait->thread);
    g_string_append_printf(out, ", %s ",
                           wait_verb(status, polls ? CERTAINTY_LIKELY : wait->certainty, plural));
    condition_open(out, condition);
    rank_list_append(out, ranks);
    condition_close(out, condition);
    if (condition->kind != MUST_UNLOCK || condition->variable)
        return;
    text_append(g_string_append_c(out, ' '), window_label(status->run, condition->window));
    if (condition->target >= 0 && !plural)
        g_string_append_printf(out, " on rank %d", condition->target);
}

static void add_notes(GPtrArray *lines, const struct hang *hang)
{
    guint end = lines->len + MOST_NOTES;
    FOR_EACH (const struct dependency, step, hang->steps) {
        const char *note = step->condition->note;
        if (note && lines->len < end &&
            !g_ptr_array_find_with_equal_func(lines, note, g_str_equal, NULL))
            g_ptr_array_add(lines, g_strdup(note));
    }
}

/* The wait that says most about a cycle: one for few ranks rather than for many. */
static const struct dependency *telling_step(const struct hang *hang, enum condition_kind kind)
{
    const struct dependency *best = NULL;
    FOR_EACH (const struct dependency, step, hang->steps)
        if (step->condition->kind == kind &&
            (!best || step->condition->ranks->len < best->condition->ranks->len))
            best = step;
    return best;
}

static void cause_append(GString *out, const struct hang *hang)
{
    unsigned kinds = 0;
    bool mismatched = false;
    FOR_EACH (const struct dependency, step, hang->steps) {
        kinds |= 1U << step->condition->kind;
        mismatched |= step->condition->kind == MUST_JOIN && step->condition->note;
    }
    const struct dependency *step;
    if (mismatched) {
        g_string_append(out, "ranks are in different collectives");
    } else if ((step = telling_step(hang, MUST_POST))) {
        rank_list_append(g_string_append(out, "MPI_Win_start has no MPI_Win_post from "),
                         step->condition->ranks);
    } else if ((step = telling_step(hang, MUST_COMPLETE))) {
        rank_list_append(g_string_append(out, "MPI_Win_post has no MPI_Win_complete from "),
                         step->condition->ranks);
    } else if (kinds == 1U << MUST_UNLOCK) {
        rank_list_append(out, hang->ranks);
        g_string_append(out, " take locks in opposite orders");
    } else if (kinds & 1U << MUST_UNLOCK) {
        g_string_append(out, "a lock is held by a rank that is itself waiting");
    } else if ((step = telling_step(hang, MUST_JOIN))) {
        rank_list_append(out, step->condition->ranks);
        g_string_append(out, step->condition->ranks->len == 1 ? " is missing from "
                                                              : " are missing from ");
        text_append(out, step->thread->call.function->info.shape == SHAPE_COMPLETE
                             ? "a collective"
                             : step->thread->call.function->info.name);
    } else {
        rank_list_append(out, hang->ranks);
        g_string_append(out, hang->ranks->len == 1         ? " waits for itself"
                             : kinds == 1U << MUST_SEND    ? " each wait to receive, and none sends"
                             : kinds == 1U << MUST_RECEIVE ? " each wait to send, and none receives"
                                                           : " wait for each other");
    }
}

/* Why the cycle may yet end, or NULL. */
static const char *doubt_about(const struct job_status *status, const struct hang *hang)
{
    bool polls = false;
    bool partial = false;
    bool threaded = false;
    FOR_EACH (const struct dependency, step, hang->steps) {
        const struct rank *rank = &status->run->ranks[step->thread->rank];
        polls |= step->thread->activity == ACTIVITY_POLLING;
        partial |= rank_is_lossy(rank);
        threaded |= status->ranks[rank->number].threaded;
    }
    if (hang->kind == HANG_DEADLOCK)
        return threaded ? "Only a thread that has never called MPI could still end this" : NULL;
    return polls     ? "Not certain, since a program may give up polling"
           : partial ? "Not certain, since not every call was recorded"
           : !status->live
               ? "Not certain, since the job has ended and these calls might have returned"
               : "Not certain, since a call may only be slow: ask again to see if it stays";
}

static void add_cycle(GPtrArray *lines, GString *line, const struct job_status *status,
                      const struct hang *hang)
{
    g_string_append(line, hang->kind == HANG_DEADLOCK ? "Deadlock: " : "Possible deadlock: ");
    cause_append(line, hang);
    add_line(lines, line);
    guint count = hang->steps->len;
    for (guint i = 0; i < count; i++) {
        if (count > MOST_STEPS && i == MOST_STEPS - 2) {
            g_string_printf(line, "And so on, through %u more ranks", count - 1 - i);
            add_line(lines, line);
            i = count - 1;
        }
        const struct dependency *step = &g_array_index(hang->steps, struct dependency, i);
        g_string_printf(line, "Rank %d", step->thread->rank);
        wait_append(line, status, step, step->condition->ranks, false);
        add_line(lines, line);
    }
    if (hang->waiting->len) {
        rank_list_append(g_string_append(line, "This also holds up "), hang->waiting);
        add_line(lines, line);
    }
    add_notes(lines, hang);
    const char *doubt = doubt_about(status, hang);
    if (doubt)
        add_line(lines, g_string_append(line, doubt));
}

/* Ranks that one line describes together. */
struct cohort {
    char *key;
    GArray *ranks, *awaited;
    const struct dependency *wait;
};

static void free_cohort(void *pointer)
{
    struct cohort *cohort = pointer;
    g_free(cohort->key);
    g_array_unref(cohort->ranks);
    g_array_unref(cohort->awaited);
    g_free(cohort);
}

/* Adds the rank to the cohort for `key`, which it empties. Returns NULL if there are too many. */
static struct cohort *join_cohort(GPtrArray *cohorts, GString *key, int rank)
{
    struct cohort *cohort = NULL;
    FOR_EACH_ITEM (struct cohort, known, cohorts)
        if (g_str_equal(known->key, key->str))
            cohort = known;
    if (!cohort && cohorts->len < MOST_STEPS) {
        cohort = g_new(struct cohort, 1);
        *cohort = (struct cohort){g_strdup(key->str), rank_list_new(), rank_list_new(), NULL};
        g_ptr_array_add(cohorts, cohort);
    }
    if (cohort)
        g_array_append_val(cohort->ranks, rank);
    g_string_truncate(key, 0);
    return cohort;
}

static void process_append(GString *line, const struct rank *rank)
{
    const struct process_id *process = &rank->process;
    g_string_append_printf(line, " (process %" G_GUINT64_FORMAT, process->pid);
    if (process->namespace)
        g_string_append_printf(line, " in PID namespace %" G_GUINT64_FORMAT, process->namespace);
    g_string_append(line, " on ");
    text_append(line, process->is_translated ? g_get_host_name() : rank->host->name);
    g_string_append_c(line, ')');
}

static void add_culprits(GPtrArray *lines, GString *line, const struct job_status *status,
                         const struct hang *hang)
{
    g_autoptr(GPtrArray) cohorts = g_ptr_array_new_with_free_func(free_cohort);
    FOR_EACH (const int, rank, hang->ranks) {
        enum rank_state state = status->run->ranks[*rank].state;
        g_string_append_c(line, (char)('0' + state));
        if (state == RANK_RUNNING || state == RANK_DEAD)
            activity_append(line, status->run, freest_thread(&status->ranks[*rank]));
        join_cohort(cohorts, line, *rank);
    }
    FOR_EACH_ITEM (const struct cohort, cohort, cohorts) {
        const struct rank *rank = &status->run->ranks[g_array_index(cohort->ranks, int, 0)];
        bool one = cohort->ranks->len == 1;
        rank_list_append(line, cohort->ranks);
        if (one && rank->state == RANK_RUNNING)
            process_append(line, rank);
        const char *const verbs[][2] = {[RANK_MISSING] = {" were not traced", " was not traced"},
                                        [RANK_RUNNING] = {" are ", " is "},
                                        [RANK_FINISHED] = {" have finished", " has finished"},
                                        [RANK_DEAD] = {" died ", " died "}};
        /* Where the whole job was killed, "died" would single out a rank for it. */
        bool with_all = rank->state == RANK_DEAD && !status->live;
        g_string_append(line, with_all ? (one ? " was " : " were ") : verbs[rank->state][one]);
        g_string_append(line, cohort->key + 1);
        add_line(lines, line);
    }
}

static void add_waiters(GPtrArray *lines, GString *line, const struct job_status *status,
                        const struct hang *hang)
{
    g_autoptr(GPtrArray) cohorts = g_ptr_array_new_with_free_func(free_cohort);
    const struct condition *previous = NULL; /* the steps of one condition are next to each other */
    const struct cohort *previous_cohort = NULL;
    FOR_EACH (const struct dependency, step, hang->steps) {
        g_string_printf(line, "%d%d", step->condition->kind, step->condition->any);
        activity_append(line, status->run, step->thread);
        struct cohort *cohort = join_cohort(cohorts, line, step->thread->rank);
        if (!cohort)
            continue;
        if (!cohort->wait || step->certainty > cohort->wait->certainty)
            cohort->wait = step;
        if (step->condition != previous || (cohort != previous_cohort && !cohort->awaited->len))
            g_array_append_vals(cohort->awaited, step->condition->ranks->data,
                                step->condition->ranks->len);
        previous = step->condition;
        previous_cohort = cohort;
    }
    FOR_EACH_ITEM (const struct cohort, cohort, cohorts) {
        rank_list_settle(cohort->ranks);
        rank_list_settle(cohort->awaited);
        rank_list_append(line, cohort->ranks);
        wait_append(line, status, cohort->wait, cohort->awaited, cohort->ranks->len > 1);
        add_line(lines, line);
    }
}

char **hang_lines(const struct job_status *status, const struct hang *hang)
{
    GPtrArray *lines = g_ptr_array_new();
    g_autoptr(GString) line = g_string_new(NULL);
    if (hang_is_cycle(hang)) {
        add_cycle(lines, line, status, hang);
    } else {
        g_string_append(line, hang->kind == HANG_STUCK ? "Stuck: " : "Waiting: ");
        rank_list_append(line, hang->waiting);
        g_string_append_printf(line, " %s for ",
                               wait_verb(status, CERTAINTY_FIRM, hang->waiting->len > 1));
        rank_list_append(line, hang->ranks);
        if (hang->kind == HANG_STUCK)
            g_string_append(line, status->live ? ", which will never come" : " in vain");
        add_line(lines, line);
        add_culprits(lines, line, status, hang);
        add_waiters(lines, line, status, hang);
        add_notes(lines, hang);
    }
    g_ptr_array_add(lines, NULL);
    return (char **)g_ptr_array_free(lines, FALSE);
}
