/* The records in a thread's event chunks: what encoder.h writes and decoder.h reads.
 *
 * Programs repeat themselves, so each (function, call site, handle) gets a slot that remembers its
 * last arguments and results, and a record holds only what changed. Slots, the time and counters
 * start afresh in every chunk, which therefore decodes on its own. */
#ifndef FORMAT_RECORDS_H
#define FORMAT_RECORDS_H

#include "format/definitions.h"

/* A record starts with the varint 4 * n + tag. */
enum record_tag {
    TAG_USE,         /* slot n, as it was; then, for a call, the ticks since the last record */
    TAG_USE_CHANGED, /* likewise, with a mask byte and a delta for each set bit before the ticks */
    TAG_END,         /* the innermost open call returns after n ticks, with the same results */
    TAG_END_CHANGED, /* likewise, followed by a mask byte and deltas */
    TAG_BITS = 2
};

/* There is no slot 0: a record that starts with 0 goes on with one of these. Errors, amendments,
 * repeats and stacks describe the next end; counters the next begin, end or mark. */
enum record_escape {
    ESCAPE_SLOT,      /* function or item, site, handle: defines the next slot */
    ESCAPE_RESET,     /* forgets all slots */
    ESCAPE_ERROR,     /* enum error_class, the code */
    ESCAPE_AMEND,     /* argument, value: it could be learnt only after the call */
    ESCAPE_REPEAT,    /* count, ticks from the first begin to the end: so many failed polls */
    ESCAPE_ABANDON,   /* ticks: the innermost call was left by an exception or a jump */
    ESCAPE_COUNTERS,  /* count, a delta for each */
    ESCAPE_MARK,      /* enum mark, text, the bits of a double, ticks */
    ESCAPE_WRITE_OUT, /* start, duration: the tracer wrote a buffer */
    ESCAPE_STACK,     /* site: the call's whole stack, where its slot has only the first frame */
};

/* Slots also carry the lists that belong to the next begin, end or mark, one item a record. An
 * item's values stand where a call's results do. */
enum item {
    ITEM_STARTED = MAX_FUNCTIONS, /* HANDLE VARIABLE */
    ITEM_DONE,                    /* HANDLE VARIABLE */
    ITEM_RECEIVED,                /* HANDLE VARIABLE RECEIVED SOURCE TAG */
    ITEM_CANCELLED,               /* HANDLE VARIABLE */
    ITEM_FAILED,                  /* HANDLE VARIABLE */
    /* Of a MARK_UNRECORDED. The first one's slot has the call's site and handle. */
    ITEM_ARGUMENTS,
    ITEM_RESULTS,
    ITEM_DROPPED, /* in a checkpoint; see enum dropped_field */
    ITEM_LIMIT
};

/* In a record, the items have their numbers between those of the first functions and the rest. */
enum {
    FIRST_STORED_ITEM = 1024,
    STORED_ITEMS = 64
};

static inline uint64_t slot_function_stored(uint32_t function)
{
    if (function < FIRST_STORED_ITEM)
        return function;
    return function < MAX_FUNCTIONS ? function + STORED_ITEMS
                                    : function - MAX_FUNCTIONS + FIRST_STORED_ITEM;
}

/* Returns ITEM_LIMIT or more if the number stands for nothing. */
static inline uint64_t slot_function_read(uint64_t stored)
{
    if (stored < FIRST_STORED_ITEM)
        return stored;
    if (stored < FIRST_STORED_ITEM + STORED_ITEMS)
        return stored - FIRST_STORED_ITEM + MAX_FUNCTIONS;
    return stored - STORED_ITEMS < MAX_FUNCTIONS ? stored - STORED_ITEMS : ITEM_LIMIT;
}

enum dropped_field {
    DROPPED_WAS_EVENT,    /* so the bytes that it receives are not in the totals */
    DROPPED_IS_OVERTAKEN, /* a later message of its channel may be in a tally that precedes it */
    DROPPED_TAG_MIX       /* of a tally */
};

enum {
    TAG_CLASSES = 31
};

/* A program may use ever new tags, so a checkpoint has one tally for each class of them. */
static inline int tag_class(int tag)
{
    return tag < 0 ? TAG_CLASSES : tag % TAG_CLASSES;
}

/* A tally names its first tag. Its mix is the sum, over its messages, of this for their own tag
 * less this for that first one. Equal sums tell that two ranks have counted the same tags. */
static inline uint64_t tag_hash(int tag)
{
    uint64_t hash = ((uint64_t)tag + 1) * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 30) * 0xbf58476d1ce4e5b9;
    hash = (hash ^ hash >> 27) * 0x94d049bb133111eb;
    return hash ^ hash >> 31;
}

enum mark {
    MARK_REGION_BEGIN,
    MARK_REGION_END,
    MARK_VALUE,
    MARK_PAUSE,
    MARK_RESUME,
    /* A call that is in the totals, for what it did to requests, locks and the order of messages.
     * Its function stands for the text, and the value is how many places it takes in that order. */
    MARK_UNRECORDED,
    MARK_LIMIT
};

enum {
    MAX_SLOTS = 4096,
    MAX_DEPTH = 8,   /* calls open at once on a thread, through callbacks */
    RECORD_MAX = 96, /* bytes */
};

#endif
