/* Puts what the reader knows into words, the same way for every output. */
#ifndef REPLAY_DESCRIBE_H
#define REPLAY_DESCRIBE_H

#include "replay/event.h"

enum {
    MAX_ARGUMENTS = 16
};

struct argument {
    const char *name;
    const char *text; /* NULL if it is `number`; it lives as long as the run */
    int64_t number;
    bool is_word; /* the text is short and our own, of letters, digits, spaces, `_` and `|` */
};

/* Lists a call's arguments and outcome in a fixed order, and returns how many there are. */
size_t call_arguments(const struct run *run, const struct call *call,
                      struct argument out[MAX_ARGUMENTS]);

struct argument window_argument(const struct run *run, const struct window *window);

/* These append ` name=value`, on one line: a text is quoted and escaped where needed. */
void argument_append(GString *out, const struct argument *argument);
void field_append(GString *out, const char *name, const char *text);

/* Appends the user's text with control characters escaped, so that it is safe on a terminal. */
void text_append(GString *out, const char *text);

/* Likewise, and then " at app.c:31", or " at app+0x1234 (main)" where the line is not known. The
 * site may be NULL. */
void text_append_at(GString *out, const char *text, const struct run *run, const struct site *site);

/* Appends " (text)", or nothing for NULL. */
void aside_append(GString *out, const char *text);
/* "250 ms", "12.3 s" or "2 h 05 min". */
void duration_append(GString *out, nanos time);

/* The user's name, or "Comm 3" and "Win 3". They live as long as the run. */
const char *comm_label(const struct run *run, const struct comm *comm);
const char *window_label(const struct run *run, const struct window *window);

/* "NOCHECK|NOSTORE", or "0". It lives as long as the process. */
const char *assertion_label(unsigned assertion);

#endif
