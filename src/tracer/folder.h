/* Finds the run's folder: the same one on every rank, and never another run's. Once it is joined,
 * names are looked up in that folder, whatever has come to have its path. The caller takes turns.
 */
#ifndef TRACER_FOLDER_H
#define TRACER_FOLDER_H

#include <sys/types.h>

#include "tracer/job.h"

/* Joins `wanted`, or the default folder if that is NULL, or one beside it if it holds another run.
 * `create_files` makes this rank's files there. It returns 0 or an errno value, as this function
 * does; EEXIST means that the run is an older one with the same key. */
int folder_join(const struct job *joining, const char *wanted, int (*create_files)(void));

/* The path of the folder that was joined, or that could not be. */
const char *folder_path(void);

/* Open or remove this rank's file with the suffix; as open() for reading and writing, and unlink().
 */
int folder_open(const char *suffix, int flags);
int folder_remove(const char *suffix);

/* These take a path from RUN/raw. folder_create() makes `subfolder` if need be, and returns a
 * descriptor for writing, or -1, also if the file exists. folder_link() makes a hard link. */
bool folder_has(const char *name);
int folder_create(const char *subfolder, const char *name, mode_t mode);
bool folder_link(const char *source, const char *name);

/* A token is an empty file that only one rank of the job can take, at the cost of neither a
 * descriptor nor a disk block. Returns 0 or an errno value, EEXIST if it has been taken. */
int folder_take_token(const char *name);

/* True for the first rank that asks with this token, so that a trouble is told once. */
bool folder_take_turn_to_speak(const char *token);

/* Gives the folder's descriptor back if the program may need it. */
void folder_rest(void);

/* Call it once every rank of the job has joined. A rank that filled a gap in an older run with the
 * same key moves its files to where the other ranks have gone. */
void folder_settle(int world_size);

/* Removes the link by which the ranks agreed on a default name, in case its maker has not. */
void folder_remove_signpost(void);

/* Call it in place of folder_settle() on a rank that will record nothing. */
void folder_leave(void);

#endif
