/* The language of MPITRACE_CALLS: families and calls to record or, after a minus, to leave out. */
#ifndef SETTINGS_SELECTION_H
#define SETTINGS_SELECTION_H

#include <stddef.h>

#include "format/vocabulary.h"

enum {
    SELECTION_MESSAGE_SIZE = 400
};

/* Sets left_out[i] for each of `count` functions. If a term names none of them, sets all to false,
 * writes one plain line that says so to `message`, and returns false. */
bool selection_apply(const char *text, const struct function_info *functions, size_t count,
                     bool *left_out, char message[SELECTION_MESSAGE_SIZE]);

#endif
