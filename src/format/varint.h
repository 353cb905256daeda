/* Variable-length integers (LEB128): the unit that every record is made of. */
#ifndef FORMAT_VARINT_H
#define FORMAT_VARINT_H

#include <stdint.h>

#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
/* For the few functions on the way of every call, whose arguments are mostly constants. */
#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum {
    VARINT_MAX = 10
};

/* Writes at most VARINT_MAX bytes and returns the position after them. */
ALWAYS_INLINE uint8_t *varint_put(uint8_t *at, uint64_t value)
{
    if (value < 0x80) {
        at[0] = (uint8_t)value;
        return at + 1;
    }
    if (likely(value < 0x4000)) {
        at[0] = (uint8_t)(value | 0x80);
        at[1] = (uint8_t)(value >> 7);
        return at + 2;
    }
    do {
        *at++ = (uint8_t)(value | 0x80);
        value >>= 7;
    } while (value >= 0x80);
    at[0] = (uint8_t)value;
    return at + 1;
}

/* Reads at most VARINT_MAX bytes, which must be readable, and advances *at past them. */
ALWAYS_INLINE uint64_t varint_get(const uint8_t **at)
{
    uint64_t value = *(*at)++;
    if (value < 0x80)
        return value;
    value &= 0x7f;
#pragma GCC unroll 2
    for (unsigned shift = 7; shift < 64; shift += 7) {
        uint8_t byte = *(*at)++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

/* Maps signed to unsigned so that small magnitudes stay small: 0, -1, 1, -2 become 0, 1, 2, 3. */
ALWAYS_INLINE uint64_t zigzag(int64_t value)
{
    return ((uint64_t)value << 1) ^ (0 - ((uint64_t)value >> 63));
}

ALWAYS_INLINE int64_t unzigzag(uint64_t value)
{
    return (int64_t)((value >> 1) ^ (0 - (value & 1)));
}

/* Writes `value` as its difference from *base, wrapping around, and makes it the new base. */
ALWAYS_INLINE uint8_t *delta_put(uint8_t *at, int64_t *base, int64_t value)
{
    uint64_t difference = (uint64_t)value - (uint64_t)*base;
    *base = value;
    return varint_put(at, zigzag((int64_t)difference));
}

ALWAYS_INLINE void delta_get(const uint8_t **at, int64_t *base)
{
    *base = (int64_t)((uint64_t)*base + (uint64_t)unzigzag(varint_get(at)));
}

#endif
