/* The matcher, against a model of MPI that knows which message each receive really took. */
#include "reader/match/match.h"
#include "unit.h"

enum {
    RANKS = 3,
    STEPS = 300,
};

static const struct function plain = {.info = {"MPI_Isend", .shape = SHAPE_SEND}};
static const struct function partitioned = {
    .info = {"MPI_Psend_init", .shape = SHAPE_SEND, .variant = VARIANT_PARTITIONED}};

static struct {
    struct run run;
    struct rank ranks[RANKS];
    struct comm world;
    struct matcher *matcher;
    uint64_t last_id;
    size_t messages, unmatched, unknowable, collectives, complete;
} job;

/* The tests give a send and its true receive the same size. */
static void on_message(void *context G_GNUC_UNUSED, const struct message *message)
{
    assert_int_equal(message->send->operation.sent, message->receive->operation.received);
    job.messages++;
}

static void on_unmatched(void *context G_GNUC_UNUSED, const struct message *message)
{
    job.unmatched++;
    job.unknowable += message->unknowable;
}

static void on_collective(void *context G_GNUC_UNUSED, const struct collective *collective)
{
    for (size_t i = 0; i < collective->count; i++)
        assert_int_equal(collective->members[i].operation.sequence,
                         collective->members[0].operation.sequence);
    job.collectives++;
    job.complete += collective->complete;
}

static void open_job(struct rank last)
{
    static const struct match_handlers handlers = {
        .message = on_message, .unmatched = on_unmatched, .collective = on_collective};
    struct group *all = g_malloc0(sizeof *all + RANKS * sizeof(int));
    memset(&job, 0, sizeof job);
    for (; all->size < RANKS; all->size++) {
        all->members[all->size] = all->size;
        job.ranks[all->size].state = RANK_FINISHED;
    }
    job.ranks[RANKS - 1] = last;
    job.world.group = all;
    job.run = (struct run){
        .rank_count = RANKS, .ranks = job.ranks, .groups = g_ptr_array_new_with_free_func(g_free)};
    g_ptr_array_add(job.run.groups, all);
    job.matcher = matcher_new(&job.run, &handlers, NULL);
}

static void close_job(void)
{
    matcher_finish(job.matcher);
    g_ptr_array_unref(job.run.groups);
}

static struct operation make(enum operation_kind kind, int rank, int peer, int tag, uint64_t size)
{
    job.last_id++;
    return (struct operation){.kind = kind,
                              .id = job.last_id,
                              .started = job.last_id,
                              .rank = rank,
                              .function = &plain,
                              .comm = &job.world,
                              .peer = peer,
                              .tag = tag,
                              .sent = size,
                              .received = size};
}

static void feed(enum action_kind kind, const struct operation *op, uint64_t count)
{
    struct action action = {kind, kind != ACTION_START, op, .count = count};
    matcher_feed(job.matcher,
                 &(struct event){EVENT_LEAVE, op->rank, .actions = &action, .action_count = 1});
}

static void perform(struct operation op)
{
    feed(ACTION_START, &op, 0);
    feed(ACTION_DONE, &op, 0);
}

struct request {
    struct operation posted, op;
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
        receive->received = send->sent;
        requests[i].outcome = requests[newest].outcome = ACTION_DONE;
        return true;
    }
    return false;
}

/* Each rank posts in order and completes in any order; ranks interleave in any way at all. */
static void replay(const struct request *requests)
{
    size_t next[RANKS] = {0};
    const struct request *open[STEPS];
    size_t open_count = 0;
    for (size_t ended = 0; ended < STEPS;) {
        int rank = (int)random_below(RANKS);
        while (next[rank] < STEPS && requests[next[rank]].op.rank != rank)
            next[rank]++;
        if (next[rank] < STEPS && random_below(3)) {
            open[open_count] = &requests[next[rank]++];
            feed(ACTION_START, &open[open_count++]->posted, 0);
        } else if (open_count) {
            const struct request **one = &open[random_below(open_count)];
            feed((*one)->outcome == ACTION_START ? ACTION_LEFT_OPEN : (*one)->outcome, &(*one)->op,
                 0);
            *one = open[--open_count];
            ended++;
        }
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
            struct operation op =
                make(sends ? OP_SEND : OP_RECEIVE, (int)random_below(RANKS), peer, tag, i);
            requests[i] = (struct request){op, op, ACTION_START};
            pairs += pair_newest(requests, i);
            struct request *victim = &requests[random_below(i + 1)];
            if (victim->outcome == ACTION_START && random_below(2)) {
                victim->outcome = ACTION_CANCELLED;
                cancelled++;
            }
        }
        replay(requests);
        assert_int_equal(job.messages, pairs);
        close_job();
        assert_int_equal(job.unmatched, STEPS - 2 * pairs - cancelled);
        assert_int_equal(job.unknowable, 0);
    }
}

TEST(partitioned_messages_do_not_match_ordinary_ones)
{
    open_job((struct rank){.state = RANK_FINISHED});
    struct operation send = make(OP_SEND, 0, 1, 0, 1);
    struct operation receive = make(OP_RECEIVE, 1, 0, 0, 1);
    send.function = receive.function = &partitioned;
    perform(send);
    perform(make(OP_SEND, 0, 1, 0, 2));
    perform(make(OP_RECEIVE, 1, 0, 0, 2));
    assert_int_equal(job.messages, 1);
    perform(receive);
    assert_int_equal(job.messages, 2);
    close_job();
}

TEST(messages_that_a_pause_hid_are_counted_off)
{
    open_job((struct rank){.state = RANK_FINISHED, .omissions = OMITTED_PAUSE});
    struct operation hidden = make(OP_RECEIVE, 2, 0, 0, 0);
    for (uint64_t size = 1; size <= 3; size++)
        perform(make(OP_SEND, 0, 2, 0, size));
    feed(ACTION_SKIPPED, &hidden, 2);
    perform(make(OP_RECEIVE, 2, 0, 0, 3));
    assert_int_equal(job.messages, 1);
    assert_int_equal(job.unknowable, 2);
    close_job();
}

TEST(receives_behind_a_wildcard_that_is_left_open_get_no_partner)
{
    open_job((struct rank){.state = RANK_DEAD});
    for (uint64_t size = 1; size <= 4; size++)
        perform(make(OP_SEND, 0, 2, 0, size));
    perform(make(OP_SEND, 0, 2, 1, 5));
    perform(make(OP_RECEIVE, 2, 0, 0, 1));
    struct operation wildcard = make(OP_RECEIVE, 2, PEER_ANY, 0, 2);
    feed(ACTION_START, &wildcard, 0);
    perform(make(OP_RECEIVE, 2, 0, 0, 3));
    perform(make(OP_RECEIVE, 2, 0, 0, 4));
    perform(make(OP_RECEIVE, 2, 0, 1, 5));
    feed(ACTION_LEFT_OPEN, &wildcard, 0);
    assert_int_equal(job.messages, 2);
    assert_int_equal(job.unknowable, 2);
    close_job();
}

TEST(a_forgotten_request_does_not_hold_up_its_channel)
{
    open_job((struct rank){.state = RANK_FINISHED});
    struct operation forgotten = make(OP_SEND, 0, 1, 0, 0);
    feed(ACTION_START, &forgotten, 0);
    perform(make(OP_RECEIVE, 1, 0, 0, 0));
    for (uint64_t size = 1; size <= 5000; size++) {
        perform(make(OP_SEND, 0, 1, 0, size));
        perform(make(OP_RECEIVE, 1, 0, 0, size));
    }
    assert_int_equal(job.messages, 5000);
    feed(ACTION_LEFT_OPEN, &forgotten, 0);
    assert_int_equal(job.messages, 5001);
    close_job();
}

TEST(nothing_is_hoarded_for_a_rank_that_will_not_come)
{
    static const struct rank absentees[] = {
        {.state = RANK_MISSING},
        {.state = RANK_DEAD},
        {.state = RANK_FINISHED, .omissions = OMITTED_MAX_SIZE}};
    const size_t rounds = 200000;
    for (size_t i = 0; i < LENGTH(absentees); i++) {
        struct rank absentee = absentees[i];
        open_job(absentee);
        if (absentee.state == RANK_DEAD)
            matcher_feed(job.matcher, &(struct event){.kind = EVENT_END, .rank = 2});
        for (size_t round = 0; round < rounds; round++) {
            perform(make(OP_SEND, 0, 2, 0, 1));
            for (int rank = 0; rank < 2; rank++) {
                struct operation barrier = make(OP_COLLECTIVE, rank, PEER_NONE, 0, 0);
                barrier.sequence = round;
                perform(barrier);
            }
            assert_true(round < job.unmatched + 50000 && round < job.collectives + 50000);
        }
        close_job();
        assert_int_equal(job.unmatched, rounds);
        assert_int_equal(job.unknowable, absentee.state == RANK_DEAD ? 0 : rounds);
        assert_int_equal(job.collectives, rounds);
        assert_int_equal(job.complete, 0);
    }
}

TEST(a_collective_is_handed_back_when_its_last_member_ends)
{
    open_job((struct rank){.state = RANK_FINISHED});
    for (int rank = 0; rank < RANKS; rank++) {
        for (uint64_t sequence = 0; sequence < 10; sequence++) {
            struct operation op = make(OP_COLLECTIVE, rank, PEER_NONE, 0, 0);
            op.sequence = sequence;
            perform(op);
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
        SEEDED(partitioned_messages_do_not_match_ordinary_ones),
        SEEDED(messages_that_a_pause_hid_are_counted_off),
        SEEDED(receives_behind_a_wildcard_that_is_left_open_get_no_partner),
        SEEDED(a_forgotten_request_does_not_hold_up_its_channel),
        SEEDED(nothing_is_hoarded_for_a_rank_that_will_not_come),
        SEEDED(a_collective_is_handed_back_when_its_last_member_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
