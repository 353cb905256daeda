#include "cli/calls.h"

#include <elfutils/libdwfl.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/preload.h"
#include "settings/selection.h"

#define WRAPPER_SUFFIX "_C_Wrapper"

static void free_name(gpointer function)
{
    g_free((char *)((struct function_info *)function)->name);
}

/* The dynamic symbols are enough, so no debug file is looked for. */
static int find_nothing(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                        const char *file, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)data, (void)name, (void)base;
    (void)file, (void)link, (void)checksum, (void)found;
    return -1;
}

/* From the tracer's symbols: loading it would load its MPI, which this machine may lack. */
static void add_wrapped_functions(GArray *functions, const char *build)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_nothing,
                                             .section_address = dwfl_offline_section_address};
    g_autofree char *library = g_build_filename(build, BUILD_TRACER, NULL);
    Dwfl *dwfl = dwfl_begin(&callbacks);
    Dwfl_Module *module = dwfl_report_offline(dwfl, "", library, -1);
    for (int i = 0, count = dwfl_module_getsymtab(module); i < count; i++) {
        GElf_Sym symbol;
        const char *name = dwfl_module_getsym(module, i, &symbol, NULL);
        if (!name || !g_str_has_suffix(name, WRAPPER_SUFFIX))
            continue;
        struct function_info function = {
            .name = g_strndup(name, strlen(name) - strlen(WRAPPER_SUFFIX))};
        g_array_append_val(functions, function);
    }
    dwfl_end(dwfl);
}

/* The tracer for OpenSHMEM is in a folder of its own. */
static void add_build(GArray *functions, const char *build)
{
    add_wrapped_functions(functions, build);
    g_autoptr(GDir) folder = g_dir_open(build, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(build, name, NULL);
        if (g_file_test(path, G_FILE_TEST_IS_DIR))
            add_wrapped_functions(functions, path);
    }
}

bool calls_check(const char *selection)
{
    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(struct function_info));
    g_array_set_clear_func(functions, free_name);
    struct builds builds = preload_builds();
    for (size_t i = 0; i < builds.count; i++)
        add_build(functions, builds.folders[i]);
    builds_free(&builds);
    g_autofree bool *left_out = g_new(bool, functions->len);
    char message[SELECTION_MESSAGE_SIZE];
    if (!functions->len || selection_apply(selection, (const void *)functions->data, functions->len,
                                           left_out, message))
        return true;
    cli_note("%s", message);
    return false;
}
