/* Writes a rank's state with placeholders for its numbers, so that similar ranks have one text. */
#include "stats/status/words.h"

enum {
    MOST_THREADS = 4,
    MOST_LINES = 3, /* of each sort */
    MOST_RANKS = 4, /* in a list of ranks */
};

struct writer {
    GArray *numbers;
    GString *text;
    const struct job_status *status;
    const struct run *run;
    const struct rank_status *rank;
    guint most;
};

static void put_number(const struct writer *writer, enum placeholder kind, int64_t number)
{
    g_string_append_c(writer->text, (char)kind);
    g_array_append_val(writer->numbers, number);
}

static void put_rest(const struct writer *writer, const char *indent, guint count, const char *what)
{
    if (count <= writer->most)
        return;
    g_string_append_printf(writer->text, "\n%sand ", indent);
    put_number(writer, PLACEHOLDER_NUMBER, count - writer->most);
    g_string_append_printf(writer->text, " more %s", what);
}

static void put_ranks(const struct writer *writer, const int *ranks, guint count)
{
    if (count > MOST_RANKS || !count) {
        ranks_append(g_string_append(writer->text, count ? "ranks " : "no rank"), ranks, count,
                     MOST_RANKS);
        return;
    }
    for (guint i = 0; i < count; i++) {
        g_string_append(writer->text, i ? ", " : "");
        put_number(writer, PLACEHOLDER_RANK, ranks[i]);
    }
}

static void put_arguments(const struct writer *writer, const struct call *call)
{
    static const char *const peers[] = {"peer", "root",        "target", "source",
                                        "tag",  "receive_tag", NULL};
    struct argument arguments[MAX_ARGUMENTS];
    size_t count = call_arguments(writer->run, call, arguments);
    for (const struct argument *argument = arguments; argument < arguments + count; argument++) {
        if (argument->text) {
            field_append(writer->text, argument->name, argument->text);
            continue;
        }
        g_string_append_printf(writer->text, " %s=", argument->name);
        put_number(writer,
                   g_strv_contains(peers, argument->name) ? PLACEHOLDER_PEER : PLACEHOLDER_NUMBER,
                   argument->number);
    }
}

static bool reads_alike(const struct condition *a, const struct condition *b)
{
    return a->kind == b->kind && a->any == b->any && a->variable == b->variable &&
           a->ranks->len == b->ranks->len &&
           memcmp(a->ranks->data, b->ranks->data, a->ranks->len * sizeof(int)) == 0;
}

static void put_waits(const struct writer *writer, const struct thread_status *thread,
                      const char *indent)
{
    guint count = 0;
    FOR_EACH (const struct dependency, wait, thread->waits) {
        if (count && reads_alike(wait[-1].condition, wait->condition))
            continue;
        /* Whether a wait is long enough to be sure of would set equal ranks apart. */
        enum certainty certainty =
            wait->condition->kind == MUST_PROGRESS ? wait->certainty : CERTAINTY_FIRM;
        if (count++ >= writer->most)
            continue;
        g_string_append_printf(writer->text, "\n%s%s ", indent,
                               count == 1    ? wait_verb(writer->status, certainty, false)
                               : thread->any ? "or"
                                             : "and");
        condition_open(writer->text, wait->condition);
        if (wait->condition->kind == MUST_JOIN || wait->condition->any)
            rank_list_append(writer->text, wait->condition->ranks);
        else
            put_ranks(writer, (int *)(void *)wait->condition->ranks->data,
                      wait->condition->ranks->len);
        condition_close(writer->text, wait->condition);
    }
    put_rest(writer, indent, count, "waits");
}

static void put_thread(const struct writer *writer, const struct thread_status *thread,
                       const char *indent)
{
    const struct rank *rank = &writer->run->ranks[thread->rank];
    activity_append(writer->text, writer->run, thread);
    if (thread->call.function && rank->state == RANK_RUNNING) {
        g_string_append(writer->text, ", for ");
        put_number(writer, PLACEHOLDER_DURATION, (int64_t)thread->duration);
    } else if (thread->call.function) {
        /* Nothing records when a rank died. */
        g_string_append(writer->text, ", since ");
        put_number(writer, PLACEHOLDER_DURATION, (int64_t)thread->since);
        g_string_append(writer->text, " into the run");
    }
    if (!is_in_mpi(thread))
        return;
    gsize before = writer->text->len;
    g_string_append_printf(writer->text, "\n%swith", indent);
    gsize opened = writer->text->len;
    put_arguments(writer, &thread->call);
    if (thread->activity == ACTIVITY_POLLING) {
        g_string_append(writer->text, " failed_polls=");
        put_number(writer, PLACEHOLDER_NUMBER, (int64_t)thread->polls.count);
    }
    if (writer->text->len == opened)
        g_string_truncate(writer->text, before);
    put_waits(writer, thread, indent);
}

/* Those that are in MPI come first. */
static void put_threads(const struct writer *writer, bool whole)
{
    int count = 0;
    for (int outside = 0; outside < 2; outside++) {
        FOR_EACH (const struct thread_status, thread, writer->rank->threads) {
            if (thread->activity == ACTIVITY_NONE || is_in_mpi(thread) == outside ||
                (count++ >= MOST_THREADS && !whole))
                continue;
            g_string_append(writer->text, "\nthread ");
            put_number(writer, PLACEHOLDER_NUMBER, thread->number);
            g_string_append(writer->text, ": ");
            put_thread(writer, thread, "  ");
        }
    }
    if (count > MOST_THREADS && !whole)
        g_string_append_printf(writer->text, "\nand %d more threads", count - MOST_THREADS);
}

static void put_window(const struct writer *writer, const char *before, const struct window *window)
{
    text_append(g_string_append(writer->text, before), window_label(writer->run, window));
}

static void put_epoch(const struct writer *writer, const struct operation *op)
{
    GString *text = writer->text;
    bool live = writer->run->ranks[op->rank].state == RANK_RUNNING;
    static const char *const verbs[][2] = {{"held", "holds"}, {"asked for", "asks for"}};
    bool awaited = op->kind == OP_LOCK && lock_is_awaited(writer->rank, op);
    if (is_symmetric(op->window)) {
        g_string_append_printf(text, "\n%s the lock ", verbs[awaited][live]);
        text_append(text, symmetric_label(writer->run, op->displacement, op->block));
    } else if (op->kind == OP_LOCK) {
        g_string_append_printf(text, "\n%s %s lock", verbs[awaited][live],
                               op->exclusive ? "an exclusive" : "a shared");
        put_window(writer, " of ", op->window);
        g_string_append(text, op->peer == PEER_ALL ? " on all ranks" : " on ");
        if (op->peer != PEER_ALL)
            put_number(writer, PLACEHOLDER_RANK, op->peer);
    } else {
        g_string_append_printf(text, "\n%s an %s epoch", live ? "has" : "had",
                               op->kind == OP_ACCESS ? "access" : "exposure");
        put_window(writer, " of ", op->window);
        if (op->group) {
            g_string_append(text, " open to ");
            put_ranks(writer, op->group->members, (guint)op->group->size);
        }
    }
    text_append_at(g_string_append(text, ", from "), op->starter->info.name, writer->run, op->site);
}

static void put_windows(const struct writer *writer)
{
    guint count = 0;
    FOR_EACH (const struct operation, op, writer->rank->unfinished)
        if (is_epoch(op) && count++ < writer->most)
            put_epoch(writer, op);
    put_rest(writer, "", count, "locks and epochs");
    count = 0;
    FOR_EACH (const struct window_use, use, writer->rank->windows) {
        if (count++ >= writer->most)
            continue;
        put_window(writer, "\non ", writer->run->windows->pdata[use->window]);
        g_string_append(writer->text, ": ");
        if (use->fenced) {
            text_append_at(writer->text, "an epoch from MPI_Win_fence", writer->run,
                           site_numbered(writer->run, use->fence_site));
            g_string_append(writer->text, use->transfers ? ", and " : "");
        }
        if (use->transfers) {
            put_number(writer, PLACEHOLDER_NUMBER, (int64_t)use->transfers);
            g_string_append(writer->text, " unflushed transfer(s)");
        }
    }
    put_rest(writer, "", count, "windows");
}

/* Those that a thread is waiting for come first. */
static void put_requests(const struct writer *writer)
{
    guint count = 0;
    bool some_pending = false;
    for (int awaited = 1; awaited >= 0; awaited--) {
        FOR_EACH (const struct operation, op, writer->rank->unfinished) {
            some_pending |= op->has_request && !request_is_awaited(writer->rank, op);
            if (!op->has_request || request_is_awaited(writer->rank, op) != awaited ||
                count++ >= writer->most)
                continue;
            g_string_append(writer->text, awaited ? "\nawaited: " : "\npending: ");
            text_append_at(writer->text, op->function->info.name, writer->run, op->site);
            struct call call = operation_as_call(op);
            put_arguments(writer, &call);
        }
    }
    put_rest(writer, "", count, "requests");
    bool awaits_more = false;
    FOR_EACH (const struct thread_status, thread, writer->rank->threads)
        awaits_more |= thread->end.awaits_more;
    if (some_pending && awaits_more)
        g_string_append(writer->text, "\nonly the first 64 requests of a call are known, so "
                                      "pending ones may be awaited too");
}

void template_of_rank(GString *text, GArray *numbers, const struct job_status *status, int rank,
                      bool whole)
{
    const struct writer writer = {
        numbers, text, status, status->run, &status->ranks[rank], whole ? G_MAXUINT : MOST_LINES};
    enum rank_state state = status->run->ranks[rank].state;
    g_string_append(text, state == RANK_MISSING ? "not traced" : state_name(state));
    if (state == RANK_MISSING || state == RANK_FINISHED)
        return;
    int active = 0;
    FOR_EACH (const struct thread_status, thread, writer.rank->threads)
        active += thread->activity != ACTIVITY_NONE;
    if (active > 1) {
        put_threads(&writer, whole);
    } else if (active) {
        g_string_append(text, ", ");
        put_thread(&writer, freest_thread(writer.rank), "");
    }
    put_windows(&writer);
    put_requests(&writer);
}
