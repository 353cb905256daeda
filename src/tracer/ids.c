#include "tracer/ids.h"

#include <stdlib.h>
#include <string.h>

#include "tracer/binaries.h"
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

static uint32_t id_of_module(const struct module *module)
{
    uint64_t key = hash_bytes(module->name, strlen(module->name), CHUNK_MODULE);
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

uint32_t id_of_stack(void *const *frames, unsigned count)
{
    SHIELDED(NULL);
    struct site_definition site = {.depth = count};
    for (unsigned i = 0; i < count; i++) {
        struct module module;
        site.frames[i].address = (uintptr_t)frames[i];
        if (site.frames[i].address >> 32 == LINE_FRAME >> 32) {
            site.frames[i] =
                (struct frame_definition){MODULE_SCRIPT, (uint32_t)(uintptr_t)frames[i]};
            continue;
        }
        if (!module_at(site.frames[i].address, &module))
            continue;
        unloads_watch(&module);
        site.frames[i].module = id_of_module(&module);
        site.frames[i].address -= module.bias;
    }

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
