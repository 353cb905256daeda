/* Workers read and verify the ranks' files, and processes then tell each other what they found.
 * Only the loading of definitions is left, which must go in the order of the ranks. */
#include "engine/open.h"

#include <sys/stat.h>

#include "base/progress.h"
#include "run/catalog.h"
#include "run/folder.h"
#include "run/opening.h"

static struct source *source_at(const struct opening *opening, size_t index)
{
    return opening->sources->pdata[index];
}

struct task {
    const struct opening *opening;
    void (*step)(struct source *source);
    atomic_uint next;
    guint end;
};

static void take_steps(struct exchange *threads, void *data)
{
    (void)threads;
    struct task *task = data;
    for (guint index; (index = task->next++) < task->end;)
        task->step(source_at(task->opening, index));
}

/* All ranks are looked at before any is checked, so that the moments of a running job lie close. */
static void read_files(const struct opening *opening, guint first, guint end, int threads)
{
    threads = CLAMP((int)(end - first), 1, threads);
    threads_run(threads, take_steps, &(struct task){opening, source_look, first, end});
    uint64_t bytes = 0;
    for (guint index = first; index < end; index++)
        bytes += source_at(opening, index)->size;
    progress_begin("checking files", bytes);
    threads_run(threads, take_steps, &(struct task){opening, source_check, first, end});
    progress_end();
}

static int named_rank(const struct opening *opening, size_t index)
{
    return folder_rank_of(source_at(opening, index)->events_name);
}

/* The index of the process's first file. Each gets about as many, in whole blocks. Only the names
 * can be known by now, so the last of them stands for the size of the run. */
static guint first_file(const struct opening *opening, int process, int processes)
{
    guint count = opening->sources->len;
    guint index = (guint)(((uint64_t)count * process + processes - 1) / processes);
    int bits = count ? block_bits(named_rank(opening, count - 1) + 1) : 0;
    while (index && index < count &&
           named_rank(opening, index) >> bits == named_rank(opening, index - 1) >> bits)
        index++;
    return index;
}

static int *first_blocks(const struct opening *opening, int processes)
{
    int ranks = opening->run->rank_count;
    int *blocks = g_new0(int, processes + 1);
    for (int process = 1; process <= processes; process++) {
        guint index = first_file(opening, process, processes);
        int rank = index < opening->sources->len ? named_rank(opening, index) : ranks;
        blocks[process] =
            rank < ranks ? MAX(rank >> block_bits(ranks), blocks[process - 1]) : block_count(ranks);
    }
    return blocks;
}

struct sharing {
    const struct opening *opening;
    guint own; /* the index of this process's first file */
};

static void restore_sources(void *data, struct byte_reader in)
{
    const struct sharing *sharing = data;
    uint64_t first = bytes_get_number(&in);
    for (uint64_t index = first; first != sharing->own && in.at < in.end; index++)
        source_restore(source_at(sharing->opening, index),
                       index > first ? source_at(sharing->opening, index - 1) : NULL, &in);
}

static void read_together(const struct opening *opening, struct exchange *processes)
{
    guint first = first_file(opening, processes->worker, processes->workers);
    guint end = first_file(opening, processes->worker + 1, processes->workers);
    read_files(opening, first, end, 1);
    g_autoptr(GByteArray) own = g_byte_array_new();
    bytes_put_number(own, first);
    for (guint index = first; index < end; index++)
        source_save(source_at(opening, index), index > first ? source_at(opening, index - 1) : NULL,
                    own);
    exchange_share(processes, own, restore_sources,
                   &(struct sharing){opening, first < end ? first : G_MAXUINT});
}

/* Processes know files by their places in the list, so all must have the same one. The size of the
 * first file tells apart two runs that have the same names. */
static char *difference_from_first(const struct opening *opening, struct exchange *processes)
{
    struct stat status = {0};
    if (opening->sources->len)
        (void)fstatat(opening->run->private_->folder, source_at(opening, 0)->events_name, &status,
                      0);
    uint64_t hash = (uint64_t)status.st_size;
    for (guint i = 0; i < opening->names->len; i++)
        hash = hash_bytes(opening->names->pdata[i], strlen(opening->names->pdata[i]), hash);
    g_autoptr(GByteArray) firsts = g_byte_array_new();
    bytes_put_number(firsts, hash);
    exchange_broadcast(processes, firsts);
    if (memcmp(firsts->data, &hash, sizeof hash) == 0)
        return NULL;
    return g_strdup_printf("processes 0 and %d see different files in '%s'; it must be on a shared "
                           "file system, and its job must have ended",
                           processes->worker, opening->run->path);
}

static bool any_fails(struct exchange *processes, const char *own, GError **error)
{
    g_autofree char *first = exchange_first_text(processes, own);
    if (first)
        g_set_error_literal(error, RUN_ERROR, 0, first);
    return first != NULL;
}

struct run *engine_open(const char *path, struct exchange *processes, GError **error)
{
    struct opening opening;
    g_autoptr(GError) own = NULL;
    bool begun = opening_begin(&opening, path, &own);
    if (any_fails(processes, begun ? NULL : own->message, error))
        return begun ? opening_end(&opening) : NULL;
    if (processes) {
        g_autofree char *difference = difference_from_first(&opening, processes);
        if (any_fails(processes, difference, error))
            return opening_end(&opening);
        read_together(&opening, processes);
    } else {
        read_files(&opening, 0, opening.sources->len, cores_at_hand());
    }
    opening_load(&opening, error);
    if (processes && opening.run->rank_count)
        processes->first_blocks = first_blocks(&opening, processes->workers);
    return opening_end(&opening);
}
