/* A raw run, opened: its ranks and everything that events refer to, under global ids.
 *
 * Opening reads every definition and verifies every checksum, but decodes no events. With
 * several hosts, clocks_align() completes it. From then on nothing changes it. Each list is in id
 * order, ids count from 0, and the same files always give the same ids. An open run may be read
 * from several threads. Texts are valid UTF-8 and may hold any character. */
#ifndef RUN_RUN_H
#define RUN_RUN_H

#include <glib.h>

#include "format/definitions.h"

/* Nanoseconds since the run began, on one clock for all ranks. */
typedef uint64_t nanos;

struct function {
    uint32_t id;
    struct function_info info;
};

struct module {
    uint32_t id;
    const char *path;      /* bytes in any encoding: not a text to show */
    struct bytes build_id; /* empty if it has none */
    uint64_t key;          /* modules with one key are the same binary */
};

/* A place in the program, reached by one chain of callers. All ranks share it. */
struct site {
    uint32_t id;
    const struct module *module;    /* NULL if unknown, or for a line of a script */
    uint64_t address;               /* the return address, as in the module's file */
    const struct site *caller;      /* the next frame out, if recorded */
    const struct site *bare;        /* this frame without callers: the same with a stack or none */
    const struct site *first_stack; /* of a bare site; NULL if it has none */
    bool has_several_stacks;
    bool innermost; /* calls are made here; it is not just the caller of another */
};

struct text {
    uint32_t id;
    const char *text;
};

struct group {
    uint32_t id;
    int size;
    int members[]; /* world ranks, or PEER_FOREIGN */
};

struct comm {
    uint32_t id;
    const char *name;               /* NULL unless it is predefined or was named */
    const struct comm *parent;      /* or NULL; it has a lower id */
    const struct group *group;      /* NULL for MPI_COMM_SELF, which all ranks share */
    const struct group *other;      /* the second side of an intercommunicator, or NULL */
    bool foreign;                   /* it has members in another job */
    int named_by;                   /* 1 + the rank that gave it its name, or 0 */
    const char *label;              /* comm_label()'s own */
    const struct window *symmetric; /* of an active set of OpenSHMEM; otherwise NULL */
};

struct window {
    uint32_t id;
    const char *name; /* or NULL */
    const struct comm *comm;
    enum variant flavor; /* VARIANT_NONE, ALLOCATED, SHARED, DYNAMIC or SYMMETRIC */
    int named_by;        /* as of a communicator */
    const char *label;   /* window_label()'s own */
};

static inline bool is_symmetric(const struct window *window)
{
    return window && window->flavor == VARIANT_SYMMETRIC;
}

struct file {
    uint32_t id;
    const char *name;
    const struct comm *comm;
    unsigned mode; /* enum file_mode */
};

struct host {
    uint32_t id;
    const char *name;
};

enum code_owner {
    CODE_OF_PROGRAM, /* or of a library of its choice */
    CODE_OF_MPI,     /* also of its transports, and of the tracer */
    CODE_OF_OPENMP,
    CODE_OF_KERNEL, /* what the kernel lends to a process, such as its clock */
};

/* A place that samples fell into. All ranks share it. */
struct sampled_code {
    uint32_t id;
    enum code_owner owner;
    const struct module *module; /* NULL if unknown */
    uint64_t address;            /* as a site's; 0 for anywhere in the module */
};

/* The cores that a thread may run on. All threads with the same cores share it. */
struct core_set {
    uint32_t id;
    int count;
    int cores[]; /* ascending */
};

/* How a rank was sampled. It is all zero if that is not known. */
struct sampling {
    struct sampler_definition sampler;
    GPtrArray *affinities; /* struct core_set or NULL, by task; or NULL */
    const GArray *tasks;   /* int: those with samples that had made no MPI call; or NULL */
    uint64_t count;
    nanos period;         /* the time on a core that a sample stands for */
    nanos time, off_core; /* for which its first thread was watched, and lacked a core in that */
};

enum rank_state {
    RANK_MISSING, /* not traced, or its file is gone */
    RANK_RUNNING,
    RANK_FINISHED, /* it finalized MPI */
    RANK_DEAD,     /* it ended before that */
};

/* Calls that are not among the events. Add these to them for exact totals. */
struct call_total {
    const struct function *function;
    const struct site *site; /* or NULL */
    int peer;                /* a world rank, or a PEER_ value */
    int thread;
    bool dropped; /* these were events, before the rank's kept span */
    uint64_t count;
    uint64_t started_sends; /* to `peer`, by a dropped MPI_Start; it has no `count` then */
    nanos time;
    struct traffic traffic;
};

/* How the user can name a rank's process. */
struct process_id {
    uint64_t pid;
    uint64_t namespace; /* in which `pid` holds; 0 if that is the user's, here or on its host */
    bool is_translated; /* it is the id on the user's own host of a process in a container */
};

struct rank {
    int number;
    enum rank_state state;
    const struct host *host; /* NULL if missing */
    const char *program;     /* its path; NULL if missing */
    uint64_t pid;            /* as recorded */
    struct process_id process;
    int thread_count;   /* at least 1; a thread that has exited passes its number on */
    nanos begin, end;   /* they enclose its events */
    nanos last_record;  /* of its own, or its last sample; a dead rank's `end` may be later */
    nanos kept_from;    /* with OMITTED_OLD, where its kept span begins; otherwise 0 */
    nanos finalized;    /* if it is finished: when MPI_Finalize had returned, event or not */
    unsigned omissions; /* enum omission, without LIMITED_ANY */
    unsigned limits;    /* the bits of LIMITED_ANY, which cost no event */
    int write_errno;    /* behind OMITTED_WRITE_FAILED, if known */
    unsigned counters;  /* a bit for each of the run's that it read; the others stay 0 */
    unsigned format;    /* the version of its files */
    /* Reading its events can set the first. A pass asks that only of the rank that it is reading,
     * since another worker may or may not have got so far. */
    bool damaged, damaged_when_opened;
    bool has_gap;   /* it has events after some that are, or may be, lost to damage */
    GArray *totals; /* struct call_total */
    struct sampling sampling;
    struct source *source; /* the reader's own; NULL if missing */
};

static inline void rank_note_omissions(struct rank *rank, uint64_t omissions)
{
    rank->omissions |= (unsigned)omissions & ~(unsigned)LIMITED_ANY;
    rank->limits |= (unsigned)omissions & LIMITED_ANY;
}

/* Some of its calls are not among its events, so they cannot be counted off against another's.
 * Those that were dropped can. */
static inline bool rank_is_lossy(const struct rank *rank)
{
    return rank->state == RANK_MISSING || rank->omissions & ~(unsigned)OMITTED_OLD || rank->damaged;
}

/* A thread that could have run but had no core for so much of a time may be slow anywhere for that.
 */
static inline bool lacks_core(nanos off_core, nanos time)
{
    const nanos noted_fraction = 10;
    return off_core > time / noted_fraction;
}

static inline bool rank_lacks_core(const struct rank *rank)
{
    return lacks_core(rank->sampling.off_core, rank->sampling.time);
}

/* How well the clocks of different hosts agree. Ranks on one host always do. */
struct alignment {
    uint32_t clocks; /* with one, all the rest is 0 */
    uint32_t loose;  /* those that nothing ties to the first from both sides */
    /* How far any of the others may be off from the first: the median where hosts communicate, and
     * the most anywhere. It assumes that no clock's rate strays from its fit by over 100 ppm,
     * unless the run shows that one does. */
    nanos typical, worst;
    uint64_t broken;   /* messages and collectives that still end before they began */
    bool contradicted; /* no clocks could keep them all */
    int passes;        /* over all events, that this took */
};

struct run {
    char *path;         /* its folder, without a trailing slash, or its pack */
    const char *folder; /* where reports and traces go by default */
    const char *mpi;
    const char *batch_job; /* the scheduler's id of the job, or NULL */
    uint64_t realtime;     /* of time 0, in nanoseconds since 1970 */
    nanos end;             /* of the last event */
    /* Where the first and the last of the ranks' kept spans begin; 0 if nothing was dropped. */
    nanos kept_from, all_kept_from;
    uint64_t opened; /* like `realtime`: each rank was looked at after this */
    uint64_t alive;  /* like `realtime`: the job is known to have run until then; or 0 */
    uint64_t raw_bytes, fingerprint;
    /* Each process had a world of its own. They are numbered as by their launcher, and the world of
     * each is `self`. */
    bool is_task_farm;
    struct alignment alignment;
    int rank_count;
    struct rank *ranks;
    GPtrArray *functions, *modules, *sites, *texts, *groups, *comms, *windows, *files, *hosts;
    GPtrArray *clocks, *sampled_code, *core_sets;
    GPtrArray *counters; /* struct text: the names, in the order of every event's counters */
    const struct comm *world, *self;
    const struct window *all_pes;           /* OpenSHMEM's symmetric memory; or NULL */
    const struct module *symmetric_program; /* whose variables OpenSHMEM reaches; or NULL */
    struct run_private *private_;
};

/* A part of a run. */
struct cut {
    nanos from, to;    /* `to` may be past the run's end */
    const bool *ranks; /* which to keep; NULL for all */
};

static inline bool cut_keeps(const struct cut *cut, int rank)
{
    return !cut->ranks || cut->ranks[rank];
}

#define RUN_ERROR g_quark_from_static_string("mpitrace-run")

/* engine_open() opens one. */
void run_close(struct run *run);

/* A sentence for the user, for g_free(); NULL if there is only one clock. */
char *run_describe_alignment(const struct run *run);

/* One line for each damaged file: its name, what is wrong and what is lost. Reading events can add
 * to it, so ask at the end. The run owns the list. */
const GPtrArray *run_damage(const struct run *run);

/* The first of those lines, and then one that counts the rest. Free with g_strfreev(). */
char **run_describe_damage(const struct run *run);

/* A hash of the raw data as it was when the run was opened, and of mpitrace's version: the key to
 * what is derived from the run and kept with it. It is 0 while any rank runs. */
static inline uint64_t run_fingerprint(const struct run *run)
{
    return run->fingerprint;
}

/* How many bytes one pass over the events reads. */
uint64_t run_event_bytes(const struct run *run);
uint64_t rank_event_bytes(const struct rank *rank);

/* How long the tracer took to write those of a thread's events that it has dropped since. */
nanos rank_dropped_writing(const struct rank *rank, int thread);

/* The name of the first traced rank's program or Python script, without its folder; or NULL. */
const char *run_program(const struct run *run);

/* Those of all ranks together. */
unsigned run_omissions(const struct run *run);

bool run_has_rank_in(const struct run *run, enum rank_state state);

/* Some rank is dead or still runs. */
bool run_is_unfinished(const struct run *run);

/* Every rank finalized MPI, and no rank or event is missing. Ask after reading the events. */
bool run_is_complete(const struct run *run);

/* Why the run is not complete, and which limits it hit, in sentences for the user. `cut` is NULL
 * for the whole run. Free with g_strfreev(). */
char **run_gaps(const struct run *run, const struct cut *cut);

/* Like run_gaps(), but silent on ranks that are running or dead. */
char **run_gaps_in_recording(const struct run *run);

/* A sentence on a launch that did not make one MPI job of the processes, or NULL; for g_free(). */
char *run_describe_launch(const struct run *run);

/* A sentence on regions that the program did not end in order, or NULL. Ask after reading the
 * events, and free it with g_free(). */
char *run_unbalanced(const struct run *run);

#endif
