/* Every one-sided call, on 2 ranks. The arguments name the kinds of window that the MPI offers
 * besides MPI_Win_allocate's: create, dynamic, shared. */
#include <string.h>

#include "scenario.h"

enum {
    CELLS = 64
};

static MPI_Win win;
static int *cells; /* the window's memory: cell i of rank r starts as 100 * r + i */
static int out[CELLS], in[CELLS];

static void open_window(MPI_Comm members)
{
    MPI_Win_allocate(CELLS * sizeof(int), sizeof(int), MPI_INFO_NULL, members, &cells, &win);
    for (int i = 0; i < CELLS; i++) {
        cells[i] = 100 * rank + i;
        out[i] = -i;
    }
    untraced_barrier();
}

static void put(int count, int target, int cell)
{
    MPI_Put(&out[cell], count, MPI_INT, target, cell, count, MPI_INT, win);
}

static void get(int count, int target, int cell)
{
    MPI_Get(&in[cell], count, MPI_INT, target, cell, count, MPI_INT, win);
}

static MPI_Group group_of(int world_rank)
{
    MPI_Group world;
    MPI_Group group;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &world_rank, &group);
    MPI_Group_free(&world);
    return group;
}

static void allocated(void)
{
    MPI_Win_allocate(64 + 32 * rank, 2 + 6 * rank, MPI_INFO_NULL, comm, &cells, &win);
    MPI_Win_set_name(win, "first name");
    MPI_Win_set_name(win, "halo \"north\", <b>");
    MPI_Win_free(&win);
}

static void created(void)
{
    static double memory[16];
    MPI_Win_create(memory, rank ? sizeof memory : 0, sizeof *memory, MPI_INFO_NULL, comm, &win);
    MPI_Win_fence(0, win);
    if (rank == 0)
        MPI_Put(&(double){2.5}, 1, MPI_DOUBLE, 1, 3, 1, MPI_DOUBLE, win);
    MPI_Win_fence(0, win);
    CHECK(rank == 0 || memory[3] == 2.5);
    MPI_Win_free(&win);
}

static void shared(void)
{
    MPI_Aint size;
    int unit;
    int *others;
    MPI_Win_allocate_shared(128, sizeof(int), MPI_INFO_NULL, comm, &cells, &win);
    MPI_Win_shared_query(win, 1 - rank, &size, &unit, &others);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    cells[0] = 7 + rank;
    MPI_Win_sync(win);
    untraced_barrier();
    MPI_Win_sync(win);
    CHECK(others[0] == 8 - rank);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
}

static void dynamic(void)
{
    static int memory[12];
    MPI_Aint address;
    MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &win);
    if (rank == 1) {
        MPI_Win_attach(win, memory, sizeof memory);
        MPI_Get_address(memory, &address);
        printf("attached at %lld\n", (long long)address);
    }
    PMPI_Bcast(&address, 1, MPI_AINT, 1, comm);
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
        MPI_Put(&(int){9}, 1, MPI_INT, 1, address + 8, 1, MPI_INT, win);
        MPI_Win_unlock(1, win);
    }
    untraced_barrier();
    if (rank == 1) {
        MPI_Win_detach(win, memory);
        CHECK(memory[2] == 9);
    }
    MPI_Win_free(&win);
}

static void locks(void)
{
    open_window(comm);
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
        MPI_Win_lock(MPI_LOCK_SHARED, 0, MPI_MODE_NOCHECK, win);
        put(2, 1, 5);
        get(3, 0, 10);
        get(4, 1, 20);
        MPI_Win_unlock(1, win);
        MPI_Win_unlock(0, win);
        CHECK(in[10] == 10 && in[23] == 123);
    }
    MPI_Win_free(&win);
}

static void flushes(void)
{
    open_window(comm);
    if (rank == 0) {
        MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
        put(1, 0, 1);
        put(2, 1, 2);
        MPI_Win_flush(1, win);
        MPI_Win_flush(1, win);
        put(3, 1, 4);
        MPI_Win_flush_all(win);
        MPI_Win_flush_all(win);
        MPI_Win_sync(win);
        put(4, 1, 8);
        MPI_Win_unlock_all(win);
    }
    MPI_Win_free(&win);
}

static void local_flushes(void)
{
    open_window(comm);
    if (rank == 0) {
        MPI_Win_lock_all(0, win);
        put(1, 1, 1);
        get(1, 1, 2);
        put(1, 0, 3);
        MPI_Win_flush_local(1, win);
        CHECK(in[2] == 102);
        put(1, 1, 4);
        get(1, 0, 5);
        MPI_Win_flush_local_all(win);
        MPI_Win_flush_local_all(win);
        MPI_Win_flush(0, win);
        MPI_Win_unlock_all(win);
    }
    MPI_Win_free(&win);
}

static void two_windows(void)
{
    open_window(comm);
    MPI_Win first = win;
    MPI_Win_set_name(first, "first");
    open_window(comm);
    MPI_Win_set_name(win, "second");
    if (rank == 0) {
        MPI_Win_lock_all(0, first);
        MPI_Win_lock_all(0, win);
        MPI_Put(out, 1, MPI_INT, 1, 0, 1, MPI_INT, first);
        put(2, 1, 0);
        MPI_Win_flush_all(win);
        MPI_Win_unlock_all(win);
        MPI_Win_unlock_all(first);
    }
    MPI_Win_free(&first);
    MPI_Win_free(&win);
}

static void fences(void)
{
    open_window(comm);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    put(2, 1 - rank, 0);
    get(1, 1 - rank, 8);
    MPI_Win_fence(MPI_MODE_NOSTORE | MPI_MODE_NOPUT, win);
    CHECK(cells[1] == -1 && in[8] == 108 - 100 * rank);
    MPI_Win_fence(0, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Win_free(&win);
}

/* In the window, each rank has the other's world rank. */
static void reversed_ranks(void)
{
    MPI_Comm reversed;
    MPI_Comm_split(comm, 0, -rank, &reversed);
    open_window(reversed);
    MPI_Comm_free(&reversed);
    MPI_Group other = group_of(1 - rank);
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        get(1, 0, 7);
        MPI_Win_unlock(0, win);
        CHECK(in[7] == 107);
    }
    untraced_barrier();
    if (rank == 0) {
        MPI_Win_start(other, 0, win);
        put(1, 0, 1);
        MPI_Win_complete(win);
    } else {
        MPI_Win_post(other, 0, win);
        MPI_Win_wait(win);
    }
    MPI_Group_free(&other);
    MPI_Win_free(&win);
}

static void post_and_start(void)
{
    open_window(comm);
    MPI_Group other = group_of(1 - rank);
    MPI_Win_post(other, MPI_MODE_NOCHECK | MPI_MODE_NOSTORE, win);
    untraced_barrier();
    MPI_Win_start(other, MPI_MODE_NOCHECK, win);
    MPI_Group_free(&other);
    put(2, 1 - rank, 0);
    get(3, 1 - rank, 8);
    if (rank == 0) {
        MPI_Win_complete(win);
        MPI_Win_wait(win);
    } else {
        /* Its own transfers are under way when the exposure ends. */
        MPI_Win_wait(win);
        MPI_Win_complete(win);
    }
    CHECK(cells[1] == -1 && in[8] == 108 - 100 * rank);
    MPI_Win_free(&win);
}

static void tested_exposure(void)
{
    int done = 0;
    open_window(comm);
    MPI_Group other = group_of(1 - rank);
    if (rank == 1) {
        MPI_Win_post(other, 0, win);
        MPI_Win_test(win, &done);
        CHECK(!done);
    }
    untraced_barrier();
    if (rank == 0) {
        MPI_Win_start(other, 0, win);
        put(1, 1, 1);
        MPI_Win_complete(win);
    }
    while (rank == 1 && !done)
        MPI_Win_test(win, &done);
    MPI_Group_free(&other);
    MPI_Win_free(&win);
}

static void empty_groups(void)
{
    open_window(comm);
    MPI_Win_post(MPI_GROUP_EMPTY, 0, win);
    MPI_Win_start(MPI_GROUP_EMPTY, 0, win);
    MPI_Win_complete(win);
    MPI_Win_wait(win);
    MPI_Win_free(&win);
}

static void requests(void)
{
    MPI_Request request[4];
    int done = 0;
    open_window(comm);
    if (rank == 0) {
        MPI_Win_lock_all(0, win);
        MPI_Rput(out, 1, MPI_INT, 1, 0, 1, MPI_INT, win, &request[0]);
        MPI_Rget(in, 2, MPI_INT, 1, 2, 2, MPI_INT, win, &request[1]);
        MPI_Raccumulate(out, 3, MPI_INT, 1, 4, 3, MPI_INT, MPI_SUM, win, &request[2]);
        MPI_Rget_accumulate(out, 4, MPI_INT, &in[8], 4, MPI_INT, 1, 8, 4, MPI_INT, MPI_MAX, win,
                            &request[3]);
        MPI_Wait(&request[1], MPI_STATUS_IGNORE);
        while (!done)
            MPI_Test(&request[0], &done, MPI_STATUS_IGNORE);
        MPI_Waitall(2, &request[2], MPI_STATUSES_IGNORE);
        CHECK(in[1] == 103 && in[11] == 111);
        MPI_Win_flush(1, win);
        MPI_Win_unlock_all(win);
    }
    MPI_Win_free(&win);
}

static void late_waits(void)
{
    MPI_Request request[3];
    open_window(comm);
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
        MPI_Rput(out, 1, MPI_INT, 1, 0, 1, MPI_INT, win, &request[0]);
        MPI_Win_flush(1, win);
        MPI_Rput(out, 2, MPI_INT, 1, 2, 2, MPI_INT, win, &request[1]);
        MPI_Wait(&request[0], MPI_STATUS_IGNORE);
        MPI_Win_flush_local(1, win);
        MPI_Wait(&request[1], MPI_STATUS_IGNORE);
        MPI_Rget(in, 3, MPI_INT, 1, 4, 3, MPI_INT, win, &request[2]);
        MPI_Win_unlock(1, win);
        MPI_Wait(&request[2], MPI_STATUS_IGNORE);
    }
    MPI_Win_free(&win);
}

static void derived_types(void)
{
    MPI_Datatype type;
    open_window(comm);
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
        MPI_Type_vector(3, 2, 5, MPI_INT, &type);
        MPI_Type_commit(&type);
        MPI_Put(out, 2, type, 1, 0, 12, MPI_INT, win);
        MPI_Get(in, 6, MPI_INT, 1, 16, 1, type, win);
        MPI_Accumulate(out, 1, type, 1, 32, 1, type, MPI_SUM, win);
        MPI_Win_flush(1, win);
        MPI_Type_free(&type);
        /* The new type is likely to get the old one's handle. */
        MPI_Type_contiguous(5, MPI_INT, &type);
        MPI_Type_commit(&type);
        MPI_Put(out, 2, type, 1, 0, 10, MPI_INT, win);
        MPI_Win_unlock(1, win);
        MPI_Type_free(&type);
    }
    MPI_Win_free(&win);
}

static void nothing_moved(void)
{
    MPI_Request request;
    open_window(comm);
    if (rank == 0) {
        MPI_Win_lock_all(0, win);
        put(1, MPI_PROC_NULL, 0);
        get(1, MPI_PROC_NULL, 0);
        MPI_Fetch_and_op(out, in, MPI_INT, MPI_PROC_NULL, 0, MPI_SUM, win);
        MPI_Rput(out, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, win, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        put(0, 1, 0);
        MPI_Win_unlock_all(win);
    }
    MPI_Win_free(&win);
}

static void atomics(void)
{
    long long wide[3] = {1, 2, 3};
    open_window(comm);
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
        MPI_Accumulate((double[]){1, 2}, 2, MPI_DOUBLE, 1, 0, 2, MPI_DOUBLE, MPI_REPLACE, win);
        MPI_Get_accumulate(out, 3, MPI_INT, in, 3, MPI_INT, 1, 4, 3, MPI_INT, MPI_SUM, win);
        /* With MPI_NO_OP the origin's arguments are ignored. */
        MPI_Get_accumulate(NULL, 0, MPI_DATATYPE_NULL, &in[8], 2, MPI_INT, 1, 8, 2, MPI_INT,
                           MPI_NO_OP, win);
        MPI_Get_accumulate(out, 2, MPI_INT, &in[10], 2, MPI_INT, 1, 10, 2, MPI_INT, MPI_NO_OP, win);
        MPI_Fetch_and_op(&wide[0], &wide[1], MPI_UINT64_T, 1, 12, MPI_BXOR, win);
        MPI_Fetch_and_op(NULL, &in[14], MPI_INT, 1, 14, MPI_NO_OP, win);
        MPI_Compare_and_swap(out, &(int){116}, &in[16], MPI_INT, 1, 16, win);
        MPI_Win_flush_local(1, win);
        MPI_Win_unlock(1, win);
        CHECK(in[2] == 106 && in[9] == 109 && in[14] == 114 && in[16] == 116);
    }
    MPI_Win_free(&win);
}

static void operators(void)
{
    const MPI_Op ops[] = {MPI_NO_OP, MPI_REPLACE, MPI_SUM,  MPI_PROD, MPI_MIN, MPI_MAX,
                          MPI_LAND,  MPI_LOR,     MPI_LXOR, MPI_BAND, MPI_BOR, MPI_BXOR};
    open_window(comm);
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
        for (int i = 0; i < 12; i++)
            MPI_Fetch_and_op(&out[i], &in[i], MPI_INT, 1, i, ops[i], win);
        MPI_Win_unlock(1, win);
        CHECK(in[11] == 111);
    }
    MPI_Win_free(&win);
}

/* The world's errors stay fatal: a tracer that asks MPI about a bad argument ends the job. */
static void failures(void)
{
    MPI_Request request;
    open_window(comm);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    if (rank == 0) {
        int codes[7];
        codes[0] = MPI_Win_lock(MPI_LOCK_SHARED, 99, 0, win);
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
        put(1, 1, 0);
        codes[1] = MPI_Put(out, 1, MPI_INT, 99, 0, 1, MPI_INT, win);
        codes[2] = MPI_Get(in, -1, MPI_INT, 1, 0, -1, MPI_INT, win);
        codes[3] = MPI_Put(out, 1, MPI_DATATYPE_NULL, 1, 0, 1, MPI_DATATYPE_NULL, win);
        codes[4] = MPI_Accumulate(out, 1, MPI_INT, 1, 0, 1, MPI_INT, MPI_OP_NULL, win);
        codes[5] = MPI_Rput(out, 1, MPI_INT, 99, 0, 1, MPI_INT, win, &request);
        codes[6] = MPI_Win_unlock(99, win);
        MPI_Win_unlock(1, win);
        for (int i = 0; i < 7; i++)
            printf("error class %d\n", error_class(codes[i]));
    }
    MPI_Win_free(&win);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "create") == 0)
            PLAY(created);
        if (strcmp(argv[i], "dynamic") == 0)
            PLAY(dynamic);
        if (strcmp(argv[i], "shared") == 0)
            PLAY(shared);
    }
    PLAY(allocated);
    PLAY(locks);
    PLAY(flushes);
    PLAY(local_flushes);
    PLAY(two_windows);
    PLAY(fences);
    PLAY(reversed_ranks);
    PLAY(post_and_start);
    PLAY(tested_exposure);
    PLAY(empty_groups);
    PLAY(requests);
    PLAY(late_waits);
    PLAY(derived_types);
    PLAY(nothing_moved);
    PLAY(atomics);
    PLAY(operators);
    PLAY(failures);
    return MPI_Finalize();
}
