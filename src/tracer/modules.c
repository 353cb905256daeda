#include "tracer/modules.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <string.h>

#include "tracer/cache.h"
#include "tracer/python.h"

enum {
    MAX_MPI_MODULES = 32
};

static struct module mpi_modules[MAX_MPI_MODULES];
static unsigned mpi_module_count;

/* MPI::COMM_WORLD, if the program has it. */
extern char cxx_world __asm__("_ZN3MPI10COMM_WORLDE") __attribute__((weak, visibility("default")));

struct search {
    uintptr_t address;
    struct module *module;
};

static struct bytes build_id_in(const struct dl_phdr_info *info, const ElfW(Phdr) * notes)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers */
    const uint8_t *start = (const uint8_t *)(info->dlpi_addr + notes->p_vaddr);
    size_t pad = notes->p_align == 8 ? 7 : 3;
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= notes->p_memsz;) {
        const ElfW(Nhdr) *note = (const void *)(start + at);
        size_t content = (at + sizeof *note + note->n_namesz + pad) & ~pad;
        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 && !memcmp(note + 1, "GNU", 4))
            return (struct bytes){start + content, note->n_descsz};
        at = (content + note->n_descsz + pad) & ~pad;
    }
    return (struct bytes){0};
}

static int visit(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    const ElfW(Phdr) *end = info->dlpi_phdr + info->dlpi_phnum;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < end; segment++) {
        uintptr_t start = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type != PT_LOAD || search->address - start >= segment->p_memsz)
            continue;
        *search->module = (struct module){.name = info->dlpi_name,
                                          .bias = info->dlpi_addr,
                                          .start = start,
                                          .end = start + segment->p_memsz,
                                          .segments = info->dlpi_phdr,
                                          .segment_count = info->dlpi_phnum};
        for (const ElfW(Phdr) *notes = info->dlpi_phdr; notes < end; notes++)
            if (notes->p_type == PT_NOTE && !search->module->build_id.size)
                search->module->build_id = build_id_in(info, notes);
        return 1;
    }
    return 0;
}

bool module_at(uintptr_t address, struct module *module)
{
    return dl_iterate_phdr(visit, &(struct search){address, module});
}

static int add_thread_local_size(struct dl_phdr_info *info, size_t size, void *sum)
{
    (void)size;
    for (unsigned i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)sum += info->dlpi_phdr[i].p_memsz + 2 * info->dlpi_phdr[i].p_align;
    return 0;
}

size_t modules_thread_local_size(void)
{
    size_t sum = 0;
    dl_iterate_phdr(add_thread_local_size, &sum);
    return sum;
}

struct words module_data(const struct module *module)
{
    const ElfW(Phdr) *data = NULL;
    for (unsigned i = 0; i < module->segment_count; i++)
        if (module->segments[i].p_type == PT_LOAD && module->segments[i].p_flags & PF_W)
            data = &module->segments[i];
    if (!data)
        return (struct words){0};
    size_t skew = data->p_vaddr % sizeof(uintptr_t);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers */
    uintptr_t *start = (uintptr_t *)(module->bias + data->p_vaddr - skew);
    return (struct words){start, start + (data->p_filesz + skew) / sizeof *start,
                          start + (data->p_memsz + skew) / sizeof *start};
}

static bool was_added(uintptr_t address)
{
    for (unsigned i = 0; i < mpi_module_count; i++)
        if (module_holds(&mpi_modules[i], address))
            return true;
    return false;
}

void modules_add_mpi(uintptr_t address)
{
    if (mpi_module_count < MAX_MPI_MODULES && !was_added(address))
        mpi_module_count += module_at(address, &mpi_modules[mpi_module_count]);
}

/* Bindings and plug-ins, which define none of the functions that are forwarded to. */
static bool named_like_mpi(const char *path)
{
    static const char *const prefixes[] = {
        "libmpi.",    "libmpi_cxx", "libmpi_mpifh", "libmpi_usempi", "libmpi_java", "libmpich",
        "libmpifort", "libmpicxx",  "libmca_",      "libopen-pal",   "mca_"};
    const char *name = basename(path);
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

/* A callback that ends in an MPI call jumps there, and so leaves MPI's return address on the stack.
 * But MPI reaches a callback through a pointer, and its own functions by name. */
static bool called_by_name(const struct module *module, uintptr_t address)
{
    if (address - module->start < 6)
        return true;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): return addresses are kept as numbers */
    const uint8_t *after = (const uint8_t *)address;
    int32_t word;
    memcpy(&word, after - sizeof word, sizeof word);
#if defined(__x86_64__)
    return (after[-5] == 0xe8 && module_holds(module, address + (uintptr_t)word)) ||
           (after[-6] == 0xff && after[-5] == 0x15); /* call TARGET, or call *GOT(%rip) */
#elif defined(__aarch64__)
    return (uint32_t)word >> 26 == 0x25; /* BL */
#else
    return true;
#endif
}

static enum caller classify(uintptr_t address)
{
    struct module module;
    if (!module_at(address, &module))
        return CALLER_PROGRAM;
    /* What a wrapper has forwarded to, always through a pointer, may jump to another wrapper. */
    bool has_wrappers = module_holds(&module, (uintptr_t)classify);
    if (!module.name[0]) {
        bool forwarded = has_wrappers && !called_by_name(&module, address);
        return forwarded || was_added(address) ? CALLER_EITHER : CALLER_PROGRAM;
    }
    if (has_wrappers)
        return CALLER_MPI;
    bool in_mpi = was_added(address) || named_like_mpi(module.name);
    return in_mpi && called_by_name(&module, address) ? CALLER_MPI : CALLER_PROGRAM;
}

enum caller modules_caller(uintptr_t address)
{
    static struct cache known;
    uint64_t caller = cache_get(&known, address);
    if (!caller) {
        caller = 1 + classify(address);
        cache_put(&known, address, caller);
    }
    return (enum caller)(caller - 1);
}

/* The C++ bindings are mostly inline, so a program may hold copies of its own. */
static bool in_cxx_bindings(uintptr_t address)
{
    Dl_info found;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): return addresses are kept as numbers */
    if (!&cxx_world || !dladdr((void *)(address - 1), &found) || !found.dli_sname)
        return false;
    return !strncmp(found.dli_sname, "_ZN3MPI", 7) || !strncmp(found.dli_sname, "_ZNK3MPI", 8);
}

bool modules_hide(uintptr_t address, bool is_innermost)
{
    struct module module;
    if (!module_at(address, &module))
        return false;
    return python_learn_module(&module) ||
           (module.name[0] && (module_holds(&module, (uintptr_t)classify) || was_added(address) ||
                               named_like_mpi(module.name))) ||
           (is_innermost ? in_cxx_bindings(address) : !strcmp(basename(module.name), LIBC_SO));
}
