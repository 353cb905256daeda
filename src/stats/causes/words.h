/* Puts causes into words, for the terminal, JSON and the report alike. */
#ifndef STATS_CAUSES_WORDS_H
#define STATS_CAUSES_WORDS_H

#include "stats/causes/causes.h"

/* A static string: "stretch", "call", "empty_flush" or "write_out". */
const char *code_kind_name(enum code_kind kind);

/* A static string: "computing", "asleep", "kernel" or "off_core"; NULL if it is unknown. */
const char *activity_name(enum excess_kind activity);

/* "app.c:31", or the function's name where the site is not known; NULL for no call. It lives as
 * long as the run. */
const char *call_site_label(const struct run *run, struct call_site call);

/* Appends "between app.c:25 and app.c:16" or "in MPI_Send at app.c:31", and the region. */
void code_append(GString *out, const struct run *run, const struct code *code);

/* Likewise, but by the cause's function if samples have named one. */
void cause_place_append(GString *out, const struct run *run, const struct cause *cause);

/* Appends the cause's sentences. The first, on the waiting, ends at the offset that is returned.
 * Gains are given as shares of `length`, unless that is 0. */
size_t cause_append(GString *out, const struct run *run, const struct causes *causes,
                    const struct cause *cause, nanos length);

/* Likewise, of the ranks that are late in many places. It appends nothing if there are none. */
size_t diffuse_append(GString *out, const struct run *run, const struct causes *causes);

/* Appends a sentence on what all replayed causes would gain together, if that is news. */
void causes_append_together(GString *out, const struct run *run, const struct causes *causes,
                            nanos length);

/* Why gains are only estimates, as a static phrase; NULL if they are not. */
const char *causes_doubt(const struct causes *causes);

#endif
