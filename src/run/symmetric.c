#include "run/symmetric.h"

#include <inttypes.h>

#include "run/catalog.h"
#include "run/places.h"

#define HEAP_NAME "heap"

static const char *block_name(const struct run *run, const struct site *site)
{
    g_autofree char *name = g_strdup_printf(HEAP_NAME "(%s)", place_location(run, site)->label);
    return catalog_string(run, name);
}

static const char *program_name(const struct run *run)
{
    g_autofree char *name = g_path_get_basename(run->symmetric_program->path);
    return catalog_string(run, name);
}

struct symmetric_name symmetric_name(const struct run *run, int64_t displacement,
                                     struct in_block block)
{
    if (block.site)
        return (struct symmetric_name){block_name(run, run->sites->pdata[block.site - 1]),
                                       block.offset};
    if ((uint64_t)displacement >= HEAP_DISPLACEMENT / 2 || !run->symmetric_program)
        return (struct symmetric_name){HEAP_NAME,
                                       (int64_t)((uint64_t)displacement - HEAP_DISPLACEMENT)};
    uint64_t start;
    const char *variable = variable_at(run, (uint64_t)displacement, &start);
    return (struct symmetric_name){variable ? variable : program_name(run),
                                   displacement - (int64_t)start};
}

const char *symmetric_label(const struct run *run, int64_t displacement, struct in_block block)
{
    struct symmetric_name found = symmetric_name(run, displacement, block);
    if (!found.offset)
        return found.name;
    g_autofree char *label = g_strdup_printf("%s%+" PRId64, found.name, found.offset);
    return catalog_string(run, label);
}

GPtrArray *symmetric_names(const struct run *run)
{
    GPtrArray *names = g_ptr_array_new();
    if (!run->symmetric_program)
        return names;
    g_ptr_array_add(names, HEAP_NAME);
    g_ptr_array_add(names, (gpointer)program_name(run));
    variables_list(run, names);
    FOR_EACH_ITEM (const struct site, site, run->sites)
        if (site->innermost)
            g_ptr_array_add(names, (gpointer)block_name(run, site));
    return names;
}
