#include "run/clock_map.h"

static uint64_t slope_between(const struct knot *from, const struct knot *to)
{
    unsigned __int128 slope =
        ((unsigned __int128)(to->common - from->common) << RATE_BITS) / (to->own - from->own);
    return slope < UINT64_MAX ? (uint64_t)slope : UINT64_MAX;
}

struct clock_map *clock_map_new(const struct knot *knots, uint32_t count)
{
    struct clock_map *map = g_new(struct clock_map, 1);
    *map = (struct clock_map){.count = count,
                              .knots = copy_of(knots, count * sizeof *knots),
                              .slopes = g_new(uint64_t, count),
                              .buckets = g_new(uint32_t, count + 1)};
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

void clock_map_free(struct clock_map *map)
{
    if (!map)
        return;
    g_free(map->knots);
    g_free(map->slopes);
    g_free(map->buckets);
    g_free(map);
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
