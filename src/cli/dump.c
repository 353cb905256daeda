/* `mpitrace dump`: one line for each call. */
#include <inttypes.h>
#include <math.h>

#include "cli/cli.h"
#include "cli/cut.h"
#include "cli/dump_line.h"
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
        "                write_out, unseen (a call that was left out) and end\n"
        "      --csv     print the same as CSV, with a line of headings\n"
        "      --json    print the same as JSON, with one object on each line\n" BINARIES_HELP
        "  -h, --help    show this help\n"
        "\n"
        "In the text, fields are separated by spaces:\n"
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
    enum dump_format format;
    struct dump_writer *writer;
    GString *out;
    GArray *fields;                            /* struct dump_field, of the next line */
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

/* A field without a text is left out. */
static void add_text(struct dump *dump, const char *name, const char *text)
{
    if (text)
        g_array_append_vals(dump->fields, &(struct dump_field){.argument = {name, .text = text}},
                            1);
}

/* Adds the event's actions to the fields, and writes the line. False once nothing more can be
 * written. */
static bool write_line(struct dump *dump, const struct event *event, struct dump_line line)
{
    list_actions(dump, event);
    for (unsigned kind = 0; kind < G_N_ELEMENTS(action_keys); kind++)
        add_text(dump, action_keys[kind], dump->lists[kind]->len ? dump->lists[kind]->str : NULL);
    line.rank = event->rank;
    line.thread = event->thread;
    line.fields = dump->fields;
    dump_line_append(dump->out, dump->writer, &line);
    g_array_set_size(dump->fields, 0);
    for (unsigned kind = 0; kind < G_N_ELEMENTS(action_keys); kind++)
        g_string_truncate(dump->lists[kind], 0);
    return cli_write(dump->out);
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

static bool write_call(struct dump *dump, const struct event *event)
{
    const struct call *call = event->call;
    struct argument arguments[MAX_ARGUMENTS];
    for (size_t i = 0, count = call_arguments(dump->run, call, arguments); i < count; i++)
        g_array_append_vals(dump->fields, &(struct dump_field){.argument = arguments[i]}, 1);
    const struct location *at = site_location(dump->run, call_recorded_stack(call));
    add_text(dump, "site", at->label);
    if (dump->format != DUMP_TEXT) {
        add_text(dump, "function", at->function);
        add_text(dump, "region", region_name(dump->run, region_number(call->nesting)));
    }
    if (at->caller)
        add_text(dump, "stack", site_stack(dump->run, call_recorded_stack(call)));
    const struct beginning *beginning = beginning_of(dump, event);
    g_string_assign(dump->lists[ACTION_START], beginning->started->str);
    return write_line(
        dump, event,
        (struct dump_line){.begin = call->begin,
                           .end = call->end,
                           .name = call->function->info.name,
                           .at_begin = beginning->has_counters ? beginning->counters : NULL,
                           .at_end = event->counters});
}

static bool write_mark(struct dump *dump, const struct event *event)
{
    char value[G_ASCII_DTOSTR_BUF_SIZE];
    if (event->kind == EVENT_REGION_ENTER || event->kind == EVENT_REGION_LEAVE ||
        event->kind == EVENT_VALUE)
        add_text(dump, "name", event->text->text);
    if (event->kind == EVENT_VALUE) {
        g_ascii_formatd(value, sizeof value, "%.17g", event->value);
        g_array_append_vals(dump->fields,
                            &(struct dump_field){{"value", .text = value}, isfinite(event->value)},
                            1);
    }
    if (event->kind == EVENT_REGION_LEAVE && event->unbalanced)
        g_array_append_vals(dump->fields,
                            &(struct dump_field){.argument = {"unbalanced", .number = 1}}, 1);
    g_string_truncate(dump->lists[ACTION_START], 0);
    return write_line(
        dump, event,
        (struct dump_line){.begin = event->time,
                           .end = event->kind == EVENT_WRITE_OUT ? event->end : event->time,
                           .name = event_names[event->kind]});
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
        return write_call(dump, event);
    return !dump->all || write_mark(dump, event);
}

static void free_beginning(gpointer beginning)
{
    g_string_free(((struct beginning *)beginning)->started, TRUE);
    g_free(beginning);
}

static void dump_ranks(const struct run *run, const struct cut *cut, bool all,
                       enum dump_format format)
{
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(GArray) fields = g_array_new(FALSE, FALSE, sizeof(struct dump_field));
    g_autoptr(GHashTable) open = g_hash_table_new_full(NULL, NULL, NULL, free_beginning);
    struct dump dump = {run, cut,    all,         format, dump_writer_open(out, run, format, all),
                        out, fields, .open = open};
    for (size_t kind = 0; kind < G_N_ELEMENTS(dump.lists); kind++)
        dump.lists[kind] = g_string_new(NULL);

    bool writable = cli_write(out);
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
    dump_writer_close(dump.writer);
}

static int dump_main(int argc, char **argv)
{
    static const struct option options[] = {{"ranks", required_argument, NULL, 'r'},
                                            {"all", no_argument, NULL, 'a'},
                                            {"csv", no_argument, NULL, 'c'},
                                            {"json", no_argument, NULL, 'j'},
                                            SPAN_OPTIONS,
                                            BINARIES_OPTION,
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    g_autoptr(GString) ranks = g_string_new(NULL);
    struct cut_options part = {0};
    bool all = false;
    bool csv = false;
    bool json = false;
    for (int option; (option = cli_option(&dump_command, argc, argv, ":r:ah", options)) != -1;) {
        all |= option == 'a';
        csv |= option == 'c';
        json |= option == 'j';
        if (cut_take_option(&part, option) || option != 'r')
            continue;
        const char *list = cli_list(argc, argv);
        cut_check(&dump_command, &(struct cut_options){.ranks = list});
        g_string_append_printf(ranks, "%s,", list);
    }
    part.ranks = ranks->len ? ranks->str : NULL;
    cut_check(&dump_command, &part);
    if (csv && json)
        cli_refuse(&dump_command, "choose one of --json and --csv");

    struct run *run = cli_open_run(cli_run_operand(&dump_command, argc, argv));
    if (!run)
        return STATUS_FAILED;
    struct cut cut;
    if (!cut_choose(&part, run, &cut))
        return cli_close_run(run, STATUS_USAGE);
    dump_ranks(run, &cut, all, csv ? DUMP_CSV : json ? DUMP_JSON : DUMP_TEXT);
    g_free((bool *)cut.ranks);
    return cli_close_run(run, STATUS_DONE);
}

const struct command dump_command = {"dump", "print each call, with its arguments", help,
                                     dump_main};
