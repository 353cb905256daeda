#include "run/catalog.h"

#include <string.h>

#include "format/binaries.h"
#include "run/nesting.h"

/* A few bytes can describe a group of any size, so there has to be a limit. */
enum {
    MOST_FOREIGN_MEMBERS = 1 << 16
};

struct known {
    struct entry entry;
    void *definition;
};

struct series_item {
    void *object;
    struct series_item *next;
};

/* The objects that have one key, in the order in which ranks make them. */
struct series {
    struct entry entry;
    struct series_item *first;
    int rank;                  /* that asked last */
    struct series_item **next; /* for that */
};

void catalog_open(struct run *run)
{
    GPtrArray **lists[] = {&run->functions, &run->modules, &run->sites,        &run->texts,
                           &run->groups,    &run->comms,   &run->windows,      &run->files,
                           &run->hosts,     &run->clocks,  &run->sampled_code, &run->core_sets};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        *lists[i] = g_ptr_array_new_with_free_func(g_free);
    run->counters = g_ptr_array_new();

    struct run_private *own = run->private_ = g_new0(struct run_private, 1);
    for (int kind = 0; kind < DEFINITION_KINDS; kind++)
        own->known[kind] = keyed_new(sizeof(struct known));
    for (int kind = 0; kind < OBJECT_KIND_COUNT; kind++)
        own->series[kind] = keyed_new(sizeof(struct series));
    own->tables = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    own->lines = g_ptr_array_new_with_free_func(g_free);
    g_mutex_init(&own->lock);
    own->function_lists = keyed_new(sizeof(struct function_list));
    own->nestings = keyed_new(sizeof(struct nesting));
    own->words = g_string_chunk_new(4096);
    own->damage = g_ptr_array_new_with_free_func(g_free);
    own->damaged_files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

void catalog_close(struct run *run)
{
    struct run_private *own = run->private_;
    GPtrArray *lists[] = {run->functions,    run->sites,     run->texts,  run->groups,
                          run->comms,        run->windows,   run->files,  run->hosts,
                          run->modules,      run->counters,  own->tables, run->clocks,
                          run->sampled_code, run->core_sets, own->damage, own->lines};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_ptr_array_unref(lists[i]);
    g_clear_pointer(&own->raw, raw_free);
    g_clear_pointer(&own->symbols, symbols_free);
    g_free(own->places);
    for (int kind = 0; kind < DEFINITION_KINDS; kind++)
        keyed_free(&own->known[kind]);
    for (int kind = 0; kind < OBJECT_KIND_COUNT; kind++)
        keyed_free(&own->series[kind]);
    pool_free(&own->series_items);
    keyed_free(&own->function_lists);
    keyed_free(&own->nestings);
    g_hash_table_unref(own->damaged_files);
    g_string_chunk_free(own->words);
    g_mutex_clear(&own->lock);
    g_free(own);
}

void **catalog_next_object(struct run *run, int rank, enum object_kind kind, uint64_t key)
{
    struct series *series = keyed_get(&run->private_->series[kind], key);
    if (!series->first || series->rank != rank)
        series->next = &series->first;
    struct series_item *item = *series->next;
    if (!item) {
        item = *series->next = pool_take(&run->private_->series_items, sizeof *item);
        *item = (struct series_item){0};
    }
    series->rank = rank;
    series->next = &item->next;
    return &item->object;
}

void *catalog_append(GPtrArray *list, size_t size)
{
    uint32_t *id = g_malloc0(size);
    *id = list->len;
    g_ptr_array_add(list, id);
    return id;
}

const char *catalog_string(const struct run *run, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_mutex_lock(&run->private_->lock);
    const char *kept = g_string_chunk_insert_const(run->private_->words, valid);
    g_mutex_unlock(&run->private_->lock);
    return kept;
}

const char *catalog_new_string(const struct run *run, const char *text)
{
    g_mutex_lock(&run->private_->lock);
    const char *kept = g_string_chunk_insert(run->private_->words, text);
    g_mutex_unlock(&run->private_->lock);
    return kept;
}

/* Where the run keeps the definition that has this key. It is NULL at first. */
static void **place(struct run *run, enum definition_kind kind, uint64_t key)
{
    return &((struct known *)keyed_get(&run->private_->known[kind], key))->definition;
}

static struct bytes keep_bytes(struct run *run, struct bytes bytes)
{
    char *kept = g_string_chunk_insert_len(run->private_->words, (const char *)bytes.data,
                                           (gssize)bytes.size);
    return (struct bytes){(const uint8_t *)kept, bytes.size};
}

static struct function *function_of(struct run *run, struct function_info info)
{
    uint64_t traits =
        table_key(table_key(table_key(info.family, info.shape), info.mode), info.variant);
    void **known = place(run, DEFINED_FUNCTION, hash_text(info.name, traits));
    if (!*known) {
        struct function *function = *known = catalog_append(run->functions, sizeof *function);
        function->info = info;
        function->info.name = catalog_string(run, info.name);
    }
    return *known;
}

struct function_list *catalog_function_list(struct run *run, struct bytes payload)
{
    uint64_t key = hash_bytes(payload.data, payload.size, 0);
    g_mutex_lock(&run->private_->lock);
    struct function_list *list = keyed_get(&run->private_->function_lists, key);
    if (!list->payload.data)
        list->payload = keep_bytes(run, payload);
    g_mutex_unlock(&run->private_->lock);
    return list;
}

const GPtrArray *catalog_functions(struct run *run, struct function_list *list)
{
    struct function_info infos[MAX_FUNCTIONS];
    struct functions_definition decoded = {.list = infos};
    if (!list->functions &&
        definition_decode(CHUNK_FUNCTIONS, &decoded, list->payload.data, list->payload.size)) {
        list->functions = g_ptr_array_new();
        g_ptr_array_add(run->private_->tables, list->functions);
        for (uint64_t i = 0; i < decoded.count; i++)
            g_ptr_array_add(list->functions, function_of(run, infos[i]));
    }
    return list->functions;
}

const struct module *catalog_module(struct run *run, const char *path, struct bytes build_id)
{
    uint64_t key = binary_key(path, build_id);
    void **known = place(run, DEFINED_MODULE, hash_text(path, key));
    if (!*known) {
        struct module *module = *known = catalog_append(run->modules, sizeof *module);
        module->path = catalog_new_string(run, path);
        module->build_id = keep_bytes(run, build_id);
        module->key = key;
    }
    return *known;
}

const struct script_line *catalog_line(struct run *run, const struct line_definition *definition)
{
    uint64_t key = hash_text(definition->function, hash_text(definition->file, definition->number));
    void **known = place(run, DEFINED_LINE, key);
    if (!*known) {
        struct script_line *line = *known = g_new(struct script_line, 1);
        *line = (struct script_line){catalog_string(run, definition->file),
                                     catalog_string(run, definition->function),
                                     (int)definition->number, key};
        g_ptr_array_add(run->private_->lines, line);
    }
    return *known;
}

const struct script_line *catalog_find_line(const struct run *run, uint64_t key)
{
    const struct known *known = keyed_find(&run->private_->known[DEFINED_LINE], key);
    return known ? known->definition : NULL;
}

const struct site *catalog_site(struct run *run, const struct module *module, uint64_t address,
                                const struct site *caller, bool innermost)
{
    void **known = place(run, DEFINED_SITE,
                         table_key(table_key((uintptr_t)module, address), (uintptr_t)caller));
    struct site *site = *known;
    if (!site) {
        site = *known = catalog_append(run->sites, sizeof *site);
        *site = (struct site){site->id, module, address, caller, .bare = site};
    }
    if (innermost && caller && !site->innermost) {
        struct site *bare = (struct site *)catalog_site(run, module, address, NULL, true);
        bare->has_several_stacks = bare->first_stack != NULL;
        bare->first_stack = bare->first_stack ? bare->first_stack : site;
        site->bare = bare;
    }
    site->innermost |= innermost;
    return site;
}

const struct text *catalog_text(struct run *run, const char *text)
{
    void **known = place(run, DEFINED_TEXT, hash_text(text, 0));
    if (!*known) {
        struct text *made = *known = catalog_append(run->texts, sizeof *made);
        made->text = catalog_string(run, text);
    }
    return *known;
}

const struct host *catalog_host(struct run *run, const char *name)
{
    void **known = place(run, DEFINED_HOST, hash_text(name, 0));
    if (!*known) {
        struct host *host = *known = catalog_append(run->hosts, sizeof *host);
        host->name = catalog_string(run, name);
    }
    return *known;
}

const struct core_set *catalog_cores(struct run *run, const GArray *cores)
{
    size_t size = cores->len * sizeof(int);
    void **known = place(run, DEFINED_CORES, hash_bytes(cores->data, size, 0));
    if (!*known) {
        struct core_set *set = *known = catalog_append(run->core_sets, sizeof *set + size);
        set->count = (int)cores->len;
        memcpy(set->cores, cores->data, size);
    }
    return *known;
}

void catalog_code(struct run *run, struct sampled_code code)
{
    void **known = place(run, DEFINED_CODE, table_key((uintptr_t)code.module, code.address));
    if (!*known) {
        struct sampled_code *made = *known = catalog_append(run->sampled_code, sizeof *made);
        code.id = made->id;
        *made = code;
    }
}

const struct sampled_code *catalog_find_code(const struct run *run, struct sampled_code code)
{
    const struct known *known = (void *)table_first(
        &run->private_->known[DEFINED_CODE].index, table_key((uintptr_t)code.module, code.address));
    return known ? known->definition : NULL;
}

static bool are_ranks(const int *members, uint64_t size, int rank_count)
{
    uint64_t own = 0;
    for (uint64_t i = 0; i < size; i++) {
        if (members[i] >= rank_count)
            return false;
        own += members[i] >= 0;
    }
    return own <= (uint64_t)rank_count;
}

/* Equal groups have equal encodings, so each is decoded once and not once for each member. */
const struct group *catalog_group(struct run *run, struct bytes members, uint64_t size)
{
    if (size > (uint64_t)run->rank_count + MOST_FOREIGN_MEMBERS)
        return NULL;
    void **known = place(run, DEFINED_GROUP, hash_bytes(members.data, members.size, size));
    if (*known)
        return *known;
    struct group *group = catalog_append(run->groups, sizeof *group + size * sizeof(int));
    group->size = (int)size;
    if (members_decode(members, group->members, size) &&
        are_ranks(group->members, size, run->rank_count))
        return *known = group;
    g_ptr_array_remove_index(run->groups, group->id);
    return NULL;
}

const struct group *catalog_range(struct run *run, int first, int size)
{
    g_autofree int *members = g_new(int, size);
    for (int i = 0; i < size; i++)
        members[i] = first + i;
    uint8_t encoded[32];
    return catalog_group(run, (struct bytes){encoded, members_encode(members, size, encoded)},
                         size);
}

/* Workers find damage in any order, and the list must not show which. */
static void insert_in_order(GPtrArray *lines, char *line)
{
    guint low = 0;
    for (guint high = lines->len; low < high;) {
        guint middle = low + (high - low) / 2;
        if (strverscmp(lines->pdata[middle], line) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    g_ptr_array_insert(lines, (int)low, line);
}

/* Takes over `what`. Only the first that is said of a file counts. */
static void add_damage(const struct run *run, const char *file, const char *path, char *what)
{
    g_autofree char *line = g_strconcat(path, " ", what, NULL);
    struct run_private *own = run->private_;
    g_mutex_lock(&own->lock);
    if (!g_hash_table_contains(own->damaged_files, file)) {
        g_hash_table_insert(own->damaged_files, g_strdup(file), g_steal_pointer(&what));
        insert_in_order(own->damage, g_utf8_make_valid(line, -1));
    }
    g_mutex_unlock(&own->lock);
    g_free(what);
}

void catalog_damage(const struct run *run, const char *file, const char *format, ...)
{
    g_autofree char *path = raw_path_of(run->private_->raw, file);
    va_list arguments;
    va_start(arguments, format);
    add_damage(run, file, path, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

void catalog_damage_pack(const struct run *run, const struct raw *part, const char *what)
{
    add_damage(run, raw_path(part), raw_path(part), g_strdup(what));
}
