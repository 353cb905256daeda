#include "reader/journal.h"

struct record {
    enum event_kind kind;
    int rank, thread;
    unsigned assertion;
    nanos time, begin, end;
    const struct function *function; /* NULL if it has no call */
    const struct site *site;
    size_t count;
    struct action actions[]; /* and then an operation for each */
};

static size_t record_size(size_t count)
{
    return sizeof(struct record) + count * (sizeof(struct action) + sizeof(struct operation));
}

static struct operation *operations_of(struct record *record)
{
    return (struct operation *)(record->actions + record->count);
}

void journal_add(struct journal *journal, const struct event *event, unsigned kinds)
{
    size_t count = 0;
    for (size_t i = 0; i < event->action_count; i++)
        count += action_is_among(&event->actions[i], kinds);
    size_t start = journal->size;
    journal->size += record_size(count);
    if (journal->size > journal->room) {
        journal->room = 2 * journal->size;
        journal->bytes = g_realloc(journal->bytes, journal->room);
    }
    static const struct call no_call;
    const struct call *call = event->call ? event->call : &no_call;
    struct record *record = (struct record *)(journal->bytes + start);
    *record =
        (struct record){event->kind, event->rank, event->thread,  call->assertion, event->time,
                        call->begin, call->end,   call->function, call->site,      count};
    for (size_t i = 0, kept = 0; kept < count; i++) {
        if (action_is_among(&event->actions[i], kinds)) {
            record->actions[kept] = event->actions[i];
            operations_of(record)[kept++] = *event->actions[i].operation;
        }
    }
}

void journal_play(struct journal *journal, void (*take)(void *context, const struct event *event),
                  void *context)
{
    struct call call = {0};
    struct event event = {0};
    for (size_t at = 0; at < journal->size; at += record_size(event.action_count)) {
        struct record *record = (struct record *)(journal->bytes + at);
        for (size_t i = 0; i < record->count; i++)
            record->actions[i].operation = &operations_of(record)[i];
        call.function = record->function;
        call.site = record->site;
        call.begin = record->begin;
        call.end = record->end;
        call.assertion = record->assertion;
        event.kind = record->kind;
        event.rank = record->rank;
        event.thread = record->thread;
        event.time = record->time;
        event.call = record->function ? &call : NULL;
        event.actions = record->actions;
        event.action_count = record->count;
        take(context, &event);
    }
    journal->size = 0;
}

void journal_free(struct journal *journal)
{
    g_free(journal->bytes);
}
