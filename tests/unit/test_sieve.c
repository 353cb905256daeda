#include "stats/sieve.h"
#include "unit.h"

enum {
    RANKS = 5,
    MOST = 100,
    ROUNDS = 200,
};

struct worker_state {
    struct state state;
    struct sieve sieve;
};

static void count_dropped(void *dropped, const struct span *span)
{
    *(nanos *)dropped += span->length;
}

static struct worker_state *open_worker(void *dropped)
{
    struct worker_state *worker = g_new(struct worker_state, 1);
    *worker = (struct worker_state){state_new(),
                                    {.most = MOST, .drop = count_dropped, .context = dropped}};
    sieve_open(&worker->sieve, &worker->state, sizeof(struct span));
    return worker;
}

static void offer(struct sieve *sieve, struct span span)
{
    if (span.length >= sieve->least)
        sieve_add(sieve, &span, span.length);
    else
        sieve->drop(sieve->context, &span);
}

TEST(the_longest_are_kept_and_the_others_dropped_once_however_they_come)
{
    for (int round = 0; round < ROUNDS; round++) {
        nanos dropped[2] = {0};
        struct worker_state *alone = open_worker(&dropped[0]);
        struct worker_state *pair[] = {open_worker(&dropped[1]), open_worker(&dropped[1])};
        struct span spans[20 * MOST];
        size_t count = random_below(G_N_ELEMENTS(spans));
        for (size_t i = 0; i < count; i++) {
            spans[i] = (struct span){i, random_number() >> 16, .rank = (int)random_below(RANKS)};
            offer(&alone->sieve, spans[i]);
        }
        for (size_t i = count; i-- > 0;)
            offer(&pair[random_below(2)]->sieve, spans[i]);
        g_autoptr(GByteArray) saved = g_byte_array_new();
        state_save(pair[1], saved);
        struct byte_reader in = bytes_read(saved->data, saved->len);
        state_merge(pair[0], &in);
        sieve_thin(&alone->sieve, MOST);

        nanos shorter = 0;
        guint longer = 0;
        for (size_t i = 0; i < count; i++) {
            longer += spans[i].length >= alone->sieve.least;
            shorter += spans[i].length >= alone->sieve.least ? 0 : spans[i].length;
        }
        assert_true(count <= MOST ? longer == count : longer <= MOST && longer > MOST / 2);
        assert_true(alone->sieve.least == pair[0]->sieve.least);
        assert_true(alone->sieve.spans->len == longer && pair[0]->sieve.spans->len == longer);
        assert_true(dropped[0] == shorter && dropped[1] == shorter);
        g_autofree const struct span **sorted = sieve_by_rank(&alone->sieve, RANKS);
        for (guint i = 1; i < longer; i++)
            assert_true(sorted[i - 1]->rank == sorted[i]->rank
                            ? sorted[i - 1]->begin < sorted[i]->begin
                            : sorted[i - 1]->rank < sorted[i]->rank);
        state_free(alone);
        state_free(pair[0]);
        state_free(pair[1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED(the_longest_are_kept_and_the_others_dropped_once_however_they_come),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
