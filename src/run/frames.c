#include "run/frames.h"

#include <inttypes.h>
#include <string.h>

#include "base/keyed.h"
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

static struct frame_table *decode(GBytes *entry)
{
    size_t size = 0;
    const char *next = g_bytes_get_data(entry, &size);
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

/* Takes over both. Where both have an address, the more detailed table speaks. */
static struct frame_table *unite(struct frame_table *one, struct frame_table *other)
{
    struct frame_table *best = other->detail > one->detail ? other : one;
    struct frame_table *rest = best == one ? other : one;
    g_autoptr(GArray) added = g_array_new(FALSE, FALSE, sizeof(struct frame));
    FOR_EACH (const struct frame, frame, rest->frames)
        if (!frame_table_find(best, frame->address, &(const struct frame *){NULL}))
            g_array_append_vals(added, frame, 1);
    FOR_EACH (const struct frame, frame, added)
        frame_table_add(best, *frame);
    if (added->len) {
        g_array_sort(best->frames, sorted_compare); /* which is stable */
        best->detail = rest->detail;
    }
    frame_table_free(rest);
    return best;
}

struct frame_table *frame_table_load(const struct run *run, const struct module *module)
{
    g_autofree char *name = name_of(module);
    g_autofree char *key = key_of(run, module);
    g_autoptr(GPtrArray) entries = cache_load_all(run, name, bytes_of(key));
    struct frame_table *table = frame_table_new(0);
    FOR_EACH_ITEM (GBytes, entry, entries)
        table = unite(decode(entry), table);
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
