/* Writes plain values as bytes and reads them back, for the states that workers merge and that a
 * run keeps. Only the same build of mpitrace reads them, so they are stored as they lie in memory
 * and must hold ids, not pointers. */
#ifndef BASE_BYTES_H
#define BASE_BYTES_H

#include <glib.h>
#include <string.h>

struct byte_reader {
    const guint8 *at, *end;
};

static inline struct byte_reader bytes_read(const void *bytes, size_t size)
{
    return (struct byte_reader){bytes, size ? (const guint8 *)bytes + size : bytes};
}

static inline void bytes_put(GByteArray *out, const void *value, size_t size)
{
    g_byte_array_append(out, value, (guint)size);
}

static inline void bytes_get(struct byte_reader *in, void *value, size_t size)
{
    g_assert(size <= (size_t)(in->end - in->at));
    if (!size)
        return;
    memcpy(value, in->at, size);
    in->at += size;
}

static inline void bytes_put_number(GByteArray *out, guint64 number)
{
    bytes_put(out, &number, sizeof number);
}

static inline guint64 bytes_get_number(struct byte_reader *in)
{
    guint64 number;
    bytes_get(in, &number, sizeof number);
    return number;
}

/* Adds an array of numbers that bytes_put() wrote to `sums`. */
static inline void bytes_add_numbers(struct byte_reader *in, guint64 *sums, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sums[i] += bytes_get_number(in);
}

static inline void bytes_put_array(GByteArray *out, GArray *array)
{
    bytes_put_number(out, array->len);
    bytes_put(out, array->data, (size_t)array->len * g_array_get_element_size(array));
}

/* Appends the elements that bytes_put_array() wrote. */
static inline void bytes_get_array(struct byte_reader *in, GArray *array)
{
    guint count = (guint)bytes_get_number(in);
    g_array_append_vals(array, in->at, count);
    in->at += (size_t)count * g_array_get_element_size(array);
}

#endif
