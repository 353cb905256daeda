#include "tracer/ids.h"

#include <stdlib.h>
#include <string.h>

#include "tracer/binaries.h"
#include "tracer/cache.h"
#include "tracer/memo.h"
#include "tracer/modules.h"
#include "tracer/recorder.h"
#include "tracer/store.h"
#include "tracer/system.h"
#include "tracer/unloads.h"

/* From a hash of the content. What two threads ask for at once is defined twice, and the reader
 * merges the two. */
static struct memo ids;
static _Atomic uint32_t last_ids[CHUNK_TYPE_COUNT];

/* `id` is the field of `definition` that takes the new number. */
static uint32_t define(uint64_t key, enum chunk_type type, const void *definition, uint64_t *id)
{
    *id = ++last_ids[type];
    if (!(type == CHUNK_GROUP ? recorders_define(type, definition)
                              : store_define(type, 0, definition)))
        return 0;
    memo_put(&ids, key, *id);
    return (uint32_t)*id;
}

/* A relative name starts from a folder that the program may have left. */
static bool find_library(const struct module *module, char path[PATH_MAX])
{
    return (module->name[0] != '/' && system_mapped_path(module->start, module->end, path)) ||
           system_real_path(module->name, path);
}

/* `use` is the type of chunk that refers to the module. */
static uint32_t id_of_module(const struct module *module, enum chunk_type use)
{
    uint64_t key =
        hash_bytes(module->name, strlen(module->name), use == CHUNK_SITE ? CHUNK_MODULE : use);
    key = hash_bytes(module->build_id.data, module->build_id.size, key);
    uint32_t id = (uint32_t)memo_get(&ids, key);
    if (id)
        return id;
    struct module_definition definition = {.path = module->name, .build_id = module->build_id};
    char *path = malloc(PATH_MAX); /* this may be a fiber's small stack */
    if (!module->name[0])
        definition.path = system_program();
    else if (path && find_library(module, path))
        definition.path = path;
    id = define(key, CHUNK_MODULE, &definition, &definition.id);
    if (use == CHUNK_SITE)
        binaries_save(module, definition.path);
    free(path);
    return id;
}

uint32_t id_of_line(const char *file, const char *function, unsigned number)
{
    uint64_t key = hash_bytes(file, strlen(file), (uint64_t)number << 8 | CHUNK_LINE);
    key = hash_bytes(function, strlen(function), key);
    uint32_t id = (uint32_t)memo_get(&ids, key);
    struct line_definition line = {.number = number, .file = file, .function = function};
    return id ? id : define(key, CHUNK_LINE, &line, &line.id);
}

uint32_t id_of_sampled_module(const struct module *module)
{
    return id_of_module(module, CHUNK_SAMPLES);
}

uint32_t id_of_saved_module(const struct module *module)
{
    SHIELDED(NULL);
    return id_of_module(module, CHUNK_SITE);
}

/* Stacks share most of their frames, and finding a module takes long. */
static struct frame_definition frame_at(uintptr_t address)
{
    static struct memo known; /* the module's id, above the address in it */
    if (address >> 32 == LINE_FRAME >> 32)
        return (struct frame_definition){MODULE_SCRIPT, (uint32_t)address};
    uint64_t key = cache_mix(unloads_so_far()) ^ address;
    uint64_t packed = memo_get(&known, key);
    if (packed)
        return (struct frame_definition){packed >> 32, (uint32_t)packed};
    struct module module;
    if (!module_at(address, &module))
        return (struct frame_definition){0, address};
    unloads_watch(&module);
    struct frame_definition frame = {id_of_module(&module, CHUNK_SITE), address - module.bias};
    if (frame.module && frame.address <= UINT32_MAX)
        memo_put(&known, key, frame.module << 32 | frame.address);
    return frame;
}

uint32_t id_of_stack(void *const *frames, unsigned count)
{
    SHIELDED(NULL);
    struct site_definition site = {.depth = count};
    for (unsigned i = 0; i < count; i++)
        site.frames[i] = frame_at((uintptr_t)frames[i]);
    uint64_t key = hash_bytes(site.frames, count * sizeof *site.frames, CHUNK_SITE);
    uint32_t id = (uint32_t)memo_get(&ids, key);
    return id ? id : define(key, CHUNK_SITE, &site, &site.id);
}

uint32_t id_of_text(const char *text, size_t length)
{
    uint64_t key = hash_bytes(text, length, CHUNK_TEXT);
    uint32_t id = (uint32_t)memo_get(&ids, key);
    if (id)
        return id;
    KEEP_ERRNO;
    char *terminated = strndup(text, length);
    struct text_definition definition = {.text = terminated};
    id = define(key, CHUNK_TEXT, &definition, &definition.id);
    free(terminated);
    return id;
}

uint32_t id_of_group(struct bytes members, uint64_t size)
{
    uint64_t key = hash_bytes(members.data, members.size, CHUNK_GROUP);
    uint32_t id = (uint32_t)memo_get(&ids, key);
    struct group_definition group = {.size = size, .members = members};
    return id ? id : define(key, CHUNK_GROUP, &group, &group.id);
}
