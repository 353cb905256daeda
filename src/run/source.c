#include "run/source.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/progress.h"
#include "base/table.h"
#include "run/catalog.h"
#include "run/chunks.h"
#include "run/objects.h"

#define UNKNOWN "unknown"

enum {
    USUAL_FINDINGS = 4 << 10 /* bytes, of checking one file */
};

static bool decode(const struct chunks *chunks, void *definition)
{
    return definition_decode(chunks->chunk.type, definition, chunks->payload.data,
                             chunks->payload.size);
}

static bool is_this_boot(const char *boot_id)
{
    g_autofree char *own = NULL;
    return g_file_get_contents("/proc/sys/kernel/random/boot_id", &own, NULL, NULL) &&
           strcmp(g_strstrip(own), boot_id) == 0;
}

/* Whether the process's id means another process to the user, here or logged in on its host. */
static bool has_foreign_pid(const struct process_definition *process)
{
    const uint64_t initial_namespace = 0xeffffffc; /* the kernel's constant */
    struct stat own = {.st_ino = initial_namespace};
    if (process->pid_namespace && is_this_boot(process->boot_id))
        stat("/proc/self/ns/pid", &own);
    return process->pid_namespace && process->pid_namespace != own.st_ino;
}

/* Finds out whether the process lives, and by which id the user can reach it. The kernel gives the
 * holder of a lock by its id in the asker's namespace, if it has one there. */
static void find_process(struct source *source, int fd, const struct process_definition *process)
{
    bool foreign = has_foreign_pid(process);
    source->process.reach =
        (struct process_id){process->pid, foreign ? process->pid_namespace : 0, false};
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
    if (process->locked && fcntl(fd, F_GETLK, &lock) == 0) {
        source->process.alive = lock.l_type != F_UNLCK;
        if (source->process.alive && foreign && lock.l_pid > 0 && is_this_boot(process->boot_id))
            source->process.reach =
                (struct process_id){.pid = (uint64_t)lock.l_pid, .is_translated = true};
    } else {
        source->process.alive = process->pid > 0 && process->pid <= INT_MAX && !foreign &&
                                is_this_boot(process->boot_id) &&
                                (kill((pid_t)process->pid, 0) == 0 || errno == EPERM);
    }
}

static void take_process(struct source *source, const struct chunks *chunks)
{
    struct process_definition process = {.is_format_1 = chunks->chunk.version == 1, .launcher = ""};
    if (source->has_process || !decode(chunks, &process))
        return;
    struct run *run = source->run;
    source->has_process = true;
    source->process.job = process.job;
    source->process.pid = process.pid;
    source->number = source->process.rank = process.rank;
    source->world_size = source->process.size = process.size;
    source->process.local_size = process.local_size;
    source->process.launcher = catalog_string(run, process.launcher);
    source->process.host = catalog_string(run, process.host);
    source->process.program = catalog_string(run, process.program);
    source->process.mpi = catalog_string(run, process.mpi);
    find_process(source, chunks->fd, &process);

    source->anchors.counter =
        hash_text(process.host, hash_text(process.boot_id, process.cycle_counter != 0));
    source->anchors.counts_cycles = process.cycle_counter;
    anchors_add(&source->anchors, &process.origin);
}

static void set_unreadable(struct source *source, int error)
{
    source->fault = g_strdup_printf("cannot be read: %s; its rank is lost", g_strerror(error));
}

static void identify(struct source *source, int fd)
{
    struct chunks chunks = chunks_start(fd, source->size);
    while (!source->has_world && chunks_next(&chunks)) {
        struct world_definition world = {0};
        if (chunks.chunk.type == CHUNK_PROCESS) {
            take_process(source, &chunks);
        } else if (chunks.chunk.type == CHUNK_WORLD && decode(&chunks, &world)) {
            source->has_world = true;
            source->number = world.rank;
            source->world_size = world.size;
        }
    }
    chunks_finish(&chunks);
    source->has_lost_chunks = chunks.skipped > 0;
    if (source->has_process || source->has_world || !source->size)
        return;
    if (chunks.error)
        set_unreadable(source, chunks.error);
    else if (chunks.newer_version)
        source->fault = g_strdup_printf(
            "has format version %u, and this mpitrace reads version %d; use a newer one",
            chunks.newer_version, FORMAT_VERSION);
    else
        source->fault = g_strdup("is cut short, damaged or no events file; its rank is lost");
}

static void clear_thread(gpointer data)
{
    struct thread_source *thread = data;
    g_array_unref(thread->segments);
    g_clear_pointer(&thread->totals, g_array_unref);
    snapshot_free(thread->snapshot);
}

struct source *source_new(struct run *run, const char *events_name, guint index)
{
    struct source *source = g_new0(struct source, 1);
    g_autofree char *stem = g_strndup(events_name, strlen(events_name) - strlen(EVENTS_SUFFIX));
    source->run = run;
    source->index = index;
    source->number = -1;
    source->process.launcher = "";
    source->events_name = g_strdup(events_name);
    source->live_name = g_strconcat(stem, LIVE_SUFFIX, NULL);
    source->process.host = source->process.program = source->process.mpi = UNKNOWN;
    source->anchors = (struct anchors){.counter = index, .counts_cycles = true};
    source->modules = g_ptr_array_new();
    source->sites = g_ptr_array_new();
    source->texts = g_ptr_array_new();
    source->groups = g_ptr_array_new();
    source->threads = g_array_new(FALSE, FALSE, sizeof(struct thread_source));
    g_array_set_clear_func(source->threads, clear_thread);
    return source;
}

void source_free(struct source *source)
{
    live_forget(source);
    g_clear_pointer(&source->objects, objects_free);
    g_array_unref(source->threads);
    g_ptr_array_unref(source->modules);
    g_ptr_array_unref(source->sites);
    g_ptr_array_unref(source->texts);
    g_ptr_array_unref(source->groups);
    g_free(source->checked.bytes);
    g_free(source->fault);
    g_free(source->events_name);
    g_free(source->live_name);
    g_free(source);
}

/* The size of such a rank's file need not be taken at the same moment as its live file. */
static bool has_exited(const struct source *source)
{
    return source->has_world && !source->process.alive && !source->live.present;
}

void source_look(struct source *source)
{
    int folder = source->run->private_->folder;
    int fd = file_open(folder, source->events_name, &source->size);
    if (fd < 0) {
        set_unreadable(source, errno);
        return;
    }
    identify(source, fd);
    close(fd);
    if (source->fault)
        return;
    live_look(source);
    fd = has_exited(source) ? -1 : file_open(folder, source->events_name, &source->size);
    if (fd >= 0)
        close(fd);
}

static bool is_stored(const struct checked_chunk *found)
{
    return !found->lost && found->chunk.type != CHUNK_EVENTS &&
           found->chunk.type != CHUNK_FUNCTIONS;
}

static void note_chunk(struct source *source, struct checked_chunk found, const uint8_t *payload)
{
    size_t at = source->checked.size;
    source->checked.size += sizeof found + (is_stored(&found) ? found.chunk.size : 0);
    if (source->checked.size > source->checked.capacity) {
        source->checked.capacity = MAX(2 * source->checked.size, USUAL_FINDINGS);
        source->checked.bytes = g_realloc(source->checked.bytes, source->checked.capacity);
    }
    memcpy(source->checked.bytes + at, &found, sizeof found);
    if (payload && is_stored(&found))
        memcpy(source->checked.bytes + at + sizeof found, payload, found.chunk.size);
}

static void note_loss(struct source *source, int fd, uint64_t from, uint64_t to)
{
    note_chunk(source, (struct checked_chunk){losses_guess(fd, from, to), to, true}, NULL);
}

void source_check(struct source *source)
{
    if (source->fault)
        return;
    struct run *run = source->run;
    int fd = file_open(run->private_->folder, source->events_name,
                       has_exited(source) ? &source->size : NULL);
    struct chunks chunks = chunks_start(fd, source->size);
    chunks.error = fd < 0 ? errno : 0;
    chunks.trusts_events = run->private_->trusts_events;
    for (uint64_t end = 0; chunks_next(&chunks); end = chunks.sound_end) {
        uint64_t start = chunks.payload_offset - CHUNK_HEADER_SIZE;
        if (start > end)
            note_loss(source, fd, end, start);
        note_chunk(source, (struct checked_chunk){chunks.chunk, chunks.sound_end, false},
                   chunks.payload.data);
        if (chunks.chunk.type == CHUNK_FUNCTIONS && !source->checked.functions)
            source->checked.functions = catalog_function_list(run, chunks.payload);
        progress_advance(CHUNK_HEADER_SIZE + chunks.chunk.size);
    }
    note_loss(source, fd, chunks.sound_end, source->size);
    chunks_finish(&chunks);
    source->checked.walk = chunks;
    if (fd >= 0)
        close(fd);
}

void source_damage(struct source *source, const char *file, const char *what)
{
    source->rank->damaged = true;
    catalog_damage(source->run, file, "%s", what);
}

struct thread_source *source_thread(struct source *source, uint32_t thread)
{
    while (source->threads->len <= thread) {
        struct thread_source added = {.segments =
                                          g_array_new(FALSE, FALSE, sizeof(struct segment))};
        g_array_append_val(source->threads, added);
    }
    return &g_array_index(source->threads, struct thread_source, thread);
}

bool thread_source_add(struct thread_source *thread, struct segment segment)
{
    GArray *segments = thread->segments;
    struct segment *last =
        segments->len ? &g_array_index(segments, struct segment, segments->len - 1) : NULL;
    if (!last || segment.sequence > last->sequence) {
        segment.after_gap = segment.sequence != (last ? last->sequence + 1 : 0);
        g_array_append_val(segments, segment);
        return true;
    }
    if (segment.sequence < last->sequence || segment.size < last->size)
        return false;
    segment.after_gap = last->after_gap;
    if (segment.size > last->size)
        *last = segment;
    return true;
}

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
    for (uint64_t i = definition->depth; i-- > 0;)
        site =
            catalog_site(source->run, source_lookup(source->modules, definition->frames[i].module),
                         definition->frames[i].address, site, i == 0);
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
    if (!decode(chunks, &definition))
        return false;
    struct thread_source *thread = source_thread(source, chunks->chunk.thread);
    if (!thread->totals)
        thread->totals = g_array_new(FALSE, FALSE, sizeof *list);
    g_array_set_size(thread->totals, thread->totals_before_loss);
    g_array_append_vals(thread->totals, list, (guint)definition.count);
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
        struct site_definition site;
        struct text_definition text;
        struct group_definition group;
        struct counters_definition counters;
        struct bypass_definition bypass;
        struct limits_definition limits;
        struct loss_definition loss;
        struct close_definition close;
    } as;
    as.object = (struct object_definition){0};
    if (!decode(chunks, &as))
        return false;

    switch (chunks->chunk.type) {
    case CHUNK_MODULE:
        return define(source->modules, chunks, as.module.id,
                      catalog_module(run, as.module.path, as.module.build_id));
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
    case CHUNK_CLOSE:
        take_close(source, &as.close);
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
        return true;
    case CHUNK_FUNCTIONS:
        return take_functions(source, chunks);
    case CHUNK_TOTALS:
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
        return chunks->sound_end < source->live.events_size;
    if (closed)
        return chunks->sound_end < source->size;
    return !source->live.present && (source->has_started || chunks->sound_end < source->size);
}

static void judge(struct source *source, const struct chunks *chunks, bool closed,
                  uint64_t senseless)
{
    g_autoptr(GString) what = g_string_new(NULL);
    if (chunks->skipped)
        g_string_append_printf(what,
                               "; is damaged: the calls and definitions in %" PRIu64
                               " bytes from offset %" PRIu64 " are lost",
                               chunks->skipped, chunks->first_skipped);
    if (senseless)
        g_string_append_printf(what, "; has %" PRIu64 " chunks that make no sense and are left out",
                               senseless);
    if (chunks->error)
        g_string_append_printf(what, "; cannot be read past byte %" PRIu64 ": %s; the rest is lost",
                               chunks->sound_end, g_strerror(chunks->error));
    else if (is_cut(source, chunks, closed))
        g_string_append_printf(
            what,
            "; is cut short or damaged after byte %" PRIu64 "%s: the calls that followed are lost",
            chunks->sound_end, source->live.present || closed ? "" : ", or its live file is gone");
    if (!what->len &&
        ((losses_leave_a_gap(source) && !source->has_lost_buffer) || !source->has_process))
        g_string_append(what, "; lacks whole chunks: the calls and definitions in them are lost");
    if (what->len)
        source_damage(source, source->events_name, what->str + strlen("; "));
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
        struct chunks chunks = {found.chunk,
                                {is_stored(&found) ? in.at : NULL, found.chunk.size},
                                .payload_offset = found.end - found.chunk.size,
                                .sound_end = found.end};
        in.at += is_stored(&found) ? found.chunk.size : 0;
        bool taken = take_chunk(source, &chunks);
        source->rank->format = found.chunk.version;
        source->digest = table_key(source->digest, found.chunk.checksum + chunks.payload_offset);
        source->latest = MAX(source->latest, found.chunk.time);
        *senseless += !taken;
        closed = taken && found.chunk.type == CHUNK_CLOSE;
    }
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
    if (take_pending_chunks(source, source->checked.walk.sound_end, &senseless))
        closed = false;
    objects_settle(source->objects);

    if (closed)
        live_add_late_marks(source);
    else
        live_join(source);
    judge(source, &source->checked.walk, closed, senseless);
    if (rank->damaged)
        losses_mark(source);
    rank->has_gap = losses_leave_a_gap(source);
    live_forget(source);
    if (rank->state == RANK_DEAD && source->process.alive)
        rank->state = RANK_RUNNING;
    rank->thread_count = (int)source->threads->len;
}

void source_sum_up(struct source *source)
{
    for (guint number = 0; number < source->threads->len; number++) {
        struct thread_source *thread = source_thread(source, number);
        for (guint i = 0; thread->totals && i < thread->totals->len; i++) {
            const struct total *raw = &g_array_index(thread->totals, struct total, i);
            bool is_peer = raw->peer >= PEER_FOREIGN && raw->peer < source->run->rank_count;
            struct call_total total = {
                .function = source_lookup(source->functions, raw->function),
                .site = source_lookup(source->sites, raw->site),
                .peer = is_peer ? (int)raw->peer : PEER_NONE,
                .thread = (int)number,
                .count = raw->count,
                .time = clock_duration(source->clock, raw->ticks),
                .traffic = raw->traffic,
            };
            if (source->run->is_task_farm && total.peer == 0)
                total.peer = source->rank->number;
            if (total.function)
                g_array_append_val(source->rank->totals, total);
            else
                source_damage(source, thread->snapshot ? source->live_name : source->events_name,
                              "has totals of unknown functions, which are left out");
        }
        g_clear_pointer(&thread->totals, g_array_unref);
    }
}

bool source_read(struct source *source, const struct segment *segment, uint32_t from, void *bytes,
                 uint32_t size)
{
    bool live = segment->place == IN_LIVE_FILE;
    const char *name = live ? source->live_name : source->events_name;
    int fd = file_open(source->run->private_->folder, name, NULL);
    const char *fault = NULL;
    if (fd < 0 || !file_read(fd, bytes, size, segment->offset + from))
        fault = g_strerror(errno);
    else if (live && !live_still_holds(fd, segment))
        fault = "its rank is still writing it, from a host whose locks do not show here";
    if (fd >= 0)
        close(fd);
    if (fault) {
        g_autofree char *what = g_strdup_printf("could not be read: %s; calls are lost", fault);
        source_damage(source, name, what);
    }
    return !fault;
}
