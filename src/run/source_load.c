/* Adds a rank's definitions to the run, and says what is wrong with its events file. */
#include <inttypes.h>
#include <string.h>

#include "base/table.h"
#include "run/catalog.h"
#include "run/objects.h"
#include "run/rank_list.h"
#include "run/samples.h"
#include "run/source.h"

/* Each id has a chunk of its own, so a much greater one cannot be true. */
static bool define(GPtrArray *list, const struct chunks *chunks, uint64_t id, const void *meaning)
{
    if (!id || !meaning || id > chunks->sound_end / CHUNK_HEADER_SIZE + MAX_THREADS)
        return false;
    while (id >= list->len)
        g_ptr_array_add(list, NULL);
    list->pdata[id] = (gpointer)meaning;
    return true;
}

static bool take_functions(struct source *source, const struct chunks *chunks)
{
    struct function_list *list = chunks->payload.data
                                     ? catalog_function_list(source->run, chunks->payload)
                                     : source->checked.functions;
    return !source->functions && (source->functions = catalog_functions(source->run, list));
}

static const struct site *site_of(struct source *source, const struct site_definition *definition)
{
    const struct site *site = NULL;
    for (uint64_t i = definition->depth; i-- > 0;) {
        struct frame_definition frame = definition->frames[i];
        if (frame.module == MODULE_SCRIPT) {
            const struct script_line *line = source_lookup(source->lines, frame.address);
            frame = (struct frame_definition){0, line ? line->key : 0};
        }
        site = catalog_site(source->run, source_lookup(source->modules, frame.module),
                            frame.address, site, i == 0);
    }
    return site;
}

static void take_counters(struct source *source, const struct counters_definition *definition)
{
    GPtrArray *all = source->run->counters;
    source->counter_count = (unsigned)definition->count;
    for (unsigned i = 0; i < source->counter_count; i++) {
        const struct text *name = catalog_text(source->run, definition->names[i]);
        guint place = all->len;
        if (!g_ptr_array_find(all, name, &place) && all->len < MAX_COUNTERS)
            g_ptr_array_add(all, (gpointer)name);
        source->counter_places[i] = (uint8_t)place;
        source->rank->counters |= 1U << place;
    }
}

static bool take_totals(struct source *source, const struct chunks *chunks)
{
    g_autofree struct total *list = g_new(struct total, MAX_TOTALS);
    struct totals_definition definition = {.list = list};
    if (!chunks_decode(chunks, &definition))
        return false;
    struct thread_source *thread = source_thread(source, chunks->chunk.thread);
    bool dropped = chunks->chunk.type == CHUNK_DROPPED_TOTALS;
    GArray **totals = dropped ? &thread->dropped_totals : &thread->totals;
    if (!*totals)
        *totals = g_array_new(FALSE, FALSE, sizeof *list);
    if (!dropped)
        g_array_set_size(*totals, thread->totals_before_loss);
    g_array_append_vals(*totals, list, (guint)definition.count);
    return true;
}

static bool take_dropped(struct source *source, const struct chunks *chunks,
                         const struct dropped_definition *dropped)
{
    struct thread_source *thread = source_thread(source, chunks->chunk.thread);
    if (thread->segments->len)
        return false;
    struct segment records = {.place = IN_EVENTS_FILE,
                              .size = (uint32_t)dropped->records.size,
                              .sequence = dropped->sequence - 1,
                              .offset = chunks->sound_end - dropped->records.size};
    g_array_append_val(thread->segments, records);
    thread->has_checkpoint = true;
    thread->dropped = *dropped;
    thread->dropped.records = (struct bytes){0};
    source->rank->omissions |= OMITTED_OLD;
    return true;
}

static bool take_loss(struct source *source, const struct chunks *chunks,
                      const struct loss_definition *loss)
{
    struct thread_source *thread = source_thread(source, chunks->chunk.thread);
    thread->totals_before_loss = thread->totals ? thread->totals->len : 0;
    source->has_lost_buffer = true;
    g_autofree char *what = g_strdup_printf(
        "was truncated, or lost its pages to a quota or an eviction, while the job ran: a thread's "
        "calls of %" PRIu64 " ms are lost, and so are those that it had only counted until then",
        loss->nanoseconds / 1000000 + 1);
    source_damage(source, source->live_name, what);
    return thread_source_add(thread, (struct segment){.place = IN_EVENTS_FILE,
                                                      .sequence = loss->sequence,
                                                      .offset = chunks->payload_offset});
}

static void take_close(struct source *source, const struct close_definition *close)
{
    rank_note_omissions(source->rank, close->omissions);
    source->rank->write_errno = (int)close->write_errno;
    source->rank->state = RANK_FINISHED;
    source->finalized = source->closed ? source->closed : source->anchors.last.ticks;
    source->closed = source->anchors.last.ticks;
}

static bool take_definition(struct source *source, const struct chunks *chunks)
{
    struct run *run = source->run;
    union {
        struct object_definition object;
        struct anchor_definition anchor;
        struct module_definition module;
        struct line_definition line;
        struct site_definition site;
        struct text_definition text;
        struct group_definition group;
        struct counters_definition counters;
        struct bypass_definition bypass;
        struct limits_definition limits;
        struct symmetric_definition symmetric;
        struct loss_definition loss;
        struct close_definition close;
        struct dropped_definition dropped;
        struct sampler_definition sampler;
        struct affinity_definition affinity;
    } as;
    as.object = (struct object_definition){0};
    if (!chunks_decode(chunks, &as))
        return false;

    switch (chunks->chunk.type) {
    case CHUNK_MODULE:
        return define(source->modules, chunks, as.module.id,
                      catalog_module(run, as.module.path, as.module.build_id));
    case CHUNK_LINE:
        return define(source->lines, chunks, as.line.id, catalog_line(run, &as.line));
    case CHUNK_SITE:
        return define(source->sites, chunks, as.site.id, site_of(source, &as.site));
    case CHUNK_TEXT:
        return define(source->texts, chunks, as.text.id, catalog_text(run, as.text.text));
    case CHUNK_GROUP:
        return define(source->groups, chunks, as.group.id,
                      run->is_task_farm && as.group.size == 1
                          ? catalog_range(run, source->rank->number, 1)
                          : catalog_group(run, as.group.members, as.group.size));
    case CHUNK_LOSS:
        return take_loss(source, chunks, &as.loss);
    case CHUNK_DROPPED:
        return take_dropped(source, chunks, &as.dropped);
    case CHUNK_ANCHOR:
        anchors_add(&source->anchors, &as.anchor);
        break;
    case CHUNK_OBJECT:
        objects_change(source->objects, &as.object);
        break;
    case CHUNK_COUNTERS:
        take_counters(source, &as.counters);
        break;
    case CHUNK_BYPASS:
        source->bypassed_by = catalog_string(run, as.bypass.object);
        source->rank->omissions |= OMITTED_BYPASS;
        break;
    case CHUNK_LIMITS:
        source->limits = as.limits;
        break;
    case CHUNK_SYMMETRIC:
        source->symmetric = as.symmetric;
        if (!run->symmetric_program)
            run->symmetric_program = source_lookup(source->modules, as.symmetric.module);
        break;
    case CHUNK_CLOSE:
        take_close(source, &as.close);
        break;
    case CHUNK_SAMPLER:
        samples_take_sampler(source, &as.sampler);
        break;
    case CHUNK_AFFINITY:
        samples_take_affinity(source, &as.affinity);
        break;
    default:
        g_assert_not_reached();
    }
    return true;
}

/* False if the chunk makes no sense, though its checksum is right. */
static bool take_chunk(struct source *source, const struct chunks *chunks)
{
    const struct chunk *chunk = &chunks->chunk;
    if (chunk->thread >= MAX_THREADS || chunk->type >= CHUNK_TYPE_COUNT)
        return false;
    switch (chunk->type) {
    case CHUNK_PROCESS:
    case CHUNK_WORLD:
    case CHUNK_PART:
        return true;
    case CHUNK_FUNCTIONS:
        return take_functions(source, chunks);
    case CHUNK_SAMPLES: /* source_check() has taken those of the events file */
        samples_survey(source, chunks, SAMPLES_PENDING);
        return true;
    case CHUNK_TOTALS:
    case CHUNK_DROPPED_TOTALS:
        return take_totals(source, chunks);
    case CHUNK_EVENTS:
        return thread_source_add(source_thread(source, chunk->thread),
                                 (struct segment){.place = IN_EVENTS_FILE,
                                                  .size = chunk->size,
                                                  .sequence = chunk->sequence,
                                                  .offset = chunks->payload_offset});
    default:
        return take_definition(source, chunks);
    }
}

/* Takes those pending chunks that lie past `end`, where the events file ends. False if none does.
 */
static bool take_pending_chunks(struct source *source, uint64_t end, uint64_t *senseless)
{
    bool any = false;
    for (struct chunks *pending = &source->live.pending; chunks_next(pending);) {
        if (pending->sound_end <= end)
            continue;
        any = true;
        *senseless += pending->chunk.type == CHUNK_EVENTS || !take_chunk(source, pending);
        source->latest = MAX(source->latest, pending->chunk.time);
    }
    return any;
}

/* A rank that is killed while it writes leaves a chunk cut short, and loses nothing by it. */
static bool is_cut(const struct source *source, const struct chunks *chunks, bool closed)
{
    if (source->process.alive)
        return false;
    if (source->live.usable)
        return chunks->sound_end - source->parts.shift < source->live.events_size;
    if (closed)
        return chunks->sound_end < source->size;
    return !source->live.present && (source->has_started || chunks->sound_end < source->size);
}

static void judge(struct source *source, const struct chunks *chunks, bool closed,
                  uint64_t senseless)
{
    g_autoptr(GString) what = g_string_new(NULL);
    uint64_t first_skipped = chunks->first_skipped;
    uint64_t sound_end = chunks->sound_end;
    g_autofree char *skipping_file = source_file_at(source, &first_skipped);
    g_autofree char *last_file = source_file_at(source, &sound_end);
    if (chunks->skipped)
        g_string_append_printf(what,
                               "; is damaged: the calls and definitions in %" PRIu64
                               " bytes from offset %" PRIu64 " are lost",
                               chunks->skipped, first_skipped);
    if (senseless)
        g_string_append_printf(what, "; has %" PRIu64 " chunks that make no sense and are left out",
                               senseless);
    if (chunks->error)
        g_string_append_printf(what, "; cannot be read past byte %" PRIu64 ": %s; the rest is lost",
                               sound_end, g_strerror(chunks->error));
    else if (is_cut(source, chunks, closed))
        g_string_append_printf(
            what,
            "; is cut short or damaged after byte %" PRIu64 "%s: the calls that followed are lost",
            sound_end, source->live.present || closed ? "" : ", or its live file is gone");
    if (!what->len &&
        ((losses_leave_a_gap(source) && !source->has_lost_buffer) || !source->has_process))
        g_string_append(what, "; lacks whole chunks: the calls and definitions in them are lost");
    if (what->len)
        source_damage(source, chunks->skipped ? skipping_file : last_file,
                      what->str + strlen("; "));
}

static void judge_parts(struct source *source)
{
    if (source->parts.events_file_is_cut)
        source_damage(source, source->events_name,
                      "is cut short or damaged at its end: definitions and totals are lost");
    for (unsigned place = 0; place < MAX_PARTS; place++) {
        if (!(source->parts.unusable & 1U << place))
            continue;
        g_autofree char *name = source_part_name(source, place);
        source_damage(source, name, "cannot be read from its start; events are lost");
    }
}

/* Takes the sound chunks, and returns whether the last one closed the file. The last entry is
 * always that of the bytes after them, of which there may be none. */
static bool take_checked_chunks(struct source *source, uint64_t *senseless)
{
    g_autofree uint8_t *bytes = g_steal_pointer(&source->checked.bytes);
    bool closed = false;
    for (struct byte_reader in = bytes_read(bytes, source->checked.size);;) {
        struct checked_chunk found;
        bytes_get(&in, &found, sizeof found);
        if (in.at == in.end) {
            if (!closed && losses_note(source, &found) != CHUNK_CLOSE)
                source->last_loss = UINT64_MAX;
            return closed;
        }
        if (found.lost) {
            losses_note(source, &found);
            continue;
        }
        struct chunks chunks = {
            found.chunk,
            {checked_chunk_has_payload(&found) ? in.at : NULL, found.chunk.size},
            .payload_offset = found.end - found.chunk.size,
            .sound_end = found.end};
        in.at += checked_chunk_has_payload(&found) ? found.chunk.size : 0;
        bool taken = take_chunk(source, &chunks);
        source->rank->format = found.chunk.version;
        source->digest = table_key(source->digest, found.chunk.checksum + chunks.payload_offset);
        source->latest = MAX(source->latest, found.chunk.time);
        *senseless += !taken;
        closed = taken && found.chunk.type == CHUNK_CLOSE;
    }
}

/* Ranks that run the same code mostly number its places alike, and then share one list. */
static void share_list(GPtrArray **own, GPtrArray *other)
{
    if ((*own)->len != other->len ||
        (other->len && memcmp((*own)->pdata, other->pdata, other->len * sizeof(void *)) != 0))
        return;
    g_ptr_array_unref(*own);
    *own = g_ptr_array_ref(other);
}

static void share_lists(struct source *source, const struct source *other)
{
    share_list(&source->modules, other->modules);
    share_list(&source->lines, other->lines);
    share_list(&source->sites, other->sites);
    share_list(&source->texts, other->texts);
}

void source_load(struct source *source, struct rank *rank)
{
    struct run *run = source->run;
    source->rank = rank;
    source->objects = objects_new(source);
    source_thread(source, 0);
    rank->source = source;
    rank->state = RANK_DEAD;
    rank->host = catalog_host(run, source->process.host);
    rank->program = source->process.program;
    rank->pid = source->process.pid;
    rank->process = source->process.reach;
    run->raw_bytes += source->size;

    uint64_t senseless = 0;
    bool closed = take_checked_chunks(source, &senseless);
    if (take_pending_chunks(source, source->checked.walk.sound_end - source->parts.shift,
                            &senseless))
        closed = false;
    objects_settle(source->objects);
    senseless += samples_load(source);

    if (closed)
        live_add_late_marks(source);
    else
        live_join(source);
    judge_parts(source);
    judge(source, &source->checked.walk, closed, senseless);
    if (rank->damaged)
        losses_mark(source);
    rank->has_gap = losses_leave_a_gap(source);
    live_forget(source);
    if (rank->state == RANK_DEAD && source->process.alive)
        rank->state = RANK_RUNNING;
    rank->thread_count = (int)source->threads->len;
    if (rank->number && rank[-1].source)
        share_lists(source, rank[-1].source);
}

static void add_totals(struct source *source, guint number, const GArray *totals, bool dropped)
{
    FOR_EACH (const struct total, raw, totals) {
        bool is_peer = raw->peer >= PEER_FOREIGN && raw->peer < source->run->rank_count;
        struct call_total total = {
            .function = source_lookup(source->functions, raw->function),
            .site = source_lookup(source->sites, raw->site),
            .peer = is_peer ? (int)raw->peer : PEER_NONE,
            .thread = (int)number,
            .dropped = dropped,
            .count = raw->count,
            .time = clock_duration(source->clock, raw->ticks),
            .traffic = raw->traffic,
        };
        if (!total.function) {
            source_damage(source,
                          source_thread(source, number)->snapshot ? source->live_name
                                                                  : source->events_name,
                          "has totals of unknown functions, which are left out");
            continue;
        }
        if (source->run->is_task_farm && total.peer == 0)
            total.peer = source->rank->number;
        if (dropped && total.function->info.shape == SHAPE_START && raw->peer != PEER_NONE) {
            total.started_sends = total.count;
            total.count = 0;
        }
        g_array_append_val(source->rank->totals, total);
    }
}

void source_sum_up(struct source *source)
{
    samples_sum_up(source);
    for (guint number = 0; number < source->threads->len; number++) {
        struct thread_source *thread = source_thread(source, number);
        add_totals(source, number, thread->dropped_totals, true);
        add_totals(source, number, thread->totals, false);
        g_clear_pointer(&thread->dropped_totals, g_array_unref);
        g_clear_pointer(&thread->totals, g_array_unref);
    }
}
