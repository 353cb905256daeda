/* MPITRACE_KEEP_LAST. The history follows each buffer before it is written out, and a new part
 * begins with its checkpoint when the newest is full. A call itself pays nothing.
 *
 * Except for the first two, these are for a caller who keeps all buffers from being written out. */
#ifndef TRACER_KEEP_LAST_H
#define TRACER_KEEP_LAST_H

#include "tracer/recorder.h"

/* Call it before the first recorder is made. */
void keep_last_setup(uint64_t size, size_t function_count);
bool keep_last_is_on(void);

void keep_last_add_recorder(const struct recorder *recorder);

/* How many bytes of records a buffer may take, so that all are a small share of the size. */
size_t keep_last_buffer_size(void);

/* These bracket the write-out of the caller's own buffer, the second only if that succeeded. */
void keep_last_before_write_out(const struct recorder *own);
void keep_last_after_write_out(const struct recorder *own);

/* Some records are lost, so the older ones must stay. */
void keep_last_note_loss(void);

/* Like store_define(), for an object or a group. */
bool keep_last_define(enum chunk_type type, const void *definition);

#endif
