/* How a rank tells `mpitrace run` why it makes no run, so that the command need not guess. */
#ifndef SETTINGS_UNTRACED_H
#define SETTINGS_UNTRACED_H

#include <limits.h>
#include <stdbool.h>

/* Where the note of this launch is: see LAUNCH_VARIABLE. False outside a launch. */
bool untraced_note_path(char path[PATH_MAX]);

/* Leaves `cause`, which completes "nothing was traced: ", for the `mpitrace run` that started the
 * launcher; that command removes it. The first cause of a job stays. Without such a command it
 * does nothing. It prints nothing, and keeps errno. */
void untraced_leave_cause(const char *cause);

#endif
