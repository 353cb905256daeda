/* What the shapes and variants of vocabulary.h have in common, as tables. Nothing may depend on the
 * order of those lists, which only grow at the end. */
#ifndef FORMAT_TRAITS_H
#define FORMAT_TRAITS_H

#include <string.h>

#include "format/definitions.h"

enum trait {
    TRAIT_MESSAGE = 1 << 0,      /* it sends, receives or probes on a communicator */
    TRAIT_PROBE = 1 << 1,        /* it finds a message without receiving it */
    TRAIT_COLLECTIVE = 1 << 2,   /* all ranks of a communicator, window or file call it */
    TRAIT_LIFETIME = 1 << 3,     /* it starts or ends MPI */
    TRAIT_TRANSFER = 1 << 4,     /* a put, a get or an atomic */
    TRAIT_PASSIVE = 1 << 5,      /* passive-target synchronisation */
    TRAIT_FLUSH = 1 << 6,        /* local or remote */
    TRAIT_ACTIVE = 1 << 7,       /* active-target synchronisation */
    TRAIT_GROUP_EPOCH = 1 << 8,  /* post, start, complete or wait */
    TRAIT_ANY_SUBJECT = 1 << 9,  /* no operation is lost if its handle is not known */
    TRAIT_ON_VARIABLE = 1 << 10, /* it synchronises through a symmetric variable */
    TRAIT_LOCKING = 1 << 11,     /* it takes or releases a lock */
};

struct shape_traits {
    enum object_kind subject; /* what its handle is, or OBJECT_KIND_COUNT if it has none */
    unsigned traits;
};

extern const struct shape_traits shape_traits[SHAPE_COUNT];

/* Whether the shape has any of `traits`. */
static inline bool shape_has(enum shape shape, unsigned traits)
{
    return shape_traits[shape].traits & traits;
}

/* Whether all ranks of a file make this call, or open the file with it. */
static inline bool is_file_collective(const struct function_info *info)
{
    return info->family == FAMILY_IO && info->shape != SHAPE_FILE_SPLIT_END &&
           (info->variant == VARIANT_COLLECTIVE || shape_has(info->shape, TRAIT_COLLECTIVE));
}

static inline bool is_of_openshmem(const struct function_info *info)
{
    return strncmp(info->name, "MPI_", strlen("MPI_")) != 0;
}

/* Whether it makes or frees a block of the symmetric heap. */
static inline bool is_on_heap(const struct function_info *info)
{
    return info->variant == VARIANT_ALLOCATE || info->variant == VARIANT_DEALLOCATE;
}

/* Whose arrival a member of a collective needs before it can have its result. */
enum collective_flow {
    FLOW_UNKNOWN,     /* the totals that are recorded do not tell */
    FLOW_BARRIER,     /* every member's */
    FLOW_ALL_TO_ALL,  /* if it receives, that of every member that sends */
    FLOW_TO_ROOT,     /* likewise, where only the root receives */
    FLOW_FROM_ROOT,   /* likewise, where only the root sends */
    FLOW_LOWER_RANKS, /* that of the members before it */
    FLOW_NEIGHBORS,   /* that of its neighbours */
};

/* By variant, for SHAPE_COLLECTIVE. */
extern const uint8_t collective_flows[VARIANT_COUNT];

static inline enum collective_flow collective_flow(const struct function_info *info)
{
    return info->shape == SHAPE_COLLECTIVE ? collective_flows[info->variant] : FLOW_UNKNOWN;
}

static inline bool collective_has_root(enum variant variant)
{
    return collective_flows[variant] == FLOW_TO_ROOT || collective_flows[variant] == FLOW_FROM_ROOT;
}

/* A truncated receive fails, and still takes its message. */
static inline bool takes_effect_despite(enum error_class error, const struct function_info *info)
{
    return error == ERROR_TRUNCATE && info->mode == MODE_BLOCKING &&
           (info->shape == SHAPE_RECEIVE || info->shape == SHAPE_SENDRECV ||
            info->shape == SHAPE_RECEIVE_MATCHED);
}

#endif
