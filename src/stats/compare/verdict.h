/* Says in sentences what a comparison shows. */
#ifndef STATS_COMPARE_VERDICT_H
#define STATS_COMPARE_VERDICT_H

#include "stats/compare/comparison.h"

/* The main sentence comes first. Free with g_strfreev(). */
char **verdict_of(const struct comparison *comparison);

/* The factor that falls most from the first size to the last; FIGURES if none falls much. */
enum figure limiting_factor(const struct comparison *comparison);

#endif
