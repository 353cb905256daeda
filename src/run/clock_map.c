#include "run/clock_map.h"

#include <string.h>

static uint64_t slope_between(const struct knot *from, const struct knot *to)
{
    unsigned __int128 slope =
        ((unsigned __int128)(to->common - from->common) << RATE_BITS) / (to->own - from->own);
    return slope < UINT64_MAX ? (uint64_t)slope : UINT64_MAX;
}

struct clock_map *clock_map_new(const struct knot *knots, uint32_t count)
{
    size_t size = count * (sizeof *knots + sizeof(uint64_t)) + (count + 1) * sizeof(uint32_t);
    struct clock_map *map = g_malloc0(sizeof *map + size);
    map->count = count;
    memcpy(map->knots, knots, count * sizeof *knots);
    map->slopes = (uint64_t *)(map->knots + count);
    map->buckets = (uint32_t *)(map->slopes + count);
    for (uint32_t i = 0; i < count; i++)
        map->slopes[i] =
            i + 1 < count ? slope_between(&knots[i], &knots[i + 1]) : (uint64_t)1 << RATE_BITS;
    while (knots[count - 1].own >> map->shift >= count)
        map->shift++;
    for (uint32_t bucket = 0, knot = 0; bucket <= count; bucket++) {
        while (knot + 1 < count && knots[knot + 1].own <= (nanos)bucket << map->shift)
            knot++;
        map->buckets[bucket] = knot;
    }
    return map;
}

int64_t clock_map_apply(const struct clock_map *map, nanos own)
{
    if (!map)
        return (int64_t)own;
    uint64_t bucket = MIN(own >> map->shift, map->count - 1);
    uint32_t low = map->buckets[bucket];
    for (uint32_t high = map->buckets[bucket + 1]; low < high;) {
        uint32_t middle = high - (high - low) / 2;
        if (map->knots[middle].own <= own)
            low = middle;
        else
            high = middle - 1;
    }
    const struct knot *knot = &map->knots[low];
    return knot->common +
           (int64_t)((unsigned __int128)(own - knot->own) * map->slopes[low] >> RATE_BITS);
}

/* Between the knots of both maps the difference is a line, but for the rounding of each. */
void clock_map_compare(const struct clock_map *from, const struct clock_map *to,
                       struct shifts *shifts)
{
    const int64_t rounding = 2;
    for (uint32_t i = 0; i < from->count + to->count; i++) {
        nanos knot = i < from->count ? from->knots[i].own : to->knots[i - from->count].own;
        for (nanos own = knot - (knot > 0); own <= knot; own++) {
            int64_t shift = clock_map_apply(to, own) - clock_map_apply(from, own);
            shifts->least = MIN(shifts->least, shift - rounding);
            shifts->most = MAX(shifts->most, shift + rounding);
        }
    }
}
