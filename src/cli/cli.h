/* What the commands of `mpitrace` share: options, messages, output, and opening a run. */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include <getopt.h>

#include "run/run.h"

enum status {
    STATUS_DONE,
    STATUS_FAILED, /* or met damaged data */
    STATUS_USAGE,
    STATUS_SLOWER, /* than `compare --fail-above` allows */
};

struct command {
    const char *name;
    const char *summary; /* for the list of commands */
    void (*help)(GString *out);
    int (*main)(int argc, char **argv); /* argv[0] is the name; returns the exit status */
};

extern const struct command run_command, merge_command, stats_command, report_command,
    compare_command, status_command, pack_command, dump_command, info_command;

extern const char *cli_program; /* the name that begins each message */
extern const char *cli_subject; /* the run that messages are about, if there are several; or NULL */

/* One line on standard error, with control characters escaped. */
void cli_note(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Likewise for wrong usage: points to the help of `command`, which may be NULL, and exits. */
void cli_refuse(const struct command *command, const char *format, ...)
    G_GNUC_PRINTF(2, 3) G_GNUC_NORETURN;

/* Every command that reads a run lists these among its options and in its help. cli_option() and
 * cli_open_run() do the rest. */
enum {
    OPTION_BINARIES = 1 << 12
};
#define BINARIES_OPTION                                      \
    {                                                        \
        "binaries", required_argument, NULL, OPTION_BINARIES \
    }
#define BINARIES_HELP           \
    "      --binaries FOLDER\n" \
    "              look there for programs, libraries and debug files; may be repeated\n"

/* getopt_long(), but a wrong option is refused, and 'h', which the caller lists, prints the help
 * and exits. `letters` begins with ":" or "+:". */
int cli_option(const struct command *command, int argc, char **argv, const char *letters,
               const struct option *options);

/* The value of the option just read, which is a list. A shell splits `otf2, paraver` in two, so
 * after a final comma this takes the next word too, unless that is an option. Never freed. */
const char *cli_list(int argc, char **argv);

/* The value of --top, which was just read. Refuses anything but a number from 1. */
size_t cli_rows(const struct command *command);

/* Writes `text` to standard output and empties it. False once nothing more can be written. */
bool cli_write(GString *text);

/* Makes what was written come before any later message. */
void cli_flush(void);

/* From here on, a closed pipe or a file-size limit is a failed write and not a signal. A job would
 * inherit that, so it must have ended. */
void cli_survive_write_errors(void);

/* Flushes standard output. Returns `status`, or a failure if output was lost; a reader that closed
 * its pipe has lost nothing. */
int cli_finish(int status);

/* The one operand that is left after the options. Refuses any other number of them. */
const char *cli_run_operand(const struct command *command, int argc, char **argv);

/* NULL, after saying why. */
struct run *cli_open_run(const char *path);

/* Likewise for the parts of one run, whose clocks stay unaligned. `paths` ends in NULL. */
struct run *cli_open_parts(char *const *paths);

/* Only resolves the sites of a run and keeps their names with it. It prints nothing. */
void cli_keep_names(const char *path);

/* Says what is damaged or missing, and closes the run. Returns `status`, or a failure if there was
 * damage. */
int cli_close_run(struct run *run, int status);

/* Likewise, after output that shows only a part of the run. */
int cli_close_cut_run(struct run *run, const struct cut *cut, int status);

/* Likewise, after output that already says which ranks are running or dead. */
int cli_close_run_with_states_shown(struct run *run, int status);

/* Likewise, if the output says all that the run lacks. */
int cli_close_run_with_gaps_shown(struct run *run, int status);

#endif
