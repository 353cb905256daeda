/* What the files of this folder share. They follow the same rules as src/replay does. */
#ifndef TRACER_HISTORY_STATE_H
#define TRACER_HISTORY_STATE_H

#include <setjmp.h>
#include <sys/queue.h>

#include "format/decoder.h"
#include "format/traits.h"
#include "tracer/history/history.h"

/* An entry is the first member of whatever a table holds. Keys are hashes of 64 bits. */
struct entry {
    TAILQ_ENTRY(entry) link;
    uint64_t key;
};

/* Entries with equal keys stay in the order in which they were added. */
struct table {
    TAILQ_HEAD(bucket, entry) * buckets;
    size_t mask, count;
};

/* A call as its records gave it. */
struct past_call {
    uint32_t function, site, thread;
    uint64_t time, handle;
    int64_t args[FIELD_COUNT], results[FIELD_COUNT];
};

struct past_item {
    uint32_t kind; /* enum item */
    uint32_t site;
    uint64_t handle;
    int64_t values[FIELD_COUNT];
};

struct past_items {
    struct past_item *list;
    size_t count, room;
};

struct past_total {
    struct entry entry;
    struct past_total *next; /* of its thread */
    struct total total;
};

/* So many places in one order: messages with one peer and class of tags, collectives, epochs with
 * one group, or init calls of partitioned messages on one channel. */
struct tally {
    struct entry entry;
    struct tally *next; /* of its object */
    uint32_t function;
    int peer, tag; /* `peer` is the group of an epoch */
    uint64_t count;
    uint64_t tag_mix; /* see tag_hash() */
    uint64_t latest;  /* the greatest serial number among its messages */
    /* While a checkpoint is made: how many it has so far, and the call that took the last. */
    uint64_t written;
    const struct past_call *written_with;
};

struct past_group {
    struct entry entry;
    uint64_t hash, size;
    struct bytes members;
};

/* A communicator, window or file. */
struct past_object {
    TAILQ_ENTRY(past_object) link;        /* among all, in the order of creation */
    STAILQ_ENTRY(past_object) of_handle;  /* among those that its handle has meant */
    STAILQ_ENTRY(past_object) when_freed; /* among those whose free has not been followed yet */
    struct object_definition created;     /* it owns the name */
    uint64_t freed;                       /* UINT64_MAX until then */
    unsigned users;
    struct past_object *parent;     /* of a window or a file */
    const struct past_group *peers; /* or NULL */
    struct tally *tallies;
    struct tally *collectives; /* NULL until there is one */
    struct series *series;     /* of the objects that were made from it */
    size_t epochs;             /* how many operations keep a window's epochs and locks */
};

/* Something that has begun and not ended: a request, a matched message, an epoch, or a split file
 * access. */
struct past_operation {
    struct entry entry;
    TAILQ_ENTRY(past_operation) link; /* in the order of their first calls */
    struct past_object *object;       /* or NULL */
    uint64_t serial;                  /* it rises in the order in which operations start */
    struct tally *order;              /* of a collective or a partitioned message, or NULL... */
    uint64_t place;                   /* ...and how many came before it there */
    uint64_t starts;                  /* of a persistent request */
    /* Of the total of the call that started it, which its end adds to; NULL if that was no event.
     */
    struct traffic *traffic;
    bool is_active;
    bool has_second; /* MPI_Start after the init call, or MPI_Imrecv after the probe */
    struct past_call first, second;
};

/* A call that has begun. */
struct past_frame {
    struct past_call call;
    struct past_object *object; /* or NULL */
    struct past_total *total;
    struct past_items items; /* of its begin */
    uint64_t ticks;          /* without the calls and write-outs inside */
};

struct past_region {
    uint32_t text, depth;
};

struct ended_call;

/* Follows a call that took effect. */
typedef void follower(struct history *history, const struct ended_call *ended,
                      const struct function_info *info);

/* What was looked up for a slot's last call. It holds while the history's `generation` does. */
struct slot_memo {
    uint64_t generation;
    struct past_object *object;
    int64_t peer;
    struct past_total *total;
    const struct function_info *info;
    follower *follow; /* or NULL */
};

struct past_thread {
    uint32_t number;
    uint64_t sequence;
    struct bytes records;
    size_t decoded, followed; /* bytes; the latter end in a record that has a time */
    struct decoder decoder;

    /* The next record that has a time, and those before it that describe it. */
    enum record_kind next_kind; /* RECORD_NOTHING until it has been decoded */
    struct record next;
    struct past_items items;
    size_t carried; /* so many of the items were in earlier chunks */
    enum error_class error;
    uint64_t repeats;
    uint64_t write_out_begin, write_out_end;

    uint64_t charged; /* time up to here is accounted for */
    uint64_t writing;
    unsigned depth;
    struct past_frame frames[MAX_DEPTH];
    struct past_region *regions;
    size_t region_count, region_room;
    struct past_total *totals;
    struct slot_memo memos[MAX_SLOTS];
};

struct history {
    const struct function_info *functions;
    size_t function_count;
    uint32_t send, receive, barrier, fence, start; /* the functions that tallies stand for */
    bool is_broken;
    jmp_buf on_failure;

    struct past_thread **threads;
    size_t thread_count, thread_room;
    uint64_t latest; /* the time of the last record that was followed */
    bool is_paused;
    struct table totals;

    struct table groups, handles, series;
    TAILQ_HEAD(, past_object) objects;
    STAILQ_HEAD(, past_object) freed;
    struct past_object *world;
    uint64_t generation; /* it changes when a handle gains or loses a meaning; never 0 */

    struct table tallies, operations;
    TAILQ_HEAD(, past_operation) open, spare;
    uint64_t serial;

    struct checkpoint *checkpoint; /* NULL until the first is made */
};

/* Opens each public function. It makes the function return `value` if the history is broken, or
 * breaks further down. */
#define HISTORY_ENTER(history, value)                              \
    do {                                                           \
        if ((history)->is_broken || setjmp((history)->on_failure)) \
            return value;                                          \
    } while (0)

/* memory.c. These break the history if there is no memory. New memory is zeroed. */
_Noreturn void history_fail(struct history *history);
void *history_allocate(struct history *history, size_t size);
/* Returns a list that has room for `count` items, and sets `*room`. */
void *history_grow(struct history *history, void *list, size_t *room, size_t count, size_t size);
void table_enlarge(struct history *history, struct table *table);

static inline void table_add(struct history *history, struct table *table, struct entry *entry,
                             uint64_t key)
{
    if (unlikely(table->count >= table->mask / 2))
        table_enlarge(history, table);
    entry->key = key;
    TAILQ_INSERT_TAIL(&table->buckets[key & table->mask], entry, link);
    table->count++;
}

static inline uint64_t key_with(uint64_t key, uint64_t value)
{
    uint64_t mixed = (key ^ key >> 29) * 0xbf58476d1ce4e5b9 + value;
    mixed *= 0x9e3779b97f4a7c15;
    return mixed ^ mixed >> 32;
}

/* The first entry with this key from `entry` on, or NULL. */
static inline void *table_next(struct entry *entry, uint64_t key)
{
    while (entry && entry->key != key)
        entry = TAILQ_NEXT(entry, link);
    return entry;
}

static inline void *table_find(const struct table *table, uint64_t key)
{
    return table->count ? table_next(TAILQ_FIRST(&table->buckets[key & table->mask]), key) : NULL;
}

static inline void table_remove(struct table *table, struct entry *entry)
{
    TAILQ_REMOVE(&table->buckets[entry->key & table->mask], entry, link);
    table->count--;
}

static inline const struct function_info *info_of(const struct history *history,
                                                  const struct past_call *call)
{
    return &history->functions[call->function];
}

/* follow.c */
struct past_total *total_of(struct history *history, const struct past_call *call, int peer);

/* objects.c. object_at() returns what a handle meant at a time, or NULL; no later question may be
 * about an earlier time. */
struct past_object *object_at(struct history *history, enum object_kind kind, uint64_t handle,
                              uint64_t time);
void objects_forget_freed(struct history *history, uint64_t before);
void object_discard(struct history *history, struct past_object *object);
int object_world_peer(const struct past_object *object, int64_t peer);

/* These three take NULL. */
static inline bool object_has(const struct past_object *object, int64_t peer)
{
    return object && object->peers && (uint64_t)peer < object->peers->size;
}

static inline struct past_object *object_hold(struct past_object *object)
{
    if (object)
        object->users++;
    return object;
}

static inline void object_release(struct history *history, struct past_object *object)
{
    if (object && unlikely(!--object->users))
        object_discard(history, object);
}

/* operations.c. A call that has ended, with all that its records said. */
struct ended_call {
    const struct past_call *call;
    struct past_object *object;     /* or NULL */
    const struct past_items *items; /* the requests that it starts */
    struct traffic *traffic;        /* of its total; NULL if the call was unrecorded */
    bool has_returned;
};

/* NULL if calls of this function start and end nothing but through their items. */
follower *operations_follower(const struct function_info *info);

/* Follows a call that took effect, or a mark that stands for `count` calls of a pause. */
void operations_follow(struct history *history, const struct ended_call *ended);
void operations_skip(struct history *history, const struct ended_call *ended, uint64_t count);

/* Ends the requests that the items name. */
void operations_complete(struct history *history, const struct past_call *call,
                         const struct past_items *items, bool is_event);

/* Whether a later message that has ended may be on the channel of this open one. */
bool operation_is_overtaken(const struct history *history, const struct past_operation *operation);

#endif
