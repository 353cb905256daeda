/* Finds the parts that a rank has kept under MPITRACE_KEEP_LAST. A rank that runs may remove one at
 * any moment, and give its name to a new one. */
#include <errno.h>
#include <string.h>

#include "run/source.h"

enum {
    LONGEST_HEADING = CHUNK_HEADER_SIZE + sizeof(struct part_definition) / 8 * VARINT_MAX,
    COPIES_OF_ALL = 512 << 20 /* bytes, of the parts of ranks that run */
};

char *source_part_name(const struct source *source, uint64_t number)
{
    int stem = (int)(strlen(source->events_name) - strlen(EVENTS_SUFFIX));
    return g_strdup_printf("%.*s%s", stem, source->events_name, layout_part_suffix(number));
}

/* False unless the file begins as one of this rank's parts does. */
static bool read_heading(const struct source *source, struct open_part *part)
{
    struct chunks chunks = chunks_start(&part->file, part->file.size);
    bool sound = chunks_next(&chunks) && !chunks.skipped && chunks.chunk.type == CHUNK_PART &&
                 chunks_decode(&chunks, &part->heading);
    part->checkpoint_end = chunks.sound_end + part->heading.checkpoint_size;
    chunks_finish(&chunks);
    return sound && (!source->has_process || (part->heading.job == source->process.job &&
                                              part->heading.pid == source->process.pid));
}

static bool has_sound_checkpoint(const struct open_part *part)
{
    struct chunks chunks = chunks_start(&part->file, part->checkpoint_end);
    while (chunks_next(&chunks) && !chunks.skipped)
        ;
    chunks_finish(&chunks);
    return !chunks.skipped && chunks.sound_end == part->checkpoint_end;
}

/* A part that a kill cut short in its checkpoint has nothing that the one before it lacks. */
static bool open_part(struct source *source, unsigned place, struct open_part *part)
{
    g_autofree char *name = source_part_name(source, place);
    *part = (struct open_part){0};
    bool exists = source_open(source, name, &part->file);
    if (exists && read_heading(source, part) && part->heading.number % MAX_PARTS == place &&
        part->checkpoint_end <= part->file.size)
        return true;
    bool is_torn =
        source->live.present && part->file.size < MAX(part->checkpoint_end, LONGEST_HEADING);
    if (exists ? !is_torn : errno != ENOENT)
        source->parts.unusable |= 1U << place;
    raw_close(&part->file);
    return false;
}

static bool follows(const struct open_part *later, const struct open_part *earlier)
{
    return later->heading.number == earlier->heading.number + 1 &&
           later->heading.offset >= earlier->heading.offset + earlier->checkpoint_end;
}

static int by_number(const void *left, const void *right)
{
    uint64_t a = ((const struct open_part *)left)->heading.number;
    uint64_t b = ((const struct open_part *)right)->heading.number;
    return (a > b) - (a < b);
}

/* The parts of a rank that runs are copied. If they are too large for that, the one that will go
 * next is left out, which gives the reader time for the others. */
static unsigned first_to_read(struct source *source, const struct open_part *parts, unsigned count)
{
    unsigned first = count - 1;
    while (first && follows(&parts[first], &parts[first - 1]))
        first--;
    uint64_t size = 0;
    for (unsigned i = first; i < count; i++)
        size += parts[i].file.size;
    source->parts.are_copied =
        source->process.alive && size <= COPIES_OF_ALL / (uint64_t)MAX(source->world_size, 1);
    if (source->process.alive && !source->parts.are_copied && count - first > 2)
        first++;
    for (; !has_sound_checkpoint(&parts[first]); first++) {
        source->parts.unusable |= 1U << parts[first].heading.number % MAX_PARTS;
        if (first == count - 1)
            break;
    }
    return first;
}

unsigned source_open_parts(struct source *source, struct open_part parts[MAX_PARTS])
{
    unsigned count = 0;
    for (unsigned place = 0; source->may_have_parts && place < MAX_PARTS; place++)
        count += open_part(source, place, &parts[count]);
    if (!count)
        return 0;
    qsort(parts, count, sizeof *parts, by_number);
    unsigned first = first_to_read(source, parts, count);
    for (unsigned i = 0; i < first; i++)
        raw_close(&parts[i].file);
    memmove(parts, parts + first, (count -= first) * sizeof *parts);

    for (unsigned i = 0; i < count; i++) {
        struct open_part *part = &parts[i];
        /* A part may have grown between its opening and that of the next. */
        part->size =
            i + 1 < count ? part[1].heading.offset - part->heading.offset : part->file.size;
        part->present = source->process.alive ? part->size : MIN(part->size, part->file.size);
    }
    source->parts.kept_size = parts[count - 1].heading.kept_size;
    source->parts.events_size = parts[count - 1].heading.events_size;
    return count;
}

void source_keep_part(struct source *source, struct open_part *part)
{
    uint8_t *copy = source->parts.are_copied ? g_try_malloc(part->present) : NULL;
    if (copy && !raw_read(&part->file, copy, part->present, 0))
        g_clear_pointer(&copy, g_free);
    source->parts.list[source->parts.count++] =
        (struct part){part->heading.number, source->size, part->present, copy};
    source->parts.shift = source->size - part->heading.offset;
    source->size += part->present;
    raw_close(&part->file);
}

const struct part *source_part_at(const struct source *source, uint64_t offset)
{
    for (unsigned i = source->parts.count; i--;)
        if (offset >= source->parts.list[i].start)
            return &source->parts.list[i];
    return NULL;
}

char *source_file_at(const struct source *source, uint64_t *offset)
{
    const struct part *part = source_part_at(source, *offset);
    *offset -= part ? part->start : 0;
    return part ? source_part_name(source, part->number) : g_strdup(source->events_name);
}

bool source_still_has_part(const struct source *source, const struct raw_file *file,
                           const struct part *part)
{
    struct open_part found = {.file = *file};
    return !source->live.present ||
           (read_heading(source, &found) && found.heading.number == part->number);
}
