#include "stats/sieve.h"

enum {
    RUNG_BITS = 3,
    RUNGS_OF_A_DOUBLING = 1 << (RUNG_BITS - 1),
    RUNGS = 256,
    SLACK_FRACTION = 4, /* of `most`: how many more spans are gathered before they are thinned */
};

static unsigned rung_of(nanos weight)
{
    weight = MIN(weight, HEAVIEST);
    unsigned low_bits = MAX(g_bit_storage(weight), RUNG_BITS) - RUNG_BITS;
    return low_bits * RUNGS_OF_A_DOUBLING + (unsigned)(weight >> low_bits);
}

static nanos weight_of(unsigned rung)
{
    unsigned low_bits = MAX(rung / RUNGS_OF_A_DOUBLING, 1) - 1;
    return (nanos)(rung - low_bits * RUNGS_OF_A_DOUBLING) << low_bits;
}

static struct span *span_at(const struct sieve *sieve, size_t size, guint index)
{
    return (void *)(sieve->spans->data + index * size);
}

static void raise_least(struct sieve *sieve, nanos least)
{
    size_t size = g_array_get_element_size(sieve->spans);
    sieve->least = MAX(sieve->least, least);
    unsigned lowest = rung_of(sieve->least) + (sieve->least > HEAVIEST);
    guint kept = 0;
    for (guint i = 0; i < sieve->spans->len; i++) {
        const struct span *span = span_at(sieve, size, i);
        if (span->rung >= lowest)
            memmove(span_at(sieve, size, kept++), span, size);
        else if (sieve->drop)
            sieve->drop(sieve->context, span);
    }
    g_array_set_size(sieve->spans, kept);
}

void sieve_thin(struct sieve *sieve, size_t most)
{
    size_t left = sieve->spans->len;
    if (left <= most)
        return;
    size_t size = g_array_get_element_size(sieve->spans);
    guint counts[RUNGS] = {0};
    for (guint i = 0; i < sieve->spans->len; i++)
        counts[span_at(sieve, size, i)->rung]++;
    unsigned rung = 0;
    while (left > most)
        left -= counts[rung++];
    raise_least(sieve, weight_of(rung));
}

void sieve_add(struct sieve *sieve, struct span *span, nanos weight)
{
    span->rung = (uint8_t)rung_of(weight);
    if (g_array_append_vals(sieve->spans, span, 1)->len >=
        sieve->most + sieve->most / SLACK_FRACTION)
        sieve_thin(sieve, sieve->most);
}

static void save(void *data, GByteArray *out)
{
    struct sieve *sieve = data;
    bytes_put_array(out, sieve->spans);
    bytes_put_number(out, sieve->least);
}

static void merge(void *data, struct byte_reader *in)
{
    struct sieve *sieve = data;
    bytes_get_array(in, sieve->spans);
    nanos least = bytes_get_number(in);
    if (least || sieve->least)
        raise_least(sieve, least);
    sieve_thin(sieve, sieve->most);
}

void sieve_open(struct sieve *sieve, struct state *state, size_t record_size)
{
    sieve->spans = state_array(state, record_size);
    state_add_part(state, sieve, save, merge);
}

const struct span **sieve_by_rank(const struct sieve *sieve, int rank_count)
{
    size_t size = g_array_get_element_size(sieve->spans);
    g_autofree guint *places = g_new0(guint, rank_count + 1);
    for (guint i = 0; i < sieve->spans->len; i++)
        places[span_at(sieve, size, i)->rank + 1]++;
    for (int rank = 1; rank < rank_count; rank++)
        places[rank] += places[rank - 1];
    const struct span **sorted = g_new(const struct span *, sieve->spans->len + 1);
    for (guint i = 0; i < sieve->spans->len; i++)
        sorted[places[span_at(sieve, size, i)->rank]++] = span_at(sieve, size, i);
    return sorted;
}
