/* The rare facts that events refer to. Each is a chunk of its own, stored when it becomes true,
 * so that it holds whatever happens to the events around it. */
#ifndef FORMAT_DEFINITIONS_H
#define FORMAT_DEFINITIONS_H

#include "format/chunk.h"
#include "format/vocabulary.h"

enum {
    MAX_CALLERS = 32, /* frames that every call can be given */
    MAX_FRAMES = 64,  /* of a site */
    MAX_COUNTERS = 8,
    MAX_TOTALS = 2048
};

struct bytes {
    const uint8_t *data;
    uint64_t size;
};

/* One moment on three clocks. The last two count nanoseconds. */
struct anchor_definition {
    uint64_t ticks, monotonic, realtime;
};

/* The first chunk of every file. */
struct process_definition {
    uint64_t job;       /* the same on every rank of one job */
    int64_t rank, size; /* as the launcher has them; a WORLD chunk overrides both */
    uint64_t pid;
    const char *host, *boot_id, *program, *mpi, *tracer;
    uint64_t cycle_counter; /* 1: ticks are its cycles; 0: CLOCK_MONOTONIC's nanoseconds */
    uint64_t locked;        /* 1: the process holds a record lock on this file while it lives */
    struct anchor_definition origin; /* before every event */

    /* Format 1 ends here. This flag is not stored: to decode that format, set it. */
    bool is_format_1;
    const char *launcher;   /* in words; empty if none was recognised */
    uint64_t local_size;    /* how many ranks the launcher started on this host; 0: not known */
    uint64_t pid_namespace; /* the inode of the one in which `pid` holds; 0: not known */
    const char *batch_job;  /* the scheduler's id of the job; empty outside one */
};

struct functions_definition {
    uint64_t count;
    struct function_info *list; /* to decode, point this at MAX_FUNCTIONS entries */
};

struct world_definition {
    int64_t rank, size;
};

/* Modules, sites, texts and groups each count from 1 within a rank; 0 is "unknown". */
struct module_definition {
    uint64_t id;
    const char *path;
    struct bytes build_id;
};

/* A line of a script, such as Python's. Lines count from 1 too. */
struct line_definition {
    uint64_t id, number;
    const char *file, *function;
};

/* A frame with this for its module has the id of a line for its address. */
#define MODULE_SCRIPT UINT32_MAX

struct frame_definition {
    uint64_t module;
    uint64_t address; /* the return address, less the module's load bias */
};

struct site_definition {
    uint64_t id, depth;
    struct frame_definition frames[MAX_FRAMES]; /* the innermost first */
};

struct text_definition {
    uint64_t id;
    const char *text;
};

struct group_definition {
    uint64_t id, size;
    struct bytes members; /* see members_encode() */
};

enum object_kind {
    OBJECT_COMM,
    OBJECT_WINDOW,
    OBJECT_FILE,
    OBJECT_KIND_COUNT
};

enum object_change {
    OBJECT_WORLD,
    OBJECT_SELF,
    OBJECT_DERIVED,    /* made by every rank of `parent`, with new members */
    OBJECT_COPIED,     /* likewise, with the members of `parent`: duplicates, windows and files */
    OBJECT_BY_MEMBERS, /* made by its members alone, who gave the same `tag` */
    OBJECT_NAMED,
    OBJECT_FREED,
    OBJECT_CHANGE_COUNT
};

/* From `time` on, `handle` means a new communicator, window or file, or nothing, or has a name. */
struct object_definition {
    uint64_t kind, change, handle, time;
    uint64_t parent;        /* a communicator's handle, or 0 */
    uint64_t group, remote; /* the members; `remote` for an intercommunicator only */
    int64_t rank;           /* this process's, in `group` */
    uint64_t tag;
    uint64_t flavor; /* a window's enum variant; a file's enum file_mode */
    uint64_t size, unit;
    const char *name;
    uint64_t identity; /* under MPITRACE_KEEP_LAST, the same on all its ranks; otherwise 0 */
};

struct counters_definition {
    uint64_t count;
    const char *names[MAX_COUNTERS];
};

/* Calls that were counted instead of being written as events. A call is one or the other. */
struct total {
    uint32_t function, site;
    int64_t peer; /* a world rank, or a PEER_ value */
    uint64_t count, ticks;
    struct traffic traffic;
};

/* Why calls other than local queries are in the totals. */
enum omission {
    OMITTED_SUMMARY = 1,
    OMITTED_FILTER = 2,
    OMITTED_PAUSE = 4,
    OMITTED_MAX_SIZE = 8,
    OMITTED_WRITE_FAILED = 16,
    OMITTED_THREADS = 32,     /* a thread could get no buffer: its calls were not even counted */
    OMITTED_EARLY_MARKS = 64, /* there was no room for all that came before MPI_Init */
    /* With OMITTED_FILTER: it left some of these out, so the rest cannot be counted off. */
    OMITTED_SENDS = 128,
    OMITTED_RECEIVES = 256,
    OMITTED_DISK_LIMIT = 512, /* the rank had used its part of the run's disk space */
    OMITTED_BYPASS = 1024,    /* calls went past the tracer, and were not even counted */
    OMITTED_FUNCTIONS = 2048, /* a thread's totals had no room for more functions */
    OMITTED_OLD = 1 << 19,    /* its older events were dropped; only a reader sets this */
    /* Events stop before the rank does. */
    OMITTED_TAIL = OMITTED_MAX_SIZE | OMITTED_WRITE_FAILED | OMITTED_DISK_LIMIT,
    /* Fixed limits that cost detail, but no call and no byte. They are above all other bits. */
    LIMITED_PEERS = 1 << 20,       /* totals were summed without their peer */
    LIMITED_SITES = 1 << 21,       /* totals were summed without their site */
    LIMITED_DEPTH = 1 << 22,       /* a call was closed early, as MAX_DEPTH calls were open */
    LIMITED_DEFINITIONS = 1 << 23, /* objects were no longer defined, after events had stopped */
    LIMITED_NAMES = 1 << 24,       /* new texts were not defined, to stay within the kept size */
    LIMITED_ANY =
        LIMITED_PEERS | LIMITED_SITES | LIMITED_DEPTH | LIMITED_DEFINITIONS | LIMITED_NAMES,
};

/* One thread's, since it began: the latest replaces the others. */
struct totals_definition {
    uint64_t count;
    struct total *list; /* to decode, point this at MAX_TOTALS entries */
};

/* MPI is finalized. As a file's last chunk, it says that the file holds everything. */
struct close_definition {
    uint64_t omissions;
    uint64_t write_errno; /* of the first write that failed, or 0 */
};

/* The bytes behind OMITTED_MAX_SIZE, or 0, and behind OMITTED_DISK_LIMIT. */
struct limits_definition {
    uint64_t rank_size, run_size;
    uint64_t kept_size; /* of MPITRACE_KEEP_LAST, or 0 if the rank has no parts */
};

/* Stands for OMITTED_BYPASS. */
struct bypass_definition {
    const char *object; /* the file name of the library or program whose calls are missing */
};

/* Where a PE has its symmetric memory. The latest replaces the others. */
struct symmetric_definition {
    uint64_t module, bias; /* of the program */
    uint64_t begin, end;   /* of its variables */
    uint64_t heap;         /* the first block that was allocated, or 0 */
};

/* A thread's buffer lost its contents while the rank ran: its records, and its totals so far. */
struct loss_definition {
    uint64_t sequence;    /* of the thread's next event chunk */
    uint64_t nanoseconds; /* for which the buffer had been filling */
};

/* The first chunk of a part. The others of its checkpoint follow: they stand for all earlier parts,
 * and count only if those are gone. */
struct part_definition {
    uint64_t job, pid;        /* as in the process chunk */
    uint64_t number;          /* from 0 */
    uint64_t offset;          /* bytes before it, in the live file's way of counting */
    uint64_t checkpoint_size; /* after this chunk */
    uint64_t events_size;     /* what the events file held by then */
    uint64_t kept_size;       /* the limit for that file and all parts */
};

/* In a checkpoint, what a thread's dropped records leave behind. */
struct dropped_definition {
    uint64_t time;             /* of the rank's last dropped record */
    uint64_t sequence, offset; /* of the chunk, and within it, where the thread goes on */
    uint64_t writing;          /* ticks of its write-outs */
    struct bytes records;      /* they come before that */
};

/* How a rank is sampled. The latest replaces the others. */
struct sampler_definition {
    uint64_t rate;    /* that was asked for, in samples a second; 0 for none */
    uint64_t refusal; /* the errno value with which the kernel refused to sample a thread, or 0 */
    int64_t paranoia; /* kernel.perf_event_paranoid, if it refused */
    uint64_t cores;   /* that the host has online */
};

/* A task is any thread of the process, whether it calls MPI or not. Task 0 is the one that started
 * MPI, and a task that exits passes its number on. */
struct affinity_definition {
    uint64_t task;
    struct bytes cores; /* that it may run on: a bit for each, from the lowest of the first byte */
};

enum task_flag {
    TASK_SAMPLED = 1,
    TASK_OF_MPI = 2, /* MPI made it while it started */
};

/* What one task did during an interval. */
struct task_times {
    uint64_t task, flags;
    uint64_t thread;            /* 1 + its number as a thread that calls MPI, or 0 */
    uint64_t on_core, off_core; /* microseconds; the latter are those in which it could have run */
};

struct raw_sample {
    uint64_t ticks;
    uint64_t row;             /* the index of its task's times */
    uint64_t module, address; /* of the instruction, less the module's load bias */
};

/* One interval of all tasks that ran in it. To decode, point each list at samples_room() entries.
 */
struct samples_definition {
    uint64_t begin, end; /* ticks */
    uint64_t period;     /* the nanoseconds on a core that one sample stands for */
    uint64_t unseen;     /* microseconds on a core of tasks that came and went between two looks */
    uint64_t row_count, sample_count;
    struct task_times *rows;
    struct raw_sample *samples; /* in order of time, and none before `begin` */
};

/* How many rows, and how many samples, a payload of this size may claim to have. */
static inline size_t samples_room(size_t size)
{
    return size / 4;
}

/* Encodes the struct that belongs to `type` and returns its size. With no `payload`, only that. */
size_t definition_encode(enum chunk_type type, const void *definition, uint8_t *payload);

/* False if the payload is malformed. Strings and bytes point into it. */
bool definition_decode(enum chunk_type type, void *definition, const uint8_t *payload, size_t size);

/* Stores world ranks as runs of (first, stride, count), so that regular groups of any size take a
 * few bytes. Returns the size; with no `out`, only that. */
size_t members_encode(const int *members, size_t count, uint8_t *out);

/* The member at `place`, or PEER_NONE if there is none. */
int members_find(struct bytes encoded, uint64_t place);

/* False unless `encoded` holds exactly `count` members. */
bool members_decode(struct bytes encoded, int *members, size_t count);

#endif
