#include "tracer/ids.h"

#include <stdlib.h>
#include <string.h>

#include "tracer/cache.h"
#include "tracer/modules.h"
#include "tracer/store.h"
#include "tracer/system.h"

/* From a hash of the content. What it forgets, or two threads ask for at once, is defined twice,
 * and the reader merges the two. */
static struct cache ids;
static _Atomic uint32_t last_ids[CHUNK_TYPE_COUNT];

/* `id` is the field of `definition` that takes the new number. */
static uint32_t define(uint64_t key, enum chunk_type type, const void *definition, uint64_t *id)
{
    *id = ++last_ids[type];
    if (!store_define(type, 0, definition))
        return 0;
    cache_put(&ids, key, *id);
    return (uint32_t)*id;
}

static uint32_t id_of_module(const struct module *module)
{
    uint64_t key = hash_bytes(module->name, strlen(module->name), CHUNK_MODULE);
    key = hash_bytes(module->build_id.data, module->build_id.size, key);
    uint32_t id = (uint32_t)cache_get(&ids, key);
    if (id)
        return id;
    char *path = realpath(module->name[0] ? module->name : "/proc/self/exe", NULL);
    struct module_definition definition = {.path = path ? path : module->name,
                                           .build_id = module->build_id};
    id = define(key, CHUNK_MODULE, &definition, &definition.id);
    free(path);
    return id;
}

uint32_t id_of_site(uint64_t origin)
{
    if (!origin)
        return 0;
    KEEP_ERRNO;
    uint64_t key = hash_bytes((uint64_t[]){origin, modules_generation()}, 16, CHUNK_SITE);
    uint32_t id = (uint32_t)cache_get(&ids, key);
    if (id)
        return id;
    struct site_definition site = {.depth = 1, .frames = {{.address = origin}}};
    struct module module;
    if (module_at(origin, &module))
        site.frames[0] = (struct frame_definition){id_of_module(&module), origin - module.bias};
    return define(key, CHUNK_SITE, &site, &site.id);
}

uint32_t id_of_text(const char *text, size_t length)
{
    uint64_t key = hash_bytes(text, length, CHUNK_TEXT);
    uint32_t id = (uint32_t)cache_get(&ids, key);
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
    uint32_t id = (uint32_t)cache_get(&ids, key);
    struct group_definition group = {.size = size, .members = members};
    return id ? id : define(key, CHUNK_GROUP, &group, &group.id);
}
