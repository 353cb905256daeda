#include "run/catalog.h"

#include <string.h>
#include <unistd.h>

/* A few bytes can describe a group of any size, so there has to be a limit. */
enum {
    MOST_FOREIGN_MEMBERS = 1 << 16
};

struct known {
    struct key key;
    void *value;
    uint8_t rest[];
};

static guint hash_key(gconstpointer data)
{
    const struct key *key = data;
    uint64_t hash = hash_bytes(key, offsetof(struct key, rest), 0);
    return (guint)(key->rest.size ? hash_bytes(key->rest.data, key->rest.size, hash) : hash);
}

static gboolean same_key(gconstpointer left, gconstpointer right)
{
    const struct key *a = left;
    const struct key *b = right;
    return !memcmp(a, b, offsetof(struct key, rest)) && a->rest.size == b->rest.size &&
           (!a->rest.size || !memcmp(a->rest.data, b->rest.data, a->rest.size));
}

struct catalog_table {
    GHashTable *index;
    GPtrArray *entries; /* freeing a million in the order of their hashes takes seconds */
};

struct catalog_table *catalog_table_new(void)
{
    struct catalog_table *table = g_new(struct catalog_table, 1);
    *table = (struct catalog_table){g_hash_table_new(hash_key, same_key),
                                    g_ptr_array_new_with_free_func(g_free)};
    return table;
}

void catalog_table_free(struct catalog_table *table)
{
    g_hash_table_unref(table->index);
    g_ptr_array_unref(table->entries);
    g_free(table);
}

void **catalog_place(struct catalog_table *table, const struct key *key)
{
    struct known *known = g_hash_table_lookup(table->index, key);
    if (!known) {
        known = g_malloc(sizeof *known + key->rest.size);
        g_ptr_array_add(table->entries, known);
        known->key = *key;
        known->value = NULL;
        if (key->rest.size)
            known->key.rest.data = memcpy(known->rest, key->rest.data, key->rest.size);
        g_hash_table_add(table->index, known);
    }
    return &known->value;
}

struct series {
    GPtrArray *places;
    int rank;   /* that asked last */
    guint next; /* for that */
};

static void free_series(gpointer data)
{
    struct series *series = data;
    g_ptr_array_unref(series->places);
    g_free(series);
}

void **catalog_next_place(struct run *run, int rank, const struct key *key)
{
    struct series **known = (struct series **)catalog_place(run->private_->known, key);
    if (!*known) {
        *known = g_new0(struct series, 1);
        (*known)->places = g_ptr_array_sized_new(1);
        g_ptr_array_add(run->private_->series, *known);
    }
    struct series *series = *known;
    if (series->rank != rank)
        series->next = 0;
    series->rank = rank;
    if (series->next == series->places->len)
        g_ptr_array_add(series->places, NULL);
    return &series->places->pdata[series->next++];
}

static void free_module(gpointer data)
{
    struct module *module = data;
    g_bytes_unref(module->build_id);
    g_free(module);
}

void catalog_open(struct run *run)
{
    GPtrArray **lists[] = {&run->functions, &run->sites,   &run->texts, &run->groups,
                           &run->comms,     &run->windows, &run->files, &run->hosts};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        *lists[i] = g_ptr_array_new_with_free_func(g_free);
    run->modules = g_ptr_array_new_with_free_func(free_module);
    run->counters = g_ptr_array_new();

    struct run_private *own = run->private_ = g_new0(struct run_private, 1);
    own->folder = -1;
    own->known = catalog_table_new();
    own->tables = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    own->series = g_ptr_array_new_with_free_func(free_series);
    g_mutex_init(&own->lock);
    own->words = g_string_chunk_new(4096);
    own->damage = g_ptr_array_new_with_free_func(g_free);
    own->damaged_files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

void catalog_close(struct run *run)
{
    struct run_private *own = run->private_;
    GPtrArray *lists[] = {run->functions, run->sites,  run->texts, run->groups,  run->comms,
                          run->windows,   run->files,  run->hosts, run->modules, run->counters,
                          own->tables,    own->series, own->damage};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_ptr_array_unref(lists[i]);
    if (own->folder >= 0)
        close(own->folder);
    g_clear_pointer(&own->symbols, symbols_free);
    catalog_table_free(own->known);
    g_hash_table_unref(own->damaged_files);
    g_string_chunk_free(own->words);
    g_mutex_clear(&own->lock);
    g_free(own);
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

static void **place(struct run *run, struct key key)
{
    return catalog_place(run->private_->known, &key);
}

static struct bytes bytes_of(const char *text)
{
    return (struct bytes){(const uint8_t *)text, strlen(text)};
}

static struct function *function_of(struct run *run, struct function_info info)
{
    void **known = place(run, (struct key){KEY_FUNCTION,
                                           {info.family, info.shape, info.mode, info.variant},
                                           bytes_of(info.name)});
    if (!*known) {
        struct function *function = *known = catalog_append(run->functions, sizeof *function);
        function->info = info;
        function->info.name = catalog_string(run, info.name);
    }
    return *known;
}

const struct bytes *catalog_function_list(struct run *run, struct bytes payload)
{
    g_mutex_lock(&run->private_->lock);
    char *value = (char *)place(run, (struct key){KEY_FUNCTIONS, .rest = payload});
    g_mutex_unlock(&run->private_->lock);
    return &((struct known *)(value - offsetof(struct known, value)))->key.rest;
}

const GPtrArray *catalog_functions(struct run *run, struct bytes payload)
{
    void **known = place(run, (struct key){KEY_FUNCTIONS, .rest = payload});
    if (*known)
        return *known;
    struct function_info list[MAX_FUNCTIONS];
    struct functions_definition functions = {.list = list};
    if (!definition_decode(CHUNK_FUNCTIONS, &functions, payload.data, payload.size))
        return NULL;
    GPtrArray *table = *known = g_ptr_array_new();
    g_ptr_array_add(run->private_->tables, table);
    for (uint64_t i = 0; i < functions.count; i++)
        g_ptr_array_add(table, function_of(run, list[i]));
    return table;
}

const struct module *catalog_module(struct run *run, const char *path, struct bytes build_id)
{
    uint64_t build = hash_bytes(build_id.data, build_id.size, 0);
    void **known = place(run, (struct key){KEY_MODULE, {build}, bytes_of(path)});
    if (!*known) {
        struct module *module = *known = catalog_append(run->modules, sizeof *module);
        module->path = catalog_new_string(run, path);
        module->build_id = g_bytes_new(build_id.data, build_id.size);
    }
    return *known;
}

const struct site *catalog_site(struct run *run, const struct module *module, uint64_t address,
                                const struct site *caller, bool innermost)
{
    void **known = place(
        run, (struct key){KEY_SITE, .numbers = {(uintptr_t)module, address, (uintptr_t)caller}});
    if (!*known) {
        struct site *site = *known = catalog_append(run->sites, sizeof *site);
        *site = (struct site){site->id, module, address, caller, false};
    }
    ((struct site *)*known)->innermost |= innermost;
    return *known;
}

const struct text *catalog_text(struct run *run, const char *text)
{
    void **known = place(run, (struct key){KEY_TEXT, .rest = bytes_of(text)});
    if (!*known) {
        struct text *made = *known = catalog_append(run->texts, sizeof *made);
        made->text = catalog_string(run, text);
    }
    return *known;
}

const struct host *catalog_host(struct run *run, const char *name)
{
    void **known = place(run, (struct key){KEY_HOST, .rest = bytes_of(name)});
    if (!*known) {
        struct host *host = *known = catalog_append(run->hosts, sizeof *host);
        host->name = catalog_string(run, name);
    }
    return *known;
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
    void **known = place(run, (struct key){KEY_GROUP, {size}, members});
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

bool group_is_foreign(const struct group *group)
{
    for (int i = 0; group && i < group->size; i++)
        if (group->members[i] < 0)
            return true;
    return false;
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

void catalog_damage(const struct run *run, const char *file, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *what = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = g_strdup_printf("%s/" RAW_FOLDER "/%s %s", run->path, file, what);

    struct run_private *own = run->private_;
    g_mutex_lock(&own->lock);
    if (!g_hash_table_contains(own->damaged_files, file)) {
        g_hash_table_insert(own->damaged_files, g_strdup(file), g_steal_pointer(&what));
        insert_in_order(own->damage, g_utf8_make_valid(line, -1));
    }
    g_mutex_unlock(&own->lock);
}
