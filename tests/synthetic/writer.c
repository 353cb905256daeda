#include "writer.h"

#include <err.h>
#include <glib.h>
#include <math.h>

#include "format/layout.h"

enum {
    ANCHOR_INTERVAL = 100 * 1000 * 1000,
    FIRST_PID = 1000,
    FROZEN_STEP = 1000,
};

static int host_of(const struct writer *writer)
{
    return (int)((int64_t)writer->rank * writer->plan->hosts / writer->plan->ranks);
}

/* From -1 to 1. Neighbours differ much, and the first two are 0 and 1. */
static double share_of(uint64_t host)
{
    return host ? 1 - (double)((host - 1) * 7 % 11) / 5 : 0;
}

static uint64_t period_of(const struct plan *plan)
{
    return plan->step + plan->gap;
}

/* What the rank's host reads at a true time. */
static struct anchor_definition host_clocks(const struct writer *writer, uint64_t time)
{
    const uint64_t start = 1700000000ULL * 1000000000;
    const double wave = 3600e9 / (2 * G_PI);
    const struct plan *plan = writer->plan;
    uint64_t host = (uint64_t)host_of(writer);
    double gain = plan->drift * (double)time * share_of(host);
    if (plan->wander > 0)
        gain += plan->wander * wave * sin((double)time / wave + (double)host) * share_of(host);
    if (host + 1 == (uint64_t)plan->hosts && time >= FROZEN_STEP * period_of(plan))
        gain -= plan->freeze * 1e9;
    uint64_t monotonic = (host + 1) * 1000000007 + time + (uint64_t)(int64_t)gain;
    double skew = plan->skew * 1e9 * share_of(host) * (time < 1000000000 ? 1 : -1);
    return (struct anchor_definition){monotonic * (2 + host % 3), monotonic,
                                      start + time + (uint64_t)(int64_t)(gain + skew)};
}

/* The true time in a fifth of the current step. It varies, as real times do. */
static uint64_t time_in(const struct writer *writer, unsigned fifth)
{
    if (writer->begin)
        return fifth ? writer->end : writer->begin;
    uint64_t length = writer->plan->step / 5;
    uint64_t noise =
        (writer->steps * 5 + fifth + (uint64_t)writer->rank * 7919) * 0x9e3779b97f4a7c15;
    return writer->steps * period_of(writer->plan) + fifth * length + (noise >> 32) % length;
}

static uint64_t ticks_in(const struct writer *writer, unsigned fifth)
{
    return host_clocks(writer, time_in(writer, fifth)).ticks;
}

static FILE *create(const struct writer *writer, const char *suffix)
{
    char name[LAYOUT_NAME_SIZE];
    g_autofree char *path = g_build_filename(writer->plan->folder, RAW_FOLDER,
                                             layout_rank_file(name, writer->rank, suffix), NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    if (writer->rank % RANKS_IN_A_FOLDER == 0)
        g_mkdir_with_parents(folder, 0777);
    FILE *file = fopen(path, "wx");
    if (!file)
        err(1, "%s", path);
    return file;
}

static void finish(FILE *file)
{
    if (ferror(file) || fclose(file) != 0)
        err(1, "cannot write the run");
}

static void append(struct writer *writer, struct chunk chunk, const void *payload)
{
    uint8_t header[CHUNK_HEADER_SIZE];
    chunk.version = FORMAT_VERSION;
    chunk.time = ticks_in(writer, 4);
    if (chunk.type == CHUNK_CLOSE && writer->rank == 0)
        chunk.time += (uint64_t)(writer->plan->linger * 2e9); /* its host ticks twice a ns */
    chunk_seal(header, &chunk, payload);
    (void)fwrite(header, 1, sizeof header, writer->file);
    (void)fwrite(payload, 1, chunk.size, writer->file);
}

static void define(struct writer *writer, enum chunk_type type, const void *definition)
{
    uint32_t size = (uint32_t)definition_encode(type, definition, NULL);
    g_autofree uint8_t *payload = g_malloc(size);
    definition_encode(type, definition, payload);
    append(writer, (struct chunk){.type = type, .thread = writer->thread, .size = size}, payload);
}

static void anchor(struct writer *writer)
{
    writer->last_anchor = time_in(writer, 4);
    struct anchor_definition now = host_clocks(writer, writer->last_anchor);
    define(writer, CHUNK_ANCHOR, &now);
}

static struct buffer *buffer_of(const struct writer *writer)
{
    return &writer->buffers[writer->thread];
}

static uint32_t used(const struct buffer *buffer)
{
    return (uint32_t)(buffer->encoder.cursor - buffer->live.events);
}

static void settle(struct buffer *buffer)
{
    struct live_header *header = &buffer->live.header;
    if (header->committed)
        poll_runs_encode(&buffer->encoder, &header->polls, (unsigned)(header->committed >> 32));
    header->committed = 0;
}

static void write_out(struct writer *writer)
{
    struct buffer *buffer = buffer_of(writer);
    settle(buffer);
    append(writer,
           (struct chunk){.type = CHUNK_EVENTS,
                          .thread = writer->thread,
                          .size = used(buffer),
                          .sequence = buffer->live.header.sequence++},
           buffer->live.events);
    encoder_start(&buffer->encoder, buffer->live.events);
}

/* A write-out falls in the last fifth of the step, after the call in hand has returned. */
static struct encoder *make_room(struct writer *writer)
{
    struct buffer *buffer = buffer_of(writer);
    settle(buffer);
    if (used(buffer) > writer->plan->chunk) {
        write_out(writer);
        if (time_in(writer, 4) - writer->last_anchor > ANCHOR_INTERVAL)
            anchor(writer);
        encoder_write_out(&buffer->encoder, ticks_in(writer, 4), 1);
    }
    return &buffer->encoder;
}

struct writer writer_open(const struct plan *plan, int rank, struct buffer *buffers,
                          const struct function_info *functions, size_t function_count)
{
    struct writer made = {.plan = plan, .rank = rank, .buffers = buffers};
    struct writer *writer = &made;
    writer->file = create(writer, EVENTS_SUFFIX);
    for (struct buffer *buffer = buffers; buffer < buffers + plan->threads; buffer++) {
        buffer->live.header = (struct live_header){.magic = LIVE_MAGIC,
                                                   .version = FORMAT_VERSION,
                                                   .job = plan->job,
                                                   .pid = FIRST_PID + rank,
                                                   .in_use = 1};
        encoder_start(&buffer->encoder, buffer->live.events);
    }

    g_autofree char *host = g_strdup_printf("node%d", host_of(writer));
    define(writer, CHUNK_PROCESS,
           &(struct process_definition){plan->job, rank, plan->ranks, FIRST_PID + rank, host, host,
                                        "/synthetic", "no MPI", "synthetic", .cycle_counter = 1,
                                        .locked = 1, .origin = host_clocks(writer, 0)});
    define(writer, CHUNK_FUNCTIONS,
           &(struct functions_definition){function_count, (struct function_info *)functions});
    define(writer, CHUNK_WORLD, &(struct world_definition){rank, plan->ranks});
    anchor(writer);
    define(writer, CHUNK_MODULE, &(struct module_definition){.id = 1, .path = "/synthetic"});
    for (uint64_t site = 1; site <= function_count; site++)
        define(writer, CHUNK_SITE, &(struct site_definition){site, 1, {{1, site * 16}}});
    if (plan->counters)
        define(writer, CHUNK_COUNTERS, &(struct counters_definition){2, {"steps", "calls"}});
    for (writer->thread = plan->threads - 1; writer->thread > 0; writer->thread--)
        define(writer, CHUNK_TOTALS, &(struct totals_definition){0});
    return made;
}

static void leave_live_file(struct writer *writer)
{
    FILE *file = create(writer, LIVE_SUFFIX);
    writer->buffers[0].live.header.events_size = (uint64_t)ftell(writer->file);
    for (writer->thread = 0; writer->thread < writer->plan->threads; writer->thread++) {
        struct buffer *buffer = buffer_of(writer);
        buffer->live.header.committed |= used(buffer);
        (void)fwrite(&buffer->live, 1, sizeof buffer->live, file);
    }
    finish(file);
}

void writer_close(struct writer *writer)
{
    if (writer->plan->killed) {
        leave_live_file(writer);
    } else {
        anchor(writer);
        for (writer->thread = 0; writer->thread < writer->plan->threads; writer->thread++) {
            struct live *live = &buffer_of(writer)->live;
            define(writer, CHUNK_TOTALS,
                   &(struct totals_definition){live->header.total_count, live->totals});
            write_out(writer);
        }
        writer->thread = 0;
        define(writer, CHUNK_CLOSE, &(struct close_definition){0});
    }
    finish(writer->file);
}

static struct slot *slot_of(struct encoder *encoder, uint32_t function, uint64_t handle)
{
    uint32_t site = function < MAX_FUNCTIONS ? function + 1 : 0;
    struct slot *slot = encoder_find(encoder, function, function + 1, handle);
    return slot ? slot : encoder_define(encoder, function, function + 1, handle, site);
}

static void read_counters(const struct writer *writer, struct encoder *encoder)
{
    if (writer->plan->counters)
        encoder_counters(encoder, (int64_t[]){(int64_t)writer->steps, (int64_t)writer->calls}, 2);
}

void writer_pass_step(struct writer *writer)
{
    writer->steps++;
}

void writer_begin(struct writer *writer, uint32_t function, uint64_t handle, const values args)
{
    struct encoder *encoder = make_room(writer);
    writer->steps++;
    read_counters(writer, encoder);
    encoder_begin(encoder, slot_of(encoder, function, handle), args, FIELD_COUNT);
    encoder_stamp(encoder, ticks_in(writer, 0));
}

void writer_end(struct writer *writer, const values results)
{
    struct encoder *encoder = &buffer_of(writer)->encoder;
    writer->calls++;
    read_counters(writer, encoder);
    encoder_end(encoder, ticks_in(writer, 3), results, FIELD_COUNT);
}

void writer_mark(struct writer *writer, enum mark mark, uint64_t text, double value)
{
    struct encoder *encoder = make_room(writer);
    writer->steps++;
    read_counters(writer, encoder);
    encoder_mark(encoder, mark, (uint32_t)text, value, ticks_in(writer, 0));
}

void writer_item(struct writer *writer, enum item item, uint64_t place, const values fields)
{
    struct encoder *encoder = make_room(writer);
    encoder_item(encoder, slot_of(encoder, item, place), fields, FIELD_COUNT);
}

void writer_error(struct writer *writer, enum error_class error)
{
    encoder_error(&buffer_of(writer)->encoder, error, (int)error);
}

void writer_poll(struct writer *writer, uint32_t function, uint64_t handle, uint64_t count)
{
    make_room(writer);
    writer->steps++;
    writer->calls += count;
    struct live_header *header = &buffer_of(writer)->live.header;
    uint64_t begin = ticks_in(writer, 0);
    uint64_t end = ticks_in(writer, 3);
    header->polls.runs[0] = (struct poll_run){.origin = function + 1,
                                              .handle = handle,
                                              .function = function,
                                              .site = function + 1,
                                              .steps = 2 * count,
                                              .first = begin,
                                              .end = end,
                                              .ticks = (end - begin) / 2};
    header->committed = (uint64_t)1 << 32;
}

void writer_count(struct writer *writer, uint32_t function)
{
    struct live *live = &buffer_of(writer)->live;
    uint64_t i = 0;
    while (i < live->header.total_count && live->totals[i].function != function)
        i++;
    if (i == live->header.total_count)
        live->totals[live->header.total_count++] =
            (struct total){.function = function, .site = function + 1, .peer = PEER_NONE};
    live->totals[i].count++;
    live->totals[i].ticks += 10;
}

void writer_object(struct writer *writer, struct object_definition object)
{
    object.time = ticks_in(writer, 3);
    define(writer, CHUNK_OBJECT, &object);
}

uint64_t writer_text(struct writer *writer, const char *text)
{
    define(writer, CHUNK_TEXT, &(struct text_definition){++writer->last_ids[CHUNK_TEXT], text});
    return writer->last_ids[CHUNK_TEXT];
}

/* As members_encode() would write it, without listing thousands of members on each rank. */
uint64_t writer_group(struct writer *writer, int first, int stride, int size)
{
    struct known_group group = {first, stride, size};
    for (uint64_t id = 1; id <= writer->last_ids[CHUNK_GROUP]; id++)
        if (memcmp(&writer->groups[id - 1], &group, sizeof group) == 0)
            return id;
    g_assert(writer->last_ids[CHUNK_GROUP] < MOST_GROUPS);
    writer->groups[writer->last_ids[CHUNK_GROUP]] = group;
    uint8_t run[3 * VARINT_MAX];
    uint8_t *end = varint_put(varint_put(run, zigzag(first)), zigzag(size > 1 ? stride : 0));
    end = varint_put(end, (uint64_t)size);
    define(writer, CHUNK_GROUP,
           &(struct group_definition){
               ++writer->last_ids[CHUNK_GROUP], (uint64_t)size, {run, (uint64_t)(end - run)}});
    return writer->last_ids[CHUNK_GROUP];
}
