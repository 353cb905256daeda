/* Sorts and searches arrays whose elements begin with a number of 64 bits. */
#ifndef BASE_SORTED_H
#define BASE_SORTED_H

#include <glib.h>
#include <stdint.h>
#include <string.h>

static inline int sorted_compare(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* Sorts an array of any elements, and keeps one of those that are equal. */
static inline void sort_unique(GArray *array, GCompareFunc compare)
{
    g_array_sort(array, compare);
    size_t size = g_array_get_element_size(array);
    guint kept = MIN(array->len, 1);
    for (guint i = 1; i < array->len; i++)
        if (compare(array->data + i * size, array->data + (kept - 1) * size))
            memmove(array->data + kept++ * size, array->data + i * size, size);
    g_array_set_size(array, kept);
}

/* The index of the first element whose number is at least `number`, or else `count`. */
static inline size_t sorted_search(const void *elements, size_t count, size_t size, uint64_t number)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (sorted_compare((const char *)elements + middle * size, &number) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

#endif
