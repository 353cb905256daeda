/* Keeps the earliest of several readers' next events on top. Ties go by rank and thread. */
#ifndef BASE_HEAP_H
#define BASE_HEAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct head {
    uint64_t time;
    size_t reader; /* its number */
    const void *next;
};

struct heap {
    struct head *heads;
    size_t count;
};

static inline bool head_is_before(const struct head *a, const struct head *b)
{
    return a->time != b->time ? a->time < b->time : a->reader < b->reader;
}

/* There must be room. */
static inline void heap_push(struct heap *heap, struct head head)
{
    size_t at = heap->count++;
    for (; at && head_is_before(&head, &heap->heads[(at - 1) / 2]); at = (at - 1) / 2)
        heap->heads[at] = heap->heads[(at - 1) / 2];
    heap->heads[at] = head;
}

/* Moves the top reader on to `next`, or removes it if that is NULL. */
static inline void heap_advance(struct heap *heap, const void *next, uint64_t time)
{
    struct head *heads = heap->heads;
    struct head head = next ? (struct head){time, heads[0].reader, next} : heads[--heap->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        child += child + 1 < heap->count && head_is_before(&heads[child + 1], &heads[child]);
        if (!head_is_before(&heads[child], &head))
            break;
        heads[at] = heads[child];
    }
    heads[at] = head;
}

#endif
