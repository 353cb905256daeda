/* A hash table spread over all ranks, with passive-target one-sided communication.
 *
 * Each rank owns a share of the buckets and inserts keys anywhere, without the owner taking part.
 * An insert claims a bucket with a compare-and-swap and then puts the value; a counter on rank 0,
 * under an exclusive lock, adds up the collisions. Last, each rank looks up its neighbour's keys.
 *
 *     mpicc -g -o hash_table hash_table.c
 *     mpitrace run -- mpirun -n 2 ./hash_table
 */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum {
    KEYS = 500,     /* that each rank inserts */
    BUCKETS = 1024, /* that each rank owns */
};

/* A bucket is two words. A key of 0 means that it is free. */
enum {
    KEY,
    VALUE,
    BUCKET_WORDS
};

struct place {
    int owner;
    MPI_Aint word; /* the bucket's displacement in the owner's window */
};

/* Where `key` goes if it has found `tries` buckets taken. */
static struct place place_of(int key, int tries, int ranks)
{
    uint64_t hash = (uint64_t)key * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15 >> 32;
    uint64_t bucket = (hash + tries) % ((uint64_t)ranks * BUCKETS);
    return (struct place){(int)(bucket / BUCKETS), (MPI_Aint)(bucket % BUCKETS) * BUCKET_WORDS};
}

/* Returns the number of collisions. */
static int insert(MPI_Win table, int ranks, int key, int value)
{
    const int no_key = 0;
    for (int tries = 0;; tries++) {
        struct place at = place_of(key, tries, ranks);
        int found;
        MPI_Compare_and_swap(&key, &no_key, &found, MPI_INT, at.owner, at.word + KEY, table);
        MPI_Win_flush(at.owner, table); /* only now does `found` hold the answer */
        if (found == no_key) {
            MPI_Put(&value, 1, MPI_INT, at.owner, at.word + VALUE, 1, MPI_INT, table);
            MPI_Win_flush_local(at.owner, table); /* `value` may go, though it has not arrived */
            return tries;
        }
    }
}

/* Returns 0 if the key is not there. */
static int look_up(MPI_Win table, int ranks, int key)
{
    for (int tries = 0;; tries++) {
        struct place at = place_of(key, tries, ranks);
        int bucket[BUCKET_WORDS];
        MPI_Get(bucket, BUCKET_WORDS, MPI_INT, at.owner, at.word, BUCKET_WORDS, MPI_INT, table);
        MPI_Win_flush(at.owner, table);
        if (bucket[KEY] == key || bucket[KEY] == 0)
            return bucket[VALUE];
    }
}

/* Adds to the counter on rank 0, and returns what it held before. */
static int count(MPI_Win counter, int amount)
{
    int before;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, counter);
    MPI_Fetch_and_op(&amount, &before, MPI_INT, 0, 0, MPI_SUM, counter);
    MPI_Win_unlock(0, counter);
    return before;
}

/* Makes a window of `words` zeros on each rank. Its name shows in the trace. */
static MPI_Win make_window(const char *name, int rank, size_t words)
{
    MPI_Win window;
    int *memory;
    MPI_Win_allocate((MPI_Aint)(words * sizeof *memory), sizeof *memory, MPI_INFO_NULL,
                     MPI_COMM_WORLD, &memory, &window);
    MPI_Win_set_name(window, name);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
    memset(memory, 0, words * sizeof *memory);
    MPI_Win_unlock(rank, window);
    MPI_Barrier(MPI_COMM_WORLD);
    return window;
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Win table = make_window("table", rank, BUCKETS * BUCKET_WORDS);
    MPI_Win counter = make_window("collisions", rank, 2);

    /* One epoch gives access to every rank; flushes complete the transfers within it. */
    MPI_Win_lock_all(0, table);
    for (int key = rank + 1; key <= ranks * KEYS; key += ranks) {
        int collisions = insert(table, ranks, key, -key);
        if (collisions)
            count(counter, collisions);
    }
    MPI_Win_flush_all(table);    /* this rank's values have arrived... */
    MPI_Barrier(MPI_COMM_WORLD); /* ...and so have everyone's */

    int found = 0;
    for (int key = (rank + 1) % ranks + 1; key <= ranks * KEYS; key += ranks)
        found += look_up(table, ranks, key) == -key;
    MPI_Win_unlock_all(table);

    MPI_Allreduce(MPI_IN_PLACE, &found, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d of %d keys found, after %d collisions\n", found, ranks * KEYS,
               count(counter, 0));

    MPI_Win_free(&counter);
    MPI_Win_free(&table);
    MPI_Finalize();
    return found != ranks * KEYS;
}
