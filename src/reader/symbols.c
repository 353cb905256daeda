#include "reader/symbols.h"

#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "reader/catalog.h"
#include "reader/chunks.h"

#define DEBUG_FOLDER "/usr/lib/debug"

struct binary {
    bool tried;
    Dwfl *session;
    Dwfl_Module *module; /* NULL unless the file is the one that ran */
};

struct symbols {
    GMutex lock;
    struct location *locations; /* by site; the label is NULL until it is resolved */
    struct binary *binaries;    /* by module */
    guint binary_count;
};

void symbols_free(struct symbols *symbols)
{
    for (guint i = 0; i < symbols->binary_count; i++)
        dwfl_end(symbols->binaries[i].session);
    g_mutex_clear(&symbols->lock);
    g_free(symbols->binaries);
    g_free(symbols->locations);
    g_free(symbols);
}

/* Returns a descriptor of an ELF file with this build id, which may be empty, or else -1. */
static int open_build(const char *path, const void *build_id, size_t size)
{
    int fd = file_open(AT_FDCWD, path, NULL);
    if (fd < 0)
        return -1;
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    const void *found = NULL;
    bool same = elf_kind(elf) == ELF_K_ELF &&
                dwelf_elf_gnu_build_id(elf, &found) == (ssize_t)size &&
                (!size || memcmp(found, build_id, size) == 0);
    elf_end(elf);
    if (!same)
        close(fd);
    return same ? fd : -1;
}

/* Looks where debuggers do. libdw's own search would go on to ask servers. */
static int find_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                           const char *path, const char *link, GElf_Word crc, char **found)
{
    (void)data, (void)name, (void)base, (void)crc;
    const unsigned char *id = NULL;
    GElf_Addr address = 0;
    Dwarf_Addr bias = 0;
    int size = dwfl_module_build_id(module, &id, &address);
    /* Once it has the debug file, libdw asks here for the one that dwz shares, and finds that
     * by itself if it gets none. */
    dwfl_module_info(module, NULL, NULL, NULL, &bias, NULL, NULL, NULL);
    if (size <= 0 || bias != (Dwarf_Addr)-1)
        return -1;

    g_autoptr(GString) by_id = g_string_new(DEBUG_FOLDER "/.build-id/");
    for (int i = 0; i < size; i++)
        g_string_append_printf(by_id, i ? "%02x" : "%02x/", id[i]);
    g_autofree char *folder = g_path_get_dirname(path);
    g_auto(GStrv) places = g_new0(char *, 5);
    places[0] = g_strconcat(by_id->str, ".debug", NULL);
    if (link) {
        places[1] = g_build_filename(folder, link, NULL);
        places[2] = g_build_filename(folder, ".debug", link, NULL);
        places[3] = g_build_filename(DEBUG_FOLDER, folder, link, NULL);
    }
    for (char **place = places; *place; place++) {
        int fd = strcmp(*place, path) != 0 ? open_build(*place, id, size) : -1;
        if (fd >= 0) {
            *found = strdup(*place);
            return fd;
        }
    }
    return -1;
}

static void open_binary(const struct run *run, const struct module *module, struct binary *binary)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_debug_file,
                                             .section_address = dwfl_offline_section_address};
    binary->tried = true;
    elf_version(EV_CURRENT);
    size_t size = 0;
    const void *build_id = g_bytes_get_data(module->build_id, &size);
    int fd = open_build(module->path, build_id, size);
    if (fd < 0)
        return;
    /* Without a build id, only its age says that it has not been rebuilt. */
    struct stat status;
    const uint64_t second = 1000000000;
    if (size || (fstat(fd, &status) == 0 &&
                 (uint64_t)status.st_ctim.tv_sec * second + (uint64_t)status.st_ctim.tv_nsec <=
                     run->realtime))
        binary->session = dwfl_begin(&callbacks);
    if (binary->session) {
        binary->module = dwfl_report_elf(binary->session, module->path, module->path, fd, 0, true);
        dwfl_report_end(binary->session, NULL, NULL);
    }
    if (!binary->module)
        close(fd);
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

static void resolve(struct run *run, Dwfl_Module *module, uint64_t return_address,
                    struct location *location)
{
    Dwarf_Addr address = return_address - 1; /* within the call */
    Dwarf_Addr bias = 0;
    const char *function = dwfl_module_addrname(module, address);
    location->function = function ? catalog_string(run, function) : NULL;

    Dwarf_Die *unit = unit_at(module, address, &bias);
    Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, address - bias) : NULL;
    const char *file = line ? dwarf_linesrc(line, NULL, NULL) : NULL;
    if (file && dwarf_lineno(line, &location->line) == 0 && location->line > 0)
        location->file = catalog_string(run, file);
}

static const char *label_of(struct run *run, const struct site *site, const struct location *at)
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

static struct symbols *symbols_of(struct run *run)
{
    struct run_private *own = run->private_;
    g_mutex_lock(&own->lock);
    if (!own->symbols) {
        own->symbols = g_new0(struct symbols, 1);
        g_mutex_init(&own->symbols->lock);
        own->symbols->locations = g_new0(struct location, run->sites->len);
        own->symbols->binaries = g_new0(struct binary, run->modules->len);
        own->symbols->binary_count = run->modules->len;
    }
    g_mutex_unlock(&own->lock);
    return own->symbols;
}

const struct location *site_location(struct run *run, const struct site *site)
{
    static const struct location unknown = {.label = "unknown"};
    if (!site)
        return &unknown;
    struct symbols *symbols = symbols_of(run);
    struct location *location = &symbols->locations[site->id];
    g_mutex_lock(&symbols->lock);
    if (!location->label) {
        struct binary *binary = site->module ? &symbols->binaries[site->module->id] : NULL;
        if (binary && !binary->tried)
            open_binary(run, site->module, binary);
        if (binary && binary->module)
            resolve(run, binary->module, site->address, location);
        location->label = label_of(run, site, location);
    }
    g_mutex_unlock(&symbols->lock);
    return location;
}
