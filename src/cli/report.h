/* Puts a report in place, for `mpitrace report` and `mpitrace run` alike. */
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include "run/run.h"

/* Makes `folder` if need be. Returns false, after saying why, if a report cannot be saved in it. */
bool report_prepare_in(const char *folder);

/* Writes report.html in `folder`, whole or not at all, replacing only an earlier report. Returns
 * its path, for g_free(), or NULL after saying why. */
char *report_save_in(const char *folder, const GString *page);

/* Likewise for any page, at a path that the user has given to `command`. False after saying why. */
bool report_save_as(const char *path, const GString *page, const char *command);

#endif
