/* Usage: relayed LINK ROUNDS EXTRA_MS
 * Rank 0 works longer than the others. In each round every rank then waits for the one before it,
 * through the kind of call that LINK names. Work is sleep, so that many ranks fit on few cores.
 * Rank 0 prints how long the rounds took, and how much of that was its extra work. */
#include <string.h>
#include <time.h>

#include "scenario.h"

enum {
    WORK_MS = 10
};

/* What a rank shares with one neighbour. Of the two, rank 0 is the earlier in the chain. */
struct link {
    MPI_Comm pair;
    MPI_Group other;
    MPI_Win win;
    int place;
};

static int value;

static double work(int milliseconds)
{
    double begin = PMPI_Wtime();
    nanosleep(&(struct timespec){0, milliseconds * 1000000L}, NULL);
    return PMPI_Wtime() - begin;
}

static void message(const struct link *link)
{
    if (link->place == 0)
        MPI_Send(&value, 1, MPI_INT, 1, 0, link->pair);
    else
        MPI_Recv(&value, 1, MPI_INT, 0, 0, link->pair, MPI_STATUS_IGNORE);
}

static void ssend(const struct link *link)
{
    if (link->place == 0)
        MPI_Recv(&value, 1, MPI_INT, 1, 0, link->pair, MPI_STATUS_IGNORE);
    else
        MPI_Ssend(&value, 1, MPI_INT, 0, 0, link->pair);
}

static void collective(const struct link *link)
{
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, link->pair);
}

static void fence(const struct link *link)
{
    MPI_Win_fence(0, link->win);
}

static void epoch(const struct link *link, int origin)
{
    if (link->place == origin) {
        MPI_Win_start(link->other, 0, link->win);
        MPI_Get(&value, 1, MPI_INT, !origin, 0, 1, MPI_INT, link->win);
        MPI_Win_complete(link->win);
    } else {
        MPI_Win_post(link->other, 0, link->win);
        MPI_Win_wait(link->win);
    }
}

static void post(const struct link *link)
{
    epoch(link, 1);
}

static void complete(const struct link *link)
{
    epoch(link, 0);
}

/* The earlier rank has held this lock since the round began. */
static void lock(const struct link *link)
{
    if (link->place == 1) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, link->win);
        MPI_Get(&value, 1, MPI_INT, 1, 0, 1, MPI_INT, link->win);
    }
    MPI_Win_unlock(1, link->win);
}

static void hold_lock(const struct link *link)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, link->win);
    MPI_Get(&value, 1, MPI_INT, 1, 0, 1, MPI_INT, link->win);
    MPI_Win_flush(1, link->win);
}

static struct link link_from(int earlier)
{
    struct link link = {.place = rank - earlier};
    MPI_Group all;
    MPI_Group both;
    int *memory;
    MPI_Comm_group(MPI_COMM_WORLD, &all);
    MPI_Group_incl(all, 2, (int[]){earlier, earlier + 1}, &both);
    MPI_Group_incl(both, 1, (int[]){!link.place}, &link.other);
    MPI_Comm_create_group(MPI_COMM_WORLD, both, 0, &link.pair);
    MPI_Win_allocate(sizeof *memory, 1, MPI_INFO_NULL, link.pair, &memory, &link.win);
    return link;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*pass)(const struct link *link);
    } kinds[] = {{"message", message}, {"ssend", ssend},       {"collective", collective},
                 {"fence", fence},     {"complete", complete}, {"post", post},
                 {"lock", lock}};
    void (*pass)(const struct link *link) = NULL;
    for (size_t i = 0; argc == 4 && i < sizeof kinds / sizeof *kinds; i++)
        pass = strcmp(argv[1], kinds[i].name) ? pass : kinds[i].pass;
    CHECK(pass != NULL);
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    struct link links[2];
    int count = 0;
    for (int earlier = rank ? rank - 1 : 0; earlier <= rank && earlier + 1 < size; earlier++)
        links[count++] = link_from(earlier);

    MPI_Barrier(MPI_COMM_WORLD);
    double begin = PMPI_Wtime();
    double extra = 0;
    for (long round = strtol(argv[2], NULL, 10); round > 0; round--) {
        if (pass == lock && rank + 1 < size)
            hold_lock(&links[count - 1]);
        MPI_Barrier(MPI_COMM_WORLD); /* before the work */
        work(WORK_MS);
        extra += work(rank ? 0 : (int)strtol(argv[3], NULL, 10));
        for (int i = 0; i < count; i++)
            pass(&links[i]);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (rank == 0)
        printf("%f %f\n", PMPI_Wtime() - begin, extra);
    for (int i = 0; i < count; i++)
        MPI_Win_free(&links[i].win);
    return MPI_Finalize();
}
