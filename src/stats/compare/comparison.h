/* Sets runs against each other: before and after a change, or a series of sizes. */
#ifndef STATS_COMPARE_COMPARISON_H
#define STATS_COMPARE_COMPARISON_H

#include "stats/compare/digest.h"

/* The POP method accepts an efficiency from here. */
#define GOOD_EFFICIENCY 0.8

enum scaling {
    SCALING_NONE,   /* all runs have as many ranks */
    SCALING_STRONG, /* they solve one problem */
    SCALING_WEAK,   /* the problem grows with the ranks */
};

/* One item in all runs. */
struct change {
    /* On a mean rank: its time in the last run, less what perfect scaling would make of its time in
     * the first. */
    double seconds;
    bool is_chance; /* that is within the error of the samples */
    /* The item that labels it: that of the last run which has one, since its lines are today's. For
     * a cause it is the heaviest, since a small remainder may be of other ranks. */
    const struct item *shown;
    const struct item *items[]; /* by run; NULL where that has none */
};

struct comparison {
    enum scaling scaling;
    guint count;
    struct digest **runs; /* by rising size, and otherwise in the user's order */
    struct digest *first, *last;
    char **headings;  /* a short name for each run */
    bool has_letters; /* as those names */
    int decimals;     /* that seconds are shown with */
    /* struct change, the largest first. NULL if the first or the last run lacks that breakdown. */
    GPtrArray *changes[BREAKDOWNS];
    char **warnings; /* sentences, or NULL */
};

/* `digests` has two or more, and must outlive the result. This completes their figures. */
struct comparison *comparison_new(const GPtrArray *digests, bool is_weak);
void comparison_free(struct comparison *comparison);

/* A figure in seconds, in the same terms as the `seconds` of a change. */
double figure_change(const struct comparison *comparison, enum figure figure);

/* An item's seconds on a mean rank of one run; NAN if that run lacks the breakdown. */
double change_mean(const struct comparison *comparison, enum breakdown breakdown,
                   const struct change *change, guint run);

/* Whether so many seconds are worth showing beside the run times. */
bool change_matters(const struct comparison *comparison, double seconds);

/* Whether both ends of the comparison know their serialisation and transfer. */
bool comparison_splits_communication(const struct comparison *comparison);

/* Its label, and how many more rows have its names. */
void item_append(GString *out, const struct item *item);

#endif
