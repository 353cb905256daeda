/* Draws a comparison as SVG. Widths are percentages, so a plot fits any page and its text keeps its
 * size. Colours come from classes of the style sheet. */
#ifndef STATS_COMPARE_PLOTS_H
#define STATS_COMPARE_PLOTS_H

#include "stats/compare/comparison.h"

/* Appends any text so that it stays text in an element or an attribute. */
void html_append(GString *out, const char *text);

/* A bar for each run, of the parts of its run time. A scaling series has its speed-up above those,
 * or under weak scaling its run time. */
void plot_times(GString *out, const struct comparison *comparison);

/* The efficiency and its factors, over the number of ranks or from run to run. */
void plot_efficiencies(GString *out, const struct comparison *comparison);

/* A bar to the left or the right of the middle. `share` is from -1 to 1. */
void plot_change(GString *out, double share);

#endif
