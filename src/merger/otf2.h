/* The OTF2 writer: what its archive, definitions and events share.
 *
 * Every reference in an event follows from the run's own ids, so ranks can be written in any order
 * and by any process. Regions of MPI functions, communicators, windows, I/O handles and source
 * locations have the ids of the run's functions, comms, windows, files and sites, and calling
 * contexts those of its sampled code. */
#ifndef MERGER_OTF2_H
#define MERGER_OTF2_H

#include <otf2/otf2.h>
#include <stdatomic.h>

#include "merger/merger.h"
#include "merger/numbering.h"
#include "replay/samples.h"

/* The writer's `write`, for all processes of the reading to call. Each writes its own ranks, and
 * all get the same result. `join` sets the archive's collective callbacks. */
bool otf2_write_together(const struct reading *reading, const char *folder,
                         OTF2_ErrorCode (*join)(OTF2_Archive *archive), GError **error);

enum {
    GROUP_LOCATIONS,
    GROUP_SELF,
    GROUP_FIRST /* plus the id of one of the run's groups */
};

enum {
    METRIC_COUNTERS = 0,
    IO_PARADIGM_MPI = 0,
    SAMPLING_TIMER = 0
};

/* Attributes carry what OTF2's records lack. */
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
    ATTRIBUTE_ADDRESS,
    ATTRIBUTE_COUNT
};

struct attribute_info {
    const char *name, *description;
    OTF2_Type type;
};

extern const struct attribute_info otf2_attributes[ATTRIBUTE_COUNT];

/* Only the events tell what a text of the run names. They refer to it by otf2_text_ref(), and the
 * locations' mapping tables lead from there to definitions that have no gaps. */
enum text_use {
    TEXT_REGION,
    TEXT_VALUE,
    TEXT_PATH,
    TEXT_USE_COUNT
};

struct archive {
    const struct reading *reading;
    const struct run *run;
    const struct view *view;
    int first_rank, end_rank; /* those that this process writes */
    OTF2_Archive *otf2;

    /* Read-only while events are written. */
    struct numbering strings;
    OTF2_StringRef operators[OPERATOR_LIMIT], datatypes[DATATYPE_LIMIT], errors[ERROR_LIMIT],
        assertions[ASSERT_LIMIT];
    OTF2_StringRef *programs; /* of each rank */
    OTF2_StringRef *stacks;   /* of each site that has a caller */
    GHashTable *addresses;    /* from each of symmetric_names() to its string */

    /* What writing the events finds out. */
    uint64_t **event_counts;                /* by rank and thread */
    atomic_bool *text_used[TEXT_USE_COUNT]; /* by the text's id */
    atomic_bool counters_missing;           /* from some enter or leave */
    atomic_bool records_missing;            /* OTF2 has no way to say some communication */

    GByteArray *text_pairs[TEXT_USE_COUNT]; /* a reference and its definition, where they differ */
    OTF2_IdMap *text_maps[TEXT_USE_COUNT];  /* made of those; NULL if there are none */
    _Atomic(const char *) failure;          /* OTF2's first error */
};

static inline OTF2_LocationRef otf2_location(int rank, int thread)
{
    return (uint64_t)thread << 32 | (uint64_t)rank;
}

static inline int otf2_thread_count(const struct archive *archive, int rank)
{
    return view_row_count(archive->run, archive->view, rank);
}

static inline uint32_t otf2_text_ref(const struct run *run, enum text_use use, uint32_t text)
{
    if (use == TEXT_REGION)
        return run->functions->len + text;
    return use == TEXT_VALUE && run->counters->len ? METRIC_COUNTERS + 1 + text : text;
}

/* Whether making and freeing it are recorded: they must stand inside a collective that is.
 * OpenSHMEM makes its active sets in none, and starts and ends MPI out of sight. */
static inline bool otf2_has_lifetime(const struct archive *archive, const struct comm *comm)
{
    const struct run *run = archive->run;
    return archive->view->shows_lifetimes[OBJECT_COMM] && comm && !comm->foreign &&
           !(comm->parent && comm->parent->foreign) && !comm->symmetric &&
           !(run->all_pes && (comm == run->world || comm == run->self));
}

static inline bool otf2_window_has_lifetime(const struct archive *archive,
                                            const struct window *window)
{
    /* Symmetric memory comes and goes with the predefined communicators, in the same calls. */
    if (is_symmetric(window))
        return archive->view->shows_lifetimes[OBJECT_COMM] && window == archive->run->all_pes;
    return archive->view->shows_lifetimes[OBJECT_WINDOW] && window && !window->comm->foreign;
}

/* From the run's vocabulary to OTF2's. The second and third take an OP_COLLECTIVE. */
OTF2_RegionRole otf2_region_role(const struct function_info *function);
OTF2_CollectiveOp otf2_collective_op(const struct operation *operation);
uint32_t otf2_collective_root(const struct operation *operation);
OTF2_RmaAtomicType otf2_atomic_type(const struct operation *operation);

struct io_mode {
    OTF2_IoAccessMode access;
    OTF2_IoCreationFlag creation;
    OTF2_IoStatusFlag status;
};

struct io_mode otf2_io_mode(unsigned file_mode);

/* The steps, in order. Errors go to archive->failure. */
void otf2_name_strings(struct archive *archive);
void otf2_write_events(struct archive *archive);
void otf2_write_definitions(struct archive *archive);
void otf2_write_local_definitions(struct archive *archive);

/* Between the steps, for all processes at once. After the first, all have the same `failure`. */
bool otf2_all_succeeded(struct archive *archive);
void otf2_share_stacks(struct archive *archive);
void otf2_pool_findings(struct archive *archive);
void otf2_share_text_maps(struct archive *archive);

#endif
