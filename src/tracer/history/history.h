/* Follows a rank's records while it runs, so that old ones can be dropped.
 *
 * It keeps what a reader would have learnt from them: their totals, the rank's places in the order
 * of messages and collectives, and all that is still open. A checkpoint hands that to the reader as
 * if the rank had been paused until then. The caller takes turns. */
#ifndef TRACER_HISTORY_HISTORY_H
#define TRACER_HISTORY_HISTORY_H

#include "format/definitions.h"

struct history;

/* Returns NULL if there is no memory. `functions` must outlive the history. */
struct history *history_new(const struct function_info *functions, size_t count);

/* Each definition must be given before any record that refers to it. An object that is created gets
 * its `identity` here. */
void history_add_group(struct history *history, const struct group_definition *group);
void history_add_object(struct history *history, struct object_definition *change);

/* Shows the records that thread `number` has in its current chunk so far. They must stay in place.
 */
void history_show(struct history *history, uint32_t number, struct bytes records);

/* Follows the records of all threads in order of time, up to the time `until`. */
void history_follow(struct history *history, uint64_t until);

/* The thread's current chunk has been followed to its end, and its next one begins. */
void history_end_chunk(struct history *history, uint32_t number);

/* Some records cannot be followed, so there will be no more checkpoints. */
void history_give_up(struct history *history);

/* Gives `put` the chunks that stand for all that has been followed. `thread` is the caller's, all
 * of whose records have been followed. False if there can be no checkpoint, or `put` failed. */
bool history_checkpoint(struct history *history, uint32_t thread,
                        bool (*put)(enum chunk_type type, uint32_t thread, const void *definition));

#endif
