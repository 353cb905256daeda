#include "format/layout.h"

#include <stdio.h>

bool layout_subfolder(char name[LAYOUT_NAME_SIZE], int rank)
{
    int first = rank - rank % RANKS_IN_A_FOLDER;
    (void)snprintf(name, LAYOUT_NAME_SIZE, SUBFOLDER_PREFIX "%d-%d", first,
                   first + RANKS_IN_A_FOLDER - 1);
    return first > 0;
}

char *layout_rank_file(char name[LAYOUT_NAME_SIZE], int rank, const char *suffix)
{
    char subfolder[LAYOUT_NAME_SIZE];
    bool inside = layout_subfolder(subfolder, rank);
    (void)snprintf(name, LAYOUT_NAME_SIZE, "%.30s%s" RANK_PREFIX "%d%s", inside ? subfolder : "",
                   inside ? "/" : "", rank, suffix);
    return name;
}

const char *layout_part_suffix(uint64_t number)
{
    static const char *const suffixes[MAX_PARTS] = {".part0", ".part1", ".part2", ".part3"};
    return suffixes[number % MAX_PARTS];
}
