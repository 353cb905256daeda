/* The viewers' formats that `merge` and `run` are asked for, and what `run` writes unasked. */
#ifndef CLI_FORMATS_H
#define CLI_FORMATS_H

#include "cli/cli.h"
#include "merger/merger.h"

/* Appends a line of help for each. */
void formats_list(GString *out);

/* Adds to `chosen` each struct writer that `list` names and that it lacks. Refuses other names. */
void formats_choose(const struct command *command, GPtrArray *chosen, const char *list);

/* As merger_write(). It first analyses the run, if the format shows the critical path and no
 * analysis is kept. */
char *formats_write(struct reading reading, const struct writer *writer, const char *folder,
                    GError **error);

/* Whether the run's OTF2 archive would be small enough to write unasked: under 1 GiB, and under a
 * tenth of the free space. If not, says so, with its size and the command that writes it. */
bool formats_otf2_is_small(struct run *run, const char *path);

#endif
