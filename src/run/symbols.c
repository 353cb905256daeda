#include "run/symbols.h"

#include <inttypes.h>

#include "base/sorted.h"
#include "format/binaries.h"
#include "run/binaries.h"
#include "run/catalog.h"
#include "run/frames.h"
#include "run/names.h"

/* One binary, all of whose sites are resolved together. */
struct resolved_binary {
    struct entry entry;
    GPtrArray *modules;        /* the paths that ranks know it by */
    GArray *addresses;         /* uint64_t: those of its sites, and those expected */
    struct frame_table *table; /* NULL until it is needed */
    guint checked;             /* how many of the addresses the table was made or chosen for */
    bool unsaved;              /* the table is better than what the run keeps */
};

struct resolved_address {
    struct entry entry;
    struct location *frames; /* the innermost first, each linked to the next */
    guint count;
};

struct resolved_site {
    const struct location *location;
    const char *stack;
};

struct symbols {
    GMutex lock;
    char **places;
    struct resolved_site *sites;
    struct keyed binaries;  /* by the key of their modules */
    struct keyed addresses; /* by module and address */
    GPtrArray *blocks;      /* of locations */
};

void symbols_free(struct symbols *symbols)
{
    for (guint i = 0; i < symbols->binaries.records->len; i++) {
        struct resolved_binary *binary = symbols->binaries.records->pdata[i];
        g_ptr_array_unref(binary->modules);
        g_array_unref(binary->addresses);
        g_clear_pointer(&binary->table, frame_table_free);
    }
    keyed_free(&symbols->binaries);
    keyed_free(&symbols->addresses);
    g_mutex_clear(&symbols->lock);
    g_ptr_array_unref(symbols->blocks);
    g_strfreev(symbols->places);
    g_free(symbols->sites);
    g_free(symbols);
}

static struct resolved_binary *binary_of(struct symbols *symbols, const struct module *module)
{
    struct resolved_binary *binary = keyed_get(&symbols->binaries, module->key);
    if (!binary->modules) {
        binary->modules = g_ptr_array_new();
        binary->addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    }
    return binary;
}

static struct symbols *symbols_new(const struct run *run)
{
    struct symbols *symbols = g_new0(struct symbols, 1);
    g_mutex_init(&symbols->lock);
    symbols->sites = g_new0(struct resolved_site, run->sites->len);
    symbols->binaries = keyed_new(sizeof(struct resolved_binary));
    symbols->addresses = keyed_new(sizeof(struct resolved_address));
    symbols->blocks = g_ptr_array_new_with_free_func(g_free);
    for (guint id = 0; id < run->modules->len; id++) {
        struct module *module = run->modules->pdata[id];
        g_ptr_array_add(binary_of(symbols, module)->modules, module);
    }
    for (guint id = 0; id < run->sites->len; id++) {
        const struct site *site = run->sites->pdata[id];
        if (site->module)
            g_array_append_val(binary_of(symbols, site->module)->addresses, site->address);
    }
    FOR_EACH_ITEM (const struct sampled_code, code, run->sampled_code)
        if (code->address)
            g_array_append_val(binary_of(symbols, code->module)->addresses, code->address);
    if (run->symmetric_program)
        g_array_append_vals(binary_of(symbols, run->symmetric_program)->addresses,
                            &(uint64_t){FRAMES_OF_VARIABLES}, 1);
    return symbols;
}

static struct symbols *symbols_of(const struct run *run)
{
    if (g_once_init_enter(&run->private_->symbols))
        g_once_init_leave(&run->private_->symbols, symbols_new(run));
    return run->private_->symbols;
}

void symbols_search(struct run *run, char **places)
{
    symbols_of(run)->places = g_strdupv(places);
}

static bool has_every_site(const struct resolved_binary *binary)
{
    const struct frame *frames = NULL;
    for (guint i = 0; i < binary->addresses->len; i++)
        if (!frame_table_find(binary->table, g_array_index(binary->addresses, uint64_t, i),
                              &frames))
            return false;
    return true;
}

/* A new table also has the addresses of the one that it replaces, since the ranks that they came
 * from may only be absent for now. */
static void resolve_anew(struct resolved_binary *binary, const struct binary *file)
{
    const GArray *kept = binary->table->frames;
    for (guint i = 0; i < kept->len; i++)
        g_array_append_val(binary->addresses, g_array_index(kept, struct frame, i).address);
    frame_table_free(binary->table);
    binary->table = frame_table_resolve(file, binary->addresses);
    binary->unsaved = true;
}

/* Takes the table that the run keeps, unless a file can be found that tells more. */
static const struct frame_table *table_of(const struct run *run, const struct symbols *symbols,
                                          struct resolved_binary *binary)
{
    if (binary->table && binary->checked == binary->addresses->len)
        return binary->table;
    if (!binary->table)
        binary->table = frame_table_load(run, binary->modules->pdata[0]);
    if (binary->table->detail != DETAIL_SOURCE_LINES || !has_every_site(binary)) {
        struct binary file = binary_open(run, binary->modules, symbols->places);
        /* Another command may meanwhile have saved its table and removed the run's copy of the
         * file. */
        if (!binary->unsaved) {
            frame_table_free(binary->table);
            binary->table = frame_table_load(run, binary->modules->pdata[0]);
        }
        if (file.detail > binary->table->detail ||
            (file.module && file.detail == binary->table->detail && !has_every_site(binary)))
            resolve_anew(binary, &file);
        binary_close(&file);
    }
    binary->checked = binary->addresses->len;
    return binary->table;
}

static const char *kept(const struct run *run, char *text)
{
    const char *copy = catalog_string(run, text);
    g_free(text);
    return copy;
}

static char *address_label(const struct module *module, uint64_t address)
{
    if (!module)
        return g_strdup_printf("0x%" PRIx64, address);
    g_autofree char *name = g_path_get_basename(module->path);
    return g_strdup_printf("%s+0x%" PRIx64, name, address);
}

static char *line_label(const struct location *at)
{
    g_autofree char *name = g_path_get_basename(at->file);
    return g_strdup_printf("%s:%d", name, at->line);
}

static const char *as_text(const struct run *run, const char *bytes)
{
    return bytes ? catalog_string(run, bytes) : NULL;
}

/* Many stacks share an address, so each gets its texts once. */
static const struct resolved_address *address_of(const struct run *run, struct symbols *symbols,
                                                 const struct module *module, uint64_t address)
{
    struct resolved_address *resolved =
        keyed_get(&symbols->addresses, table_key((uintptr_t)module, address));
    if (resolved->frames)
        return resolved;
    const struct script_line *line = module ? NULL : catalog_find_line(run, address);
    const struct frame *found = NULL;
    if (module)
        resolved->count =
            frame_table_find(table_of(run, symbols, binary_of(symbols, module)), address, &found);
    resolved->count = MAX(resolved->count, 1);
    resolved->frames = g_new(struct location, resolved->count);
    g_ptr_array_add(symbols->blocks, resolved->frames);
    for (guint i = 0; i < resolved->count; i++) {
        struct frame frame = found ? found[i] : (struct frame){0};
        if (line)
            frame = (struct frame){
                .function = line->function, .file = line->file, .line = line->number};
        struct location *at = &resolved->frames[i];
        *at = (struct location){.function = as_text(run, frame.function),
                                .file = as_text(run, frame.file),
                                .line = frame.line,
                                .module = module,
                                .is_stripped = found && !frame.function,
                                .caller = i + 1 < resolved->count ? at + 1 : NULL};
        at->label = kept(run, at->file ? line_label(at) : address_label(module, address));
        at->owner = kept(run, at->function ? name_shortened(at->function)
                                           : address_label(module, address - frame.offset));
    }
    return resolved;
}

void symbols_expect(const struct run *run, const struct module *module, uint64_t address)
{
    struct symbols *symbols = symbols_of(run);
    g_mutex_lock(&symbols->lock);
    if (module)
        g_array_append_val(binary_of(symbols, module)->addresses, address);
    g_mutex_unlock(&symbols->lock);
}

const struct location *address_location(const struct run *run, const struct module *module,
                                        uint64_t address)
{
    struct symbols *symbols = symbols_of(run);
    g_mutex_lock(&symbols->lock);
    const struct location *location = address_of(run, symbols, module, address)->frames;
    g_mutex_unlock(&symbols->lock);
    return location;
}

const struct location *address_function(const struct run *run, const struct module *module,
                                        uint64_t address)
{
    const struct location *at = address_location(run, module, address);
    bool is_packaged = module && binary_is_packaged(module->path);
    while (at->caller && at->file &&
           (is_packaged || g_str_has_prefix(at->file, "/usr/include/") ||
            strstr(at->file, "/include/c++/")))
        at = at->caller;
    return at;
}

/* Call it with the lock held. */
static const GArray *frames_of_program(const struct run *run, struct symbols *symbols)
{
    return table_of(run, symbols, binary_of(symbols, run->symmetric_program))->frames;
}

const char *variable_at(const struct run *run, uint64_t address, uint64_t *start)
{
    struct symbols *symbols = symbols_of(run);
    g_mutex_lock(&symbols->lock);
    const GArray *table = frames_of_program(run, symbols);
    const struct frame *frames = (const void *)table->data;
    size_t end =
        sorted_search(frames, table->len, sizeof *frames, FRAMES_OF_VARIABLES + address + 1);
    bool found = end && frames[end - 1].address >= FRAMES_OF_VARIABLES && frames[end - 1].function;
    *start = found ? frames[end - 1].address - FRAMES_OF_VARIABLES : 0;
    const char *name = found ? catalog_string(run, frames[end - 1].function) : NULL;
    g_mutex_unlock(&symbols->lock);
    return name;
}

void variables_list(const struct run *run, GPtrArray *names)
{
    struct symbols *symbols = symbols_of(run);
    g_mutex_lock(&symbols->lock);
    const GArray *table = frames_of_program(run, symbols);
    FOR_EACH (const struct frame, frame, table)
        if (frame->address >= FRAMES_OF_VARIABLES && frame->function)
            g_ptr_array_add(names, (gpointer)catalog_string(run, frame->function));
    g_mutex_unlock(&symbols->lock);
}

/* What the tracer could not tell from the program: inlined C++ bindings, and linked-in wrappers. */
static bool is_mpi(const char *function)
{
    return function &&
           (g_str_has_prefix(function, "MPI::") ||
            (g_str_has_prefix(function, "MPI_") && g_str_has_suffix(function, "_Wrapper")));
}

/* It recurses at most MAX_FRAMES deep. */
static const struct location *locate(const struct run *run, struct symbols *symbols,
                                     const struct site *site)
{
    if (!site)
        return NULL;
    const struct location **known = &symbols->sites[site->id].location;
    if (*known)
        return *known;
    const struct location *inner = locate(run, symbols, site->caller);
    const struct resolved_address *address = address_of(run, symbols, site->module, site->address);
    struct location *block = g_new(struct location, address->count);
    g_ptr_array_add(symbols->blocks, block);
    for (guint i = address->count; i-- > 0;) {
        block[i] = address->frames[i];
        block[i].caller = inner;
        /* A frame of the bindings is better than none. */
        if (!is_mpi(block[i].function) || !inner)
            inner = &block[i];
    }
    return *known = inner;
}

const struct location *site_location(const struct run *run, const struct site *site)
{
    static const struct location unknown = {.label = "unknown", .owner = "unknown"};
    if (!site)
        return &unknown;
    struct symbols *symbols = symbols_of(run);
    g_mutex_lock(&symbols->lock);
    const struct location *location = locate(run, symbols, site);
    g_mutex_unlock(&symbols->lock);
    return location;
}

const char *site_stack(const struct run *run, const struct site *site)
{
    const struct location *first = site_location(run, site);
    if (!site)
        return first->label;
    const char **known = &symbols_of(run)->sites[site->id].stack;
    if (g_once_init_enter(known)) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (const struct location *at = first; at; at = at->caller) {
            g_string_append(text, at == first ? "" : " < ");
            if (at->function)
                g_string_append_printf(text, "%s (%s)", at->function, at->label);
            else
                g_string_append(text, at->label);
        }
        g_once_init_leave(known, catalog_string(run, text->str));
    }
    return *known;
}

/* A sentence for g_free(), or NULL. */
static char *describe_loss(const struct module *module)
{
    bool changed = g_file_test(module->path, G_FILE_TEST_EXISTS);
    /* Without a build id a copy would seldom be accepted, so there is no advice to give. */
    if (!changed && !module->build_id.size)
        return NULL;
    g_autofree char *path = g_utf8_make_valid(module->path, -1);
    return g_strdup_printf("%s %s, so its sites are shown as offsets; "
                           "--binaries FOLDER says where the one that ran is",
                           path, changed ? "has changed since the run" : "is gone");
}

char **symbols_missing(const struct run *run)
{
    struct symbols *symbols = symbols_of(run);
    GPtrArray *lines = g_ptr_array_new();
    for (guint i = 0; i < symbols->binaries.records->len; i++) {
        const struct resolved_binary *binary = symbols->binaries.records->pdata[i];
        bool lost = binary->table && !has_every_site(binary);
        char *line = lost ? describe_loss(binary->modules->pdata[0]) : NULL;
        if (line)
            g_ptr_array_add(lines, line);
    }
    g_ptr_array_add(lines, NULL);
    return (char **)g_ptr_array_free(lines, FALSE);
}

void symbols_keep(const struct run *run)
{
    if (run_has_rank_in(run, RANK_RUNNING))
        return;
    struct symbols *symbols = symbols_of(run);
    for (guint i = 0; i < symbols->binaries.records->len; i++) {
        struct resolved_binary *binary = symbols->binaries.records->pdata[i];
        const struct module *module = binary->modules->pdata[0];
        const struct frame_table *table = table_of(run, symbols, binary);
        if (binary->unsaved)
            binary->unsaved = !frame_table_save(table, run, module);
        if (!binary->unsaved && has_every_site(binary))
            binary_remove_saved(run, module);
    }
}

void symbols_save_all(const struct run *run)
{
    struct symbols *symbols = symbols_of(run);
    FOR_EACH_ITEM (struct resolved_binary, binary, symbols->binaries.records)
        frame_table_save(table_of(run, symbols, binary), run, binary->modules->pdata[0]);
}
