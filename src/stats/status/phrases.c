#include "stats/status/phrases.h"

#include "reader/rank.h"

enum {
    MOST_THREADS = 4,
    MOST_LINES = 3,  /* of each sort */
    MOST_BLANKS = 4, /* in a list of ranks */
};

struct speaker {
    struct phrases *out;
    GString *text;
    const struct job_status *status;
    struct run *run;
    const struct rank_status *rank;
    guint most;
};

static void say_blank(const struct speaker *speaker, enum blank blank, int64_t number)
{
    g_string_append_c(speaker->text, (char)blank);
    g_array_append_val(speaker->out->numbers, number);
}

static void say_rest(const struct speaker *speaker, const char *indent, guint count,
                     const char *what)
{
    if (count <= speaker->most)
        return;
    g_string_append_printf(speaker->text, "\n%sand ", indent);
    say_blank(speaker, BLANK_NUMBER, count - speaker->most);
    g_string_append_printf(speaker->text, " more %s", what);
}

static void say_ranks(const struct speaker *speaker, const int *ranks, guint count)
{
    if (count > MOST_BLANKS || !count) {
        ranks_append(g_string_append(speaker->text, count ? "ranks " : "no rank"), ranks, count,
                     MOST_BLANKS);
        return;
    }
    for (guint i = 0; i < count; i++) {
        g_string_append(speaker->text, i ? ", " : "");
        say_blank(speaker, BLANK_RANK, ranks[i]);
    }
}

static void say_arguments(const struct speaker *speaker, const struct call *call)
{
    static const char *const peers[] = {"peer", "root",        "target", "source",
                                        "tag",  "receive_tag", NULL};
    struct argument arguments[MAX_ARGUMENTS];
    size_t count = status_arguments(speaker->run, call, arguments);
    for (const struct argument *argument = arguments; argument < arguments + count; argument++) {
        if (argument->text) {
            field_append(speaker->text, argument->name, argument->text);
            continue;
        }
        g_string_append_printf(speaker->text, " %s=", argument->name);
        say_blank(speaker, g_strv_contains(peers, argument->name) ? BLANK_PEER : BLANK_NUMBER,
                  argument->number);
    }
}

static void say_waits(const struct speaker *speaker, const struct thread_status *thread,
                      const char *indent)
{
    guint count = 0;
    FOR_EACH (const struct wait, wait, thread->waits) {
        /* Whether a wait is long enough to be sure of would set equal ranks apart. */
        enum certainty certainty =
            wait->need->kind == NEED_PROGRESS ? wait->certainty : CERTAINTY_FIRM;
        if (count++ >= speaker->most)
            continue;
        g_string_append_printf(speaker->text, "\n%s%s ", indent,
                               count == 1    ? wait_verb(speaker->status, certainty, false)
                               : thread->any ? "or"
                                             : "and");
        need_open(speaker->text, wait->need);
        if (wait->need->kind == NEED_JOIN || wait->need->any)
            rank_list_append(speaker->text, wait->need->ranks);
        else
            say_ranks(speaker, (int *)(void *)wait->need->ranks->data, wait->need->ranks->len);
        need_close(speaker->text, wait->need);
    }
    say_rest(speaker, indent, count, "waits");
}

static void say_thread(const struct speaker *speaker, const struct thread_status *thread,
                       const char *indent)
{
    const struct rank *rank = &speaker->run->ranks[thread->rank];
    activity_append(speaker->text, speaker->run, thread);
    if (thread->call.function && rank->state == RANK_RUNNING) {
        g_string_append(speaker->text, ", for ");
        say_blank(speaker, BLANK_DURATION, (int64_t)status_duration(speaker->status, thread));
    } else if (thread->call.function) {
        /* Nothing records when a rank died. */
        g_string_append(speaker->text, ", since ");
        say_blank(speaker, BLANK_DURATION, (int64_t)thread->since);
        g_string_append(speaker->text, " into the run");
    }
    if (!is_in_mpi(thread))
        return;
    gsize before = speaker->text->len;
    g_string_append_printf(speaker->text, "\n%swith", indent);
    gsize opened = speaker->text->len;
    say_arguments(speaker, &thread->call);
    if (thread->activity == ACTIVITY_POLLING) {
        g_string_append(speaker->text, " failed_polls=");
        say_blank(speaker, BLANK_NUMBER, (int64_t)thread->polls.count);
    }
    if (speaker->text->len == opened)
        g_string_truncate(speaker->text, before);
    say_waits(speaker, thread, indent);
}

/* Those that are in MPI come first. */
static void say_threads(const struct speaker *speaker, bool whole)
{
    int count = 0;
    for (int outside = 0; outside < 2; outside++) {
        for (int i = 0; i < speaker->rank->thread_count; i++) {
            const struct thread_status *thread = &speaker->rank->threads[i];
            if (thread->activity == ACTIVITY_NONE || is_in_mpi(thread) == outside ||
                (count++ >= MOST_THREADS && !whole))
                continue;
            g_string_append(speaker->text, "\nthread ");
            say_blank(speaker, BLANK_NUMBER, i);
            g_string_append(speaker->text, ": ");
            say_thread(speaker, thread, "  ");
        }
    }
    if (count > MOST_THREADS && !whole)
        g_string_append_printf(speaker->text, "\nand %d more threads", count - MOST_THREADS);
}

static void say_window(const struct speaker *speaker, const char *before,
                       const struct window *window)
{
    text_append(g_string_append(speaker->text, before), window_label(speaker->run, window));
}

static void say_epoch(const struct speaker *speaker, const struct operation *op)
{
    GString *text = speaker->text;
    bool live = speaker->run->ranks[op->rank].state == RANK_RUNNING;
    if (op->kind == OP_LOCK) {
        static const char *const verbs[][2] = {{"held", "holds"}, {"asked for", "asks for"}};
        bool awaited = lock_is_awaited(speaker->rank, op);
        g_string_append_printf(text, "\n%s %s lock", verbs[awaited][live],
                               op->exclusive ? "an exclusive" : "a shared");
        say_window(speaker, " of ", op->window);
        g_string_append(text, op->peer == PEER_ALL ? " on all ranks" : " on ");
        if (op->peer != PEER_ALL)
            say_blank(speaker, BLANK_RANK, op->peer);
    } else {
        g_string_append_printf(text, "\n%s an %s epoch", live ? "has" : "had",
                               op->kind == OP_ACCESS ? "access" : "exposure");
        say_window(speaker, " of ", op->window);
        if (op->group) {
            g_string_append(text, " open to ");
            say_ranks(speaker, op->group->members, (guint)op->group->size);
        }
    }
    text_append(g_string_append(text, ", from "), op->starter->info.name);
    site_append(text, speaker->run, op->site);
}

static void say_windows(const struct speaker *speaker)
{
    guint count = 0;
    FOR_EACH (const struct unfinished, unfinished, speaker->rank->unfinished)
        if (is_epoch(&unfinished->operation) && count++ < speaker->most)
            say_epoch(speaker, &unfinished->operation);
    say_rest(speaker, "", count, "locks and epochs");
    count = 0;
    for (guint i = 0; i < speaker->rank->windows->len; i++) {
        const struct window_use *use = speaker->rank->windows->pdata[i];
        if ((!use->fenced && !use->transfers) || count++ >= speaker->most)
            continue;
        say_window(speaker, "\non ", use->window);
        g_string_append(speaker->text, ": ");
        if (use->fenced) {
            site_append(g_string_append(speaker->text, "an epoch from MPI_Win_fence"), speaker->run,
                        use->fence_site);
            g_string_append(speaker->text, use->transfers ? ", and " : "");
        }
        if (use->transfers) {
            say_blank(speaker, BLANK_NUMBER, (int64_t)use->transfers);
            g_string_append(speaker->text, " unflushed transfer(s)");
        }
    }
    say_rest(speaker, "", count, "windows");
}

/* Those that a thread is waiting for come first. */
static void say_requests(const struct speaker *speaker)
{
    guint count = 0;
    bool some_pending = false;
    for (int awaited = 1; awaited >= 0; awaited--) {
        FOR_EACH (const struct unfinished, unfinished, speaker->rank->unfinished) {
            const struct operation *op = &unfinished->operation;
            some_pending |= op->has_request && !request_is_awaited(speaker->rank, op);
            if (!op->has_request || request_is_awaited(speaker->rank, op) != awaited ||
                count++ >= speaker->most)
                continue;
            g_string_append(speaker->text, awaited ? "\nawaited: " : "\npending: ");
            text_append(speaker->text, op->function->info.name);
            site_append(speaker->text, speaker->run, op->site);
            struct call call = request_as_call(op);
            say_arguments(speaker, &call);
        }
    }
    say_rest(speaker, "", count, "requests");
    bool awaits_more = false;
    for (int i = 0; some_pending && i < speaker->rank->thread_count; i++)
        awaits_more |= thread_end(speaker->run, speaker->rank->threads[i].rank, i).awaits_more;
    if (awaits_more)
        g_string_append(speaker->text, "\nonly the first 64 requests of a call are known, so "
                                       "pending ones may be awaited too");
}

void phrases_of_rank(struct phrases *out, const struct job_status *status, int rank, bool whole)
{
    const struct speaker speaker = {
        out, out->text, status, status->run, &status->ranks[rank], whole ? G_MAXUINT : MOST_LINES};
    enum rank_state state = status->run->ranks[rank].state;
    g_string_append(out->text, state == RANK_MISSING ? "not traced" : state_name(state));
    if (state == RANK_MISSING || state == RANK_FINISHED)
        return;
    int active = 0;
    const struct thread_status *only = speaker.rank->threads;
    for (int i = 0; i < speaker.rank->thread_count; i++)
        if (speaker.rank->threads[i].activity != ACTIVITY_NONE && !active++)
            only = &speaker.rank->threads[i];
    if (active > 1) {
        say_threads(&speaker, whole);
    } else if (active) {
        g_string_append(out->text, ", ");
        say_thread(&speaker, only, "");
    }
    say_windows(&speaker);
    say_requests(&speaker);
}
