/* Puts a report in place, for `mpitrace report` and `mpitrace run` alike. */
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include "run/run.h"

/* Makes `folder` if need be. Returns false, after saying why, if a report cannot be saved in it. */
bool report_prepare_in(const char *folder);

/* Writes report.html in `folder`, whole or not at all, replacing only an earlier report. Returns
 * its path, for g_free(), or NULL after saying why. */
char *report_save_in(const char *folder, const GString *page);

#endif
