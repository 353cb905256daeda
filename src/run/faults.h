/* Carries what replay has found wrong with a rank's events to a process that did not read them:
 * damage, handles that are not known, and unbalanced regions. */
#ifndef RUN_FAULTS_H
#define RUN_FAULTS_H

#include "base/bytes.h"
#include "run/run.h"

/* Saves the faults of the ranks from `first` up to `end`, which must have been read. */
void run_save_faults(const struct run *run, int first, int end, GByteArray *out);

/* Notes them as reading the events would have. Those that are known already stay as they are. */
void run_merge_faults(const struct run *run, struct byte_reader *in);

#endif
