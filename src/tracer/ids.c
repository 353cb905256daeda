#include "tracer/ids.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "tracer/binaries.h"
#include "tracer/cache.h"
#include "tracer/modules.h"
#include "tracer/store.h"
#include "tracer/system.h"
#include "tracer/unloads.h"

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
    struct module_definition definition = {.path = module->name, .build_id = module->build_id};
    char *path = malloc(PATH_MAX); /* this may be a fiber's small stack */
    if (!module->name[0])
        definition.path = system_program();
    else if (path && system_real_path(module->name, path))
        definition.path = path;
    id = define(key, CHUNK_MODULE, &definition, &definition.id);
    binaries_save(module, definition.path);
    free(path);
    return id;
}

/* A program can have far more stacks than a cache holds. */
struct known_stack {
    uint64_t key;
    uint32_t id;
};

static int by_key(const void *left, const void *right)
{
    const struct known_stack *a = left;
    const struct known_stack *b = right;
    return (a->key > b->key) - (a->key < b->key);
}

uint32_t id_of_stack(void *const *frames, unsigned count)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static void *stacks;
    SHIELDED(NULL); /* a handler's call would come here too, and wait for `lock` */
    struct site_definition site = {.depth = count};
    for (unsigned i = 0; i < count; i++) {
        struct module module;
        site.frames[i].address = (uintptr_t)frames[i];
        if (!module_at(site.frames[i].address, &module))
            continue;
        unloads_watch(&module);
        site.frames[i].module = id_of_module(&module);
        site.frames[i].address -= module.bias;
    }

    struct known_stack wanted = {
        .key = hash_bytes(site.frames, count * sizeof *site.frames, CHUNK_SITE)};
    pthread_mutex_lock(&lock);
    struct known_stack **found = tfind(&wanted, &stacks, by_key);
    wanted.id = found ? (*found)->id : 0;
    pthread_mutex_unlock(&lock);
    if (wanted.id || !(wanted.id = define(wanted.key, CHUNK_SITE, &site, &site.id)))
        return wanted.id;

    struct known_stack *kept = malloc(sizeof *kept);
    pthread_mutex_lock(&lock);
    found = kept ? tsearch(memcpy(kept, &wanted, sizeof wanted), &stacks, by_key) : NULL;
    if (!found || *found != kept)
        free(kept);
    pthread_mutex_unlock(&lock);
    return wanted.id;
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
