/* Where a rank's files lie in RUN/raw. The first ranks' are in it, and the others' in subfolders,
 * because a parallel file system is slow with many more than a thousand files in one folder. */
#ifndef FORMAT_LAYOUT_H
#define FORMAT_LAYOUT_H

#include "format/chunk.h"

#define SUBFOLDER_PREFIX "ranks-"

enum {
    RANKS_IN_A_FOLDER = 400,
    LAYOUT_NAME_SIZE = 64,
    MAX_PARTS = 4, /* that a rank has at once, under MPITRACE_KEEP_LAST */
};

/* Gives the name of the rank's subfolder. False if its files lie in RUN/raw itself. */
bool layout_subfolder(char name[LAYOUT_NAME_SIZE], int rank);

/* Gives the path from RUN/raw to the rank's file with this suffix, and returns it. */
char *layout_rank_file(char name[LAYOUT_NAME_SIZE], int rank, const char *suffix);

/* The suffix of the file of the part with this number. Parts take turns at the names. */
const char *layout_part_suffix(uint64_t number);

#endif
