/* Counts software-defined events whose values are known: counted SCENARIO.
 *
 * `steps` grows between calls, `inner` in a reduction operator, and `reads` whenever it is read.
 * `own` is each thread's own. */
#include <mpi.h>
#include <papi.h>
#include <pthread.h>
#include <sde_lib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (void)(puts("failed: " #condition), exit(1)))

static long long steps, inner, instructions, cycles, reads;
static _Thread_local long long own;
static papi_handle_t library;

static long long read_own(void *unused)
{
    return own;
}

static long long count_read(void *unused)
{
    return ++reads;
}

static void offer(const char *name, long long *variable)
{
    papi_sde_register_counter(library, name, PAPI_SDE_RO | PAPI_SDE_DELTA, PAPI_SDE_long_long,
                              variable);
}

static void offer_all(void)
{
    const int mode = PAPI_SDE_RO | PAPI_SDE_DELTA;
    library = papi_sde_init("app");
    offer("steps", &steps);
    offer("inner", &inner);
    offer("instructions", &instructions);
    offer("cycles", &cycles);
    papi_sde_register_counter_cb(library, "own", mode, PAPI_SDE_long_long, read_own, NULL);
    papi_sde_register_counter_cb(library, "reads", mode, PAPI_SDE_long_long, count_read, NULL);
}

static void reduce(void *in, void *out, int *count, MPI_Datatype *type)
{
    inner += 7;
    instructions += 10;
    cycles += 40;
}

static void rounds(int count)
{
    MPI_Op op;
    int in = 0, out = 0;
    MPI_Op_create(reduce, 1, &op);
    for (int i = 0; i < count; i++) {
        steps += 100;
        instructions += 300;
        cycles += 100;
        MPI_Reduce_local(&in, &out, 1, MPI_INT, op);
    }
    MPI_Op_free(&op);
}

static void polls(void)
{
    int found, value = 0;
    MPI_Request request;
    for (int i = 0; i < 50; i++) {
        steps++;
        MPI_Iprobe(0, 0, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE);
    }
    MPI_Isend(&value, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_SELF, &request);
    MPI_Test(&request, &found, MPI_STATUS_IGNORE);
}

static void touch_pages(size_t count)
{
    size_t size = (size_t)getpagesize();
    char *pages = mmap(NULL, count * size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, count * size, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < count; i++)
        pages[i * size] = 1;
    MPI_Barrier(MPI_COMM_SELF);
}

static void *work(void *amount)
{
    MPI_Barrier(MPI_COMM_SELF);
    own += (long)amount;
    MPI_Barrier(MPI_COMM_SELF);
    return NULL;
}

static void threads(void)
{
    for (long amount = 10; amount <= 30; amount += 10) {
        pthread_t thread;
        steps += 5;
        pthread_create(&thread, NULL, work, (void *)amount);
        pthread_join(thread, NULL);
    }
    work((void *)1000);
}

static int start_own_papi(const char *name)
{
    int set = PAPI_NULL;
    CHECK(PAPI_is_initialized() == PAPI_NOT_INITED);
    CHECK(PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT);
    CHECK(PAPI_thread_init((unsigned long (*)(void))pthread_self) == PAPI_OK);
    CHECK(PAPI_create_eventset(&set) == PAPI_OK);
    CHECK(PAPI_add_named_event(set, name) == PAPI_OK);
    CHECK(PAPI_start(set) == PAPI_OK);
    return set;
}

static void stop_own_papi(int set)
{
    long long value;
    CHECK(PAPI_stop(set, &value) == PAPI_OK);
    printf("program counted %lld\n", value);
    CHECK(PAPI_cleanup_eventset(set) == PAPI_OK && PAPI_destroy_eventset(&set) == PAPI_OK);
    PAPI_shutdown();
}

int main(int argc, char **argv)
{
    int late = !strcmp(argv[1], "late"), with_papi = !strcmp(argv[1], "papi");
    int level, set = PAPI_NULL;
    if (!late)
        offer_all();
    if (with_papi) {
        set = start_own_papi("sde:::app::steps");
        steps += 11;
    }
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    if (late)
        offer_all();

    rounds(!strcmp(argv[1], "long") ? 50000 : 10);
    if (with_papi) {
        stop_own_papi(set);
        set = start_own_papi("sde:::app::cycles");
        rounds(10);
        stop_own_papi(set);
        rounds(10);
    } else if (!strcmp(argv[1], "polls")) {
        polls();
    } else if (!strcmp(argv[1], "threads")) {
        threads();
    } else if (!strcmp(argv[1], "pages")) {
        touch_pages(1000);
    }
    MPI_Finalize();
    return 0;
}
