/* Puts a job's status into plain words, for the terminal, JSON and the report alike. Control
 * characters in the user's names are escaped; nothing else is. */
#ifndef STATS_STATUS_WORDS_H
#define STATS_STATUS_WORDS_H

#include "replay/describe.h"
#include "stats/status/status.h"

/* Unless `whole` is set, what would not fit a screen is only counted. */
void status_render_text(GString *out, const struct job_status *status, bool whole);
void status_render_json(GString *out, const struct job_status *status);

/* Only who waits for whom: the end of the text, which opens with an empty line. */
void status_render_hangs(GString *out, const struct job_status *status, bool whole);

/* "running", "finished", "dead" or "missing". */
const char *state_name(enum rank_state state);

/* "in MPI_Recv at app.c:31", "polling with ..." or "outside MPI, after ...". */
void activity_append(GString *out, const struct run *run, const struct thread_status *thread);

/* What stands before and after the ranks of a condition: "for ", " to join". */
void condition_open(GString *out, const struct condition *condition);
void condition_close(GString *out, const struct condition *condition);

/* "waits" or "waited"; where a busy job would look the same, "may wait" or "may have waited". */
const char *wait_verb(const struct job_status *status, enum certainty certainty, bool plural);

/* A headline, and then the lines that support it. Free with g_strfreev(). */
char **hang_lines(const struct job_status *status, const struct hang *hang);

/* Each stands in a template for the next number. Escaped names hold no such character. */
enum placeholder {
    PLACEHOLDER_RANK = 1, /* to be read as "rank 3" */
    PLACEHOLDER_PEER,     /* a rank or a tag, as a bare number */
    PLACEHOLDER_NUMBER,
    PLACEHOLDER_DURATION,
    PLACEHOLDER_LIMIT
};

/* Appends a rank's state to `text` as lines with placeholders, and their int64_t values to
 * `numbers`. */
void template_of_rank(GString *text, GArray *numbers, const struct job_status *status, int rank,
                      bool whole);

/* An equivalence class: ranks whose states differ only in numbers. */
struct rank_class {
    GArray *ranks; /* int, ascending */
    char **lines;  /* the state, then details; those of a thread are indented by two spaces */
    uint64_t
        weight; /* its size, and more than any size if the gravest hang names one of its ranks */
};

/* Every rank is in one, and they are in the order of their first ranks. Unless `whole` is set, long
 * lists of a rank's threads, locks and requests are cut short. Free with g_ptr_array_unref(). */
GPtrArray *status_classes(const struct job_status *status, bool whole);

/* Whether the rank has only asked for this lock, and does not have it yet. */
bool lock_is_awaited(const struct rank_status *rank, const struct operation *lock);
bool request_is_awaited(const struct rank_status *rank, const struct operation *request);

#endif
