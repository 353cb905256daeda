/* The pairing of halves, against a model of MPI that knows which message each receive took. */
#include "sync/sync.h"
#include "unit.h"

enum {
    RANKS = 3,
    STEPS = 300,
};

static const struct function plain = {.info = {"MPI_Isend", .shape = SHAPE_SEND}};

static struct {
    struct run run;
    struct rank ranks[RANKS];
    struct comm world;
    struct mailbox boxes[RANKS];
    struct mail halves;
    struct listener listener;
    struct sync *sync;
    GArray *sizes; /* by the id of the operation */
    size_t matches[MATCH_UNCERTAIN + 1], collectives, complete;
} job;

static uint64_t *size_of(uint64_t id)
{
    return &g_array_index(job.sizes, uint64_t, id);
}

/* The tests give a send and its true receive the same size. */
static void on_pairing(void *state G_GNUC_UNUSED, const struct pairing *pairing)
{
    if (pairing->match == MATCH_FOUND)
        assert_int_equal(*size_of(pairing->from->id), *size_of(pairing->to->id));
    job.matches[pairing->match]++;
}

static void on_collective(void *state G_GNUC_UNUSED, const struct collective_instance *instance)
{
    for (size_t i = 0; i < instance->count; i++)
        assert_int_equal(instance->members[i].sequence, instance->members[0].sequence);
    job.collectives++;
    job.complete += instance->complete;
}

static void open_job(struct rank last)
{
    static const struct sync_handlers handlers = {
        SYNC_MESSAGES | SYNC_COLLECTIVES, .pairing = on_pairing, .collective = on_collective};
    static const int first_blocks[] = {0, RANKS};
    struct group *all = g_malloc0(sizeof *all + RANKS * sizeof(int));
    memset(&job, 0, sizeof job);
    job.ranks[RANKS - 1] = last;
    for (; all->size < RANKS; all->size++) {
        struct rank *rank = &job.ranks[all->size];
        rank->number = all->members[all->size] = all->size;
        rank->state = all->size < RANKS - 1 ? RANK_FINISHED : last.state;
        rank->totals = g_array_new(FALSE, FALSE, sizeof(struct call_total));
    }
    job.world.group = all;
    job.run = (struct run){.rank_count = RANKS,
                           .ranks = job.ranks,
                           .comms = g_ptr_array_new(),
                           .groups = g_ptr_array_new_with_free_func(g_free)};
    g_ptr_array_add(job.run.groups, all);
    g_ptr_array_add(job.run.comms, &job.world);
    job.sizes = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(uint64_t)), 1);
    job.halves = (struct mail){.boxes = job.boxes, .box_count = RANKS};
    job.listener.handlers = &handlers;
    job.sync = sync_new(&(struct sync_plan){.run = &job.run,
                                            .first_blocks = first_blocks,
                                            .workers = 1,
                                            .listeners = &job.listener,
                                            .listener_count = 1,
                                            .halves = &job.halves});
}

static void end_slice(nanos horizon)
{
    for (int block = 0; block < RANKS; block++) {
        sync_take_halves(job.sync, block, job.boxes[block].first);
        sync_end_block(job.sync, block, horizon);
    }
    mail_clear(&job.halves);
}

static void close_job(void)
{
    end_slice(NO_MORE_EVENTS);
    sync_free(job.sync);
    pool_free(&job.halves.pages);
    for (int rank = 0; rank < RANKS; rank++)
        g_array_unref(job.ranks[rank].totals);
    g_array_unref(job.sizes);
    g_ptr_array_unref(job.run.groups);
    g_ptr_array_unref(job.run.comms);
}

static struct operation make(enum operation_kind kind, int rank, int peer, int tag, uint64_t size)
{
    g_array_append_val(job.sizes, size);
    return (struct operation){.kind = kind,
                              .id = job.sizes->len - 1,
                              .rank = rank,
                              .function = &plain,
                              .starter = &plain,
                              .comm = &job.world,
                              .peer = peer,
                              .tag = tag};
}

static void feed(enum action_kind kind, struct operation *op, uint64_t count)
{
    struct action action = {kind, kind != ACTION_START && kind != ACTION_SKIPPED, op,
                            .count = count};
    sync_event(job.sync,
               &(struct event){EVENT_UNRECORDED, op->rank, .actions = &action, .action_count = 1});
}

static void perform(struct operation op)
{
    feed(ACTION_START, &op, 0);
    feed(ACTION_DONE, &op, 0);
}

struct request {
    struct operation op;      /* with the status that it ends with */
    enum action_kind outcome; /* ACTION_START while it could still match */
};

/* What MPI does with the newest request: it takes the oldest that fits. */
static bool pair_newest(struct request *requests, size_t newest)
{
    bool sends = requests[newest].op.kind == OP_SEND;
    for (size_t i = 0; i < newest; i++) {
        struct operation *send = &requests[sends ? newest : i].op;
        struct operation *receive = &requests[sends ? i : newest].op;
        if (requests[i].outcome != ACTION_START || send->kind == receive->kind ||
            send->peer != receive->rank ||
            (receive->peer != PEER_ANY && receive->peer != send->rank) ||
            (receive->tag != TAG_ANY && receive->tag != send->tag))
            continue;
        receive->peer = send->rank;
        receive->tag = send->tag;
        *size_of(receive->id) = *size_of(send->id);
        requests[i].outcome = requests[newest].outcome = ACTION_DONE;
        return true;
    }
    return false;
}

/* Each rank posts in order and completes in any order; ranks interleave in any way at all. */
static void replay(struct request *requests)
{
    size_t next[RANKS] = {0};
    struct request *open[STEPS];
    size_t open_count = 0;
    for (size_t ended = 0; ended < STEPS;) {
        int rank = (int)random_below(RANKS);
        while (next[rank] < STEPS && requests[next[rank]].op.rank != rank)
            next[rank]++;
        if (next[rank] < STEPS && random_below(3)) {
            open[open_count] = &requests[next[rank]++];
            feed(ACTION_START, &open[open_count++]->op, 0);
        } else if (open_count) {
            struct request **one = &open[random_below(open_count)];
            feed((*one)->outcome == ACTION_START ? ACTION_LEFT_OPEN : (*one)->outcome, &(*one)->op,
                 0);
            *one = open[--open_count];
            ended++;
        }
        if (!random_below(20))
            end_slice(0);
    }
}

TEST(each_receive_gets_the_send_that_mpi_gave_it)
{
    static struct request requests[STEPS];
    for (int round = 0; round < 300; round++) {
        open_job((struct rank){.state = RANK_FINISHED});
        size_t pairs = 0;
        size_t cancelled = 0;
        for (size_t i = 0; i < STEPS; i++) {
            bool sends = random_below(2);
            int peer = sends || random_below(3) ? (int)random_below(RANKS) : PEER_ANY;
            int tag = sends || random_below(3) ? (int)random_below(2) : TAG_ANY;
            requests[i] = (struct request){
                make(sends ? OP_SEND : OP_RECEIVE, (int)random_below(RANKS), peer, tag, i),
                ACTION_START};
            pairs += pair_newest(requests, i);
            struct request *victim = &requests[random_below(i + 1)];
            if (victim->outcome == ACTION_START && random_below(2)) {
                victim->outcome = ACTION_CANCELLED;
                cancelled++;
            }
        }
        replay(requests);
        close_job();
        /* A wildcard that is left open casts doubt on later receives only if it could have taken
         * their messages, and then it would have. */
        assert_int_equal(job.matches[MATCH_FOUND], pairs);
        assert_int_equal(job.matches[MATCH_NONE], STEPS - 2 * pairs - cancelled);
    }
}

TEST(partitioned_messages_match_by_their_init_calls_and_never_ordinary_ones)
{
    open_job((struct rank){.state = RANK_FINISHED});
    for (uint64_t i = 0; i < 3; i++) {
        struct operation send = make(OP_SEND, 0, 1, 0, i);
        struct operation receive = make(OP_RECEIVE, 1, 0, 0, 2 - i);
        send.sequence = i;
        receive.sequence = 2 - i;
        perform(send);
        perform(receive);
    }
    close_job();
    assert_int_equal(job.matches[MATCH_FOUND], 3);
}

TEST(messages_that_a_pause_hid_are_counted_off)
{
    for (int round = 0; round < 100; round++) {
        open_job((struct rank){.state = RANK_FINISHED, .omissions = OMITTED_PAUSE});
        bool hidden[2][STEPS];
        size_t both = 0;
        size_t one = 0;
        for (int side = 0; side < 2; side++) {
            for (uint64_t i = 0, count; i < STEPS; i += count) {
                struct operation op =
                    make(side ? OP_RECEIVE : OP_SEND, 2 * side, 2 - 2 * side, 0, i);
                bool hides = !random_below(4);
                count = hides ? 1 + random_below(MIN(STEPS - i, 9)) : 1;
                memset(&hidden[side][i], hides, count);
                if (hides)
                    feed(ACTION_SKIPPED, &op, count);
                else
                    perform(op);
            }
        }
        for (size_t i = 0; i < STEPS; i++) {
            both += !hidden[0][i] && !hidden[1][i];
            one += hidden[0][i] != hidden[1][i];
        }
        close_job();
        assert_int_equal(job.matches[MATCH_FOUND], both);
        assert_int_equal(job.matches[MATCH_UNCERTAIN], one);
    }
}

TEST(receives_behind_a_wildcard_with_no_status_get_no_partner_and_no_send_is_left_unreceived)
{
    static const enum action_kind ends[] = {ACTION_LEFT_OPEN, ACTION_RELEASED, ACTION_DONE};
    for (size_t i = 0; i < LENGTH(ends); i++) {
        open_job((struct rank){.state = RANK_FINISHED});
        for (uint64_t size = 1; size <= 4; size++)
            perform(make(OP_SEND, 0, 2, 0, size));
        perform(make(OP_SEND, 0, 2, 1, 5));
        perform(make(OP_RECEIVE, 2, 0, 0, 1));
        struct operation wildcard = make(OP_RECEIVE, 2, PEER_ANY, 0, 2);
        feed(ACTION_START, &wildcard, 0);
        perform(make(OP_RECEIVE, 2, 0, 0, 3));
        perform(make(OP_RECEIVE, 2, 0, 0, 4));
        perform(make(OP_RECEIVE, 2, 0, 1, 5));
        feed(ends[i], &wildcard, 0);
        close_job();
        assert_int_equal(job.matches[MATCH_FOUND], 2);
        assert_int_equal(job.matches[MATCH_NONE], 0);
    }
}

TEST(nothing_is_hoarded_for_a_rank_that_will_not_come)
{
    static const struct rank absentees[] = {
        {.state = RANK_MISSING}, {.state = RANK_FINISHED, .omissions = OMITTED_MAX_SIZE}};
    const size_t rounds = 300000;
    for (size_t i = 0; i < LENGTH(absentees); i++) {
        open_job(absentees[i]);
        for (size_t round = 0; round < rounds; round++) {
            perform(make(OP_SEND, 0, 2, 0, 1));
            for (int rank = 0; rank < 2; rank++) {
                struct operation barrier = make(OP_COLLECTIVE, rank, PEER_NONE, 0, 0);
                barrier.sequence = round;
                perform(barrier);
            }
            if (round % 1000 == 0)
                end_slice(0);
            assert_true(round < job.matches[MATCH_UNCERTAIN] + 100000);
            assert_true(round < job.collectives + 10000);
        }
        close_job();
        assert_int_equal(job.matches[MATCH_UNCERTAIN], rounds);
        assert_int_equal(job.collectives, rounds);
        assert_int_equal(job.complete, 0);
    }
}

TEST(a_collective_is_whole_when_its_last_member_ends)
{
    open_job((struct rank){.state = RANK_FINISHED});
    for (int rank = 0; rank < RANKS; rank++) {
        for (uint64_t sequence = 0; sequence < 10; sequence++) {
            struct operation op = make(OP_COLLECTIVE, rank, PEER_NONE, 0, 0);
            op.sequence = sequence;
            perform(op);
            end_slice(0);
            assert_int_equal(job.complete, rank == RANKS - 1 ? sequence + 1 : 0);
        }
    }
    close_job();
    assert_int_equal(job.collectives, 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED(each_receive_gets_the_send_that_mpi_gave_it),
        SEEDED(partitioned_messages_match_by_their_init_calls_and_never_ordinary_ones),
        SEEDED(messages_that_a_pause_hid_are_counted_off),
        SEEDED(
            receives_behind_a_wildcard_with_no_status_get_no_partner_and_no_send_is_left_unreceived),
        SEEDED(nothing_is_hoarded_for_a_rank_that_will_not_come),
        SEEDED(a_collective_is_whole_when_its_last_member_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
