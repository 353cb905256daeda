/* Puts a diagnosis into words, for the terminal, JSON and the report alike. */
#ifndef STATS_WAITS_WORDS_H
#define STATS_WAITS_WORDS_H

#include <jansson.h>

#include "stats/waits/diagnosis.h"

/* Static strings: "late_sender", and one sentence on what to try for a wait in that call. */
const char *wait_kind_name(enum wait_kind kind);
const char *wait_advice(enum wait_kind kind, const struct function *waiter);

/* Appends "ranks 0,2 in MPI_Recv at app.c:31 waited for rank 1's MPI_Send at app.c:40". */
void hot_spot_append(GString *out, const struct run *run, const struct hot_spot *spot);

/* Appends "2 locks were never unlocked: MPI_Win_lock at app.c:12, on ranks 0-1". */
void misuse_append(GString *out, const struct run *run, const struct misuse *misuse);

/* Sentences on what could not be judged; none for a whole run. Free with g_strfreev(). */
char **diagnosis_unjudged(const struct diagnosis *diagnosis);

/* Sets "findings", "waits", "misuse" and "not_judged" in `root`. */
void diagnosis_json(json_t *root, const struct diagnosis *diagnosis);

#endif
