/* The MPITRACE_ variables: one table behind the library, the options of `run`, help and docs. */
#ifndef SETTINGS_SETTINGS_H
#define SETTINGS_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Not a setting: `mpitrace run` passes "TOKEN:FOLDER" in it, so that it can find the runs that its
 * job made. FOLDER, which is absolute, stands in for each rank's working folder. */
#define LAUNCH_VARIABLE "MPITRACE_LAUNCH"

#define COUNTER_SEPARATORS ", \t\r\n"

enum trace_mode {
    TRACE_EVENTS,
    TRACE_SUMMARY,
    TRACE_OFF
};

/* All zero is the default. Strings point into the text that was parsed. */
struct settings {
    const char *dir; /* as it was typed; see folder_name_resolve() */
    enum trace_mode mode;
    bool monotonic;
    const char *counters; /* names, with COUNTER_SEPARATORS between them */
    unsigned callers;     /* frames for each call; 0 takes stacks by time */
    const char *calls;    /* for selection_apply(), which alone can check it */
    uint64_t max_size, keep_last;
    unsigned sampling;     /* samples a second; see settings_sampling_rate() */
    const char *formats;   /* for `mpitrace run`, which alone knows the names */
    uint64_t hang_timeout; /* in nanoseconds, for `mpitrace run`; 0 for none */
};

enum {
    USUAL_SAMPLING_RATE = 100,
    HIGHEST_SAMPLING_RATE = 10000,
    SAMPLING_OFF = HIGHEST_SAMPLING_RATE + 1
};

/* Returns 0 if no samples are wanted. */
static inline unsigned settings_sampling_rate(const struct settings *settings)
{
    if (settings->sampling == SAMPLING_OFF || settings->mode != TRACE_EVENTS)
        return 0;
    return settings->sampling ? settings->sampling : USUAL_SAMPLING_RATE;
}

struct setting {
    const char *variable; /* "MPITRACE_DIR" */
    const char *option;   /* "dir" */
    const char *value;    /* "FOLDER", for help */
    const char *help;
    const char *expected; /* completes "expected ..." */
    /* False, and no change, if the text is not valid. */
    bool (*parse)(const char *text, struct settings *settings);
};

extern const struct setting setting_table[];
extern const size_t setting_count;

/* Reads the environment. An empty variable is unset. A bad value keeps its default; it and each
 * unknown MPITRACE_ variable go to `complain` as one line, without a prefix or a newline. */
void settings_read(struct settings *settings, void (*complain)(const char *message, void *context),
                   void *context);

/* Makes a message that quotes what was typed unable to break its line or steer a terminal. */
const char *settings_plain_line(char *message);

#endif
