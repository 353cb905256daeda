/* Opens a run: decides which files are its ranks, loads them, and puts them on one clock. */
#include "config.h"

#include "run/run.h"

#include <inttypes.h>
#include <string.h>

#include "run/catalog.h"
#include "run/folder.h"
#include "run/objects.h"
#include "run/opening.h"

static GPtrArray *usable_sources(const struct opening *opening, GHashTable *present)
{
    struct run *run = opening->run;
    GPtrArray *sources = g_ptr_array_new();
    for (guint i = 0, next = 0; i < opening->names->len; i++) {
        const char *name = opening->names->pdata[i];
        struct source *source =
            folder_is_rank_file(name, EVENTS_SUFFIX) ? opening->sources->pdata[next++] : NULL;
        if (source && source->fault)
            catalog_damage(run, name, "%s", source->fault);
        else if (source)
            g_ptr_array_add(sources, source);
        if (!folder_is_rank_file(name, LIVE_SUFFIX))
            continue;
        int stem = (int)(strlen(name) - strlen(LIVE_SUFFIX));
        g_autofree char *events = g_strdup_printf("%.*s" EVENTS_SUFFIX, stem, name);
        if (!g_hash_table_contains(present, events))
            catalog_damage(run, events, "is gone; its rank is lost");
    }
    return sources;
}

/* A launcher that does not tell the size leaves it 0. */
static bool knows_its_place(const struct source *source)
{
    bool is_launchers_word = !source->has_world || source->run->is_task_farm;
    return source->number >= 0 && source->number < MAX_RANKS && source->world_size <= MAX_RANKS &&
           (source->number < source->world_size || (is_launchers_word && !source->world_size));
}

/* A file that speaks for the run, or NULL. Its job is the one that marked the folder, or else the
 * one with most files; within that, what MPI said counts for more than what the launcher did. */
static const struct source *elect(const GPtrArray *sources, GHashTable *present)
{
    struct votes {
        struct entry entry;
        uint64_t count;
        bool is_marked;
    };
    struct keyed jobs = keyed_new(sizeof(struct votes));
    const struct source *best = NULL;
    uint64_t best_score = 0;
    for (guint i = 0; i < sources->len; i++) {
        const struct source *source = sources->pdata[i];
        if (!knows_its_place(source))
            continue;
        struct votes *votes =
            keyed_get(&jobs, table_key(source->process.job, (uint64_t)source->world_size));
        if (!votes->count++) {
            g_autofree char *mark = g_strdup_printf(JOB_MARK "%016" PRIx64, source->process.job);
            votes->is_marked = g_hash_table_contains(present, mark);
        }
        uint64_t weight = 4 * votes->is_marked + 2 * source->has_process + source->has_world;
        uint64_t score = weight << 32 | votes->count;
        if (score > best_score) {
            best = source;
            best_score = score;
        }
    }
    keyed_free(&jobs);
    return best;
}

static bool is_of_job(const struct source *source, const struct source *speaker)
{
    return !source->has_process || source->process.job == speaker->process.job;
}

/* In a task farm, the launcher started several processes, and MPI made a world of each. One world
 * beside processes that have none is different: a layer below MPI_Init has kept those to itself. */
static bool is_task_farm(const GPtrArray *sources, const struct source *speaker)
{
    guint processes = 0;
    guint worlds = 0;
    for (guint i = 0; i < sources->len; i++) {
        const struct source *source = sources->pdata[i];
        if (!source->has_process || !is_of_job(source, speaker))
            continue;
        if (source->has_world && source->world_size != 1)
            return false;
        processes++;
        worlds += source->has_world;
    }
    int64_t size = speaker->process.size;
    bool has_seat = speaker->process.rank >= 0 && size <= MAX_RANKS &&
                    speaker->process.rank < (size ? size : MAX_RANKS);
    return has_seat && size != 1 && (worlds > 1 || (worlds == 1 && processes == 1 && size));
}

static void number_as_launched(const GPtrArray *sources, const struct source *speaker)
{
    for (guint i = 0; i < sources->len; i++) {
        struct source *source = sources->pdata[i];
        if (source->has_process && is_of_job(source, speaker)) {
            source->number = source->process.rank;
            source->world_size = source->process.size;
        }
    }
}

static int count_ranks(const GPtrArray *sources, const struct source *speaker)
{
    int64_t count = speaker->world_size;
    for (guint i = 0; i < sources->len && !speaker->world_size; i++) {
        const struct source *source = sources->pdata[i];
        if (knows_its_place(source) && is_of_job(source, speaker))
            count = MAX(count, source->number + 1);
    }
    return (int)count;
}

static void seat(struct run *run, struct source *source, const struct source *speaker)
{
    const char *name = source->events_name;
    bool fits = knows_its_place(source) && source->number < run->rank_count &&
                (!source->world_size || source->world_size == speaker->world_size);
    bool taken = fits && run->ranks[source->number].source;
    source->has_started = speaker->has_world || source->has_world;
    if (!is_of_job(source, speaker) || (source->has_world && !fits))
        catalog_damage(run, name, "belongs to another run, and is left out");
    else if (fits && !taken)
        run->ranks[source->number].source = source;
    else if (source->has_world)
        catalog_damage(run, name, "is a second file of rank %d, and is left out",
                       (int)source->number);
    else if (source->has_lost_chunks)
        catalog_damage(run, name, "is damaged where it says which rank it is; that rank is lost");
    else if (!source->size && source->has_started)
        catalog_damage(run, name, "is empty; its rank is lost");
    /* What remains is a process that a layer below keeps to itself, as Casper does. */
}

static void seat_all(struct run *run, const GPtrArray *sources, const struct source *speaker)
{
    run->is_task_farm = is_task_farm(sources, speaker);
    if (run->is_task_farm)
        number_as_launched(sources, speaker);
    run->rank_count = count_ranks(sources, speaker);
    run->ranks = g_new0(struct rank, run->rank_count);
    run->mpi = speaker->process.mpi;
    run->batch_job = *speaker->process.batch_job ? speaker->process.batch_job : NULL;
    for (int placed_by_mpi = 1; placed_by_mpi >= 0; placed_by_mpi--)
        for (guint i = 0; i < sources->len; i++)
            if (((struct source *)sources->pdata[i])->has_world == placed_by_mpi)
                seat(run, sources->pdata[i], speaker);
}

static void load_ranks(struct run *run, void (*check)(struct source *source, void *context),
                       void *context)
{
    g_autoptr(GArray) no_totals = g_array_new(FALSE, FALSE, sizeof(struct call_total));
    objects_predefine(run);
    for (int number = 0; number < run->rank_count; number++) {
        struct rank *rank = &run->ranks[number];
        rank->number = number;
        rank->thread_count = 1;
        rank->totals = rank->source ? g_array_new(FALSE, FALSE, sizeof(struct call_total))
                                    : g_array_ref(no_totals);
        if (!rank->source)
            continue;
        check(rank->source, context);
        source_load(rank->source, rank);
    }
}

/* Where all other ranks number their functions alike, one that lost its list did so too. */
static void supply_functions(struct run *run, struct source *source)
{
    static const GPtrArray none;
    const GPtrArray *tables = run->private_->tables;
    source->functions = tables->len == 1 ? tables->pdata[0] : &none;
    if (source->has_started || !source->live.present) /* or else a kill fell in its first write */
        source_damage(source, source->events_name, "lacks its list of functions");
    for (guint i = 0; !source->functions->len && i < source->threads->len; i++)
        g_array_set_size(source_thread(source, i)->segments, 0);
}

static void finish_ranks(struct run *run)
{
    clocks_start(run);
    for (struct rank *rank = run->ranks; rank < run->ranks + run->rank_count; rank++) {
        if (!rank->source)
            continue;
        if (!rank->source->functions)
            supply_functions(run, rank->source);
        source_sum_up(rank->source);
        rank->damaged_when_opened = rank->damaged;
    }
}

/* A chunk's place, size and time stand for its content, which its checksum has vouched for. */
static uint64_t fingerprint_of(const struct run *run)
{
    uint64_t hash = hash_bytes(PACKAGE_VERSION, sizeof PACKAGE_VERSION, run_damage(run)->len);
    for (const struct rank *rank = run->ranks; rank < run->ranks + run->rank_count; rank++) {
        const struct source *source = rank->source;
        if (rank->state == RANK_RUNNING)
            return 0;
        uint64_t facts[] = {rank->state,
                            rank->omissions,
                            rank->damaged,
                            rank->end,
                            rank_event_bytes(rank),
                            source ? source->size : 0,
                            rank->pid,
                            source ? source->digest : 0};
        hash = hash_bytes(facts, sizeof facts, hash);
    }
    return hash | 1;
}

static void explain_emptiness(struct run *run, const GPtrArray *sources, GError **error)
{
    for (guint i = 0; i < sources->len; i++) {
        const struct source *source = sources->pdata[i];
        catalog_damage(run, source->events_name,
                       source->size ? "does not say which rank it is" : "is empty");
    }
    const GPtrArray *damage = run_damage(run);
    if (damage->len)
        g_set_error(error, RUN_ERROR, 0, "no rank of '%s' can be read: %s%s", run->path,
                    (const char *)damage->pdata[0],
                    damage->len > 1 ? " (and so on for the other files)" : "");
    else
        g_set_error(error, RUN_ERROR, 0,
                    "'%s' has no " RAW_FOLDER "/" RANK_PREFIX "N" EVENTS_SUFFIX
                    ": they are gone, or its job could not or did not write any",
                    run->path);
}

bool opening_begin(struct opening *opening, const char *path, GError **error)
{
    g_autofree char *folder = folder_find(path, error);
    struct raw *raw = folder ? raw_new(folder, error) : NULL;
    if (raw)
        opening_begin_with(opening, raw);
    return raw;
}

void opening_begin_with(struct opening *opening, struct raw *raw)
{
    struct run *run = g_new0(struct run, 1);
    *opening = (struct opening){.run = run, .names = raw_names(raw)};
    run->path = g_strdup(raw_path(raw));
    run->folder = raw_folder(raw);
    run->opened = (uint64_t)g_get_real_time() * 1000;
    catalog_open(run);
    run->private_->raw = raw;
    opening->sources = g_ptr_array_new();
    for (guint i = 0; i < opening->names->len; i++) {
        const char *name = opening->names->pdata[i];
        if (folder_is_rank_file(name, EVENTS_SUFFIX))
            g_ptr_array_add(opening->sources, source_new(run, name, opening->sources->len));
        else if (g_str_has_prefix(name, ALIVE_MARK))
            run->alive = MAX(run->alive, g_ascii_strtoull(name + strlen(ALIVE_MARK), NULL, 10));
    }
    FOR_EACH_ITEM (const struct raw, part, raw_parts(raw))
        if (raw_fault(part))
            catalog_damage_pack(run, part, raw_fault(part));
}

struct run *opening_end(struct opening *opening)
{
    for (guint i = 0; i < opening->sources->len; i++)
        if (!((struct source *)opening->sources->pdata[i])->rank)
            source_free(opening->sources->pdata[i]);
    g_ptr_array_unref(opening->sources);
    if (!opening->run->rank_count)
        g_clear_pointer(&opening->run, run_close);
    return opening->run;
}

void opening_load(const struct opening *opening,
                  void (*check)(struct source *source, void *context), void *context,
                  GError **error)
{
    struct run *run = opening->run;
    g_autoptr(GHashTable) present = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < opening->names->len; i++)
        g_hash_table_add(present, opening->names->pdata[i]);

    g_autoptr(GPtrArray) sources = usable_sources(opening, present);
    const struct source *speaker = elect(sources, present);
    if (speaker) {
        seat_all(run, sources, speaker);
        load_ranks(run, check, context);
        finish_ranks(run);
        run->fingerprint = fingerprint_of(run);
    } else {
        explain_emptiness(run, sources, error);
    }
}

void run_close(struct run *run)
{
    for (guint host = 0; host < run->clocks->len; host++)
        g_free(((struct clock *)run->clocks->pdata[host])->map);
    for (int rank = 0; rank < run->rank_count; rank++) {
        g_clear_pointer(&run->ranks[rank].source, source_free);
        g_array_unref(run->ranks[rank].totals);
        g_clear_pointer(&run->ranks[rank].sampling.affinities, g_ptr_array_unref);
    }
    catalog_close(run);
    g_free(run->ranks);
    g_free(run->path);
    g_free(run);
}

/* The file whose top level is at the outer end of the deepest stack, or NULL. */
static const char *main_script(const struct run *run)
{
    const char *file = NULL;
    int deepest = -1;
    for (guint i = 0; i < run->sites->len; i++) {
        const struct site *site = run->sites->pdata[i];
        int depth = 0;
        for (; site->caller; site = site->caller)
            depth++;
        const struct script_line *line =
            site->module ? NULL : catalog_find_line(run, site->address);
        if (depth > deepest && line && g_str_equal(line->function, "<module>")) {
            deepest = depth;
            file = line->file;
        }
    }
    return file;
}

const char *run_program(const struct run *run)
{
    for (const struct rank *rank = run->ranks; rank < run->ranks + run->rank_count; rank++) {
        if (rank->state == RANK_MISSING)
            continue;
        const char *script =
            g_str_has_prefix(basename(rank->program), "python") ? main_script(run) : NULL;
        return basename(script ? script : rank->program);
    }
    return NULL;
}

uint64_t rank_event_bytes(const struct rank *rank)
{
    uint64_t bytes = 0;
    for (guint thread = 0; rank->source && thread < rank->source->threads->len; thread++) {
        const GArray *segments = source_thread(rank->source, thread)->segments;
        for (guint i = 0; i < segments->len; i++)
            bytes += g_array_index(segments, struct segment, i).size;
    }
    return bytes;
}

nanos rank_dropped_writing(const struct rank *rank, int thread)
{
    return clock_duration(rank->source->clock,
                          source_thread(rank->source, (uint32_t)thread)->dropped.writing);
}

uint64_t run_event_bytes(const struct run *run)
{
    uint64_t bytes = 0;
    for (int rank = 0; rank < run->rank_count; rank++)
        bytes += rank_event_bytes(&run->ranks[rank]);
    return bytes;
}
