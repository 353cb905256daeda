/* What the files of the store share. Whoever calls a function below holds its lock. */
#ifndef TRACER_STORE_STATE_H
#define TRACER_STORE_STATE_H

#include <pthread.h>

#include "tracer/file.h"
#include "tracer/store.h"

struct store {
    pthread_mutex_t lock;
    struct file events;
    _Atomic uint64_t kept_size; /* 0 if all events are kept */
    uint64_t job_key;
    int launcher_rank;
    bool closed;    /* the last chunk is a CLOSE */
    bool in_memory; /* some buffer is not in the live file */
    bool finalized; /* the first buffer has a copy for readers, which it may lose */
    uint32_t buffer_count;
    struct live *buffers[MAX_THREADS];
};

extern struct store store;

/* Whether so many bytes leave the disk space to copy every buffer to the events file at the end. */
bool store_leaves_room_to_finish(uint64_t size);

/* Writes `process`, and then what has been held so far. Returns 0 or an errno value. */
int append_first_chunks(struct process_definition *process);

/* Writes the held chunks, with a fresh anchor. */
bool append_held(void);
void append_forget_held(void);

/* Each of these stops the recording of events for good, and says so once a job. */
void trouble_stop_at_error(int error);
void trouble_stop_at_disk_limit(void);
void trouble_stop_at_kept_size(void);

/* These stop nothing. */
void trouble_note_errno(int error);
void trouble_tell(const char *action, const char *reason, const char *outcome);
void trouble_tell_loss(void);

#endif
