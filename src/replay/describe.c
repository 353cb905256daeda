#include "replay/describe.h"

#include <inttypes.h>
#include <string.h>

#include "run/catalog.h"
#include "run/places.h"
#include "run/rank_list.h"

enum {
    MOST_GROUP_RANGES = 16
};

static const char *numbered(const struct run *run, const char *kind, uint32_t id,
                            const char *const *known)
{
    const char **label = (const char **)known;
    if (g_once_init_enter(label)) {
        char text[32];
        g_snprintf(text, sizeof text, "%s %" PRIu32, kind, id);
        g_once_init_leave(label, catalog_new_string(run, text));
    }
    return *label;
}

const char *comm_label(const struct run *run, const struct comm *comm)
{
    return comm->name ? comm->name : numbered(run, "Comm", comm->id, &comm->label);
}

const char *window_label(const struct run *run, const struct window *window)
{
    return window->name ? window->name : numbered(run, "Win", window->id, &window->label);
}

const char *assertion_label(unsigned assertion)
{
    static const char *const names[] = {"NOCHECK", "NOSTORE", "NOPUT", "NOPRECEDE", "NOSUCCEED"};
    char text[64] = "";
    for (unsigned bit = 0; bit < G_N_ELEMENTS(names); bit++) {
        if (assertion >> bit & 1) {
            g_strlcat(text, "|", sizeof text);
            g_strlcat(text, names[bit], sizeof text);
        }
    }
    return *text ? g_intern_string(text + 1) : "0";
}

static const char *group_label(const struct run *run, const struct group *group)
{
    g_autoptr(GString) text = g_string_new(group->size ? NULL : "empty");
    ranks_append(text, group->members, group->size, MOST_GROUP_RANGES);
    return catalog_string(run, text->str);
}

struct list {
    struct argument *out;
    size_t count;
};

static void add(struct list *list, struct argument argument)
{
    if (list->count < MAX_ARGUMENTS)
        list->out[list->count++] = argument;
}

static void add_text(struct list *list, const char *name, const char *text)
{
    add(list, (struct argument){name, .text = text});
}

static void add_word(struct list *list, const char *name, const char *word)
{
    add(list, (struct argument){name, .text = word, .is_word = true});
}

static void add_number(struct list *list, const char *name, int64_t number)
{
    add(list, (struct argument){name, .number = number});
}

static void add_comm(struct list *list, const char *name, const struct run *run,
                     const struct comm *comm)
{
    add(list, (struct argument){name, .text = comm_label(run, comm), .is_word = !comm->name});
}

struct argument window_argument(const struct run *run, const struct window *window)
{
    return (struct argument){"window", .text = window_label(run, window), .is_word = !window->name};
}

static void add_peer(struct list *list, const char *name, int peer)
{
    static const char *const names[] = {
        [-PEER_NULL] = "MPI_PROC_NULL", [-PEER_ANY] = "MPI_ANY_SOURCE",
        [-PEER_ROOT] = "MPI_ROOT",      [-PEER_ALL] = "all",
        [-PEER_NONE] = "unknown",       [-PEER_FOREIGN] = "foreign",
    };
    if (peer < 0)
        add_word(list, name, names[-peer]);
    else
        add_number(list, name, peer);
}

static void add_tag(struct list *list, const char *name, int tag)
{
    if (tag == TAG_ANY)
        add_word(list, name, "MPI_ANY_TAG");
    else
        add_number(list, name, tag);
}

static void add_objects(struct list *list, const struct run *run, const struct call *call)
{
    if (call->comm)
        add_comm(list, "comm", run, call->comm);
    if (call->new_comm)
        add_comm(list, "new_comm", run, call->new_comm);
    if (call->window && !is_symmetric(call->window))
        add(list, window_argument(run, call->window));
    if (call->file || call->path)
        add_text(list, "file", call->file ? call->file->name : call->path->text);
    if (call->group)
        add_text(list, "group", group_label(run, call->group));
}

static void add_address(struct list *list, const struct run *run, const struct call *call)
{
    struct symmetric_name address = symmetric_name(run, call->displacement, call->block);
    add_text(list, "address", address.name);
    add_number(list, "offset", address.offset);
    if (call->has & HAS_STRIDE)
        add_number(list, "stride", call->stride);
}

static void add_values(struct list *list, const struct run *run, const struct call *call)
{
    static const char *const whences[] = {"MPI_SEEK_SET", "MPI_SEEK_CUR", "MPI_SEEK_END"};
    unsigned has = call->has;
    if (has & (HAS_PEER | HAS_ROOT | HAS_TARGET))
        add_peer(list, has & HAS_PEER ? "peer" : has & HAS_ROOT ? "root" : "target", call->peer);
    if (has & HAS_TAG)
        add_tag(list, "tag", call->tag);
    if (has & (HAS_DISPLACEMENT | HAS_OFFSET))
        add_number(list, has & HAS_OFFSET ? "offset" : "displacement", call->displacement);
    if (has & HAS_ADDRESS)
        add_address(list, run, call);
    if (has & HAS_WHENCE)
        add_word(list, "whence", whences[call->whence]);
    if (has & HAS_WHENCE && !call->error && !call->unfinished)
        add_number(list, "position", call->position);
    if (has & HAS_BYTES)
        add_number(list, "bytes", (int64_t)call->bytes);
    if (has & HAS_UNIT)
        add_number(list, "unit", call->unit);
    if (has & HAS_SOURCE) {
        add_peer(list, "source", call->source);
        add_tag(list, "receive_tag", call->receive_tag);
    }
    if (has & HAS_RECEIVED)
        add_number(list, "received", (int64_t)call->received);
    if (has & HAS_OPERATOR)
        add_word(list, "op", operator_name(call->op));
    if (has & HAS_DATATYPE)
        add_word(list, "datatype", datatype_name(call->datatype));
    if (has & HAS_LOCK_TYPE)
        add_word(list, "lock", call->exclusive ? "exclusive" : "shared");
    if (has & HAS_ASSERTION)
        add_word(list, "assert", assertion_label(call->assertion));
    if (has & HAS_CODE)
        add_number(list, "code", call->code);
}

size_t call_arguments(const struct run *run, const struct call *call,
                      struct argument out[MAX_ARGUMENTS])
{
    struct list list = {out, 0};
    add_objects(&list, run, call);
    add_values(&list, run, call);
    if (call->failed_poll)
        add_number(&list, "failed_polls", (int64_t)call->count);
    if (call->error)
        add_word(&list, "error", error_name(call->error));
    if (call->unfinished)
        add_number(&list, "unfinished", 1);
    return list.count;
}

static void escape(GString *out, const char *text, const char *also)
{
    for (const char *next; *text; text = next) {
        gunichar c = g_utf8_get_char_validated(text, -1);
        bool valid = g_unichar_validate(c);
        next = valid ? g_utf8_next_char(text) : text + 1;
        if (c == '\n' || c == '\t')
            g_string_append(out, c == '\n' ? "\\n" : "\\t");
        else if (!valid || g_unichar_iscntrl(c))
            for (const char *byte = text; byte < next; byte++)
                g_string_append_printf(out, "\\x%02x", (unsigned char)*byte);
        else if (strchr(also, *text))
            g_string_append_c(g_string_append_c(out, '\\'), *text);
        else
            g_string_append_len(out, text, next - text);
    }
}

void text_append(GString *out, const char *text)
{
    escape(out, text, "");
}

void field_append(GString *out, const char *name, const char *text)
{
    const char *quote = !*text || strpbrk(text, " \"\\") ? "\"" : "";
    g_string_append_printf(out, " %s=%s", name, quote);
    escape(out, text, "\"\\");
    g_string_append(out, quote);
}

void argument_append(GString *out, const struct argument *argument)
{
    if (argument->text)
        field_append(out, argument->name, argument->text);
    else
        g_string_append_printf(out, " %s=%" PRId64, argument->name, argument->number);
}

void aside_append(GString *out, const char *text)
{
    if (text) {
        text_append(g_string_append(out, " ("), text);
        g_string_append_c(out, ')');
    }
}

void text_append_at(GString *out, const char *text, const struct run *run, const struct site *site)
{
    text_append(out, text);
    if (site)
        text_append(g_string_append(out, " at "), place_location(run, site)->label);
    aside_append(out, place_owner(run, site));
}

void duration_append(GString *out, nanos time)
{
    unsigned long long ms = time / 1000000;
    if (ms < 1000)
        g_string_append_printf(out, "%llu ms", ms);
    else if (ms < 60000)
        g_string_append_printf(out, "%llu.%llu s", ms / 1000, ms % 1000 / 100);
    else if (ms < 3600000)
        g_string_append_printf(out, "%llu min %02llu s", ms / 60000, ms / 1000 % 60);
    else
        g_string_append_printf(out, "%llu h %02llu min", ms / 3600000, ms / 60000 % 60);
}
