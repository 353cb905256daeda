/* One rank's files: who wrote them, what its own ids mean, and where each thread's records lie.
 * No descriptor stays open. Once the run is open, only the atomic flags change. */
#ifndef RUN_SOURCE_H
#define RUN_SOURCE_H

#include "base/bytes.h"
#include "format/layout.h"
#include "format/live.h"
#include "run/chunks.h"
#include "run/clock.h"

/* Records that decode on their own. */
struct segment {
    enum {
        IN_EVENTS_FILE,
        IN_LIVE_FILE,
        IN_MEMORY
    } place;
    uint32_t size;
    uint32_t dropped; /* so many of its first bytes only serve to decode the others */
    uint64_t sequence;
    union {
        uint64_t offset;
        uint8_t *bytes; /* with RECORD_MAX zeros after them */
    };
    bool after_gap; /* records before it are lost */
};

/* What one buffer of the live file held when the run was opened. */
struct snapshot {
    struct segment records, poll_runs;
    uint64_t latest; /* the ticks of its last record */
    GArray *totals;  /* struct total */
    struct unrecorded_call unrecorded;
    bool exited, is_in_call;
    uint64_t awaited_count; /* the requests of the thread's latest Wait or Test */
    uint64_t awaited[MAX_AWAITED];
};

struct thread_source {
    GArray *segments;
    uint64_t last_loss;        /* where its last lost chunk ends in the events file, or 0 */
    GArray *totals;            /* struct total; NULL if it has none */
    guint totals_before_loss;  /* so many of them stay, as later ones start from nothing */
    struct snapshot *snapshot; /* NULL unless it is the last that is known of the thread */

    /* With a checkpoint, its first segment is that of the checkpoint. */
    bool has_checkpoint;
    struct dropped_definition dropped; /* but for its `records` */
    GArray *dropped_totals;            /* struct total; NULL if it has none */
};

/* A part continues the events file: offsets run on from the end of that through all parts. */
struct part {
    uint64_t number, start, size;
    uint8_t *bytes; /* a copy, if its rank may remove it; or NULL */
};

/* What source_check() notes of a sound chunk, or of the bytes that are lost before one. */
struct checked_chunk {
    struct chunk chunk; /* of lost bytes: see losses_guess() */
    uint64_t end;       /* in the events file */
    bool lost;
};

/* Whether the chunk's payload is noted after it. */
bool checked_chunk_has_payload(const struct checked_chunk *found);

struct source {
    struct run *run;
    struct rank *rank; /* NULL until it has its place */
    guint index;       /* among the events files of the folder */
    char *events_name, *live_name;
    uint64_t size;      /* of the events file when it was first looked at; the rest is ignored */
    uint64_t last_loss; /* where the last lost bytes end that may have been any thread's */
    char *fault;        /* why nothing in the events file can be used, or NULL */

    /* Who it is. */
    bool has_process, has_world, has_lost_chunks, has_lost_buffer;
    int64_t number, world_size;
    struct {
        uint64_t job, pid;
        const char *host, *program, *mpi;
        const char *launcher;  /* in words, or empty */
        const char *batch_job; /* or empty */
        int64_t rank, size;    /* as the launcher gave them */
        uint64_t local_size;
        struct process_id reach;
        bool alive, is_on_this_host;
    } process;
    struct limits_definition limits;
    struct symmetric_definition symmetric;
    const char *bypassed_by; /* with OMITTED_BYPASS */
    bool has_started; /* MPI_Init has returned on some rank, so this one has made its files */

    /* Under MPITRACE_KEEP_LAST. */
    bool may_have_parts;
    struct {
        unsigned count;
        struct part list[MAX_PARTS];
        unsigned unusable; /* a bit for each name that is damaged */
        bool are_copied, events_file_is_cut;
        uint64_t shift;                  /* from the live file's offsets to ours */
        uint64_t kept_size, events_size; /* as the newest has them */
    } parts;

    /* What its live file says of the whole rank. */
    struct {
        bool present, usable, finalized;
        char *fault; /* or NULL */
        uint64_t events_size, omissions, write_errno;
        GPtrArray *snapshots;  /* by thread; NULL where a buffer is unusable */
        struct chunks pending; /* definitions that the events file did not have yet */
    } live;

    /* What source_check() has found, until source_load() takes it. */
    struct {
        uint8_t *bytes; /* each struct checked_chunk, and after it the payload of a definition */
        size_t size, capacity;
        struct function_list *functions; /* but for this payload, which ranks share */
        struct chunks walk;              /* as it ended */
    } checked;

    /* By the rank's own ids. */
    const GPtrArray *functions; /* NULL if lost */
    GPtrArray *modules, *lines, *sites, *texts, *groups;
    unsigned counter_count;
    uint8_t counter_places[MAX_COUNTERS]; /* in run->counters; MAX_COUNTERS for none */
    struct objects *objects;
    struct sample_survey *samples; /* NULL if it has none */

    struct anchors anchors;
    const struct clock *clock;
    /* In ticks. A file is closed after MPI_Finalize and again at the exit, each time just after an
     * anchor. */
    uint64_t finalized, closed;
    uint64_t latest; /* no record has more ticks */
    uint64_t digest; /* of its sound chunks, for run_fingerprint() */
    GArray *threads; /* struct thread_source */
    atomic_bool met_unknown_handle;
    const struct text *_Atomic unbalanced; /* the first region that was not, or NULL */
};

struct source *source_new(struct run *run, const char *events_name, guint index);

/* These two are all that reads files while a run is opened, and any thread may call them. The first
 * reads just enough to tell whose file it is, and takes the moment of a rank that is running. The
 * second verifies every chunk. */
void source_look(struct source *source);
void source_check(struct source *source);

/* The first part of source_look(), which reads only the events file. */
void source_identify(struct source *source);

/* The size of such a rank's events file need not be taken at the same moment as its live file. */
bool source_has_exited(const struct source *source);

/* These carry what source_look() or source_check() has found to the source of the same name in
 * another process. They save to `out`, or if that is NULL restore from `in`. One copy serves a
 * whole series of sources. */
struct source_copy {
    GByteArray *out;
    struct byte_reader in;
    struct function_list *functions; /* the list that was copied last */
};
void source_copy_look(struct source_copy *copy, struct source *source);
void source_copy_check(struct source_copy *copy, struct source *source);

/* Adds the definitions to the run and fills in `rank`, but for its times and totals. */
void source_load(struct source *source, struct rank *rank);

/* Gives the rank its totals, once it has functions and a clock. */
void source_sum_up(struct source *source);
void source_free(struct source *source);

/* Marks the rank as damaged, and says why of `file`. */
void source_damage(struct source *source, const char *file, const char *what);

/* Opens one of the rank's files, as raw_open() does. */
bool source_open(const struct source *source, const char *name, struct raw_file *file);

/* Reads part of a segment that is in a file. False, with the damage noted, if that fails. */
bool source_read(struct source *source, const struct segment *segment, uint32_t from, void *bytes,
                 uint32_t size);

/* Made if need be. */
struct thread_source *source_thread(struct source *source, uint32_t thread);

/* Adds to a thread's records. False if it has these, or later ones, already. */
bool thread_source_add(struct thread_source *thread, struct segment segment);

/* NULL for an id that the rank did not define. */
static inline const void *source_lookup(const GPtrArray *list, uint64_t id)
{
    return id < list->len ? list->pdata[id] : NULL;
}

/* The live file: looked at before the events file, so that nothing falls between the two, and
 * joined to it afterwards unless that was closed. */
void live_look(struct source *source);
void live_join(struct source *source);
void live_add_late_marks(struct source *source); /* if it was: those made since */
void live_forget(struct source *source);
void snapshot_free(struct snapshot *snapshot);

/* Whether the buffer that holds `segment` has not been reused. */
bool live_still_holds(const struct raw_file *file, const struct segment *segment);

/* A part while source_check() reads it. */
struct open_part {
    struct raw_file file;
    struct part_definition heading;
    uint64_t checkpoint_end;
    uint64_t size, present; /* what it should have, and how much of that it has */
};

/* Opens the parts that are to be read, the oldest first, and returns their number. Each is then
 * given to source_keep_part(), which closes it and adds it to the source's `size`. */
unsigned source_open_parts(struct source *source, struct open_part parts[MAX_PARTS]);
void source_keep_part(struct source *source, struct open_part *part);

/* NULL if the offset is in the events file itself. */
const struct part *source_part_at(const struct source *source, uint64_t offset);

/* These return a name for g_free(). The second makes `*offset` one in that file. */
char *source_part_name(const struct source *source, uint64_t number);
char *source_file_at(const struct source *source, uint64_t *offset);

/* Whether the file, which has the part's name, is not a later part. */
bool source_still_has_part(const struct source *source, const struct raw_file *file,
                           const struct part *part);

/* The events file has no sound chunk between these offsets. Returns the header of the one chunk
 * that seems to have been there, or else one of the type CHUNK_TYPE_COUNT. */
struct chunk losses_guess(const struct raw_file *file, uint64_t from, uint64_t to);

/* Notes which threads the loss may concern. Returns its type, or else CHUNK_TYPE_COUNT. */
enum chunk_type losses_note(struct source *source, const struct checked_chunk *lost);

/* Once all segments are known: adds the gaps that no sequence number shows. */
void losses_mark(struct source *source);
bool losses_leave_a_gap(const struct source *source);

/* Continues a sentence that says that the ranks in `missing` were not traced with the cause. */
void launch_explain_missing(GString *line, const struct run *run, const GArray *missing);

#endif
