#include "run/symbols.h"

#include <dwarf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "run/binaries.h"
#include "run/catalog.h"

char *__cxa_demangle(const char *name, char *buffer, size_t *size, int *status);

enum {
    MOST_INLINED = 64
};

struct resolved_module {
    struct binary binary;
    GHashTable *frames; /* from a return address to its struct location, the innermost first */
};

struct resolved_site {
    const struct location *location;
    const char *stack;
};

struct symbols {
    GMutex lock;
    char **places;
    struct resolved_site *sites;
    struct resolved_module *modules; /* `frames` is NULL until the binary has been looked for */
    guint module_count;
    GPtrArray *blocks; /* of locations */
};

void symbols_free(struct symbols *symbols)
{
    for (guint i = 0; i < symbols->module_count; i++) {
        binary_close(&symbols->modules[i].binary);
        g_clear_pointer(&symbols->modules[i].frames, g_hash_table_unref);
    }
    g_mutex_clear(&symbols->lock);
    g_ptr_array_unref(symbols->blocks);
    g_strfreev(symbols->places);
    g_free(symbols->modules);
    g_free(symbols->sites);
    g_free(symbols);
}

static struct symbols *symbols_of(const struct run *run)
{
    struct run_private *own = run->private_;
    if (g_once_init_enter(&own->symbols)) {
        struct symbols *symbols = g_new0(struct symbols, 1);
        g_mutex_init(&symbols->lock);
        symbols->sites = g_new0(struct resolved_site, run->sites->len);
        symbols->modules = g_new0(struct resolved_module, run->modules->len);
        symbols->module_count = run->modules->len;
        symbols->blocks = g_ptr_array_new_with_free_func(g_free);
        g_once_init_leave(&own->symbols, symbols);
    }
    return own->symbols;
}

void symbols_search(struct run *run, char **places)
{
    symbols_of(run)->places = g_strdupv(places);
}

/* The name in the source for a symbol of C++, or of a Fortran module. NULL for any other. */
static const char *decode_symbol(const struct run *run, const char *symbol)
{
    if (!symbol)
        return NULL;
    g_autofree char *plain = g_strndup(symbol, strcspn(symbol, ".@")); /* without ".cold" */
    const char *procedure = strstr(plain, "_MOD_");
    if (procedure && g_str_has_prefix(plain, "__") && procedure > plain + 2) {
        g_autofree char *name =
            g_strdup_printf("%.*s::%s", (int)(procedure - plain - 2), plain + 2, procedure + 5);
        return catalog_string(run, name);
    }
    char *demangled =
        g_str_has_prefix(plain, "_Z") ? __cxa_demangle(plain, NULL, NULL, NULL) : NULL;
    const char *name = demangled ? catalog_string(run, demangled) : NULL;
    free(demangled);
    return name;
}

static const char *text_of(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    return dwarf_formstring(dwarf_attr_integrate(die, attribute, &found));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    Dwarf_Word number = 0;
    return dwarf_formudata(dwarf_attr(die, attribute, &found), &number) == 0 ? number : 0;
}

/* Either of `die` and `symbol` may be NULL. */
static const char *function_name(const struct run *run, Dwarf_Die *die, const char *symbol)
{
    const char *name = die ? decode_symbol(run, text_of(die, DW_AT_linkage_name)) : NULL;
    if (name || (name = decode_symbol(run, symbol)))
        return name;
    name = die ? text_of(die, DW_AT_name) : NULL;
    return name || symbol ? catalog_string(run, name ? name : symbol) : NULL;
}

/* In a stripped file the nearest symbol may be another function's. */
static const char *symbol_at(Dwfl_Module *module, Dwarf_Addr address)
{
    GElf_Off offset = 0;
    GElf_Sym symbol;
    const char *name = dwfl_module_addrinfo(module, address, &offset, &symbol, NULL, NULL, NULL);
    return name && offset < symbol.st_size ? name : NULL;
}

/* Clang writes no index of addresses, so each unit may have to be asked. */
static Dwarf_Die *unit_at(Dwfl_Module *module, Dwarf_Addr address, Dwarf_Addr *bias)
{
    Dwarf_Die *unit = dwfl_module_addrdie(module, address, bias);
    if (unit && dwarf_haspc(unit, address - *bias) > 0)
        return unit;
    for (unit = NULL; (unit = dwfl_module_nextcu(module, unit, bias));)
        if (dwarf_haspc(unit, address - *bias) > 0)
            break;
    return unit;
}

/* The function that holds an address, and then those inlined there, the innermost last. */
struct scopes {
    Dwarf_Addr address;
    unsigned count;
    Dwarf_Die functions[MOST_INLINED];
};

/* dwarf_getscopes() would miss a function that is declared inside another, as Fortran's are. */
static int visit_function(Dwarf_Die *function, void *context)
{
    struct scopes *scopes = context;
    if (dwarf_haspc(function, scopes->address) <= 0)
        return DWARF_CB_OK;
    scopes->functions[scopes->count++] = *function;
    Dwarf_Die die;
    for (int end = dwarf_child(function, &die); !end && scopes->count < MOST_INLINED;) {
        bool inside = dwarf_haspc(&die, scopes->address) > 0;
        if (inside && dwarf_tag(&die) == DW_TAG_inlined_subroutine)
            scopes->functions[scopes->count++] = die;
        end = inside ? dwarf_child(&die, &die) : dwarf_siblingof(&die, &die);
    }
    return DWARF_CB_ABORT;
}

static void set_line(const struct run *run, struct location *at, Dwarf_Die *unit, const char *file,
                     int line)
{
    if (!file || line <= 0)
        return;
    const char *folder = g_path_is_absolute(file) ? NULL : text_of(unit, DW_AT_comp_dir);
    g_autofree char *path = g_build_filename(folder && *folder == '/' ? folder : "", file, NULL);
    at->file = catalog_string(run, path);
    at->line = line;
}

/* Appends the frames at an address, the innermost first. */
static void resolve(const struct run *run, Dwfl_Module *module, uint64_t return_address,
                    GArray *frames)
{
    Dwarf_Addr address = return_address - 1; /* within the call */
    Dwarf_Addr bias = 0;
    Dwarf_Die *unit = unit_at(module, address, &bias);
    struct scopes scopes = {.address = address - bias};
    struct location at = {0};
    Dwarf_Files *files = NULL;
    if (unit) {
        Dwarf_Line *line = dwarf_getsrc_die(unit, scopes.address);
        int number = 0;
        if (line && dwarf_lineno(line, &number) == 0)
            set_line(run, &at, unit, dwarf_linesrc(line, NULL, NULL), number);
        dwarf_getfuncs(unit, visit_function, &scopes, 0);
        dwarf_getsrcfiles(unit, &files, NULL);
    }
    while (scopes.count > 1) {
        Dwarf_Die *inlined = &scopes.functions[--scopes.count];
        at.function = function_name(run, inlined, NULL);
        g_array_append_val(frames, at);
        at = (struct location){0};
        set_line(run, &at, unit,
                 dwarf_filesrc(files, number_of(inlined, DW_AT_call_file), NULL, NULL),
                 (int)number_of(inlined, DW_AT_call_line));
    }
    at.function =
        function_name(run, scopes.count ? scopes.functions : NULL, symbol_at(module, address));
    g_array_append_val(frames, at);
}

static const char *label_of(const struct run *run, const struct site *site,
                            const struct location *at)
{
    g_autofree char *label = NULL;
    if (at->file || site->module) {
        g_autofree char *name = g_path_get_basename(at->file ? at->file : site->module->path);
        label = at->file ? g_strdup_printf("%s:%d", name, at->line)
                         : g_strdup_printf("%s+0x%" PRIx64, name, site->address);
    } else {
        label = g_strdup_printf("0x%" PRIx64, site->address);
    }
    return catalog_string(run, label);
}

/* Many stacks share an address, so each is resolved once. */
static GArray *frames_at(const struct run *run, struct symbols *symbols, const struct site *site)
{
    struct resolved_module *module = site->module ? &symbols->modules[site->module->id] : NULL;
    if (module && !module->frames) {
        module->binary = binary_open(run, site->module, symbols->places);
        module->frames =
            g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)g_array_unref);
    }
    GArray *frames = module ? g_hash_table_lookup(module->frames, &site->address) : NULL;
    if (frames)
        return g_array_ref(frames);
    frames = g_array_new(FALSE, TRUE, sizeof(struct location));
    if (module && module->binary.module)
        resolve(run, module->binary.module, site->address, frames);
    else
        g_array_set_size(frames, 1);
    for (guint i = 0; i < frames->len; i++) {
        struct location *at = &g_array_index(frames, struct location, i);
        at->label = label_of(run, site, at);
    }
    if (module)
        g_hash_table_insert(module->frames, (gpointer)&site->address, g_array_ref(frames));
    return frames;
}

/* What the tracer could not tell from the program: inlined C++ bindings, and linked-in wrappers. */
static bool is_mpi(const char *function)
{
    return function &&
           (g_str_has_prefix(function, "MPI::") ||
            (g_str_has_prefix(function, "MPI_") && g_str_has_suffix(function, "_Wrapper")));
}

/* It recurses at most MAX_CALLERS deep. */
static const struct location *locate(const struct run *run, struct symbols *symbols,
                                     const struct site *site)
{
    if (!site)
        return NULL;
    const struct location **known = &symbols->sites[site->id].location;
    if (*known)
        return *known;
    const struct location *inner = locate(run, symbols, site->caller);
    g_autoptr(GArray) frames = frames_at(run, symbols, site);
    struct location *block = g_new(struct location, frames->len);
    g_ptr_array_add(symbols->blocks, block);
    for (guint i = frames->len; i-- > 0;) {
        block[i] = g_array_index(frames, struct location, i);
        block[i].caller = inner;
        /* A frame of the bindings is better than none. */
        if (!is_mpi(block[i].function) || !inner)
            inner = &block[i];
    }
    return *known = inner;
}

const struct location *site_location(const struct run *run, const struct site *site)
{
    static const struct location unknown = {.label = "unknown"};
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

char **symbols_missing(const struct run *run)
{
    struct symbols *symbols = symbols_of(run);
    GPtrArray *lines = g_ptr_array_new();
    for (guint id = 0; id < symbols->module_count; id++) {
        const struct resolved_module *resolved = &symbols->modules[id];
        const struct module *module = run->modules->pdata[id];
        /* Without a build id a copy would seldom be accepted, so there is no advice to give. */
        if (resolved->frames && !resolved->binary.module &&
            (resolved->binary.changed || g_bytes_get_size(module->build_id)))
            g_ptr_array_add(lines,
                            g_strdup_printf("%s %s, so its sites are shown as offsets; "
                                            "--binaries FOLDER says where the one that ran is",
                                            module->path,
                                            resolved->binary.changed ? "has changed since the run"
                                                                     : "is gone"));
    }
    g_ptr_array_add(lines, NULL);
    return (char **)g_ptr_array_free(lines, FALSE);
}
