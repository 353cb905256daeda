/* Finds the function, file and line of many addresses in one pass over a binary's symbols and debug
 * information. */
#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#include "base/keyed.h"
#include "base/sorted.h"
#include "run/frames.h"

char *__cxa_demangle(const char *name, char *buffer, size_t *size, int *status);

enum {
    MOST_NESTED_SCOPES = 256
};

/* What the passes have found out about one address. */
struct query {
    Dwarf_Addr address; /* within the call, so 1 before the return address */
    const char *symbol; /* or NULL */
    GElf_Addr symbol_start;
    int symbol_strength;
    int offset;        /* as in struct frame */
    Dwarf_Die unit;    /* `addr` is NULL if no unit holds the address */
    const void *scope; /* the innermost entry so far that holds the address, by its `addr` */
    GArray *functions; /* Dwarf_Die: the function, and then those inlined there; or NULL */
};

struct queries {
    struct query *first, *end; /* sorted by address */
    Dwarf_Addr bias;           /* from the debug information's addresses to theirs */
    Dwarf_Die *unit;           /* the one that is being read */
};

static struct query *first_from(const struct queries *queries, Dwarf_Addr address)
{
    size_t count = (size_t)(queries->end - queries->first);
    return queries->first + sorted_search(queries->first, count, sizeof(struct query), address);
}

static int strength_of(const GElf_Sym *symbol)
{
    unsigned binding = GELF_ST_BIND(symbol->st_info);
    return binding == STB_LOCAL ? 1 : binding == STB_WEAK ? 2 : 3;
}

/* A symbol must span the address: in a stripped file the nearest may be another function's. Of
 * several, the one that starts last wins, and then the one with the strongest binding. */
static void find_symbols(Dwfl_Module *module, const struct queries *queries)
{
    int count = dwfl_module_getsymtab(module);
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr start = 0;
        const char *name = dwfl_module_getsym_info(module, i, &symbol, &start, NULL, NULL, NULL);
        if (!name || !*name || symbol.st_shndx == SHN_UNDEF ||
            GELF_ST_TYPE(symbol.st_info) == STT_TLS)
            continue;
        int strength = strength_of(&symbol);
        for (struct query *query = first_from(queries, start);
             query < queries->end && query->address - start < symbol.st_size; query++) {
            if (start > query->symbol_start ||
                (start == query->symbol_start && strength > query->symbol_strength)) {
                query->symbol = name;
                query->symbol_start = start;
                query->symbol_strength = strength;
            }
        }
    }
}

/* The index of the unwind tables lists where each function starts, also in a stripped file. Every
 * linker writes it in the one encoding that is read here. */
static void find_unnamed_functions(Dwfl_Module *module, const struct queries *queries)
{
    static const uint8_t usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                    DW_EH_PE_datarel | DW_EH_PE_sdata4};
    Elf *elf = dwfl_module_getelf(module, &(GElf_Addr){0});
    GElf_Phdr segment = {0};
    for (int i = 0; segment.p_type != PT_GNU_EH_FRAME; i++)
        if (!gelf_getphdr(elf, i, &segment))
            return;
    Elf_Data *index =
        elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz, ELF_T_WORD);
    if (!index || index->d_size < 3 * sizeof(int32_t) || memcmp(index->d_buf, usual, 4) != 0)
        return;
    const int32_t *pair = (const int32_t *)index->d_buf + 3;
    const int32_t *end = (const int32_t *)index->d_buf + index->d_size / sizeof(int32_t) - 1;
    GElf_Addr start = 0;
    for (struct query *query = queries->first; query < queries->end; query++) {
        for (; pair < end && segment.p_vaddr + *pair <= query->address; pair += 2)
            start = segment.p_vaddr + *pair;
        if (start && !query->symbol && query->address - start < INT_MAX)
            query->offset = (int)(query->address + 1 - start);
    }
}

static void enter_scope(struct query *query, Dwarf_Die *die)
{
    int tag = dwarf_tag(die);
    if (!query->scope)
        query->unit = *die;
    query->scope = die->addr;
    if (tag != DW_TAG_subprogram && tag != DW_TAG_inlined_subroutine)
        return;
    if (!query->functions)
        query->functions = g_array_new(FALSE, FALSE, sizeof *die);
    g_array_append_val(query->functions, *die);
}

/* Moves the addresses that `die` holds from the scope `outer` into it. False if there are none. */
static bool claim_addresses(const struct queries *queries, Dwarf_Die *die, const void *outer)
{
    bool any = false;
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
        /* Linkers put the code that they have discarded at 0 or 1, where it may overlap other. */
        if (start <= 1)
            continue;
        for (struct query *query = first_from(queries, start + queries->bias);
             query < queries->end && query->address < end + queries->bias; query++) {
            if (query->scope == outer) {
                enter_scope(query, die);
                any = true;
            }
        }
    }
    return any;
}

static void visit_scope(const struct queries *queries, Dwarf_Die *die, const void *outer, int depth)
{
    if (depth == MOST_NESTED_SCOPES || !claim_addresses(queries, die, outer))
        return;
    Dwarf_Die child;
    for (int end = dwarf_child(die, &child); !end; end = dwarf_siblingof(&child, &child))
        visit_scope(queries, &child, die->addr, depth + 1);
}

static int visit_function(Dwarf_Die *function, void *context)
{
    const struct queries *queries = context;
    visit_scope(queries, function, queries->unit->addr, 0);
    return DWARF_CB_OK;
}

/* Each unit is asked, since Clang writes no index of addresses. dwarf_getfuncs() also finds a
 * function that is declared inside another, as Fortran's are. */
static void find_scopes(Dwfl_Module *module, struct queries *queries)
{
    while ((queries->unit = dwfl_module_nextcu(module, queries->unit, &queries->bias)))
        if (claim_addresses(queries, queries->unit, NULL))
            dwarf_getfuncs(queries->unit, visit_function, queries, 0);
}

/* The name in the source for a symbol of C++, or of a Fortran module. NULL for any other. */
static char *decode_symbol(const char *symbol)
{
    if (!symbol)
        return NULL;
    g_autofree char *plain = g_strndup(symbol, strcspn(symbol, ".@")); /* without ".cold" */
    const char *procedure = strstr(plain, "_MOD_");
    if (procedure && g_str_has_prefix(plain, "__") && procedure > plain + 2)
        return g_strdup_printf("%.*s::%s", (int)(procedure - plain - 2), plain + 2, procedure + 5);
    return g_str_has_prefix(plain, "_Z") ? __cxa_demangle(plain, NULL, NULL, NULL) : NULL;
}

static const char *text_of(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    return die ? dwarf_formstring(dwarf_attr_integrate(die, attribute, &found)) : NULL;
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    Dwarf_Word number = 0;
    return dwarf_formudata(dwarf_attr(die, attribute, &found), &number) == 0 ? number : 0;
}

/* Either of `die` and `symbol` may be NULL. */
static char *function_name(Dwarf_Die *die, const char *symbol)
{
    char *decoded = decode_symbol(text_of(die, DW_AT_linkage_name));
    if (decoded || (decoded = decode_symbol(symbol)))
        return decoded;
    const char *name = text_of(die, DW_AT_name);
    return g_strdup(name ? name : symbol);
}

static char *source_path(Dwarf_Die *unit, const char *file)
{
    const char *folder = g_path_is_absolute(file) ? NULL : text_of(unit, DW_AT_comp_dir);
    return g_build_filename(folder && *folder == '/' ? folder : "", file, NULL);
}

/* The line table gives the innermost frame's line, and each inlined function that of its caller. */
static void add_frames(struct frame_table *table, struct query *query, Dwarf_Addr bias)
{
    const char *file = NULL;
    int line = 0;
    Dwarf_Files *files = NULL;
    if (query->unit.addr) {
        Dwarf_Line *row = dwarf_getsrc_die(&query->unit, query->address - bias);
        if (row && dwarf_lineno(row, &line) == 0)
            file = dwarf_linesrc(row, NULL, NULL);
        dwarf_getsrcfiles(&query->unit, &files, NULL);
    }
    for (guint depth = query->functions ? query->functions->len : 1; depth-- > 0;) {
        Dwarf_Die *die =
            query->functions ? &g_array_index(query->functions, Dwarf_Die, depth) : NULL;
        g_autofree char *function = function_name(die, depth ? NULL : query->symbol);
        g_autofree char *path = file && line > 0 ? source_path(&query->unit, file) : NULL;
        frame_table_add(table, (struct frame){query->address + 1, function, path, path ? line : 0,
                                              query->offset});
        if (depth) {
            file = dwarf_filesrc(files, number_of(die, DW_AT_call_file), NULL, NULL);
            line = (int)number_of(die, DW_AT_call_line);
        }
    }
}

static void add_code(struct frame_table *table, const struct binary *binary, GArray *list)
{
    struct queries queries = {.first = &g_array_index(list, struct query, 0),
                              .end = &g_array_index(list, struct query, list->len)};
    find_symbols(binary->module, &queries);
    find_unnamed_functions(binary->module, &queries);
    find_scopes(binary->module, &queries);
    for (struct query *query = queries.first; query < queries.end; query++) {
        add_frames(table, query, queries.bias);
        g_clear_pointer(&query->functions, g_array_unref);
    }
}

struct variable {
    uint64_t start, end; /* first, for sorting */
    const char *symbol;
};

/* A compiler tells the static variables of functions apart by a suffix, as in "count.0". */
static char *variable_name(const char *symbol)
{
    char *decoded = decode_symbol(symbol);
    return decoded ? decoded : g_strndup(symbol, 1 + strcspn(symbol + 1, ".@"));
}

static void add_variables(struct frame_table *table, Dwfl_Module *module)
{
    g_autoptr(GArray) variables = g_array_new(FALSE, FALSE, sizeof(struct variable));
    for (int i = 1, count = dwfl_module_getsymtab(module); i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr start = 0;
        const char *name = dwfl_module_getsym_info(module, i, &symbol, &start, NULL, NULL, NULL);
        if (name && *name && symbol.st_shndx != SHN_UNDEF && symbol.st_size &&
            GELF_ST_TYPE(symbol.st_info) == STT_OBJECT &&
            (start | symbol.st_size) < FRAMES_OF_VARIABLES / 2)
            g_array_append_vals(variables, &(struct variable){start, start + symbol.st_size, name},
                                1);
    }
    g_array_sort(variables, sorted_compare);
    frame_table_add(table, (struct frame){.address = FRAMES_OF_VARIABLES});
    uint64_t reached = 0;
    FOR_EACH (const struct variable, variable, variables) {
        if (variable->start < reached)
            continue;
        g_autofree char *name = variable_name(variable->symbol);
        frame_table_add(table, (struct frame){.address = FRAMES_OF_VARIABLES + variable->start,
                                              .function = name});
        frame_table_add(table, (struct frame){.address = FRAMES_OF_VARIABLES + variable->end});
        reached = variable->end;
    }
}

struct frame_table *frame_table_resolve(const struct binary *binary, GArray *return_addresses)
{
    struct frame_table *table = frame_table_new(binary->detail);
    g_array_sort(return_addresses, sorted_compare);
    g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(struct query));
    bool wants_variables = false;
    for (guint i = 0; i < return_addresses->len; i++) {
        uint64_t address = g_array_index(return_addresses, uint64_t, i);
        wants_variables = address >= FRAMES_OF_VARIABLES;
        if (wants_variables)
            break;
        if (i && address == g_array_index(return_addresses, uint64_t, i - 1))
            continue;
        if (address)
            g_array_append_vals(list, &(struct query){.address = address - 1}, 1);
        else
            frame_table_add(table, (struct frame){0});
    }
    if (list->len)
        add_code(table, binary, list);
    if (wants_variables)
        add_variables(table, binary->module);
    return table;
}
