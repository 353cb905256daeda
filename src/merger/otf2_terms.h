/* Tables from the run's vocabulary to OTF2's, and the attributes that carry what OTF2 lacks. */
#ifndef MERGER_OTF2_TERMS_H
#define MERGER_OTF2_TERMS_H

#include <otf2/otf2.h>

#include "replay/event.h"

enum attribute {
    ATTRIBUTE_SITE,
    ATTRIBUTE_STACK,
    ATTRIBUTE_DISPLACEMENT,
    ATTRIBUTE_OPERATOR,
    ATTRIBUTE_DATATYPE,
    ATTRIBUTE_ASSERTION,
    ATTRIBUTE_WINDOW,
    ATTRIBUTE_TARGET,
    ATTRIBUTE_SIZE,
    ATTRIBUTE_UNIT,
    ATTRIBUTE_OFFSET,
    ATTRIBUTE_COMM,
    ATTRIBUTE_PEER,
    ATTRIBUTE_TAG,
    ATTRIBUTE_CODE,
    ATTRIBUTE_ERROR,
    ATTRIBUTE_FAILED,
    ATTRIBUTE_UNFINISHED,
    ATTRIBUTE_POLLS,
    ATTRIBUTE_COUNT
};

struct attribute_info {
    const char *name, *description;
    OTF2_Type type;
};

extern const struct attribute_info otf2_attributes[ATTRIBUTE_COUNT];

OTF2_RegionRole otf2_region_role(const struct function_info *function);

/* Of an OP_COLLECTIVE. */
OTF2_CollectiveOp otf2_collective_op(const struct operation *operation);
uint32_t otf2_collective_root(const struct operation *operation);

OTF2_RmaAtomicType otf2_atomic_type(const struct function_info *function);
OTF2_IoSeekOption otf2_whence(enum whence whence);

struct io_mode {
    OTF2_IoAccessMode access;
    OTF2_IoCreationFlag creation;
    OTF2_IoStatusFlag status;
};

struct io_mode otf2_io_mode(unsigned file_mode);

#endif
