#include "tracer/space.h"

#include <errno.h>
#include <stdio.h>

#include "tracer/folder.h"

enum {
    GRANTS = 64,
    /* A rank's allowance for blocks that are partly filled, and for those of the folders. */
    OVERHEAD = 16 << 10,
};

static uint64_t limit = UINT64_MAX;
static uint64_t ranks = 1;
static uint64_t used = OVERHEAD;
static uint64_t granted;
static int next_grant; /* all before it are taken */

void space_setup(const struct statfs *disk)
{
    if (disk->f_blocks)
        limit = disk->f_bavail * (uint64_t)disk->f_frsize / 4;
}

void space_expect_ranks(int count)
{
    if (count > 0 && (uint64_t)count > ranks)
        ranks = (uint64_t)count;
}

uint64_t space_limit(void)
{
    return limit;
}

uint64_t space_share(void)
{
    return ranks > 1 ? limit / 2 / ranks : limit;
}

static uint64_t allowance(void)
{
    return space_share() + granted;
}

struct token {
    char name[24];
};

static struct token token_of(int grant)
{
    struct token token;
    (void)snprintf(token.name, sizeof token.name, ".space-%d", grant);
    return token;
}

/* Ranks take the grants in order, so one look at the last spares each of many ranks trying all. */
static void take_grant(void)
{
    if (folder_has(token_of(GRANTS - 1).name))
        next_grant = GRANTS;
    int error = EEXIST;
    while (error == EEXIST && next_grant < GRANTS)
        error = folder_take_token(token_of(next_grant++).name);
    if (!error)
        granted += limit / 2 / GRANTS;
}

bool space_covers(uint64_t size)
{
    /* A need that all remaining grants could not meet leaves them to other ranks. */
    while (ranks > 1 && used + size > allowance() &&
           used + size <= allowance() + (uint64_t)(GRANTS - next_grant) * (limit / 2 / GRANTS))
        take_grant();
    return used + size <= allowance();
}

void space_use(uint64_t size)
{
    used += size;
}

void space_give_back(uint64_t size)
{
    used -= size;
}
