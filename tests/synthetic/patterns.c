#include "patterns.h"

#include <err.h>
#include <glib.h>

/* clang-format off */
#define FUNCTIONS(X) \
    X(Init,             OTHER,      INIT,            BLOCKING,    NONE) \
    X(Finalize,         OTHER,      FINALIZE,        BLOCKING,    NONE) \
    X(Comm_rank,        COMM,       QUERY,           BLOCKING,    NONE) \
    X(Comm_dup,         COMM,       COMM_CREATE,     BLOCKING,    NONE) \
    X(Comm_split,       COMM,       COMM_CREATE,     BLOCKING,    NONE) \
    X(Comm_free,        COMM,       COMM_FREE,       BLOCKING,    NONE) \
    X(Send,             P2P,        SEND,            BLOCKING,    NONE) \
    X(Isend,            P2P,        SEND,            NONBLOCKING, NONE) \
    X(Send_init,        P2P,        SEND,            PERSISTENT,  NONE) \
    X(Recv,             P2P,        RECEIVE,         BLOCKING,    NONE) \
    X(Irecv,            P2P,        RECEIVE,         NONBLOCKING, NONE) \
    X(Mprobe,           P2P,        MATCH,           BLOCKING,    NONE) \
    X(Mrecv,            P2P,        RECEIVE_MATCHED, BLOCKING,    NONE) \
    X(Start,            P2P,        START,           BLOCKING,    NONE) \
    X(Waitall,          P2P,        COMPLETE,        BLOCKING,    NONE) \
    X(Test,             P2P,        COMPLETE,        POLL,        NONE) \
    X(Request_free,     P2P,        REQUEST_FREE,    BLOCKING,    NONE) \
    X(Barrier,          COLLECTIVE, COLLECTIVE,      BLOCKING,    BARRIER) \
    X(Bcast,            COLLECTIVE, COLLECTIVE,      BLOCKING,    BCAST) \
    X(Allreduce,        COLLECTIVE, COLLECTIVE,      BLOCKING,    ALLREDUCE) \
    X(Ibarrier,         COLLECTIVE, COLLECTIVE,      NONBLOCKING, BARRIER) \
    X(Win_allocate,     RMA,        WIN_CREATE,      BLOCKING,    ALLOCATED) \
    X(Win_free,         RMA,        WIN_FREE,        BLOCKING,    NONE) \
    X(Put,              RMA,        PUT,             BLOCKING,    NONE) \
    X(Rput,             RMA,        PUT,             NONBLOCKING, NONE) \
    X(Get,              RMA,        GET,             BLOCKING,    NONE) \
    X(Fetch_and_op,     RMA,        ATOMIC,          BLOCKING,    FETCH) \
    X(Win_lock,         RMA,        LOCK,            BLOCKING,    NONE) \
    X(Win_unlock,       RMA,        UNLOCK,          BLOCKING,    NONE) \
    X(Win_flush_local,  RMA,        FLUSH_LOCAL,     BLOCKING,    NONE) \
    X(Win_flush_all,    RMA,        FLUSH,           BLOCKING,    ALL) \
    X(Win_fence,        RMA,        FENCE,           BLOCKING,    NONE) \
    X(Win_post,         RMA,        EXPOSURE_BEGIN,  BLOCKING,    NONE) \
    X(Win_start,        RMA,        ACCESS_BEGIN,    BLOCKING,    NONE) \
    X(Win_complete,     RMA,        ACCESS_END,      BLOCKING,    NONE) \
    X(Win_wait,         RMA,        EXPOSURE_END,    BLOCKING,    NONE) \
    X(File_open,        IO,         FILE_OPEN,       BLOCKING,    NONE) \
    X(File_iwrite_at,   IO,         FILE_WRITE,      NONBLOCKING, NONE) \
    X(File_read_at,     IO,         FILE_READ,       BLOCKING,    NONE) \
    X(File_close,       IO,         FILE_CLOSE,      BLOCKING,    NONE) \
    X(Win_lock_all,     RMA,        LOCK,            BLOCKING,    ALL) \
    X(Win_unlock_all,   RMA,        UNLOCK,          BLOCKING,    ALL)

#define AS_NUMBER(name, ...) name,
#define AS_INFO(name, family, shape, mode, variant) \
    {"MPI_" #name, FAMILY_##family, SHAPE_##shape, MODE_##mode, VARIANT_##variant},
enum function { FUNCTIONS(AS_NUMBER) FUNCTION_COUNT };
static const struct function_info functions[] = {FUNCTIONS(AS_INFO)};

#define OF(...) ((values){__VA_ARGS__})
/* clang-format on */

/* Handles. As with a real MPI, the ones that are freed come back. */
enum {
    NONE,
    WORLD,
    SELF,
    WINDOW,
    NEW_COMM,
    NEW_WINDOW,
    NEW_FILE,
    REQUEST,
    OTHER_REQUEST,
    MESSAGE,
    FIRST_KEPT, /* and all above: those that are never freed */
};

enum {
    BLOCK = 8 /* bytes in every message and transfer */
};

static void call(struct writer *w, enum function function, uint64_t handle, const values args,
                 const values results)
{
    writer_begin(w, function, handle, args);
    writer_end(w, results);
}

static int next(const struct writer *w)
{
    return (w->rank + 1) % w->plan->ranks;
}

static int previous(const struct writer *w)
{
    return (w->rank + w->plan->ranks - 1) % w->plan->ranks;
}

static void create(struct writer *w, enum function function, const values args,
                   struct object_definition object)
{
    writer_begin(w, function, object.parent, args);
    writer_object(w, object);
    writer_end(w, OF([RESULT_CREATED] = (int64_t)object.handle));
}

static void create_window(struct writer *w, uint64_t comm, uint64_t window)
{
    create(w, Win_allocate, OF([ARG_UNIT] = BLOCK, [ARG_BYTES] = 1024),
           (struct object_definition){OBJECT_WINDOW, OBJECT_COPIED, window, .parent = comm,
                                      .flavor = VARIANT_ALLOCATED});
}

/* Ends the call in hand. */
static void end_freeing(struct writer *w, enum object_kind kind, uint64_t handle)
{
    writer_object(w, (struct object_definition){kind, OBJECT_FREED, .handle = handle});
    writer_end(w, OF(0));
}

static void destroy(struct writer *w, enum function function, enum object_kind kind,
                    uint64_t handle)
{
    writer_begin(w, function, handle, OF(0));
    end_freeing(w, kind, handle);
}

static void complete(struct writer *w, enum function function, enum item item, const values fields)
{
    writer_begin(w, function, NONE, OF(0));
    writer_item(w, item, 0, fields);
    writer_end(w, OF(0));
}

static void ring(struct writer *w, int64_t round)
{
    int64_t tag = round % 100;
    call(w, Irecv, WORLD, OF(PEER_ANY, tag), OF(REQUEST));
    call(w, Isend, WORLD, OF(next(w), tag, BLOCK), OF(OTHER_REQUEST));
    writer_begin(w, Waitall, NONE, OF(0));
    writer_item(w, ITEM_RECEIVED, 0, OF(REQUEST, 0, BLOCK, previous(w), tag));
    writer_item(w, ITEM_DONE, 1, OF(OTHER_REQUEST));
    writer_end(w, OF(0));
}

/* Every pair of ranks in turn, and never the same displacement. */
static void everywhere(struct writer *w, int64_t round)
{
    int64_t target = (w->rank + round * 37) % w->plan->ranks;
    call(w, Put, WINDOW, OF(target, round, BLOCK), OF(0));
    if (round % 16 == 15)
        call(w, Win_fence, WINDOW, OF(0), OF(0));
}

/* Both ranks of a message are in their calls at once, so latencies are within a step. */
static void send_or_receive(struct writer *w, int from, int to)
{
    if (from >= 0 && to < w->plan->ranks && w->rank == from)
        call(w, Send, WORLD, OF(to, 0, BLOCK), OF(0));
    else if (from >= 0 && to < w->plan->ranks && w->rank == to)
        call(w, Recv, WORLD, OF(from, 0), OF(0, 0, BLOCK, from, 0));
    else
        call(w, Barrier, SELF, OF(PEER_NONE), OF(0));
}

static void pipeline(struct writer *w, int64_t round)
{
    int left = w->rank - (int)((w->rank + round) % 2);
    send_or_receive(w, left, left + 1);
}

static void chain(struct writer *w, int64_t round)
{
    int left = w->rank - (int)((w->rank + round) % 2);
    send_or_receive(w, left, left + 1);
    if (left >= 0 && left + 1 < w->plan->ranks)
        send_or_receive(w, left + 1, left);
    else
        send_or_receive(w, -1, -1);
}

static void paradox(struct writer *w, int64_t round)
{
    if (round == 10) {
        call(w, Recv, WORLD, OF(previous(w), 1), OF(0, 0, BLOCK, previous(w), 1));
        call(w, Send, WORLD, OF(next(w), 1, BLOCK), OF(0));
    }
    chain(w, round);
}

static void fences(struct writer *w, int64_t round)
{
    call(w, Put, WINDOW, OF(next(w), round % 128, BLOCK), OF(0));
    call(w, Win_fence, WINDOW, OF(0), OF(0));
}

static void collectives(struct writer *w, int64_t round)
{
    int64_t all = (int64_t)BLOCK * w->plan->ranks;
    int64_t root = round % w->plan->ranks;
    call(w, Allreduce, WORLD, OF(PEER_NONE), OF([RESULT_RECEIVED] = all, all));
    call(w, Bcast, WORLD, OF(root), OF([RESULT_RECEIVED] = BLOCK, w->rank == root ? all : 0));
    call(w, Barrier, WORLD, OF(PEER_NONE), OF(0));
}

static void rma(struct writer *w, int64_t round)
{
    int64_t target = (w->rank + round) % w->plan->ranks;
    int64_t sum = OPERATOR_SUM + 256 * DATATYPE_INT64_T;
    call(w, Win_lock, WINDOW, OF(target), OF(0));
    call(w, Put, WINDOW, OF(target, round % 128, BLOCK), OF(0));
    call(w, Win_flush_local, WINDOW, OF(target), OF(0));
    call(w, Get, WINDOW, OF(target, round % 128, BLOCK), OF(0));
    call(w, Win_flush_all, WINDOW, OF(0), OF(0));
    call(w, Fetch_and_op, WINDOW, OF(target, 0, BLOCK, BLOCK, sum), OF(0));
    call(w, Win_unlock, WINDOW, OF(target), OF(0));
}

/* Only the next rank's transfers are ever flushed, and none is complete remotely before the end. */
static void one_epoch(struct writer *w, int64_t round)
{
    const uint64_t calls_of_a_round = 4;
    int64_t sum = OPERATOR_SUM + 256 * DATATYPE_INT64_T;
    if (!round)
        call(w, Win_lock_all, WINDOW, OF(0), OF(0));
    call(w, Put, WINDOW, OF(next(w), round % 128, BLOCK), OF(0));
    call(w, Win_flush_local, WINDOW, OF(next(w)), OF(0));
    call(w, Get, WINDOW, OF(w->rank, round % 128, BLOCK), OF(0));
    call(w, Fetch_and_op, WINDOW, OF(w->rank, 0, BLOCK, BLOCK, sum), OF(0));
    if ((uint64_t)(round + 1) * calls_of_a_round + 1 >= w->plan->calls && !w->plan->killed)
        call(w, Win_unlock_all, WINDOW, OF(0), OF(0));
}

static void lopsided(struct writer *w, int64_t round)
{
    if (w->rank)
        w->calls += w->plan->calls;
    else
        call(w, Put, WINDOW, OF(round * 37 % w->plan->ranks, round % 128, BLOCK), OF(0));
    if (w->rank || round + 1 == (int64_t)w->plan->calls)
        call(w, Win_fence, WINDOW, OF(0), OF(0));
}

static void objects(struct writer *w, int64_t round)
{
    (void)round;
    int side = w->rank % 2;
    int size = (w->plan->ranks + 1 - side) / 2;
    create(w, Comm_split, OF(0),
           (struct object_definition){OBJECT_COMM, OBJECT_DERIVED, NEW_COMM, .parent = WORLD,
                                      .group = writer_group(w, side, 2, size),
                                      .rank = w->rank / 2});
    create_window(w, NEW_COMM, NEW_WINDOW);
    call(w, Win_fence, NEW_WINDOW, OF(0), OF(0));
    call(w, Put, NEW_WINDOW, OF((w->rank / 2 + 1) % size, 0, BLOCK), OF(0));
    call(w, Win_fence, NEW_WINDOW, OF(0), OF(0));
    destroy(w, Win_free, OBJECT_WINDOW, NEW_WINDOW);
    destroy(w, Comm_free, OBJECT_COMM, NEW_COMM);
}

static void communicators(struct writer *w, int64_t round)
{
    create(w, Comm_dup, OF(0),
           (struct object_definition){OBJECT_COMM, OBJECT_COPIED, FIRST_KEPT + round,
                                      .parent = WORLD});
    call(w, Barrier, FIRST_KEPT + round / 2, OF(PEER_NONE), OF(0));
}

static void windows(struct writer *w, int64_t round)
{
    create_window(w, WORLD, FIRST_KEPT + round);
    call(w, Put, FIRST_KEPT + round / 2, OF(next(w), 0, BLOCK), OF(0));
    call(w, Win_fence, FIRST_KEPT + round / 2, OF(0), OF(0));
}

static void persistent_send_to_a_probe(struct writer *w)
{
    const int tag = 100;
    call(w, Send_init, WORLD, OF(next(w), tag, BLOCK), OF(REQUEST));
    writer_item(w, ITEM_STARTED, 0, OF(REQUEST));
    call(w, Start, NONE, OF(0), OF(0));
    call(w, Mprobe, WORLD, OF(PEER_ANY, TAG_ANY), OF(MESSAGE, 0, BLOCK, previous(w), tag));
    call(w, Mrecv, NONE, OF(MESSAGE), OF(0, 0, BLOCK, previous(w), tag));
    writer_poll(w, Test, NONE, 3);
    complete(w, Test, ITEM_DONE, OF(REQUEST));
    complete(w, Request_free, ITEM_DONE, OF(REQUEST));
}

static void active_target(struct writer *w)
{
    call(w, Win_post, WINDOW, OF((int64_t)writer_group(w, previous(w), 0, 1)), OF(0));
    call(w, Win_start, WINDOW, OF((int64_t)writer_group(w, next(w), 0, 1)), OF(0));
    call(w, Rput, WINDOW, OF(next(w), 0, BLOCK), OF(REQUEST));
    complete(w, Waitall, ITEM_DONE, OF(REQUEST));
    call(w, Win_complete, WINDOW, OF(0), OF(0));
    call(w, Win_wait, WINDOW, OF(0), OF(0));
}

static void epochs(struct writer *w, int64_t round)
{
    (void)round;
    active_target(w);
}

static void file_access(struct writer *w)
{
    create(w, File_open, OF(0),
           (struct object_definition){OBJECT_FILE, OBJECT_COPIED, NEW_FILE, .parent = WORLD,
                                      .flavor = FILE_READ_WRITE, .name = "out file"});
    call(w, File_iwrite_at, NEW_FILE, OF(0, (int64_t)w->rank * BLOCK, BLOCK), OF(REQUEST));
    complete(w, Waitall, ITEM_RECEIVED, OF(REQUEST, 0, BLOCK));
    call(w, File_read_at, NEW_FILE, OF(0, 0, BLOCK), OF([RESULT_RECEIVED] = BLOCK));
    destroy(w, File_close, OBJECT_FILE, NEW_FILE);
}

/* The communicator's destructor makes calls of its own, and leaves a region open. */
static void callback(struct writer *w)
{
    create(w, Comm_dup, OF(0),
           (struct object_definition){OBJECT_COMM, OBJECT_COPIED, NEW_COMM, .parent = WORLD});
    writer_object(w, (struct object_definition){OBJECT_COMM, OBJECT_NAMED, NEW_COMM,
                                                .name = "a \"copy\"\033[0m"});
    writer_begin(w, Comm_free, NEW_COMM, OF(0));
    writer_mark(w, MARK_REGION_BEGIN, writer_text(w, "destructor"), 0);
    call(w, Ibarrier, SELF, OF(PEER_NONE), OF(REQUEST));
    complete(w, Waitall, ITEM_DONE, OF(REQUEST));
    writer_pass_step(w);
    end_freeing(w, OBJECT_COMM, NEW_COMM);
}

static void mixed(struct writer *w, int64_t round)
{
    uint64_t region = writer_text(w, "round");
    writer_mark(w, MARK_REGION_BEGIN, region, 0);
    writer_mark(w, MARK_VALUE, writer_text(w, "residual"), 1.0 / (double)(round + 1));
    writer_count(w, Comm_rank);
    ring(w, round);
    collectives(w, round);
    rma(w, round);
    objects(w, round);
    persistent_send_to_a_probe(w);
    active_target(w);
    file_access(w);
    callback(w);
    writer_begin(w, Send, WORLD, OF(w->plan->ranks, 0, BLOCK));
    writer_error(w, ERROR_RANK);
    writer_end(w, OF(0));
    writer_mark(w, MARK_REGION_END, region, 0);
}

static void hasty(struct writer *w, int64_t round)
{
    if (round == 10) {
        if (w->rank != 1)
            writer_pass_step(w);
        call(w, Bcast, WORLD, OF(0), OF([RESULT_RECEIVED] = BLOCK, w->rank ? 0 : BLOCK));
        if (w->rank == 1)
            writer_pass_step(w);
    }
    collectives(w, round);
}

static void scripted_call(struct writer *w, enum function function, int peer)
{
    switch (functions[function].shape) {
    case SHAPE_SEND:
        call(w, function, WORLD, OF(peer, 0, BLOCK), OF(0));
        break;
    case SHAPE_RECEIVE:
        call(w, function, WORLD, OF(peer, 0), OF(0, 0, BLOCK, peer, 0));
        break;
    case SHAPE_COLLECTIVE:
        call(w, function, WORLD, OF(peer), OF([RESULT_RECEIVED] = BLOCK, BLOCK));
        break;
    case SHAPE_EXPOSURE_BEGIN:
    case SHAPE_ACCESS_BEGIN:
        call(w, function, WINDOW, OF((int64_t)writer_group(w, peer, 0, 1)), OF(0));
        break;
    case SHAPE_LOCK:
        call(w, function, WINDOW, OF([ARG_PEER] = peer, [ARG_EXCLUSIVE] = 1), OF(0));
        break;
    case SHAPE_PUT:
        call(w, function, WINDOW, OF(peer, 0, BLOCK), OF(0));
        break;
    default:
        call(w, function, functions[function].family == FAMILY_RMA ? WINDOW : NONE,
             OF(MAX(peer, 0)), OF(0));
    }
}

static void scripted(struct writer *w, int64_t round)
{
    (void)round;
    g_autofree char *text = NULL;
    if (!w->plan->script || !g_file_get_contents(w->plan->script, &text, NULL, NULL))
        errx(2, "this pattern needs a --script that can be read");
    g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);
    for (char **line = lines; *line; line++) {
        if (g_ascii_strtoll(*line, NULL, 10) != w->rank)
            continue;
        g_auto(GStrv) words = g_strsplit(*line, " ", -1);
        enum function function = 0;
        while (function < FUNCTION_COUNT && g_strcmp0(functions[function].name, words[1]) != 0)
            function++;
        if (function == FUNCTION_COUNT || g_strv_length(words) != 5)
            errx(2, "cannot read '%s'", *line);
        w->begin = g_ascii_strtoull(words[2], NULL, 10);
        w->end = g_ascii_strtoull(words[3], NULL, 10);
        scripted_call(w, function, (int)g_ascii_strtoll(words[4], NULL, 10));
    }
    w->begin = w->end;
    w->calls += w->plan->calls;
}

const struct pattern patterns[] = {
    {"ring", "Irecv, Isend to the next rank, Waitall", ring},
    {"pipeline", "Send to the next rank, Recv from the previous; the ends do not meet", pipeline},
    {"chain", "likewise, and back", chain},
    {"paradox", "likewise, but once each rank receives what is only sent afterwards", paradox},
    {"fences", "Put, fence", fences},
    {"everywhere", "Put to one rank after another, and a fence after every 16", everywhere},
    {"epochs", "post, start, Rput, Waitall, complete, wait", epochs},
    {"collectives", "Allreduce, Bcast, Barrier", collectives},
    {"hasty", "likewise, but once rank 1 leaves a Bcast before its root enters", hasty},
    {"rma", "lock, Put, flush_local, Get, flush_all, Fetch_and_op, unlock", rma},
    {"one-epoch", "Put, flush_local, Get, Fetch_and_op, all under one lock_all", one_epoch},
    {"lopsided", "rank 0 puts to one rank after another, while the others wait in a fence",
     lopsided},
    {"objects", "a new communicator and window every 7 calls, and a Put between fences", objects},
    {"comms", "Comm_dup that is never freed, and a Barrier on an earlier one", communicators},
    {"windows", "Win_allocate likewise, and Put and fence on an earlier one", windows},
    {"mixed", "all of those and every other kind of record, in 45 calls", mixed},
    {"scripted", "the lines of --script: RANK FUNCTION BEGIN END PEER, in nanoseconds", scripted},
    {0},
};

void pattern_write(const struct pattern *pattern, const struct plan *plan, int rank,
                   struct buffer *buffers)
{
    struct writer writer = writer_open(plan, rank, buffers, functions, FUNCTION_COUNT);
    struct writer *w = &writer;
    if (!plan->bare)
        writer_begin(w, Init, NONE, OF(0));
    writer_object(w, (struct object_definition){OBJECT_COMM, OBJECT_WORLD, .handle = WORLD});
    writer_object(w, (struct object_definition){OBJECT_COMM, OBJECT_SELF, .handle = SELF});
    if (!plan->bare) {
        writer_end(w, OF(0));
        create_window(w, WORLD, WINDOW);
    }

    uint64_t before = w->calls;
    for (int64_t round = 0; w->calls - before < plan->calls; round++) {
        w->thread = (int)(round % plan->threads);
        pattern->round(w, round);
    }
    w->thread = 0;
    if (plan->bare || (plan->script && !plan->killed)) {
        writer_pass_step(w);
    } else if (!plan->killed) {
        destroy(w, Win_free, OBJECT_WINDOW, WINDOW);
        call(w, Finalize, NONE, OF(0), OF(0));
    } else if (rank % 2 && !plan->deadlocked) {
        writer_poll(w, Test, NONE, 5);
    } else {
        writer_begin(w, Recv, WORLD, OF(next(w), TAG_ANY));
    }
    writer_close(w);
}
