/* The halves and edges that are on their way to other ranks.
 *
 * Mail is addressed to a block of neighbouring ranks. A worker has whole blocks, and blocks depend
 * on the run alone. So a block gets its mail in the same order however many workers there are, and
 * finds the state of its few ranks in the processor's cache while it reads. */
#ifndef SYNC_MAIL_H
#define SYNC_MAIL_H

#include <stdalign.h>
#include <stdbool.h>

#include "base/table.h"

enum {
    PAGE_BYTES = 2 << 10,
    USUAL_BLOCKS = 1024,
    LARGEST_BLOCK_BITS = 6
};

/* A block has 2^bits ranks. */
static inline int block_bits(int ranks)
{
    int bits = 0;
    while (bits < LARGEST_BLOCK_BITS && (ranks - 1) >> bits >= USUAL_BLOCKS)
        bits++;
    return bits;
}

static inline int block_count(int ranks)
{
    return ((ranks - 1) >> block_bits(ranks)) + 1;
}

/* Whole records, back to back. */
struct page {
    struct page *next;
    size_t size;
    alignas(max_align_t) char bytes[PAGE_BYTES];
};

struct mailbox {
    struct page *first, *last;
};

/* One sender's mailboxes, by the block that they are for. It starts zeroed but for those. */
struct mail {
    struct mailbox *boxes;
    int box_count;
    struct pool pages;
};

/* Returns room for a record of at most PAGE_BYTES, which is not cleared. */
static inline void *mail_add(struct mail *mail, int box_number, size_t size)
{
    struct mailbox *box = &mail->boxes[box_number];
    if (!box->last || box->last->size + size > PAGE_BYTES) {
        struct page *page = pool_take(&mail->pages, sizeof *page);
        page->next = NULL;
        page->size = 0;
        *(box->last ? &box->last->next : &box->first) = page;
        box->last = page;
    }
    box->last->size += size;
    return box->last->bytes + box->last->size - size;
}

static inline void mail_clear(struct mail *mail)
{
    for (struct mailbox *box = mail->boxes; box < mail->boxes + mail->box_count; box++) {
        for (struct page *page = box->first, *next; page; page = next) {
            next = page->next;
            pool_give(&mail->pages, page);
        }
        box->first = box->last = NULL;
    }
}

#endif
