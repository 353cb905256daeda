/* One thread of a rank while its OTF2 events are written. */
#ifndef MERGER_OTF2_EVENTS_H
#define MERGER_OTF2_EVENTS_H

#include "merger/otf2.h"

struct timeline {
    struct archive *archive;
    OTF2_EvtWriter *writer;
    OTF2_AttributeList *attributes; /* for the next record that is given it, which empties it */
    nanos now;                      /* of the next record */
    unsigned counter_count;
    unsigned depth;      /* calls that are open */
    GArray *collectives; /* the blocking ones that have begun, the innermost last */
};

/* The arguments that every record begins with. */
#define AT(timeline) (timeline)->writer, (timeline)->attributes, (timeline)->now

GArray *otf2_collectives_new(void);

/* Writes the records of an event's actions. */
void otf2_write_actions(struct timeline *timeline, const struct event *event);

/* Ends the blocking collectives of the innermost call, whether or not they finished. */
void otf2_end_collectives(struct timeline *timeline);

/* Attributes, for the next record. */
void otf2_add_atomic(struct timeline *timeline, enum rma_operator op, enum datatype datatype);
void otf2_add_flag(struct timeline *timeline, enum attribute flag);

#endif
