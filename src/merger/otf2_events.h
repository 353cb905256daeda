/* One thread of a rank while its OTF2 events are written. */
#ifndef MERGER_OTF2_EVENTS_H
#define MERGER_OTF2_EVENTS_H

#include "format/records.h"
#include "merger/otf2.h"

/* A blocking collective that has begun: what its end will say. */
struct open_collective {
    unsigned depth; /* of its call */
    bool done, on_window;
    OTF2_CollectiveOp op;
    OTF2_RmaSyncLevel level;
    uint32_t scope, root; /* the former is its window or communicator */
    struct traffic traffic;
};

struct timeline {
    struct archive *archive;
    OTF2_EvtWriter *writer;
    OTF2_AttributeList *attributes; /* for the next record that is given it, which empties it */
    nanos now;                      /* of the next record */
    unsigned counter_count;
    unsigned depth; /* calls that are open */
    unsigned collective_count;
    struct open_collective collectives[MAX_DEPTH + 1]; /* the innermost last */
};

/* The arguments that every record begins with. */
#define AT(timeline) (timeline)->writer, (timeline)->attributes, (timeline)->now

/* Writes the records of an event's actions. */
void otf2_write_actions(struct timeline *timeline, const struct event *event);

/* Ends the innermost call's blocking collective, if it has one, whether or not that finished. */
void otf2_end_collective(struct timeline *timeline);

/* Attributes, for the next record. */
void otf2_add_atomic(struct timeline *timeline, enum rma_operator op, enum datatype datatype);
void otf2_add_flag(struct timeline *timeline, enum attribute flag);

#endif
