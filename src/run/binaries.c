#include "run/binaries.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "format/binaries.h"
#include "run/catalog.h"

#define DEBUG_FOLDER "/usr/lib/debug"

/* Returns a descriptor of an ELF file with this build id, which may be empty, or else -1. */
static int open_build(const char *path, struct bytes id)
{
    int fd = file_open(AT_FDCWD, path, NULL);
    if (fd < 0)
        return -1;
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    const void *found = NULL;
    bool same = elf_kind(elf) == ELF_K_ELF &&
                dwelf_elf_gnu_build_id(elf, &found) == (ssize_t)id.size &&
                (!id.size || memcmp(found, id.data, id.size) == 0);
    elf_end(elf);
    if (!same)
        close(fd);
    return same ? fd : -1;
}

static char *path_by_id(const char *folder, struct bytes id)
{
    GString *path = g_string_new(folder);
    g_string_append(path, "/.build-id/");
    for (size_t i = 0; i < id.size; i++)
        g_string_append_printf(path, i ? "%02x" : "%02x/", id.data[i]);
    return g_string_free(g_string_append(path, ".debug"), FALSE);
}

/* For /a/lib/x.so these are PLACE/a/lib/x.so, PLACE/lib/x.so and PLACE/x.so. */
static void add_moved(GPtrArray *paths, char **places, const char *path, struct bytes id)
{
    for (char **place = places; place && *place; place++) {
        for (const char *tail = path; tail; tail = *tail ? strchr(tail + 1, '/') : NULL)
            g_ptr_array_add(paths, g_build_filename(*place, tail, NULL));
        if (id.size) {
            g_ptr_array_add(paths, g_strdup(*place));
            g_ptr_array_add(paths, path_by_id(*place, id));
        }
    }
}

static bool has_checksum(int fd, GElf_Word checksum)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, FALSE, NULL);
    return file && crc32_z(0, (const Bytef *)g_mapped_file_get_contents(file),
                           g_mapped_file_get_length(file)) == checksum;
}

static bool has_symbols(int fd)
{
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    GElf_Shdr header = {0};
    for (Elf_Scn *section = NULL;
         header.sh_type != SHT_SYMTAB && (section = elf_nextscn(elf, section));)
        gelf_getshdr(section, &header);
    elf_end(elf);
    return header.sh_type == SHT_SYMTAB;
}

static bool has_lines(int fd)
{
    Dwarf *dwarf = dwarf_begin(fd, DWARF_C_READ);
    bool found = dwarf;
    dwarf_end(dwarf);
    return found;
}

/* Looks where debuggers do. libdw's own search would go on to ask servers. */
static int find_debug_file(Dwfl_Module *module, void **places, const char *recorded,
                           Dwarf_Addr base, const char *path, const char *link, GElf_Word checksum,
                           char **found)
{
    (void)base;
    /* Once it has the debug file, libdw asks here for the one that dwz shares, and finds that
     * by itself if it gets none. */
    Dwarf_Addr bias = 0;
    dwfl_module_info(module, NULL, NULL, NULL, &bias, NULL, NULL, NULL);
    if (bias != (Dwarf_Addr)-1)
        return -1;
    struct bytes id = {0};
    GElf_Addr address = 0;
    int size = dwfl_module_build_id(module, &id.data, &address);
    id.size = size > 0 ? (uint64_t)size : 0;

    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    const char *beside[] = {path, recorded};
    for (size_t i = 0; link && i < G_N_ELEMENTS(beside); i++) {
        g_autofree char *folder = g_path_get_dirname(beside[i]);
        g_autofree char *linked = g_build_filename(folder, link, NULL);
        g_ptr_array_add(paths, g_strdup(linked));
        g_ptr_array_add(paths, g_build_filename(folder, ".debug", link, NULL));
        g_ptr_array_add(paths, g_build_filename(DEBUG_FOLDER, linked, NULL));
        add_moved(paths, *places, linked, id);
    }
    add_moved(paths, *places, recorded, id);
    g_ptr_array_add(paths, path_by_id(DEBUG_FOLDER, id));
    g_ptr_array_add(paths, g_strdup(recorded));

    /* The debug file of a program that was compiled without -g still has its symbols. */
    for (int needs_lines = 1; needs_lines >= 0; needs_lines--) {
        for (guint i = 0; i < paths->len; i++) {
            int fd = strcmp(paths->pdata[i], path) != 0 ? open_build(paths->pdata[i], id) : -1;
            if (fd < 0)
                continue;
            if ((id.size || has_checksum(fd, checksum)) &&
                (needs_lines ? has_lines(fd) : has_symbols(fd))) {
                *found = strdup(paths->pdata[i]);
                return fd;
            }
            close(fd);
        }
    }
    return -1;
}

/* Without a build id, only its age says that a file has not been rebuilt. Moving one changes its
 * status, but not the time of its content. */
static bool predates(const struct run *run, int fd, bool moved)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return false;
    struct timespec time = moved ? status.st_mtim : status.st_ctim;
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec <= run->realtime;
}

static struct binary load(const char *recorded, const char *path, int fd, char **places)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_debug_file,
                                             .section_address = dwfl_offline_section_address};
    struct binary binary = {.session = dwfl_begin(&callbacks)};
    if (binary.session)
        binary.module = dwfl_report_elf(binary.session, recorded, path, fd, 0, true);
    if (!binary.module) {
        binary_close(&binary);
        close(fd);
        return binary;
    }
    void **data = NULL;
    dwfl_report_end(binary.session, NULL, NULL);
    dwfl_module_info(binary.module, &data, NULL, NULL, NULL, NULL, NULL, NULL);
    *data = places;
    if (dwfl_module_getdwarf(binary.module, &(Dwarf_Addr){0})) {
        binary.detail = DETAIL_SOURCE_LINES;
    } else {
        int symbols = dwfl_module_getsymtab(binary.module);
        binary.detail = 1 + (uint64_t)MAX(symbols, 0);
    }
    return binary;
}

static char *saved_path(const char *run, uint64_t key, const char *suffix)
{
    return g_strdup_printf("%s/" BINARIES_FOLDER "/%016" PRIx64 "%s", run, key, suffix);
}

static bool is_sound_copy(int fd, uint64_t key)
{
    uint64_t checksum = key;
    uint64_t stored = 0;
    off_t size = lseek(fd, 0, SEEK_END) - (off_t)sizeof stored;
    g_autofree void *block = g_malloc(COPY_BLOCK_SIZE);
    for (off_t done = 0; done < size; done += COPY_BLOCK_SIZE) {
        size_t length = (size_t)MIN(size - done, COPY_BLOCK_SIZE);
        if (!file_read(fd, block, length, (uint64_t)done))
            return false;
        checksum = hash_bytes(block, length, checksum);
    }
    return size > 0 && file_read(fd, &stored, sizeof stored, (uint64_t)size) &&
           GUINT64_FROM_LE(stored) == checksum;
}

struct search {
    const struct run *run;
    const struct module *module;
    char **places;
    struct binary best;
};

/* Returns -1 if the file is another binary, or if the search needs no more. */
static int open_candidate(const struct search *search, const char *path)
{
    return search->best.detail < DETAIL_SOURCE_LINES ? open_build(path, search->module->build_id)
                                                     : -1;
}

/* Takes over `fd`. */
static void take_if_better(struct search *search, const char *path, int fd)
{
    struct binary binary = load(search->module->path, path, fd, search->places);
    if (binary.detail > search->best.detail) {
        binary_close(&search->best);
        search->best = binary;
    } else {
        binary_close(&binary);
    }
}

static void consider(struct search *search, const char *path, bool moved)
{
    int fd = open_candidate(search, path);
    if (fd < 0)
        return;
    if (search->module->build_id.size || predates(search->run, fd, moved))
        take_if_better(search, path, fd);
    else
        close(fd);
}

static void consider_saved_in(struct search *search, const char *part, uint64_t key)
{
    g_autofree char *copy = saved_path(part, key, "");
    g_autofree char *link = saved_path(part, key, LINK_SUFFIX);
    int fd = open_candidate(search, copy);
    if (fd < 0)
        consider(search, link, true);
    else if (is_sound_copy(fd, key))
        take_if_better(search, copy, fd);
    else
        close(fd);
}

static void consider_saved(struct search *search, uint64_t key)
{
    FOR_EACH_ITEM (const struct raw, part, raw_parts(search->run->private_->raw))
        consider_saved_in(search, raw_path(part), key);
}

struct binary binary_open(const struct run *run, const GPtrArray *modules, char **places)
{
    elf_version(EV_CURRENT);
    struct search search = {.run = run, .module = modules->pdata[0], .places = places};
    struct bytes id = search.module->build_id;
    for (guint i = 0; i < modules->len && !search.best.module; i++) {
        search.module = modules->pdata[i];
        g_autoptr(GPtrArray) moved = g_ptr_array_new_with_free_func(g_free);
        add_moved(moved, places, search.module->path, id);
        for (guint k = 0; k < moved->len; k++)
            consider(&search, moved->pdata[k], true);
        consider(&search, search.module->path, false);
    }
    uint64_t key = search.module->key;
    consider_saved(&search, key);
    if (id.size) {
        consider_saved(&search, debug_file_key(key));
        g_autofree char *packaged = path_by_id(DEBUG_FOLDER, id);
        consider(&search, packaged, true);
    }
    return search.best;
}

void binary_close(struct binary *binary)
{
    g_clear_pointer(&binary->session, dwfl_end);
}

static void remove_saved(const struct run *run, uint64_t key)
{
    g_autofree char *copy = saved_path(run->path, key, "");
    g_autofree char *link = saved_path(run->path, key, LINK_SUFFIX);
    g_autofree char *folder = g_path_get_dirname(copy);
    unlink(link);
    if (unlink(copy) == 0)
        rmdir(folder); /* It stays while it holds another binary. */
}

void binary_remove_saved(const struct run *run, const struct module *module)
{
    remove_saved(run, module->key);
    remove_saved(run, debug_file_key(module->key));
}
