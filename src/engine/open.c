/* Workers read and verify the ranks' files, and processes then tell each other what they found.
 * Only the loading of definitions is left, which must go in the order of the ranks. */
#include "engine/open.h"

#include "base/progress.h"
#include "run/catalog.h"
#include "run/folder.h"
#include "run/join.h"

enum {
    BATCH = 512 /* so many files are checked, or told of, ahead of the one that is being loaded */
};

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

static void for_files(const struct opening *opening, guint first, guint end, int threads,
                      void (*step)(struct source *source))
{
    threads_run(CLAMP((int)(end - first), 1, threads), take_steps,
                &(struct task){opening, step, first, end});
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

struct reader {
    const struct opening *opening;
    struct exchange *processes;
    guint first, end; /* the process's own files */
    bool *is_ready;   /* by file: it is checked, and all processes know what was found */
    void (*copy)(struct source_copy *copy, struct source *source);
};

static void restore_findings(void *data, struct byte_reader in)
{
    const struct reader *reader = data;
    uint64_t index = bytes_get_number(&in);
    if (index >= reader->first && index < reader->end)
        return;
    for (struct source_copy copy = {.in = in}; copy.in.at < copy.in.end; index++)
        reader->copy(&copy, source_at(reader->opening, index));
}

/* Each process tells the others what it has found in those of these files that are its own. */
static void share_findings(struct reader *reader, guint first, guint end,
                           void (*copy)(struct source_copy *copy, struct source *source))
{
    g_autoptr(GByteArray) out = g_byte_array_new();
    struct source_copy saving = {.out = out};
    for (guint index = MAX(first, reader->first); index < MIN(end, reader->end); index++) {
        if (!out->len)
            bytes_put_number(out, index);
        copy(&saving, source_at(reader->opening, index));
    }
    reader->copy = copy;
    exchange_share(reader->processes, out, restore_findings, reader);
}

static void make_batch_ready(struct source *source, void *data)
{
    struct reader *reader = data;
    guint first = source->index;
    guint end = first;
    while (end < MIN(first + BATCH, reader->opening->sources->len) && !reader->is_ready[end])
        reader->is_ready[end++] = true;
    if (end > first && reader->processes)
        share_findings(reader, first, end, source_copy_check);
    else if (end > first)
        for_files(reader->opening, first, end, cores_at_hand(), source_check);
}

/* All ranks are looked at before any is checked, so that the moments of a running job lie close.
 * A process checks all of its files at once, since the others would have to wait for each batch. */
static void read_files(const struct opening *opening, struct exchange *processes, GError **error)
{
    g_autofree bool *is_ready = g_new0(bool, opening->sources->len);
    struct reader reader = {opening, processes, .end = opening->sources->len, .is_ready = is_ready};
    if (processes) {
        reader.first = first_file(opening, processes->worker, processes->workers);
        reader.end = first_file(opening, processes->worker + 1, processes->workers);
    }
    for_files(opening, reader.first, reader.end, processes ? 1 : cores_at_hand(), source_look);
    uint64_t bytes = 0;
    for (guint index = reader.first; index < reader.end; index++)
        bytes += source_at(opening, index)->size;
    progress_begin("checking files", bytes);
    if (processes) {
        for_files(opening, reader.first, reader.end, 1, source_check);
        share_findings(&reader, reader.first, reader.end, source_copy_look);
    }
    opening_load(opening, make_batch_ready, &reader, error);
    progress_end();
}

/* Processes know files by their places in the list, so all must have the same one. The size of the
 * first file tells apart two runs that have the same names. */
static char *difference_from_first(const struct opening *opening, struct exchange *processes)
{
    const struct raw *raw = opening->run->private_->raw;
    uint64_t hash = opening->sources->len ? raw_size(raw, source_at(opening, 0)->events_name) : 0;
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
    g_autofree char *difference = processes ? difference_from_first(&opening, processes) : NULL;
    if (!any_fails(processes, difference, error))
        read_files(&opening, processes, error);
    if (processes && opening.run->rank_count)
        processes->first_blocks = first_blocks(&opening, processes->workers);
    return opening_end(&opening);
}

struct run *engine_open_parts(char *const *paths, GError **error)
{
    struct opening opening;
    if (!opening_join(&opening, paths, error))
        return NULL;
    read_files(&opening, NULL, error);
    return opening_end(&opening);
}

struct run *engine_open_definitions(const char *path)
{
    struct opening opening;
    if (!opening_begin(&opening, path, NULL))
        return NULL;
    opening.run->private_->trusts_events = true;
    read_files(&opening, NULL, NULL);
    return opening_end(&opening);
}
