/* Reads a length of time as a user types it. */
#ifndef SETTINGS_DURATION_H
#define SETTINGS_DURATION_H

#include <stdbool.h>
#include <stdint.h>

/* Takes a number with a unit, such as "200ms" or "1.5 h". One without a unit is in seconds. False,
 * and no change, if the text is not valid. The locale must be "C". */
bool duration_parse(const char *text, uint64_t *nanoseconds);

#endif
