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

/* There is no slot 0: a record that starts with 0 goes on with one of these. Errors, amendments
 * and repeats describe the next end; counters the next begin, end or mark. */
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
};

/* Slots also carry the lists that belong to the next begin, end or mark, one item a record. An
 * item's values stand where a call's results do. */
enum item {
    ITEM_STARTED = MAX_FUNCTIONS, /* HANDLE VARIABLE */
    ITEM_DONE,                    /* HANDLE VARIABLE */
    ITEM_RECEIVED,                /* HANDLE VARIABLE RECEIVED SOURCE TAG */
    ITEM_CANCELLED,               /* HANDLE VARIABLE */
    ITEM_FAILED,                  /* HANDLE VARIABLE */
    /* A receive or a persistent request whose own call was left out. The slot's site and handle
     * are that call's; HANDLE, then the UNSEEN_ fields. */
    ITEM_UNSEEN,
    /* The slot's handle is a communicator or window on which a pause hid operations. */
    ITEM_SKIPPED,
    ITEM_LIMIT
};

enum {
    UNSEEN_FUNCTION = 1, /* 2 * function + 1 if it is under way */
    UNSEEN_PEER = 2,
    UNSEEN_TAG = 3,   /* for a collective, its bytes received */
    UNSEEN_BYTES = 4, /* sent */
};

enum {
    SKIPPED_KIND = 0, /* enum skipped */
    SKIPPED_PEER = 1,
    SKIPPED_TAG = 2,
    SKIPPED_COUNT = 3,
};

enum skipped {
    SKIPPED_SENDS,
    SKIPPED_RECEIVES,
    SKIPPED_COLLECTIVES,
    SKIPPED_FENCES,
};

enum mark {
    MARK_REGION_BEGIN,
    MARK_REGION_END,
    MARK_VALUE,
    MARK_PAUSE,
    MARK_RESUME,
    MARK_ITEMS, /* carries the items of a call that was itself left out */
    MARK_LIMIT
};

enum {
    MAX_SLOTS = 4096,
    MAX_DEPTH = 8,   /* calls open at once on a thread, through callbacks */
    RECORD_MAX = 96, /* bytes */
};

#endif
