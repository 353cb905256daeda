#include "wrappers/openshmem_wrappers.h"

#include <pshmem.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/auxv.h>

#include "tracer/ids.h"
#include "tracer/store.h"
#include "tracer/system.h"
#include "wrappers/mpi_init_wrappers.h"
#include "wrappers/objects.h"

enum {
    PE_BITS = 26, /* of an active set's first PE and of its size, in its handle */
    LONGEST_LOG_STRIDE = PE_BITS
};

static int own_pe, pe_count;
static bool is_open;
static struct symmetric_definition memory;

static int pe_of(int pe)
{
    return likely(pe >= 0) ? pe : PEER_NONE;
}

static void add_window(uint64_t handle, uint64_t set, uint64_t time, const char *name)
{
    object_add_copy_of(
        set,
        (struct object_definition){
            .kind = OBJECT_WINDOW, .handle = handle, .time = time, .flavor = VARIANT_SYMMETRIC},
        c_text(name));
}

/* In OTF2 a one-sided collective needs a window, so each set has one. */
static void add_set(uint64_t handle, int first, int stride, int size, uint64_t time)
{
    KEEP_ERRNO;
    char name[64] = "all PEs";
    if (size == 1 && handle != HANDLE_OF_PES)
        (void)snprintf(name, sizeof name, "PE %d", first);
    else if (handle != HANDLE_OF_PES)
        (void)snprintf(name, sizeof name, stride == 1 ? "PEs %d-%d" : "PEs %d-%d by %d", first,
                       first + (size - 1) * stride, stride);
    object_add_set(members_in_steps(first, stride, size), (own_pe - first) / stride,
                   (struct object_definition){.handle = handle, .time = time}, c_text(name));
    add_window(handle, handle, time, handle == HANDLE_OF_PES ? "symmetric memory" : name);
}

uint64_t active_set(int first, int log_stride, int size)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    log_stride = size == 1 ? 0 : log_stride;
    if (first < 0 || size < 1 || log_stride < 0 || log_stride > LONGEST_LOG_STRIDE ||
        first + ((int64_t)(size - 1) << log_stride) >= pe_count)
        return 0;
    int distance = own_pe - first;
    if (distance < 0 || distance % (1 << log_stride) || distance >> log_stride >= size)
        return 0;
    if (size == pe_count)
        return HANDLE_OF_PES;
    /* No pointer is this high. */
    uint64_t handle =
        ((uint64_t)(256 + log_stride) << PE_BITS | (uint64_t)first) << PE_BITS | (uint64_t)size;
    if (likely(object_world_rank(OBJECT_WINDOW, handle, 0) != PEER_NONE))
        return handle;
    SHIELDED(&lock);
    if (object_world_rank(OBJECT_COMM, handle, 0) == PEER_NONE)
        add_set(handle, first, 1 << log_stride, size, clock_ticks());
    return handle;
}

/* Only the program's own variables are symmetric, not those of its libraries. */
static void define_variables(void)
{
    struct module program;
    if (!module_at(getauxval(AT_PHDR), &program))
        return;
    memory = (struct symmetric_definition){.module = id_of_saved_module(&program),
                                           .bias = program.bias,
                                           .begin = program.start,
                                           .end = (uintptr_t)module_data(&program).end};
    store_define(CHUNK_SYMMETRIC, 0, &memory);
}

/* Open MPI finalizes MPI along with OpenSHMEM. If the program does not ask for that, it happens at
 * the exit, by a way that no wrapper sees. */
static void close_if_finalized(void)
{
    int finalized = 0;
    if (is_open && real.Finalized(&finalized) == MPI_SUCCESS && finalized) {
        is_open = false;
        world_closed();
    }
}

void pes_init_begin(struct mpi_call *call)
{
    static bool has_handler;
    if (!has_handler)
        has_handler = atexit(close_if_finalized) == 0; /* It runs after the library's. */
    init_begin(call);
}

/* OpenSHMEM starts MPI, unless the program has, and the program may then use both. */
void pes_opened(struct mpi_call *call)
{
    KEEP_ERRNO;
    int started = 0;
    if (pe_count || real.Initialized(&started) != MPI_SUCCESS || !started)
        return;
    int level = SHMEM_THREAD_SINGLE;
    pshmem_query_thread(&level);
    handles_are_shared |= level == SHMEM_THREAD_MULTIPLE;
    own_pe = pshmem_my_pe();
    pe_count = pshmem_n_pes();
    is_open = true;
    world_opened(call);
    add_set(HANDLE_OF_PES, 0, 1, pe_count, call->base.end);
    define_variables();
}

void pes_finalize_end(struct mpi_call *call)
{
    plain_end(call);
    close_if_finalized();
}

void global_exit_begin(struct mpi_call *call, int status)
{
    begin_with(call, HANDLE_OF_PES, (int64_t[]){[ARG_CODE] = status}, 1);
}

void context_begin(struct mpi_call *call, uint64_t context)
{
    begin_with(call, context, NULL, 0);
}

void context_made(struct mpi_call *call, int error, const shmem_ctx_t *made)
{
    if (!error && context_handle(*made) != HANDLE_OF_PES)
        add_window(context_handle(*made), HANDLE_OF_PES, call->base.end, NULL);
}

void context_destroy_end(struct mpi_call *call)
{
    if (call->base.handle == HANDLE_OF_PES)
        plain_end(call);
    else
        object_free_end(call, OBJECT_WINDOW);
}

void remote_begin(struct mpi_call *call, uint64_t context, const void *address, size_t bytes,
                  int pe)
{
    begin_with(call, context, (int64_t[]){pe_of(pe), (intptr_t)address, (int64_t)bytes}, 3);
}

void strided_begin(struct mpi_call *call, uint64_t context, const void *address, ptrdiff_t stride,
                   size_t bytes, int pe)
{
    begin_with(call, context, (int64_t[]){pe_of(pe), (intptr_t)address, (int64_t)bytes, stride}, 4);
}

void amo_record(struct mpi_call *call, uint64_t context, const void *address, uint32_t sizes,
                int operation, int pe)
{
    begin_with(call, context,
               (int64_t[]){pe_of(pe), (intptr_t)address, sizes % 256, sizes / 256, operation},
               FIELD_COUNT);
}

void variable_begin(struct mpi_call *call, const volatile void *address)
{
    begin_poll_with(call, HANDLE_OF_PES, 0, (intptr_t)address);
}

void pes_begin(struct mpi_call *call, uint64_t set, int root, bool quiets)
{
    begin_with(call, set, (int64_t[]){[ARG_PEER] = pe_of(root), [ARG_QUIETS] = quiets}, 4);
}

/* Bytes are counted as those of MPI's collectives are. A broadcast leaves its root's target alone,
 * and a PE cannot tell how much the others give to a collect. */
void pes_end(struct mpi_call *call, size_t block, int size)
{
    int64_t sent = (int64_t)block * size;
    int64_t received = function_of(call)->variant == VARIANT_ALLGATHERV ? 0 : sent;
    if (function_of(call)->variant == VARIANT_BCAST) {
        int root = (int)call->base.args[ARG_PEER];
        bool is_root = object_world_rank(OBJECT_COMM, call->base.handle, root) == own_pe;
        sent = is_root ? sent - (int64_t)block : 0;
        received = is_root ? 0 : (int64_t)block;
    }
    end_with(call, (int64_t[]){[RESULT_RECEIVED] = received, [RESULT_SENT] = sent}, 4);
}

/* With nothing to make or to free, the call need not be made by any other PE. */
void heap_begin(struct mpi_call *call, const void *freed, size_t bytes)
{
    bool acts = freed || bytes;
    begin_with(call, acts ? HANDLE_OF_PES : active_set(own_pe, 0, 1),
               (int64_t[]){[ARG_ADDRESS] = (intptr_t)freed, [ARG_BYTES] = (int64_t)bytes, acts}, 4);
}

void heap_end(struct mpi_call *call, const void *made)
{
    static unsigned blocks;
    if (made && blocks < BLOCKS_WITH_STACKS) {
        blocks++;
        callers_hasten(&call->base.recorder->stacks);
    }
    if (made && !memory.heap) {
        KEEP_ERRNO;
        memory.heap = (uintptr_t)made;
        store_define(CHUNK_SYMMETRIC, 0, &memory);
    }
    end_with(call, (int64_t[FIELD_COUNT]){[RESULT_ADDRESS] = (intptr_t)made}, 4);
}
