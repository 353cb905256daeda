/* The analysis for the page. Its tables are the sheets of `stats`, with the same columns and notes.
 * share/report/sheets.js reads them. */
#ifndef STATS_REPORT_TABLES_H
#define STATS_REPORT_TABLES_H

#include "stats/profile/profile.h"

/* These are in bytes of the page. */
enum {
    ANALYSIS_BUDGET = 100000,
    ROWS_BUDGET = 900000, /* of all sheets but these three, which grow with the ranks: */
    RANKS_BUDGET = 850000,
    CORES_BUDGET = 350000,
    PEERS_BUDGET = 1600000,
};

/* Returns "analysis", which is the JSON of `stats` with empty tables; "sheets", which describes
 * each table and holds the packed rows of the long ones; and "rows", which has those of the others.
 */
json_t *tables_json(const struct profile *profile);

#endif
