#include "tracer/parts.h"

#include <errno.h>

#include "format/layout.h"
#include "tracer/space.h"

static struct part {
    struct file file;
    uint64_t size, checkpoint_size;
} parts[MAX_PARTS];

static uint64_t oldest, begun;
static uint64_t total_size;

static struct part *newest(void)
{
    return &parts[(begun - 1) % MAX_PARTS];
}

uint64_t parts_begun(void)
{
    return begun;
}

uint64_t parts_newest_size(void)
{
    return newest()->size - newest()->checkpoint_size;
}

static void remove_oldest(void)
{
    struct part *part = &parts[oldest++ % MAX_PARTS];
    file_discard(&part->file);
    total_size -= part->size;
    space_give_back(part->size);
}

bool parts_shrink(uint64_t size)
{
    while (total_size > size && oldest + 1 < begun)
        remove_oldest();
    return total_size <= size;
}

static int extend(struct part *part, struct iovec *pieces, int count, uint64_t size)
{
    int error = file_extend(&part->file, pieces, count, part->size);
    descriptor_rest(&part->file.descriptor);
    if (error)
        return error;
    part->size += size;
    total_size += size;
    return 0;
}

int parts_begin(struct iovec *pieces, int count, uint64_t size)
{
    if (begun - oldest == MAX_PARTS)
        remove_oldest();
    struct part *part = &parts[begun % MAX_PARTS];
    *part = (struct part){.checkpoint_size = size};
    int error = file_create(&part->file, layout_part_suffix(begun));
    if (!error)
        error = extend(part, pieces, count, size);
    if (error) {
        file_discard(&part->file);
        return error;
    }
    if (begun)
        descriptor_close(&newest()->file.descriptor);
    begun++;
    return 0;
}

int parts_extend(struct iovec *pieces, int count, uint64_t size)
{
    return extend(newest(), pieces, count, size);
}
