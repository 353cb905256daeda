#include "run/frames.h"

#include <inttypes.h>
#include <string.h>

#include "base/sorted.h"
#include "run/cache.h"

/* An entry is a series of fields that each end in a zero byte: the detail, and then the address,
 * line, function and file of each frame. A frame without a file has its offset for a line. The
 * binary may be gone, so later releases must go on reading this encoding. */
#define ENCODING "frames 1"

struct frame_table *frame_table_new(uint64_t detail)
{
    struct frame_table *table = g_new(struct frame_table, 1);
    *table = (struct frame_table){detail, g_array_new(FALSE, FALSE, sizeof(struct frame)),
                                  g_string_chunk_new(4096)};
    return table;
}

void frame_table_free(struct frame_table *table)
{
    g_array_unref(table->frames);
    g_string_chunk_free(table->texts);
    g_free(table);
}

static const char *copy_text(struct frame_table *table, const char *text)
{
    return text && *text ? g_string_chunk_insert_const(table->texts, text) : NULL;
}

void frame_table_add(struct frame_table *table, struct frame frame)
{
    frame.function = copy_text(table, frame.function);
    frame.file = copy_text(table, frame.file);
    g_array_append_val(table->frames, frame);
}

guint frame_table_find(const struct frame_table *table, uint64_t address,
                       const struct frame **first)
{
    const struct frame *frames = (const void *)table->frames->data;
    size_t low = sorted_search(frames, table->frames->len, sizeof *frames, address);
    guint count = 0;
    while (low + count < table->frames->len && frames[low + count].address == address)
        count++;
    *first = count ? &frames[low] : NULL;
    return count;
}

static char *name_of(const struct module *module)
{
    return g_strdup_printf("symbols-%016" PRIx64, module->key);
}

/* A build id fixes what is at each address. Without one, a table holds only for its own job. */
static char *key_of(const struct run *run, const struct module *module)
{
    return g_strdup_printf(ENCODING " %" PRIu64, module->build_id.size ? 0 : run->ranks[0].pid);
}

static struct bytes bytes_of(const char *text)
{
    return (struct bytes){(const uint8_t *)text, strlen(text)};
}

/* Past the end, every field is empty. */
static const char *next_field(const char **next, const char *end)
{
    const char *field = *next < end ? *next : "";
    *next += *next < end ? strlen(field) + 1 : 0;
    return field;
}

static uint64_t next_number(const char **next, const char *end)
{
    return g_ascii_strtoull(next_field(next, end), NULL, 10);
}

struct frame_table *frame_table_load(const struct run *run, const struct module *module)
{
    g_autofree char *name = name_of(module);
    g_autofree char *key = key_of(run, module);
    g_autoptr(GBytes) entry = cache_load(run, name, bytes_of(key));
    size_t size = 0;
    const char *next = entry ? g_bytes_get_data(entry, &size) : NULL;
    if (!size || next[size - 1])
        return frame_table_new(0);
    const char *end = next + size;
    struct frame_table *table = frame_table_new(next_number(&next, end));
    while (next < end) {
        struct frame frame = {.address = next_number(&next, end)};
        frame.line = (int)next_number(&next, end);
        frame.function = next_field(&next, end);
        frame.file = next_field(&next, end);
        if (!*frame.file) {
            frame.offset = frame.line;
            frame.line = 0;
        }
        frame_table_add(table, frame);
    }
    return table;
}

static void append_field(GString *entry, const char *text)
{
    g_string_append_c(g_string_append(entry, text ? text : ""), '\0');
}

static void append_number(GString *entry, uint64_t number)
{
    g_string_append_printf(entry, "%" PRIu64, number);
    append_field(entry, NULL);
}

bool frame_table_save(const struct frame_table *table, const struct run *run,
                      const struct module *module)
{
    g_autoptr(GString) entry = g_string_new(NULL);
    append_number(entry, table->detail);
    for (guint i = 0; i < table->frames->len; i++) {
        const struct frame *frame = &g_array_index(table->frames, struct frame, i);
        append_number(entry, frame->address);
        append_number(entry, (uint64_t)(frame->file ? frame->line : frame->offset));
        append_field(entry, frame->function);
        append_field(entry, frame->file);
    }
    g_autofree char *name = name_of(module);
    g_autofree char *key = key_of(run, module);
    return cache_save(run, name, bytes_of(key),
                      (struct bytes){(const uint8_t *)entry->str, entry->len});
}
