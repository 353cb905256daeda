/* Scenarios of OpenSHMEM, chosen by the first argument. See test_openshmem.py. */
#include <mpi.h>
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition) check(condition, __LINE__)
#define SECRET 0x5ec2e75ec2e7L

enum {
    DELAY_US = 200 * 1000
};

static int me, right;
long table[64], counter, flag, decoy, lock, other_lock;
static unsigned bits;
static long syncs[6][SHMEM_SYNC_SIZE];

static void check(int holds, int line)
{
    if (!holds) {
        fprintf(stderr, "PE %d: line %d does not hold\n", me, line);
        exit(1);
    }
}

static void transfers(void)
{
    long local[16] = {0};
    double *block = shmem_malloc(100 * sizeof *block); /* line: block */
    shmem_long_p(&table[3], SECRET, right);            /* line: p */
    shmem_long_put(table + 8, local, 5, right);
    shmem_put32(table + 16, local, 3, right);
    shmem_putmem(block + 10, local, 7, right);
    shmem_long_iput(table + 32, local, 4, 1, 6, right);
    shmem_fence();
    shmem_long_put_nbi(table + 24, local, 2, right);
    shmem_long_get_nbi(local + 8, table + 60, 4, right);
    shmem_quiet();
    CHECK(shmem_long_g(&table[3], right) == SECRET);
    shmem_get64(local, block + 1, 9, right);
    shmem_int_iget((int *)local, (int *)table, 1, 2, 3, right);
    shmem_long_wait_until(&table[3], SHMEM_CMP_EQ, SECRET);

    block = shmem_realloc(block, 200 * sizeof *block); /* line: grown */
    shmem_double_p(block + 150, 1, right);
    shmem_sync_all();
    shmem_barrier_all();
    shmem_free(block);
}

static void contexts(void)
{
    shmem_ctx_t context;
    CHECK(shmem_ctx_create(0, &context) == 0);
    shmem_ctx_short_p(context, (short *)&table[1], 1, right);
    shmem_ctx_char_p(SHMEM_CTX_DEFAULT, (char *)&table[2], 1, right);
    shmem_barrier_all();
    shmem_ctx_quiet(context);
    shmem_ctx_float_p(context, (float *)&table[4], 1, right);
    shmem_ctx_destroy(context);
}

static void atomics(void)
{
    static int own_count;
    for (int i = 0; i < 50; i++)
        shmem_long_atomic_fetch_add(&counter, SECRET, 0);
    shmem_int_atomic_set(&own_count, 1, right);
    shmem_int_atomic_inc(&own_count, right);
    shmem_int_atomic_add(&own_count, 2, right);
    shmem_quiet();
    CHECK(shmem_int_atomic_fetch_inc(&own_count, right) == 4);
    CHECK(shmem_int_atomic_swap(&own_count, 7, right) == 5);
    CHECK(shmem_int_atomic_fetch(&own_count, right) == 7);
    CHECK(shmem_long_cswap(&flag, 0, SECRET, right) == 0);
    shmem_uint_atomic_or(&bits, 6, right);
    shmem_uint_atomic_and(&bits, 3, right);
    shmem_quiet();
    CHECK(shmem_uint_atomic_fetch_xor(&bits, 1, right) == 2);
    shmem_set_lock(&lock);
    shmem_longlong_p((long long *)&table[5], 1, right);
    shmem_clear_lock(&lock);
}

static void collectives(void)
{
    static long from[12], to[12], work[SHMEM_REDUCE_MIN_WRKDATA_SIZE + 4];
    shmem_barrier_all();
    shmem_long_sum_to_all(to, from, 2, 0, 0, 3, work, syncs[0]);
    shmem_fcollect32(to, from, 2, 0, 0, 3, syncs[1]);
    shmem_alltoall64(to, from, 4, 0, 0, 3, syncs[2]);
    if (me != 1) {
        shmem_broadcast64(to, from, 5, 1, 0, 1, 2, syncs[3]);
        shmem_barrier(0, 1, 2, syncs[4]);
    }
}

__attribute__((noinline)) static long *allocate(void)
{
    long *block = shmem_malloc(sizeof *block);
    CHECK(block != NULL);
    return block;
}

static void wrapped(void)
{
    long *first = allocate();  /* line: first */
    long *second = allocate(); /* line: second */
    long *third = allocate();  /* line: third */
    for (int i = 0; i < 6; i++)
        shmem_long_p(i < 3 ? first : i < 5 ? second : third, 1, 0);
}

static void tour(void)
{
    transfers();
    contexts();
    atomics();
    collectives();
}

static double began;

static void begin(void)
{
    shmem_barrier_all();
    began = MPI_Wtime();
}

static void report(const char *what)
{
    if (me == 0)
        printf("%s %f\n", what, MPI_Wtime() - began);
}

/* PE 0 waits for PE 1 each time. PE 2 is on time, or busy with something that only looks alike. */
static void delays(void)
{
    begin();
    if (me == 1)
        usleep(DELAY_US);
    shmem_barrier_all(); /* line: late_barrier */
    report("barrier");

    for (int polls = 0; polls < 2; polls++) {
        if (me)
            shmem_set_lock(me == 1 ? &lock : &other_lock);
        begin();
        if (me == 0 && polls)
            while (shmem_test_lock(&lock))
                ;
        else if (me == 0)
            shmem_set_lock(&lock);
        else
            usleep(me == 1 ? DELAY_US : DELAY_US / 2);
        report(polls ? "test_lock" : "set_lock");
        shmem_clear_lock(me == 2 ? &other_lock : &lock); /* line: clear */
        shmem_barrier_all();
    }

    begin();
    if (me == 0)
        shmem_long_wait_until(&table[9], SHMEM_CMP_EQ, 1); /* line: wait */
    report("wait_until");
    if (me == 1) {
        usleep(DELAY_US);
        shmem_long_put(table + 8, (long[]){1, 1, 1}, 3, 0); /* line: release */
    }
    for (int i = 0; me == 2 && i < 25; i++) {
        usleep(DELAY_US / 20);
        shmem_long_p(&decoy, i, 0);
        shmem_long_p(&table[9], i, 1);
    }

    /* Open MPI's test makes no progress, which only a transfer to the heap can do without. */
    long *signal = shmem_calloc(1, sizeof *signal);
    begin();
    while (me == 0 && !shmem_long_test(signal, SHMEM_CMP_EQ, 1))
        ;
    report("test");
    if (me == 1) {
        usleep(DELAY_US);
        shmem_long_atomic_inc(signal, 0); /* line: increment */
    }
    shmem_barrier_all();
}

static void hang(void)
{
    long *flags = shmem_calloc(4, sizeof *flags); /* line: flags */
    if (me == 0)
        shmem_set_lock(&lock);
    shmem_barrier_all();
    for (int i = 0; i < 1000; i++)
        shmem_long_p(&decoy, i, right);
    puts("started");
    fflush(stdout);
    if (me == 0)
        shmem_long_wait_until(&flags[2], SHMEM_CMP_NE, 0); /* line: stuck */
    if (me == 1)
        shmem_set_lock(&lock);
    shmem_barrier_all();
}

static void with_mpi(void)
{
    int sum = 0;
    MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK(sum == shmem_n_pes());
    shmem_long_p(&flag, 1, right);
    shmem_barrier_all();
    MPI_Barrier(MPI_COMM_WORLD);
}

/* What a pause hides is needed by the events after it. */
static void paused(void)
{
    MPI_Pcontrol(0);
    long *block = shmem_malloc(64); /* line: hidden */
    shmem_barrier_all();
    shmem_set_lock(&lock);
    MPI_Pcontrol(1);
    shmem_long_p(block + 1, 1, right);
    shmem_clear_lock(&lock);
    shmem_barrier_all();
}

/* The library lets both pass. */
static void stray(void)
{
    if (me == 0)
        shmem_init();
    shmem_barrier(0, 0, 1, syncs[0]);
}

static void rounds(void)
{
    for (long i = 0; i < 200000; i++) {
        shmem_long_p(&table[i * i % 64], i, right);
        if (i % 10000 == 0)
            shmem_barrier_all();
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenarios[] = {{"tour", tour},         {"delays", delays},  {"hang", hang},
                     {"with_mpi", with_mpi}, {"paused", paused},  {"rounds", rounds},
                     {"stray", stray},       {"wrapped", wrapped}};
    const char *manner = argc > 2 ? argv[2] : "";
    if (argc < 2)
        return 0;
    for (size_t i = 0; i < sizeof syncs / sizeof **syncs; i++)
        syncs[i / SHMEM_SYNC_SIZE][i % SHMEM_SYNC_SIZE] = SHMEM_SYNC_VALUE;
    if (strcmp(manner, "mpi_first") == 0)
        MPI_Init(NULL, NULL);
    shmem_init();
    me = shmem_my_pe();
    right = (me + 1) % shmem_n_pes();
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++)
        if (strcmp(argv[1], scenarios[i].name) == 0)
            scenarios[i].play();
    if (strcmp(manner, "no_finalize") != 0)
        shmem_finalize();
    return 0;
}
