/* `mpitrace dump`: one line for each call. */
#include <inttypes.h>

#include "cli/cli.h"
#include "cli/cut.h"
#include "replay/describe.h"
#include "replay/rank.h"
#include "run/symbols.h"

static void help(GString *out)
{
    g_string_append(
        out,
        "Usage: mpitrace dump RUN [OPTION]...\n"
        "Print one line for each MPI call: rank by rank, in the order in which they returned.\n"
        "\n"
        "Options:\n"
        "  -r, --ranks LIST\n"
        "                only these world ranks, such as 0-3,8\n" SPAN_HELP
        "  -a, --all     also what is no call: region_enter, region_leave, value, pause, resume,\n"
        "                write_out, unseen (a call that was left out) and end\n" BINARIES_HELP
        "  -h, --help    show this help\n"
        "\n"
        "Fields are separated by spaces:\n"
        "  RANK THREAD BEGIN DURATION NAME KEY=VALUE...\n"
        "Times are in seconds, and ranks are world ranks. A value with spaces or quotes stands in\n"
        "double quotes, with backslash escapes. The call's arguments come first, then site= "
        "(where\n"
        "it was made), then what it did to operations that span several calls:\n"
        "  started=    it began them             matched=    it chose their message\n"
        "  completed=  they are done here        remote=     they are done at the target\n"
        "  cancelled=  they were cancelled       failed=     they ended in an error\n"
        "  released=   their request was freed   left_open=  they were never finished\n"
        "Each is a list of KIND#ID with commas between; an ID is unique within its rank. A "
        "message\n"
        "whose envelope is not among the arguments adds /peer:RANK/tag:TAG/bytes:BYTES.\n"
        "stack= lists the site and its callers, where any is known. With counters, each adds\n"
        "NAME=BEGIN..END: its values at the call's two ends.\n"
        "\n"
        "Example, with all ranks in one order of time:\n"
        "  mpitrace dump first | sort -s -n -k3,3 | less\n");
}

static const char *const operation_names[] = {
    [OP_SEND] = "send", [OP_RECEIVE] = "receive", [OP_COLLECTIVE] = "collective",
    [OP_PUT] = "put",   [OP_GET] = "get",         [OP_ATOMIC] = "atomic",
    [OP_LOCK] = "lock", [OP_ACCESS] = "access",   [OP_EXPOSURE] = "exposure",
    [OP_READ] = "read", [OP_WRITE] = "write",     [OP_FILE_SYNC] = "sync",
};

static const char *const action_keys[] = {
    [ACTION_START] = "started",      [ACTION_MATCHED] = "matched",     [ACTION_DONE] = "completed",
    [ACTION_DONE_REMOTE] = "remote", [ACTION_CANCELLED] = "cancelled", [ACTION_FAILED] = "failed",
    [ACTION_RELEASED] = "released",  [ACTION_LEFT_OPEN] = "left_open",
};

static const char *const event_names[] = {
    [EVENT_WRITE_OUT] = "write_out",
    [EVENT_REGION_ENTER] = "region_enter",
    [EVENT_REGION_LEAVE] = "region_leave",
    [EVENT_VALUE] = "value",
    [EVENT_PAUSE] = "pause",
    [EVENT_RESUME] = "resume",
    [EVENT_UNRECORDED] = "unseen",
    [EVENT_END] = "end",
};

struct dump {
    const struct run *run;
    const struct cut *cut;
    bool all;
    GString *line;
    GString *lists[G_N_ELEMENTS(action_keys)]; /* for the next line that has any */
    /* From the thread and depth of an open call to its struct beginning. */
    GHashTable *open;
};

/* What the line of a call takes from its enter event. */
struct beginning {
    GString *started;
    bool has_counters;
    int64_t counters[MAX_COUNTERS];
};

static void operation_append(GString *list, const struct action *action)
{
    const struct operation *op = action->operation;
    g_string_append_printf(list, "%s%s#%" PRIu64, list->len ? "," : "", operation_names[op->kind],
                           op->id);
    bool arrived = op->kind == OP_RECEIVE && action->kind == ACTION_DONE;
    bool restarted =
        op->kind == OP_SEND && action->kind == ACTION_START && op->starter != op->function;
    if (arrived || restarted)
        g_string_append_printf(list, "/peer:%d/tag:%d/bytes:%" PRIu64, op->peer, op->tag,
                               arrived ? op->received : op->sent);
}

static void operations_append(GString *list, const struct event *event, enum action_kind kind)
{
    for (size_t i = 0; i < event->action_count; i++) {
        const struct action *action = &event->actions[i];
        if (action->kind == kind && !action->operation->blocking)
            operation_append(list, action);
    }
}

static void list_actions(struct dump *dump, const struct event *event)
{
    for (unsigned kind = 0; kind < G_N_ELEMENTS(action_keys); kind++)
        if (action_keys[kind])
            operations_append(dump->lists[kind], event, kind);
}

static void actions_append(struct dump *dump, const struct event *event, const char *started)
{
    g_string_assign(dump->lists[ACTION_START], started);
    list_actions(dump, event);
    for (unsigned kind = 0; kind < G_N_ELEMENTS(action_keys); kind++) {
        if (dump->lists[kind]->len)
            g_string_append_printf(dump->line, " %s=%s", action_keys[kind], dump->lists[kind]->str);
        g_string_truncate(dump->lists[kind], 0);
    }
}

static void columns_append(GString *line, const struct event *event, nanos begin, nanos end,
                           const char *name)
{
    const nanos second = 1000000000;
    g_string_append_printf(line, "%3d %2d %4" PRIu64 ".%09" PRIu64 " %2" PRIu64 ".%09" PRIu64 " %s",
                           event->rank, event->thread, begin / second, begin % second,
                           (end - begin) / second, (end - begin) % second, name);
}

static struct beginning *beginning_of(struct dump *dump, const struct event *event)
{
    gpointer key = GSIZE_TO_POINTER((gsize)event->call->depth * MAX_THREADS + event->thread);
    struct beginning *beginning = g_hash_table_lookup(dump->open, key);
    if (!beginning) {
        beginning = g_new0(struct beginning, 1);
        beginning->started = g_string_new(NULL);
        g_hash_table_insert(dump->open, key, beginning);
    }
    return beginning;
}

static void begin_call(struct dump *dump, const struct event *event)
{
    struct beginning *beginning = beginning_of(dump, event);
    operations_append(g_string_truncate(beginning->started, 0), event, ACTION_START);
    beginning->has_counters = event->counters;
    for (guint i = 0; event->counters && i < dump->run->counters->len; i++)
        beginning->counters[i] = event->counters[i];
}

static void counters_append(struct dump *dump, const struct beginning *beginning,
                            const int64_t *at_end)
{
    for (guint i = 0; beginning->has_counters && i < dump->run->counters->len; i++) {
        const struct text *name = dump->run->counters->pdata[i];
        text_append(g_string_append_c(dump->line, ' '), name->text);
        g_string_append_printf(dump->line, "=%" PRId64 "..", beginning->counters[i]);
        if (at_end)
            g_string_append_printf(dump->line, "%" PRId64, at_end[i]);
    }
}

static void call_append(struct dump *dump, const struct event *event)
{
    const struct call *call = event->call;
    columns_append(dump->line, event, call->begin, call->end, call->function->info.name);
    call_append_arguments(dump->line, dump->run, call);
    const struct location *at = site_location(dump->run, call_recorded_stack(call));
    field_append(dump->line, "site", at->label);
    if (at->caller)
        field_append(dump->line, "stack", site_stack(dump->run, call_recorded_stack(call)));
    const struct beginning *beginning = beginning_of(dump, event);
    actions_append(dump, event, beginning->started->str);
    counters_append(dump, beginning, event->counters);
}

static void mark_append(struct dump *dump, const struct event *event)
{
    nanos end = event->kind == EVENT_WRITE_OUT ? event->end : event->time;
    columns_append(dump->line, event, event->time, end, event_names[event->kind]);
    if (event->kind == EVENT_REGION_ENTER || event->kind == EVENT_REGION_LEAVE ||
        event->kind == EVENT_VALUE)
        field_append(dump->line, "name", event->text->text);
    if (event->kind == EVENT_VALUE)
        g_string_append_printf(dump->line, " value=%.17g", event->value);
    if (event->kind == EVENT_REGION_LEAVE && event->unbalanced)
        g_string_append(dump->line, " unbalanced=1");
    actions_append(dump, event, "");
}

/* A call that reaches into the span is shown whole. */
static bool is_in_span(const struct cut *cut, const struct event *event)
{
    const struct event *shown = event->kind == EVENT_BACKLOG ? event->of : event;
    const struct call *call = shown->call;
    return (call ? call->begin : shown->time) <= cut->to &&
           (call ? call->end : shown->end) >= cut->from;
}

/* False once nothing more can be written. */
static bool dump_event(struct dump *dump, const struct event *event)
{
    if (!is_in_span(dump->cut, event))
        return true;
    if (event->kind == EVENT_ENTER) {
        begin_call(dump, event);
        return true;
    }
    if (event->kind == EVENT_BACKLOG) {
        if (event->of->kind == EVENT_LEAVE || dump->all)
            list_actions(dump, event);
        return true;
    }
    if (event->kind == EVENT_LEAVE)
        call_append(dump, event);
    else if (dump->all)
        mark_append(dump, event);
    else
        return true;
    return cli_write(g_string_append_c(dump->line, '\n'));
}

static void free_beginning(gpointer beginning)
{
    g_string_free(((struct beginning *)beginning)->started, TRUE);
    g_free(beginning);
}

static void dump_ranks(const struct run *run, const struct cut *cut, bool all)
{
    g_autoptr(GString) line = g_string_new(NULL);
    g_autoptr(GHashTable) open = g_hash_table_new_full(NULL, NULL, NULL, free_beginning);
    struct dump dump = {.run = run, .cut = cut, .all = all, .line = line, .open = open};
    for (size_t kind = 0; kind < G_N_ELEMENTS(dump.lists); kind++)
        dump.lists[kind] = g_string_new(NULL);

    bool writable = true;
    for (int rank = 0; rank < run->rank_count && writable; rank++) {
        if (!cut_keeps(cut, rank))
            continue;
        struct rank_reader *reader = rank_reader_open(run, NULL, rank, 0);
        nanos until = cut->to;
        for (const struct event *event;
             writable && (event = rank_reader_next(reader)) && event->time <= until;) {
            if (event->call && event->call->begin <= cut->to)
                until = MAX(until, event->call->end);
            writable = dump_event(&dump, event);
        }
        rank_reader_close(reader);
    }
    for (size_t kind = 0; kind < G_N_ELEMENTS(dump.lists); kind++)
        g_string_free(dump.lists[kind], TRUE);
}

static int dump_main(int argc, char **argv)
{
    static const struct option options[] = {{"ranks", required_argument, NULL, 'r'},
                                            {"all", no_argument, NULL, 'a'},
                                            SPAN_OPTIONS,
                                            BINARIES_OPTION,
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    g_autoptr(GString) ranks = g_string_new(NULL);
    struct cut_options part = {0};
    bool all = false;
    for (int option; (option = cli_option(&dump_command, argc, argv, ":r:ah", options)) != -1;) {
        all |= option == 'a';
        if (option == 'a' || cut_take_option(&part, option))
            continue;
        const char *list = cli_list(argc, argv);
        cut_check(&dump_command, &(struct cut_options){.ranks = list});
        g_string_append_printf(ranks, "%s,", list);
    }
    part.ranks = ranks->len ? ranks->str : NULL;
    cut_check(&dump_command, &part);

    struct run *run = cli_open_run(cli_run_operand(&dump_command, argc, argv));
    if (!run)
        return STATUS_FAILED;
    struct cut cut;
    if (!cut_choose(&part, run, &cut))
        return cli_close_run(run, STATUS_USAGE);
    dump_ranks(run, &cut, all);
    g_free((bool *)cut.ranks);
    return cli_close_run(run, STATUS_DONE);
}

const struct command dump_command = {"dump", "print each call, with its arguments", help,
                                     dump_main};
