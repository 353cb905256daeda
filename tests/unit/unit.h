/* What every unit test needs: cmocka, and random numbers that are the same in each run. */
#ifndef UNIT_UNIT_H
#define UNIT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* Each test starts from the same seed, whatever ran before it. */
#define SEEDED(test) cmocka_unit_test_setup(test, seed)
#define TEST(name) static void name(void **state __attribute__((unused)))
#define LENGTH(array) (sizeof(array) / sizeof *(array))

static inline int seed(void **state __attribute__((unused)))
{
    srand48(1);
    return 0;
}

static inline uint64_t random_bits(void)
{
    uint64_t high = (uint32_t)mrand48();
    return high << 32 | (uint32_t)mrand48();
}

static inline uint64_t random_below(uint64_t limit)
{
    return random_bits() % limit;
}

/* Every length in bits is as likely as any other. */
static inline uint64_t random_number(void)
{
    uint64_t bits = random_bits();
    return bits >> random_below(64);
}

static inline int64_t random_integer(void)
{
    uint64_t number = random_number();
    return (int64_t)(random_below(2) ? number : ~number);
}

static inline void random_fill(uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)mrand48();
}

#endif
