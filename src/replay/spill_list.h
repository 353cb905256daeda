/* Operations that are put aside in a temporary file, at about a dozen bytes each. The process
 * has one such file, made in $TMPDIR when it is first needed, and any thread may use it. */
#ifndef REPLAY_SPILL_LIST_H
#define REPLAY_SPILL_LIST_H

#include "replay/event.h"

/* A list keeps operations in the order in which they were added. Its latest block stays in
 * memory, and so does any that the file has no room for. */
struct spill_list *spill_list_new(void);
void spill_list_free(struct spill_list *list);
void spill_list_add(struct spill_list *list, const struct operation *operation);

/* Adds all of `other`, in no certain order, and frees that. */
void spill_list_join(struct spill_list *list, struct spill_list *other);

/* The list must not change until the reader is freed with g_free(). */
struct spill_list_reader *spill_list_read(const struct spill_list *list);

/* Gives the next `most` operations or fewer, and returns how many: 0 after the last. -1, with errno
 * set, if the file cannot be read. */
int spill_list_next(struct spill_list_reader *reader, struct operation *operations, int most);

/* How large the file has grown. Blocks of freed lists are used again. */
uint64_t spill_file_size(void);

#endif
