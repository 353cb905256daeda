#include "merger/patches.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/heap.h"
#include "base/sorted.h"

enum {
    BATCH = 1 << 16,
    PAGE = 1 << 6,    /* how many patches of a spilled batch are read at once */
    SPAN = 256 << 10, /* the most that is rewritten at once */
    NEAR = 8 << 10    /* rewriting this much between two patches costs less than a system call */
};

struct patch {
    uint64_t offset; /* first, for sorting */
    uint8_t length;
    char text[MAX_HOLE];
};

void text_file_write(struct text_file *file, const void *bytes, size_t length, uint64_t offset)
{
    for (size_t done = 0; done < length && !file->error;) {
        ssize_t more = pwrite(file->descriptor, (const char *)bytes + done, length - done,
                              (off_t)(offset + done));
        if (more > 0)
            done += more;
        else if (!more || errno != EINTR)
            file->error = more ? errno : EIO;
    }
}

static void text_file_read(struct text_file *file, void *bytes, size_t length, uint64_t offset)
{
    if (!file->error && !file_read(file->descriptor, bytes, length, offset))
        file->error = errno;
}

void patches_open(struct patches *patches, const char *folder)
{
    *patches = (struct patches){.gathered = g_array_new(FALSE, FALSE, sizeof(struct patch)),
                                .folder = g_strdup(folder),
                                .spill.descriptor = -1};
}

bool patches_add(struct patches *patches, uint64_t offset, const char *text, size_t length)
{
    struct patch patch = {.offset = offset, .length = (uint8_t)length};
    memcpy(patch.text, text, length);
    return g_array_append_val(patches->gathered, patch)->len == BATCH;
}

/* `sorted` is emptied. Patches that lie close together share one read and one write. */
static void apply(GArray *sorted, struct text_file *file)
{
    g_autofree char *span = g_malloc(SPAN + MAX_HOLE);
    const struct patch *list = (const struct patch *)sorted->data;
    for (guint first = 0, last = 0; first < sorted->len; first = ++last) {
        uint64_t start = list[first].offset;
        while (last + 1 < sorted->len && list[last + 1].offset - start < SPAN &&
               list[last + 1].offset - list[last].offset < NEAR)
            last++;
        size_t length = list[last].offset + list[last].length - start;
        if (last > first)
            text_file_read(file, span, length, start);
        for (guint i = first; i <= last; i++)
            memcpy(span + (list[i].offset - start), list[i].text, list[i].length);
        text_file_write(file, span, length, start);
    }
    g_array_set_size(sorted, 0);
}

static void spill_batch(struct patches *patches)
{
    struct text_file *spill = &patches->spill;
    if (!patches->spilled_count) {
        g_autofree char *path = g_build_filename(patches->folder, "patches-XXXXXX", NULL);
        spill->descriptor = g_mkstemp(path);
        spill->error = spill->descriptor < 0 || unlink(path) != 0 ? errno : 0;
    }
    size_t size = BATCH * sizeof(struct patch);
    text_file_write(spill, patches->gathered->data, size, size * patches->spilled_count++);
    g_array_set_size(patches->gathered, 0);
}

void patches_flush(struct patches *patches, struct text_file *file, uint64_t recent)
{
    g_array_sort(patches->gathered, sorted_compare);
    if (patches->gathered->len == BATCH &&
        g_array_index(patches->gathered, struct patch, 0).offset < recent)
        spill_batch(patches);
    else
        apply(patches->gathered, file);
    if (!file->error)
        file->error = patches->spill.error;
}

struct spilled_batch {
    size_t next;
    struct patch page[PAGE];
};

/* NULL after the last, and after a failure. */
static const struct patch *next_spilled(struct patches *patches, struct spilled_batch *batches,
                                        size_t number)
{
    struct spilled_batch *batch = &batches[number];
    if (batch->next < BATCH && batch->next % PAGE == 0)
        text_file_read(&patches->spill, batch->page, sizeof batch->page,
                       (number * BATCH + batch->next) * sizeof *batch->page);
    return batch->next == BATCH || patches->spill.error ? NULL : &batch->page[batch->next++ % PAGE];
}

void patches_close(struct patches *patches, struct text_file *file)
{
    patches_flush(patches, file, 0);
    g_autofree struct spilled_batch *batches = g_new0(struct spilled_batch, patches->spilled_count);
    g_autofree struct head *heads = g_new(struct head, patches->spilled_count);
    struct heap heap = {.heads = heads};
    for (size_t number = 0; number < patches->spilled_count; number++) {
        const struct patch *first = next_spilled(patches, batches, number);
        if (first)
            heap_push(&heap, (struct head){first->offset, number, first});
    }
    while (heap.count && !file->error) {
        if (g_array_append_vals(patches->gathered, heads[0].next, 1)->len == BATCH)
            apply(patches->gathered, file);
        const struct patch *next = next_spilled(patches, batches, heads[0].reader);
        heap_advance(&heap, next, next ? next->offset : 0);
    }
    patches_flush(patches, file, 0);
    if (patches->spill.descriptor >= 0)
        close(patches->spill.descriptor);
    g_array_unref(patches->gathered);
    g_free(patches->folder);
}
