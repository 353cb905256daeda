#include "format/definitions.h"
#include "unit.h"

union definition {
    struct process_definition process;
    struct functions_definition functions;
    struct world_definition world;
    struct anchor_definition anchor;
    struct module_definition module;
    struct line_definition line;
    struct site_definition site;
    struct text_definition text;
    struct group_definition group;
    struct object_definition object;
    struct counters_definition counters;
    struct totals_definition totals;
    struct close_definition close;
    struct limits_definition limits;
    struct loss_definition loss;
    struct bypass_definition bypass;
    struct symmetric_definition symmetric;
    struct part_definition part;
    struct dropped_definition dropped;
    struct sampler_definition sampler;
    struct affinity_definition affinity;
    struct samples_definition samples;
};

enum {
    ROOM_FOR_SAMPLES = 256
};

/* A definition, with room for the lists that it points to. */
struct sample {
    union definition as;
    struct function_info functions[MAX_FUNCTIONS];
    struct total totals[MAX_TOTALS];
    struct task_times rows[ROOM_FOR_SAMPLES];
    struct raw_sample samples[ROOM_FOR_SAMPLES];
};

static struct sample original, decoded;

/* Each field is named once: the same walk fills `original`, or compares `decoded` with it. */
static bool comparing;

#define NUMBER(field, value)                                 \
    do {                                                     \
        if (comparing)                                       \
            assert_int_equal(decoded.field, original.field); \
        else                                                 \
            original.field = (value);                        \
    } while (0)
#define ANY(field) NUMBER(field, random_integer())
#define STRING(field) visit_string(&original.field, decoded.field)
#define BYTES(field) visit_bytes(&original.field, decoded.field)

/* The tail of a text, so of any length up to one that needs two bytes to state. */
static const char *random_text(void)
{
    static char text[140];
    for (size_t i = 0; i + 1 < sizeof text; i++)
        text[i] = (char)(1 + i * 37 % 255);
    return text + random_below(sizeof text);
}

static void visit_string(const char **value, const char *found)
{
    if (comparing)
        assert_string_equal(found, *value);
    else
        *value = random_text();
}

static void visit_bytes(struct bytes *value, struct bytes found)
{
    if (comparing) {
        assert_int_equal(found.size, value->size);
        assert_memory_equal(found.data, value->data, value->size);
    } else {
        *value = (struct bytes){(const uint8_t *)"\0\1\xff\0build\x80", random_below(11)};
    }
}

static void visit_process(void)
{
    ANY(as.process.job);
    ANY(as.process.rank);
    ANY(as.process.size);
    ANY(as.process.pid);
    ANY(as.process.local_size);
    ANY(as.process.pid_namespace);
    STRING(as.process.launcher);
    STRING(as.process.batch_job);
    STRING(as.process.host);
    STRING(as.process.boot_id);
    STRING(as.process.program);
    STRING(as.process.mpi);
    STRING(as.process.tracer);
    NUMBER(as.process.cycle_counter, random_below(2));
    NUMBER(as.process.locked, random_below(2));
    ANY(as.process.origin.ticks);
    ANY(as.process.origin.monotonic);
    ANY(as.process.origin.realtime);
}

static void visit_functions(void)
{
    NUMBER(as.functions.count, random_below(6));
    for (size_t i = 0; i < original.as.functions.count; i++) {
        STRING(functions[i].name);
        NUMBER(functions[i].family, random_below(FAMILY_COUNT));
        NUMBER(functions[i].shape, random_below(SHAPE_COUNT));
        NUMBER(functions[i].mode, random_below(MODE_COUNT));
        NUMBER(functions[i].variant, random_below(VARIANT_COUNT));
    }
}

static void visit_world(void)
{
    ANY(as.world.rank);
    ANY(as.world.size);
}

static void visit_anchor(void)
{
    ANY(as.anchor.ticks);
    ANY(as.anchor.monotonic);
    ANY(as.anchor.realtime);
}

static void visit_module(void)
{
    ANY(as.module.id);
    STRING(as.module.path);
    BYTES(as.module.build_id);
}

static void visit_line(void)
{
    ANY(as.line.id);
    NUMBER(as.line.number, random_below(INT32_MAX));
    STRING(as.line.file);
    STRING(as.line.function);
}

static void visit_site(void)
{
    ANY(as.site.id);
    NUMBER(as.site.depth, random_below(MAX_FRAMES + 1));
    for (size_t i = 0; i < original.as.site.depth; i++) {
        ANY(as.site.frames[i].module);
        ANY(as.site.frames[i].address);
    }
}

static void visit_text(void)
{
    ANY(as.text.id);
    STRING(as.text.text);
}

static void visit_group(void)
{
    ANY(as.group.id);
    NUMBER(as.group.size, random_below(MAX_RANKS + 1));
    BYTES(as.group.members);
}

static void visit_object(void)
{
    NUMBER(as.object.kind, random_below(OBJECT_KIND_COUNT));
    NUMBER(as.object.change, random_below(OBJECT_CHANGE_COUNT));
    ANY(as.object.handle);
    ANY(as.object.time);
    if (original.as.object.change == OBJECT_FREED)
        return;
    ANY(as.object.parent);
    ANY(as.object.group);
    ANY(as.object.remote);
    ANY(as.object.rank);
    ANY(as.object.tag);
    ANY(as.object.flavor);
    ANY(as.object.size);
    ANY(as.object.unit);
    STRING(as.object.name);
}

static void visit_counters(void)
{
    NUMBER(as.counters.count, random_below(MAX_COUNTERS + 1));
    for (size_t i = 0; i < original.as.counters.count; i++)
        STRING(as.counters.names[i]);
}

static void visit_totals(void)
{
    NUMBER(as.totals.count, random_below(6));
    for (size_t i = 0; i < original.as.totals.count; i++) {
        NUMBER(totals[i].function, random_below(MAX_FUNCTIONS));
        NUMBER(totals[i].site, random_below(UINT32_MAX));
        ANY(totals[i].peer);
        ANY(totals[i].count);
        ANY(totals[i].ticks);
        ANY(totals[i].traffic.sent);
        ANY(totals[i].traffic.received);
    }
}

static void visit_close(void)
{
    ANY(as.close.omissions);
    ANY(as.close.write_errno);
}

static void visit_limits(void)
{
    ANY(as.limits.rank_size);
    ANY(as.limits.run_size);
}

static void visit_bypass(void)
{
    STRING(as.bypass.object);
}

static void visit_symmetric(void)
{
    NUMBER(as.symmetric.module, random_number());
    NUMBER(as.symmetric.bias, random_number());
    NUMBER(as.symmetric.begin, random_number());
    NUMBER(as.symmetric.end, random_number());
    NUMBER(as.symmetric.heap, random_number());
}

static void visit_loss(void)
{
    ANY(as.loss.sequence);
    ANY(as.loss.nanoseconds);
}

static void visit_part(void)
{
    ANY(as.part.job);
    ANY(as.part.pid);
    ANY(as.part.number);
    NUMBER(as.part.offset, random_below(UINT32_MAX));
    NUMBER(as.part.checkpoint_size, random_below(UINT32_MAX));
    ANY(as.part.events_size);
    ANY(as.part.kept_size);
}

static void visit_dropped(void)
{
    ANY(as.dropped.time);
    ANY(as.dropped.sequence);
    NUMBER(as.dropped.offset, random_below(CHUNK_MAX_SIZE));
    ANY(as.dropped.writing);
    BYTES(as.dropped.records);
}

static void visit_sampler(void)
{
    ANY(as.sampler.rate);
    ANY(as.sampler.refusal);
    ANY(as.sampler.paranoia);
    ANY(as.sampler.cores);
}

static void visit_affinity(void)
{
    NUMBER(as.affinity.task, random_below(MAX_THREADS));
    BYTES(as.affinity.cores);
}

static void visit_samples(void)
{
    ANY(as.samples.begin);
    ANY(as.samples.end);
    NUMBER(as.samples.period, random_below(UINT32_MAX));
    NUMBER(as.samples.unseen, random_below(UINT32_MAX));
    NUMBER(as.samples.row_count, 1 + random_below(3));
    for (size_t i = 0; i < original.as.samples.row_count; i++) {
        NUMBER(rows[i].task, random_below(MAX_THREADS));
        ANY(rows[i].flags);
        NUMBER(rows[i].thread, random_below(MAX_THREADS + 1));
        NUMBER(rows[i].on_core, random_below(UINT32_MAX));
        NUMBER(rows[i].off_core, random_below(UINT32_MAX));
    }
    NUMBER(as.samples.sample_count, random_below(6));
    for (size_t i = 0; i < original.as.samples.sample_count; i++) {
        ANY(samples[i].ticks);
        NUMBER(samples[i].row, random_below(original.as.samples.row_count));
        ANY(samples[i].module);
        ANY(samples[i].address);
    }
}

enum {
    DEFINITION_TYPES = CHUNK_TYPE_COUNT - 1
};

/* Goes round all types but that of events. */
static enum chunk_type definition_type(int round)
{
    return (enum chunk_type)((CHUNK_EVENTS + 1 + round % DEFINITION_TYPES) % CHUNK_TYPE_COUNT);
}

static void visit(enum chunk_type type, bool compare)
{
    static void (*const visits[CHUNK_TYPE_COUNT])(void) = {
        [CHUNK_PROCESS] = visit_process,
        [CHUNK_FUNCTIONS] = visit_functions,
        [CHUNK_WORLD] = visit_world,
        [CHUNK_ANCHOR] = visit_anchor,
        [CHUNK_MODULE] = visit_module,
        [CHUNK_SITE] = visit_site,
        [CHUNK_TEXT] = visit_text,
        [CHUNK_GROUP] = visit_group,
        [CHUNK_OBJECT] = visit_object,
        [CHUNK_COUNTERS] = visit_counters,
        [CHUNK_TOTALS] = visit_totals,
        [CHUNK_CLOSE] = visit_close,
        [CHUNK_LIMITS] = visit_limits,
        [CHUNK_LOSS] = visit_loss,
        [CHUNK_BYPASS] = visit_bypass,
        [CHUNK_LINE] = visit_line,
        [CHUNK_PART] = visit_part,
        [CHUNK_DROPPED] = visit_dropped,
        [CHUNK_DROPPED_TOTALS] = visit_totals,
        [CHUNK_SAMPLER] = visit_sampler,
        [CHUNK_AFFINITY] = visit_affinity,
        [CHUNK_SAMPLES] = visit_samples,
        [CHUNK_SYMMETRIC] = visit_symmetric,
    };
    assert_non_null(visits[type]);
    comparing = compare;
    visits[type]();
}

static void clear(struct sample *sample, enum chunk_type type)
{
    memset(&sample->as, 0, sizeof sample->as);
    if (type == CHUNK_FUNCTIONS)
        sample->as.functions.list = sample->functions;
    if (type == CHUNK_TOTALS || type == CHUNK_DROPPED_TOTALS)
        sample->as.totals.list = sample->totals;
    if (type == CHUNK_SAMPLES)
        sample->as.samples =
            (struct samples_definition){.rows = sample->rows, .samples = sample->samples};
}

static uint8_t payload[1 << 16];

static size_t encode_random(enum chunk_type type)
{
    clear(&original, type);
    visit(type, false);
    size_t size = definition_encode(type, &original.as, payload);
    assert_int_equal(definition_encode(type, &original.as, NULL), size);
    return size;
}

/* Decodes at the very end of an array, where the sanitizer sees a read past `size`. */
static bool decode(enum chunk_type type, const void *bytes, size_t size)
{
    static uint8_t room[sizeof payload];
    clear(&decoded, type);
    return definition_decode(type, &decoded.as, memcpy(room + sizeof room - size, bytes, size),
                             size);
}

TEST(every_definition_comes_back)
{
    for (int i = 0; i < 300 * DEFINITION_TYPES; i++) {
        enum chunk_type type = definition_type(i);
        assert_true(decode(type, payload, encode_random(type)));
        visit(type, true);
    }
}

TEST(a_definition_that_is_cut_short_or_too_long_is_refused)
{
    for (int i = 0; i < 20 * DEFINITION_TYPES; i++) {
        enum chunk_type type = definition_type(i);
        size_t size = encode_random(type);
        for (size_t cut = 0; cut < size; cut++)
            assert_false(decode(type, payload, cut));
        payload[size] = 0x80; /* a whole number could be an object's identity */
        assert_false(decode(type, payload, size + 1));
    }
}

TEST(what_is_accepted_of_a_damaged_definition_can_be_stored_again)
{
    static uint8_t again[sizeof payload];
    for (int i = 0; i < 3000 * DEFINITION_TYPES; i++) {
        enum chunk_type type = definition_type(i);
        size_t size = encode_random(type);
        random_fill(payload + random_below(size), 1);
        if (!decode(type, payload, size))
            continue;
        size_t new_size = definition_encode(type, &decoded.as, again);
        assert_in_range(new_size, 1, size);
        assert_true(decode(type, again, new_size));
    }
}

TEST(a_text_is_stored_with_its_length_and_terminator)
{
    assert_int_equal(definition_encode(CHUNK_TEXT, &(struct text_definition){7, "ab"}, payload), 5);
    assert_memory_equal(payload, "\7\3ab", 5);
    assert_false(decode(CHUNK_TEXT, "\7\3abc", 5));
    assert_false(decode(CHUNK_TEXT, "\7\0", 2));
}

TEST(a_missing_text_is_stored_as_an_empty_one)
{
    size_t size = definition_encode(CHUNK_TEXT, &(struct text_definition){1, NULL}, payload);
    assert_true(decode(CHUNK_TEXT, payload, size));
    assert_string_equal(decoded.as.text.text, "");
}

TEST(a_list_may_reach_its_limit_but_not_pass_it)
{
    /* After the count, zeros are as many valid entries as the size has room for. */
    for (size_t extra = 0; extra <= 1; extra++) {
        memset(payload, 0, sizeof payload);
        payload[1] = MAX_FRAMES + extra;
        assert_int_equal(decode(CHUNK_SITE, payload, 2 + 2 * (MAX_FRAMES + extra)), !extra);
        payload[0] = 0x80 | (MAX_TOTALS + extra) % 128;
        payload[1] = (MAX_TOTALS + extra) / 128;
        assert_int_equal(decode(CHUNK_TOTALS, payload, 2 + 7 * (MAX_TOTALS + extra)), !extra);
    }
}

enum {
    MOST_MEMBERS = 200
};

static size_t round_trip_members(const int *members, int *found, size_t count)
{
    size_t size = members_encode(members, count, payload);
    assert_int_equal(members_encode(members, count, NULL), size);
    assert_true(members_decode((struct bytes){payload, size}, found, count));
    assert_memory_equal(found, members, count * sizeof *members);
    return size;
}

/* Runs of every stride, single ranks, and processes of another job. */
static size_t random_members(int *members)
{
    size_t count = random_below(MOST_MEMBERS);
    int member = 0, stride = 1;
    for (size_t i = 0; i < count; i++, member += stride) {
        if (member < 0 || member >= MAX_RANKS || !random_below(5)) {
            member = (int)(random_number() % MAX_RANKS);
            stride = (int)random_below(9) - 4;
        }
        members[i] = random_below(20) ? member : PEER_FOREIGN;
    }
    return count;
}

TEST(any_members_come_back)
{
    int members[MOST_MEMBERS], found[MOST_MEMBERS];
    for (int i = 0; i < 2000; i++)
        round_trip_members(members, found, random_members(members));
    round_trip_members((const int[]){MAX_RANKS - 1, PEER_FOREIGN, MAX_RANKS - 1, 0}, found, 4);
}

TEST(a_regular_group_of_any_size_takes_a_few_bytes)
{
    static int members[100000], found[LENGTH(members)];
    for (size_t i = 0; i < LENGTH(members); i++)
        members[i] = 400000 - 4 * (int)i;
    assert_in_range(round_trip_members(members, found, LENGTH(members)), 3, 7);
}

TEST(members_that_are_too_few_or_too_many_are_refused)
{
    int members[MOST_MEMBERS], found[MOST_MEMBERS + 1];
    for (int i = 0; i < 100; i++) {
        size_t count = random_members(members);
        size_t size = members_encode(members, count, payload);
        assert_false(members_decode((struct bytes){payload, size}, found, count + 1));
        if (count) /* at the end of `found`, where one too many would overrun it */
            assert_false(members_decode((struct bytes){payload, size},
                                        found + LENGTH(found) - (count - 1), count - 1));
        for (size_t cut = 0; cut < size; cut++)
            assert_false(members_decode((struct bytes){payload, cut}, found, count));
    }
}

TEST(members_that_are_no_ranks_are_refused)
{
    const int lists[][3] = {{1, 0, -1}, {0, 1, MAX_RANKS}, {0, INT32_MAX, 1}, {PEER_ANY, 0, 1}};
    for (size_t i = 0; i < LENGTH(lists); i++) {
        int found[3];
        size_t size = members_encode(lists[i], 3, payload);
        assert_false(members_decode((struct bytes){payload, size}, found, 3));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED(every_definition_comes_back),
        SEEDED(a_definition_that_is_cut_short_or_too_long_is_refused),
        SEEDED(what_is_accepted_of_a_damaged_definition_can_be_stored_again),
        SEEDED(a_text_is_stored_with_its_length_and_terminator),
        SEEDED(a_missing_text_is_stored_as_an_empty_one),
        SEEDED(a_list_may_reach_its_limit_but_not_pass_it),
        SEEDED(any_members_come_back),
        SEEDED(a_regular_group_of_any_size_takes_a_few_bytes),
        SEEDED(members_that_are_too_few_or_too_many_are_refused),
        SEEDED(members_that_are_no_ranks_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
