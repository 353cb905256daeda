#include "tracer/sampled_code.h"

#include <stdlib.h>
#include <string.h>

#include "tracer/ids.h"
#include "tracer/modules.h"
#include "tracer/system.h"

enum {
    MOST_SEGMENTS = 256,
    LONGEST_BUILD_ID = 64
};

struct segment {
    uintptr_t start, end, bias;
    uint32_t module;
    bool is_checked;  /* since a library was last unloaded */
    bool was_checked; /* until then */
};

static struct segment segments[MOST_SEGMENTS];
static unsigned segment_count;

struct changes {
    unsigned long long loads, unloads;
};

/* A copy of what the loader knows of an address, which outlasts the library. */
static struct search {
    uintptr_t address;
    struct module module;
    char name[PATH_MAX];
    uint8_t build_id[LONGEST_BUILD_ID];
} search;

/* A child that is forked while the sampler holds the loader's lock could never take that lock. */
static pthread_mutex_t in_loader = PTHREAD_MUTEX_INITIALIZER;

static void lock_loader(void)
{
    pthread_mutex_lock(&in_loader);
}

static void unlock_loader(void)
{
    pthread_mutex_unlock(&in_loader);
}

void sampled_code_setup(void)
{
    pthread_atfork(lock_loader, unlock_loader, unlock_loader);
}

/* No library is unloaded while `visit` runs. */
static int ask_loader(int (*visit)(struct dl_phdr_info *, size_t, void *), void *context)
{
    SHIELDED(&in_loader);
    return dl_iterate_phdr(visit, context);
}

static int count_changes(struct dl_phdr_info *info, size_t size, void *changes)
{
    (void)size;
    *(struct changes *)changes = (struct changes){info->dlpi_adds, info->dlpi_subs};
    return 1;
}

static int copy_module(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)info, (void)size, (void)context;
    struct module *module = &search.module;
    if (!module_at(search.address, module) || strlen(module->name) >= sizeof search.name ||
        module->build_id.size > sizeof search.build_id)
        return -1;
    module->name = memcpy(search.name, module->name, strlen(module->name) + 1);
    if (module->build_id.size)
        module->build_id.data =
            memcpy(search.build_id, module->build_id.data, module->build_id.size);
    return 1;
}

/* If libraries have been both unloaded and loaded, another may have been at the address when the
 * sample was taken. Only the program, and a library that was there before too, are sure. */
static const struct segment *segment_at(uintptr_t address, struct changes recent)
{
    bool may_be_replaced = recent.unloads && recent.loads;
    struct segment *known = segments;
    while (known < segments + segment_count && (address < known->start || address >= known->end))
        known++;
    bool is_new = known == segments + segment_count;
    if (!is_new && known->is_checked)
        return known;
    search.address = address;
    if (ask_loader(copy_module, NULL) < 0)
        return !is_new && known->was_checked && recent.unloads && !recent.loads ? known : NULL;
    const struct module *module = &search.module;
    if (is_new && may_be_replaced && module->name[0])
        return NULL;
    uint32_t id = id_of_sampled_module(module);
    if (!is_new && may_be_replaced && id != known->module)
        return NULL;
    if (is_new)
        known = &segments[segment_count < MOST_SEGMENTS ? segment_count++ : MOST_SEGMENTS - 1];
    *known = (struct segment){module->start, module->end, module->bias, id, .is_checked = true};
    return known;
}

void sampled_code_locate(struct raw_sample *samples, size_t count)
{
    static struct changes before;
    struct changes now = before;
    ask_loader(count_changes, &now);
    struct changes recent = {now.loads - before.loads, now.unloads - before.unloads};
    for (unsigned i = 0; recent.unloads && i < segment_count; i++) {
        segments[i].was_checked = segments[i].is_checked;
        segments[i].is_checked = false;
    }
    before = now;
    for (struct raw_sample *sample = samples; sample < samples + count; sample++) {
        const struct segment *segment = segment_at(sample->address, recent);
        sample->module = segment ? segment->module : 0;
        sample->address = sample->module ? sample->address - segment->bias : 0;
    }
}
