#include "format/definitions.h"

#include <string.h>

#include "format/varint.h"

/* Each definition's layout is written once, as a walk over its fields that either stores or loads
 * them. When storing, the walk changes nothing in the definition. */
struct codec {
    const uint8_t *in; /* set when decoding */
    uint8_t *out;      /* set when encoding, unless only measuring */
    size_t at, size;
    bool failed;
};

static void put(struct codec *codec, const void *bytes, size_t size)
{
    if (codec->out && size)
        memcpy(codec->out + codec->at, bytes, size);
    codec->at += size;
}

static const uint8_t *take(struct codec *codec, uint64_t size)
{
    if (codec->failed || size > codec->size - codec->at) {
        codec->failed = true;
        return NULL;
    }
    codec->at += size;
    return codec->in + codec->at - size;
}

static void put_number(struct codec *codec, uint64_t value)
{
    uint8_t bytes[VARINT_MAX];
    put(codec, bytes, (size_t)(varint_put(bytes, value) - bytes));
}

/* Unlike varint_get(), it never reads past the payload. */
static uint64_t take_number(struct codec *codec)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        const uint8_t *byte = take(codec, 1);
        if (!byte)
            return 0;
        value |= (uint64_t)(*byte & 0x7f) << shift;
        if (*byte < 0x80)
            break;
    }
    return value;
}

static inline void number(struct codec *codec, uint64_t *value)
{
    if (codec->in)
        *value = take_number(codec);
    else
        put_number(codec, *value);
}

/* Passes a value that is not a uint64_t variable; decoding fails unless it is below `limit`. */
static uint64_t below(struct codec *codec, uint64_t value, uint64_t limit)
{
    number(codec, &value);
    codec->failed |= value >= limit;
    return codec->failed ? 0 : value;
}

static void bounded(struct codec *codec, uint64_t *value, uint64_t limit)
{
    uint64_t found = below(codec, *value, limit);
    if (codec->in)
        *value = found;
}

static void integer(struct codec *codec, int64_t *value)
{
    uint64_t folded = zigzag(*value);
    number(codec, &folded);
    if (codec->in)
        *value = unzigzag(folded);
}

static void bytes(struct codec *codec, struct bytes *value)
{
    number(codec, &value->size);
    if (codec->in)
        value->data = take(codec, value->size);
    else
        put(codec, value->data, value->size);
}

/* Stored with its terminator, so that decoding needs no copy. */
static void string(struct codec *codec, const char **value)
{
    const char *text = !codec->in && *value ? *value : "";
    struct bytes stored = {(const uint8_t *)text, strlen(text) + 1};
    bytes(codec, &stored);
    if (!codec->in)
        return;
    codec->failed |= !stored.data || !stored.size || stored.data[stored.size - 1];
    *value = codec->failed ? "" : (const char *)stored.data;
}

static void walk_anchor(struct codec *codec, void *definition)
{
    struct anchor_definition *anchor = definition;
    number(codec, &anchor->ticks);
    number(codec, &anchor->monotonic);
    number(codec, &anchor->realtime);
}

static void walk_process(struct codec *codec, void *definition)
{
    struct process_definition *process = definition;
    number(codec, &process->job);
    integer(codec, &process->rank);
    integer(codec, &process->size);
    number(codec, &process->pid);
    string(codec, &process->host);
    string(codec, &process->boot_id);
    string(codec, &process->program);
    string(codec, &process->mpi);
    string(codec, &process->tracer);
    number(codec, &process->cycle_counter);
    number(codec, &process->locked);
    walk_anchor(codec, &process->origin);
    if (process->is_format_1)
        return;
    string(codec, &process->launcher);
    number(codec, &process->local_size);
    number(codec, &process->pid_namespace);
    string(codec, &process->batch_job);
}

static void walk_functions(struct codec *codec, void *definition)
{
    struct functions_definition *functions = definition;
    bounded(codec, &functions->count, MAX_FUNCTIONS + 1);
    for (uint64_t i = 0; i < functions->count; i++) {
        struct function_info function = codec->in ? (struct function_info){0} : functions->list[i];
        string(codec, &function.name);
        function.family = (uint8_t)below(codec, function.family, FAMILY_COUNT);
        function.shape = (uint8_t)below(codec, function.shape, SHAPE_COUNT);
        function.mode = (uint8_t)below(codec, function.mode, MODE_COUNT);
        function.variant = (uint8_t)below(codec, function.variant, VARIANT_COUNT);
        if (codec->in)
            functions->list[i] = function;
    }
}

static void walk_world(struct codec *codec, void *definition)
{
    struct world_definition *world = definition;
    integer(codec, &world->rank);
    integer(codec, &world->size);
}

static void walk_module(struct codec *codec, void *definition)
{
    struct module_definition *module = definition;
    number(codec, &module->id);
    string(codec, &module->path);
    bytes(codec, &module->build_id);
}

static void walk_line(struct codec *codec, void *definition)
{
    struct line_definition *line = definition;
    number(codec, &line->id);
    bounded(codec, &line->number, (uint64_t)INT32_MAX + 1);
    string(codec, &line->file);
    string(codec, &line->function);
}

static void walk_site(struct codec *codec, void *definition)
{
    struct site_definition *site = definition;
    number(codec, &site->id);
    bounded(codec, &site->depth, MAX_FRAMES + 1);
    for (uint64_t i = 0; i < site->depth; i++) {
        number(codec, &site->frames[i].module);
        number(codec, &site->frames[i].address);
    }
}

static void walk_text(struct codec *codec, void *definition)
{
    struct text_definition *text = definition;
    number(codec, &text->id);
    string(codec, &text->text);
}

static void walk_group(struct codec *codec, void *definition)
{
    struct group_definition *group = definition;
    number(codec, &group->id);
    bounded(codec, &group->size, MAX_RANKS + 1);
    bytes(codec, &group->members);
}

static void walk_object(struct codec *codec, void *definition)
{
    struct object_definition *object = definition;
    bounded(codec, &object->kind, OBJECT_KIND_COUNT);
    bounded(codec, &object->change, OBJECT_CHANGE_COUNT);
    number(codec, &object->handle);
    number(codec, &object->time);
    if (object->change == OBJECT_FREED)
        return;
    number(codec, &object->parent);
    number(codec, &object->group);
    number(codec, &object->remote);
    integer(codec, &object->rank);
    number(codec, &object->tag);
    number(codec, &object->flavor);
    number(codec, &object->size);
    number(codec, &object->unit);
    string(codec, &object->name);
    if (codec->in ? codec->at < codec->size : object->identity != 0)
        number(codec, &object->identity);
}

static void walk_counters(struct codec *codec, void *definition)
{
    struct counters_definition *counters = definition;
    bounded(codec, &counters->count, MAX_COUNTERS + 1);
    for (uint64_t i = 0; i < counters->count; i++)
        string(codec, &counters->names[i]);
}

static void walk_totals(struct codec *codec, void *definition)
{
    struct totals_definition *totals = definition;
    bounded(codec, &totals->count, MAX_TOTALS + 1);
    for (uint64_t i = 0; i < totals->count; i++) {
        struct total total = codec->in ? (struct total){0} : totals->list[i];
        total.function = (uint32_t)below(codec, total.function, MAX_FUNCTIONS);
        total.site = (uint32_t)below(codec, total.site, UINT32_MAX);
        integer(codec, &total.peer);
        number(codec, &total.count);
        number(codec, &total.ticks);
        number(codec, &total.traffic.sent);
        number(codec, &total.traffic.received);
        if (codec->in)
            totals->list[i] = total;
    }
}

static void walk_close(struct codec *codec, void *definition)
{
    struct close_definition *close = definition;
    number(codec, &close->omissions);
    number(codec, &close->write_errno);
}

static void walk_limits(struct codec *codec, void *definition)
{
    struct limits_definition *limits = definition;
    number(codec, &limits->rank_size);
    number(codec, &limits->run_size);
    number(codec, &limits->kept_size);
}

static void walk_loss(struct codec *codec, void *definition)
{
    struct loss_definition *loss = definition;
    number(codec, &loss->sequence);
    number(codec, &loss->nanoseconds);
}

static void walk_bypass(struct codec *codec, void *definition)
{
    struct bypass_definition *bypass = definition;
    string(codec, &bypass->object);
}

static void walk_symmetric(struct codec *codec, void *definition)
{
    struct symmetric_definition *symmetric = definition;
    number(codec, &symmetric->module);
    number(codec, &symmetric->bias);
    number(codec, &symmetric->begin);
    number(codec, &symmetric->end);
    number(codec, &symmetric->heap);
}

static void walk_part(struct codec *codec, void *definition)
{
    struct part_definition *part = definition;
    number(codec, &part->job);
    number(codec, &part->pid);
    number(codec, &part->number);
    bounded(codec, &part->offset, INT64_MAX);
    bounded(codec, &part->checkpoint_size, INT64_MAX);
    number(codec, &part->events_size);
    number(codec, &part->kept_size);
}

static void walk_dropped(struct codec *codec, void *definition)
{
    struct dropped_definition *dropped = definition;
    number(codec, &dropped->time);
    number(codec, &dropped->sequence);
    bounded(codec, &dropped->offset, CHUNK_MAX_SIZE);
    number(codec, &dropped->writing);
    bytes(codec, &dropped->records);
}

static void walk_sampler(struct codec *codec, void *definition)
{
    struct sampler_definition *sampler = definition;
    number(codec, &sampler->rate);
    number(codec, &sampler->refusal);
    integer(codec, &sampler->paranoia);
    number(codec, &sampler->cores);
}

static void walk_affinity(struct codec *codec, void *definition)
{
    struct affinity_definition *affinity = definition;
    bounded(codec, &affinity->task, MAX_THREADS);
    bytes(codec, &affinity->cores);
}

static void walk_samples(struct codec *codec, void *definition)
{
    const uint64_t longest = UINT64_C(1) << 48; /* keeps a reader's sums from overflowing */
    struct samples_definition *interval = definition;
    uint64_t limit = codec->in ? samples_room(codec->size) + 1 : UINT64_MAX;
    number(codec, &interval->begin);
    number(codec, &interval->end);
    bounded(codec, &interval->period, longest);
    bounded(codec, &interval->unseen, longest);
    bounded(codec, &interval->row_count, limit);
    for (uint64_t i = 0; i < interval->row_count; i++) {
        struct task_times row = codec->in ? (struct task_times){0} : interval->rows[i];
        bounded(codec, &row.task, MAX_THREADS);
        number(codec, &row.flags);
        bounded(codec, &row.thread, MAX_THREADS + 1);
        bounded(codec, &row.on_core, longest);
        bounded(codec, &row.off_core, longest);
        if (codec->in)
            interval->rows[i] = row;
    }
    bounded(codec, &interval->sample_count, limit);
    for (uint64_t i = 0, ticks = interval->begin; i < interval->sample_count; i++) {
        struct raw_sample sample = codec->in ? (struct raw_sample){0} : interval->samples[i];
        uint64_t passed = sample.ticks - ticks;
        number(codec, &passed);
        sample.ticks = ticks += passed;
        bounded(codec, &sample.row, interval->row_count);
        number(codec, &sample.module);
        number(codec, &sample.address);
        if (codec->in)
            interval->samples[i] = sample;
    }
}

static void (*const walks[CHUNK_TYPE_COUNT])(struct codec *, void *) = {
    [CHUNK_PROCESS] = walk_process,
    [CHUNK_FUNCTIONS] = walk_functions,
    [CHUNK_WORLD] = walk_world,
    [CHUNK_ANCHOR] = walk_anchor,
    [CHUNK_MODULE] = walk_module,
    [CHUNK_SITE] = walk_site,
    [CHUNK_TEXT] = walk_text,
    [CHUNK_GROUP] = walk_group,
    [CHUNK_OBJECT] = walk_object,
    [CHUNK_COUNTERS] = walk_counters,
    [CHUNK_TOTALS] = walk_totals,
    [CHUNK_CLOSE] = walk_close,
    [CHUNK_LIMITS] = walk_limits,
    [CHUNK_LOSS] = walk_loss,
    [CHUNK_BYPASS] = walk_bypass,
    [CHUNK_LINE] = walk_line,
    [CHUNK_PART] = walk_part,
    [CHUNK_DROPPED] = walk_dropped,
    [CHUNK_DROPPED_TOTALS] = walk_totals,
    [CHUNK_SAMPLER] = walk_sampler,
    [CHUNK_AFFINITY] = walk_affinity,
    [CHUNK_SAMPLES] = walk_samples,
    [CHUNK_SYMMETRIC] = walk_symmetric,
};

size_t definition_encode(enum chunk_type type, const void *definition, uint8_t *payload)
{
    struct codec codec = {.out = payload};
    walks[type](&codec, (void *)definition);
    return codec.at;
}

bool definition_decode(enum chunk_type type, void *definition, const uint8_t *payload, size_t size)
{
    struct codec codec = {.in = payload, .size = size};
    walks[type](&codec, definition);
    return !codec.failed && codec.at == size;
}

size_t members_encode(const int *members, size_t count, uint8_t *out)
{
    struct codec codec = {.out = out};
    for (size_t i = 0; i < count;) {
        int64_t first = members[i];
        int64_t stride = i + 1 < count ? members[i + 1] - first : 0;
        uint64_t length = 1;
        while (i + length < count && members[i + length] == first + (int64_t)length * stride)
            length++;
        integer(&codec, &first);
        integer(&codec, &stride);
        number(&codec, &length);
        i += length;
    }
    return codec.at;
}

int members_find(struct bytes encoded, uint64_t place)
{
    for (struct codec codec = {.in = encoded.data, .size = encoded.size}; codec.at < codec.size;) {
        int64_t first = unzigzag(take_number(&codec));
        int64_t stride = unzigzag(take_number(&codec));
        uint64_t length = take_number(&codec);
        if (place < length)
            return (int)(first + (int64_t)place * stride);
        place -= length;
    }
    return PEER_NONE;
}

bool members_decode(struct bytes encoded, int *members, size_t count)
{
    struct codec codec = {.in = encoded.data, .size = encoded.size};
    size_t done = 0;
    while (codec.at < codec.size) {
        int64_t member = 0;
        int64_t stride = 0;
        integer(&codec, &member);
        integer(&codec, &stride);
        uint64_t length = below(&codec, 0, count - done + 1);
        if (codec.failed || stride < -2L * MAX_RANKS || stride > 2L * MAX_RANKS)
            return false;
        for (; length; length--, member += stride) {
            if (member >= MAX_RANKS || (member < 0 && member != PEER_FOREIGN))
                return false;
            members[done++] = (int)member;
        }
    }
    return done == count;
}
