/* Puts a diagnosis into words, for the terminal, JSON and the report alike. */
#ifndef STATS_WAITS_WORDS_H
#define STATS_WAITS_WORDS_H

#include "stats/waits/diagnosis.h"

/* Static strings: "late_sender", "late senders", and one sentence on what to try for a wait in that
 * call. */
const char *wait_kind_name(enum wait_kind kind);
const char *wait_kind_words(enum wait_kind kind);
const char *wait_advice(enum wait_kind kind, const struct function *waiter);

/* Appends "ranks 0,2 in MPI_Recv at app.c:31 waited for rank 1's MPI_Send at app.c:40". */
void hot_spot_append(GString *out, const struct run *run, const struct hot_spot *spot);

/* "lock_left_open", which is static, and for g_free() "2 locks were never unlocked: MPI_Win_lock at
 * app.c:12, on ranks 0-1". */
const char *misuse_kind_name(enum misuse_kind kind);
char *misuse_sentence(const struct run *run, const struct misuse *misuse);

/* Sentences on what could not be judged, or NULL for a whole run. Free with g_strfreev(). */
char **diagnosis_unjudged(const struct diagnosis *diagnosis);

#endif
