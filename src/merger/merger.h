/* Writes a run in the formats of trace viewers, and puts each in place only when it is whole. */
#ifndef MERGER_MERGER_H
#define MERGER_MERGER_H

#include "engine/engine.h"

#define MERGER_ERROR g_quark_from_static_string("mpitrace-merger")

/* One format. To add one, define this and list it in merger_writers. */
struct writer {
    const char *name;           /* for --format */
    const char *help;           /* "for Vampir" */
    const char *entry;          /* the file that a viewer opens, from the output folder */
    const char *const *outputs; /* all that it makes directly in that folder; NULL ends them */
    bool shows_path;            /* it needs the reading's critical path */

    /* Makes the outputs in `folder`, which is empty. The reading always has a view. An error gives
     * the bare reason. */
    bool (*write)(const struct reading *reading, const char *folder, GError **error);

    /* Whether what is at `path`, under an output's name, is wholly the work of `write`. */
    bool (*wrote)(const char *path);
};

extern const struct writer otf2_writer, paraver_writer, perfetto_writer;

/* The default comes first, and NULL last. */
extern const struct writer *const merger_writers[];

/* Writes into `folder`, which is made if need be, replacing only earlier output. A reading that has
 * no view gets that of the whole run. Returns the path of the writer's entry, for g_free(), or
 * NULL. */
char *merger_write(const struct reading *reading, const struct writer *writer, const char *folder,
                   GError **error);

/* The size of the run's OTF2 archive in bytes on disk, before it is written. It errs on the high
 * side, and reads every event once. */
uint64_t otf2_size_estimate(const struct run *run);

/* From here on, a signal that ends the process first removes what a merge has half written. Call it
 * before other threads exist, and after any job has ended. */
void merger_tidy_on_interrupt(void);

/* Has such an interrupt remove this file, outside merger_write(). NULL undoes that. */
void merger_tidy_file(const char *draft);

/* For a process whose output another one tidies: such a signal ends it only after a while, since a
 * launcher kills all processes once one has ended. */
void merger_linger_on_interrupt(void);

#endif
