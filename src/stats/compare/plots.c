#include "stats/compare/plots.h"

#include <math.h>

#include "replay/describe.h"

/* These are in pixels, but for the first. */
enum {
    MOST_TICKS = 6,
    PLOT_HEIGHT = 220,
    BAR_HEIGHT = 22,
};

/* Labels of sizes that are closer than this many percent of the width would overlap. */
#define CLOSEST_LABELS 9

struct series {
    enum figure figure;
    const char *name, *class;
};

struct axis {
    double top, step; /* a step of 0 is for powers of two, on a logarithmic axis */
    double bottom;
    double scale; /* from a value to its label */
    const char *unit;
};

void html_append(GString *out, const char *text)
{
    g_autoptr(GString) printable = g_string_new(NULL);
    text_append(printable, text);
    g_autofree char *escaped = g_markup_escape_text(printable->str, -1);
    g_string_append(out, escaped);
}

static void legend_append(GString *out, const struct series *series, size_t count)
{
    g_string_append(out, "<p class=\"legend\">");
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(out, "<span><span class=\"swatch %s\"></span>%s</span>",
                               series[i].class, series[i].name);
    g_string_append(out, "</p>\n");
}

static double largest(const struct comparison *comparison, enum figure figure)
{
    double most = 0;
    for (guint i = 0; i < comparison->count; i++)
        most = fmax(most, comparison->runs[i]->figures[figure]);
    return most;
}

static void bars_append(GString *out, const struct comparison *comparison)
{
    static const struct series parts[] = {{FIGURE_COMPUTING, "computing", "computing"},
                                          {FIGURE_WAITING, "waiting", "waiting"},
                                          {FIGURE_MPI, "other time in MPI", "moving"},
                                          {FIGURE_OTHER, "other", "other"}};
    double longest = largest(comparison, FIGURE_TIME);
    g_string_append(out, "<div class=\"bars\">\n");
    for (guint i = 0; i < comparison->count; i++) {
        const double *figures = comparison->runs[i]->figures;
        html_append(g_string_append(out, "<span>"), comparison->headings[i]);
        g_string_append_printf(out, "</span><svg height=\"%d\" role=\"img\">", BAR_HEIGHT);
        double left = 0;
        for (const struct series *part = parts; part < parts + G_N_ELEMENTS(parts); part++) {
            double seconds = figures[part->figure];
            seconds -= part->figure == FIGURE_MPI ? fmax(figures[FIGURE_WAITING], 0) : 0;
            if (!(seconds > 0))
                continue;
            g_string_append_printf(out,
                                   "<rect class=\"%s\" x=\"%.2f%%\" width=\"%.2f%%\" "
                                   "height=\"100%%\"><title>%s: %.*f s</title></rect>",
                                   part->class, 100 * left / longest, 100 * seconds / longest,
                                   part->name, comparison->decimals, seconds);
            left += seconds;
        }
        g_string_append(out, "</svg><span class=\"total\">");
        if (!isnan(figures[FIGURE_TIME]))
            g_string_append_printf(out, "%.*f s", comparison->decimals, figures[FIGURE_TIME]);
        g_string_append(out, "</span>\n");
    }
    legend_append(g_string_append(out, "</div>\n"), parts, G_N_ELEMENTS(parts));
}

/* From 0, in steps of 1, 2 or 5 times a power of ten. */
static struct axis linear_axis(double most, double scale, const char *unit)
{
    most = most > 0 ? most : 1;
    double step = pow(10, floor(log10(most / MOST_TICKS)));
    for (int i = 0; most / step > MOST_TICKS; i++)
        step *= i == 1 ? 2.5 : 2;
    return (struct axis){step * ceil(most / step - 0.05), step, 0, scale, unit};
}

/* In percent. */
static double x_of(const struct comparison *comparison, guint run)
{
    if (!comparison->scaling)
        return 100 * (run + 0.5) / comparison->count;
    double first = comparison->first->ranks;
    return 100 * log2(comparison->runs[run]->ranks / first) / log2(comparison->last->ranks / first);
}

static double y_of(const struct axis *axis, double value)
{
    return PLOT_HEIGHT * (axis->step > 0
                              ? 1 - value / axis->top
                              : log2(axis->top / value) / log2(axis->top / axis->bottom));
}

static void rule_append(GString *out, const char *class, double y)
{
    g_string_append_printf(out, "<line class=\"%s\" x2=\"100%%\" y1=\"%.1f\" y2=\"%.1f\"/>", class,
                           y, y);
}

static void axes_append(GString *out, const struct comparison *comparison, const struct axis *axis)
{
    bool is_linear = axis->step > 0;
    int ticks = (int)lround(is_linear ? axis->top / axis->step : log2(axis->top / axis->bottom));
    for (int tick = 0; tick <= ticks; tick += 1 + ticks / (2 * MOST_TICKS)) {
        double value = is_linear ? tick * axis->step : ldexp(axis->bottom, tick);
        rule_append(out, "grid", y_of(axis, value));
        g_string_append_printf(out, "<text class=\"y\" x=\"-10\" y=\"%.1f\">%g%s</text>\n",
                               y_of(axis, value), axis->scale * value, axis->unit);
    }
    double labelled = -CLOSEST_LABELS;
    for (guint i = 0; i < comparison->count; i++) {
        double x = x_of(comparison, i);
        if (x - labelled < CLOSEST_LABELS)
            continue;
        labelled = x;
        g_string_append_printf(out, "<text x=\"%.2f%%\" y=\"%d\">", x, PLOT_HEIGHT + 20);
        if (comparison->scaling)
            g_string_append_printf(out, "%d", comparison->runs[i]->ranks);
        else
            html_append(out, comparison->headings[i]);
        g_string_append(out, "</text>");
    }
    if (comparison->scaling)
        g_string_append_printf(out, "<text x=\"50%%\" y=\"%d\">ranks</text>\n", PLOT_HEIGHT + 38);
}

static void series_append(GString *out, const struct comparison *comparison,
                          const struct axis *axis, const struct series *series)
{
    double last_x = NAN;
    double last_y = NAN;
    g_string_append_printf(out, "<g class=\"%s\">", series->class);
    for (guint i = 0; i < comparison->count; i++) {
        double value = comparison->runs[i]->figures[series->figure];
        if (isnan(value))
            continue;
        double x = x_of(comparison, i);
        double y = y_of(axis, value);
        if (!isnan(last_x))
            g_string_append_printf(out,
                                   "<line x1=\"%.2f%%\" y1=\"%.1f\" x2=\"%.2f%%\" y2=\"%.1f\"/>",
                                   last_x, last_y, x, y);
        g_string_append_printf(
            out, "<circle cx=\"%.2f%%\" cy=\"%.1f\" r=\"4\"><title>%s: %.4g%s</title></circle>", x,
            y, series->name, axis->scale * value, axis->unit);
        last_x = x;
        last_y = y;
    }
    g_string_append(out, "</g>\n");
}

/* `mark` is the value of a dashed line, or NAN. The first series is drawn widest, beneath the
 * others. */
static void lines_append(GString *out, const struct comparison *comparison, struct axis axis,
                         double mark, const struct series *series, size_t count)
{
    g_string_append_printf(out, "<div class=\"plot\"><svg height=\"%d\" role=\"img\">\n",
                           PLOT_HEIGHT);
    axes_append(out, comparison, &axis);
    if (!isnan(mark))
        rule_append(out, "mark", y_of(&axis, mark));
    for (size_t i = 0; i < count; i++)
        series_append(out, comparison, &axis, &series[i]);
    legend_append(g_string_append(out, "</svg></div>\n"), series, count);
}

static void speedup_append(GString *out, const struct comparison *comparison)
{
    static const struct series weak[] = {{FIGURE_TIME, "run time", "whole"},
                                         {FIGURE_COMPUTING, "computing", "computing"}};
    static const struct series strong[] = {{FIGURE_SPEEDUP, "speed-up", "whole"},
                                           {FIGURE_IDEAL_SPEEDUP, "ideal", "ideal"}};
    if (comparison->scaling == SCALING_WEAK) {
        lines_append(out, comparison, linear_axis(largest(comparison, FIGURE_TIME), 1, " s"),
                     comparison->first->figures[FIGURE_TIME], weak, G_N_ELEMENTS(weak));
        return;
    }
    double least = 1;
    for (guint i = 0; i < comparison->count; i++)
        least = fmin(least, comparison->runs[i]->figures[FIGURE_SPEEDUP]);
    double most =
        fmax(largest(comparison, FIGURE_SPEEDUP), largest(comparison, FIGURE_IDEAL_SPEEDUP));
    struct axis axis = {exp2(ceil(log2(most))), 0, exp2(floor(log2(least))), 1, ""};
    lines_append(out, comparison, axis, NAN, strong, G_N_ELEMENTS(strong));
}

void plot_times(GString *out, const struct comparison *comparison)
{
    if (comparison->scaling)
        speedup_append(out, comparison);
    bars_append(out, comparison);
}

void plot_efficiencies(GString *out, const struct comparison *comparison)
{
    struct series factors[FIGURES];
    size_t count = 0;
    if (comparison->scaling) {
        factors[count++] = (struct series){FIGURE_GLOBAL, "global", "whole"};
        factors[count++] = (struct series){FIGURE_COMPUTATION, "computation", "computing"};
    } else {
        factors[count++] = (struct series){FIGURE_PARALLEL, "parallel", "whole"};
    }
    if (comparison_splits_communication(comparison)) {
        factors[count++] = (struct series){FIGURE_SERIALIZATION, "serialisation", "serial"};
        factors[count++] = (struct series){FIGURE_TRANSFER, "transfer", "moving"};
    } else {
        factors[count++] = (struct series){FIGURE_COMMUNICATION, "communication", "moving"};
    }
    factors[count++] = (struct series){FIGURE_BALANCE, "load balance", "waiting"};
    double most = comparison->scaling ? largest(comparison, FIGURE_COMPUTATION) : 1;
    lines_append(out, comparison, linear_axis(fmax(most, 1), 100, "%"), GOOD_EFFICIENCY, factors,
                 count);
}

void plot_change(GString *out, double share)
{
    g_string_append_printf(out,
                           "<svg class=\"change\" aria-hidden=\"true\"><rect class=\"%s\" "
                           "x=\"%.2f%%\" width=\"%.2f%%\" y=\"15%%\" height=\"70%%\"/><line "
                           "x1=\"50%%\" x2=\"50%%\" y2=\"100%%\"/></svg>",
                           share < 0 ? "gain" : "loss", 50 * (1 + MIN(share, 0)), 50 * fabs(share));
}
