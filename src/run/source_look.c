/* Finds out which process wrote an events file, and whether it still runs. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "run/catalog.h"
#include "run/source.h"

static bool is_this_boot(const char *boot_id)
{
    g_autofree char *own = NULL;
    return g_file_get_contents("/proc/sys/kernel/random/boot_id", &own, NULL, NULL) &&
           strcmp(g_strstrip(own), boot_id) == 0;
}

/* Whether the process's id means another process to the user, here or logged in on its host. */
static bool has_foreign_pid(const struct process_definition *process, bool is_here)
{
    const uint64_t initial_namespace = 0xeffffffc; /* the kernel's constant */
    struct stat own = {.st_ino = initial_namespace};
    if (process->pid_namespace && is_here)
        stat("/proc/self/ns/pid", &own);
    return process->pid_namespace && process->pid_namespace != own.st_ino;
}

/* Finds out whether the process lives, and by which id the user can reach it. The kernel gives the
 * holder of a lock by its id in the asker's namespace, if it has one there. */
static void find_process(struct source *source, const struct raw_file *file,
                         const struct process_definition *process)
{
    bool is_here = source->process.is_on_this_host = is_this_boot(process->boot_id);
    bool foreign = has_foreign_pid(process, is_here);
    source->process.reach =
        (struct process_id){process->pid, foreign ? process->pid_namespace : 0, false};
    pid_t holder = 0;
    enum raw_lock lock =
        process->locked || file->packed ? raw_lock(file, &holder) : RAW_LOCK_UNKNOWN;
    if (lock != RAW_LOCK_UNKNOWN) {
        source->process.alive = lock == RAW_LOCK_HELD;
        if (source->process.alive && foreign && holder > 0 && is_here)
            source->process.reach =
                (struct process_id){.pid = (uint64_t)holder, .is_translated = true};
    } else {
        source->process.alive = process->pid > 0 && process->pid <= INT_MAX && !foreign &&
                                is_here && (kill((pid_t)process->pid, 0) == 0 || errno == EPERM);
    }
}

static void take_process(struct source *source, const struct chunks *chunks)
{
    struct process_definition process = {
        .is_format_1 = chunks->chunk.version == 1, .launcher = "", .batch_job = ""};
    if (source->has_process || !chunks_decode(chunks, &process))
        return;
    struct run *run = source->run;
    source->has_process = true;
    source->process.job = process.job;
    source->process.pid = process.pid;
    source->number = source->process.rank = process.rank;
    source->world_size = source->process.size = process.size;
    source->process.local_size = process.local_size;
    source->process.launcher = catalog_string(run, process.launcher);
    source->process.batch_job = catalog_string(run, process.batch_job);
    source->process.host = catalog_string(run, process.host);
    source->process.program = catalog_string(run, process.program);
    source->process.mpi = catalog_string(run, process.mpi);
    find_process(source, chunks->file, &process);

    source->anchors.counter =
        hash_text(process.host, hash_text(process.boot_id, process.cycle_counter != 0));
    source->anchors.counts_cycles = process.cycle_counter;
    anchors_add(&source->anchors, &process.origin);
}

static void set_unreadable(struct source *source, int error)
{
    source->fault = g_strdup_printf("cannot be read: %s; its rank is lost", g_strerror(error));
}

static void identify(struct source *source, const struct raw_file *file)
{
    struct chunks chunks = chunks_start(file, source->size);
    while (!source->has_world && chunks_next(&chunks)) {
        struct world_definition world = {0};
        struct limits_definition limits = {0};
        if (chunks.chunk.type == CHUNK_PROCESS) {
            take_process(source, &chunks);
        } else if (chunks.chunk.type == CHUNK_LIMITS && chunks_decode(&chunks, &limits)) {
            source->may_have_parts = limits.kept_size;
        } else if (chunks.chunk.type == CHUNK_WORLD && chunks_decode(&chunks, &world)) {
            source->has_world = true;
            source->number = world.rank;
            source->world_size = world.size;
        }
    }
    chunks_finish(&chunks);
    source->has_lost_chunks = chunks.skipped > 0;
    source->may_have_parts |= source->has_lost_chunks || !source->has_world;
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

bool source_has_exited(const struct source *source)
{
    return source->has_world && !source->process.alive && !source->live.present;
}

void source_identify(struct source *source)
{
    struct raw_file file;
    if (!source_open(source, source->events_name, &file)) {
        set_unreadable(source, errno);
        return;
    }
    source->size = file.size;
    identify(source, &file);
    raw_close(&file);
}

void source_look(struct source *source)
{
    source_identify(source);
    if (source->fault)
        return;
    live_look(source);
    struct raw_file file;
    if (!source_has_exited(source) && source_open(source, source->events_name, &file)) {
        source->size = file.size;
        raw_close(&file);
    }
}
