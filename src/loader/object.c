#include "loader/object.h"

#include <errno.h>
#include <string.h>

#if __ELF_NATIVE_CLASS == 64
#define RELOCATION_SYMBOL ELF64_R_SYM
#else
#define RELOCATION_SYMBOL ELF32_R_SYM
#endif

static void *pointer(uintptr_t address)
{
    return (void *)address; /* NOLINT(performance-no-int-to-ptr): ELF has addresses as numbers */
}

/* 0 if the object has no such entry. */
static uintptr_t dynamic_value(const struct object *object, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = object->dynamic; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* glibc adds the bias to these entries only where the dynamic section is writable. */
static void *dynamic_table(const struct object *object, ElfW(Sxword) tag)
{
    uintptr_t address = dynamic_value(object, tag);
    if (!address)
        return NULL;
    return pointer(object_holds(object, pointer(address)) ? address : object->bias + address);
}

struct visit {
    bool (*visit)(const struct object *object, void *context);
    void *context;
    unsigned first;      /* the position from which objects are visited */
    const void *address; /* objects that lie above it are passed over; or NULL */
    unsigned position;
};

/* This reads nothing of the object itself, which is slow in a process that has thousands. A bias is
 * negative if the object lies below the address that it was linked for. */
static bool is_passed_over(const struct visit *visit, const struct dl_phdr_info *info)
{
    return visit->position < visit->first || (visit->address && (intptr_t)info->dlpi_addr > 0 &&
                                              info->dlpi_addr > (uintptr_t)visit->address);
}

static int visit_object(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct visit *visit = context;
    if (is_passed_over(visit, info)) {
        visit->position++;
        return 0;
    }
    struct object object = {.path = info->dlpi_name,
                            .position = visit->position++,
                            .bias = info->dlpi_addr,
                            .segments = info->dlpi_phdr,
                            .segment_count = info->dlpi_phnum};
    for (unsigned i = 0; i < object.segment_count; i++)
        if (object.segments[i].p_type == PT_DYNAMIC)
            object.dynamic = pointer(object.bias + object.segments[i].p_vaddr);
    if (!object.dynamic)
        return 0;
    object.symbols = dynamic_table(&object, DT_SYMTAB);
    object.strings = dynamic_table(&object, DT_STRTAB);
    object.gnu_hash = dynamic_table(&object, DT_GNU_HASH);
    object.sysv_hash = object.gnu_hash ? NULL : dynamic_table(&object, DT_HASH);
    uintptr_t soname = dynamic_value(&object, DT_SONAME);
    object.soname = soname ? object.strings + soname : basename(object.path);
    return visit->visit(&object, visit->context);
}

bool objects_visit(bool (*visit)(const struct object *object, void *context), void *context)
{
    return objects_visit_from(0, visit, context);
}

bool objects_visit_from(unsigned first, bool (*visit)(const struct object *object, void *context),
                        void *context)
{
    return dl_iterate_phdr(visit_object,
                           &(struct visit){.visit = visit, .context = context, .first = first});
}

static int count_object(struct dl_phdr_info *info, size_t size, void *count)
{
    (void)info, (void)size;
    ++*(unsigned *)count;
    return 0;
}

unsigned objects_count(void)
{
    unsigned count = 0;
    dl_iterate_phdr(count_object, &count);
    return count;
}

static int read_additions(struct dl_phdr_info *info, size_t size, void *additions)
{
    (void)size;
    *(unsigned long long *)additions = info->dlpi_adds;
    return 1;
}

bool objects_find_new(unsigned long long *seen, unsigned *first)
{
    unsigned long long additions = 0;
    dl_iterate_phdr(read_additions, &additions);
    unsigned long long added = additions - *seen;
    if (!added)
        return false;
    *seen = additions;
    unsigned count = objects_count();
    *first = added < count ? count - (unsigned)added : 0;
    return true;
}

struct search {
    const void *address;
    struct symbol_key key;
    struct object *found;
};

static bool matches(const struct object *object, void *context)
{
    const struct search *search = context;
    if (search->key.name ? !object_symbol(object, search->key)
                         : !object_holds(object, search->address))
        return false;
    *search->found = *object;
    return true;
}

bool object_at(const void *address, struct object *object)
{
    struct search search = {.address = address, .found = object};
    return dl_iterate_phdr(
        visit_object, &(struct visit){.visit = matches, .context = &search, .address = address});
}

bool object_defining(const char *name, struct object *object)
{
    return objects_visit(matches, &(struct search){.key = symbol_key(name), .found = object});
}

bool object_holds(const struct object *object, const void *address)
{
    for (unsigned i = 0; i < object->segment_count; i++) {
        const ElfW(Phdr) *segment = &object->segments[i];
        if (segment->p_type == PT_LOAD &&
            (uintptr_t)address - (object->bias + segment->p_vaddr) < segment->p_memsz)
            return true;
    }
    return false;
}

bool object_needs(const struct object *object, const char *soname)
{
    for (const ElfW(Dyn) *entry = object->dynamic; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED &&
            strcmp(basename(object->strings + entry->d_un.d_val), soname) == 0)
            return true;
    return false;
}

bool object_has_note(const struct object *object, const char *owner)
{
    for (unsigned i = 0; i < object->segment_count; i++) {
        const ElfW(Phdr) *segment = &object->segments[i];
        const void *start = pointer(object->bias + segment->p_vaddr);
        if (segment->p_type == PT_NOTE && object_holds(object, start) &&
            memmem(start, segment->p_filesz, owner, strlen(owner) + 1))
            return true;
    }
    return false;
}

const char *object_name(const struct object *object)
{
    return object->position ? basename(object->path) : program_invocation_short_name;
}

struct symbol_key symbol_key(const char *name)
{
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    return (struct symbol_key){name, hash};
}

/* Like the dynamic linker, this passes over a symbol whose value is 0. */
static bool is_definition(const struct object *object, size_t index, const char *name)
{
    const elf_symbol *symbol = &object->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && symbol->st_value &&
           strcmp(object->strings + symbol->st_name, name) == 0;
}

/* The table is a header, a Bloom filter, the buckets, and the hash of each symbol. The lowest bit
 * of such a hash marks the last symbol of its bucket. */
static size_t find_by_gnu_hash(const struct object *object, struct symbol_key key)
{
    const uint32_t *header = object->gnu_hash;
    uint32_t bucket_count = header[0];
    uint32_t first_symbol = header[1];
    uint32_t filter_words = header[2];
    const ElfW(Addr) *filter = (const void *)(header + 4);
    const unsigned bits = __ELF_NATIVE_CLASS;
    if (!bucket_count || !(filter[key.hash / bits & (filter_words - 1)] >> key.hash % bits & 1))
        return STN_UNDEF;
    const uint32_t *buckets = (const void *)(filter + filter_words);
    const uint32_t *hashes = buckets + bucket_count;
    for (size_t index = buckets[key.hash % bucket_count]; index != STN_UNDEF; index++) {
        uint32_t hash = hashes[index - first_symbol];
        if ((hash | 1) == (key.hash | 1) && is_definition(object, index, key.name))
            return index;
        if (hash & 1)
            break;
    }
    return STN_UNDEF;
}

/* The table is two counts, the buckets, and for each symbol the next one in its bucket. */
static size_t find_by_sysv_hash(const struct object *object, const char *name)
{
    uint32_t hash = 0;
    for (const char *at = name; *at; at++) {
        hash = (hash << 4) + (unsigned char)*at;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    Elf_Symndx bucket_count = object->sysv_hash[0];
    const Elf_Symndx *buckets = object->sysv_hash + 2;
    size_t index = bucket_count ? buckets[hash % bucket_count] : STN_UNDEF;
    while (index != STN_UNDEF && !is_definition(object, index, name))
        index = buckets[bucket_count + index];
    return index;
}

elf_symbol *object_symbol(const struct object *object, struct symbol_key key)
{
    size_t index = object->gnu_hash    ? find_by_gnu_hash(object, key)
                   : object->sysv_hash ? find_by_sysv_hash(object, key.name)
                                       : STN_UNDEF;
    return index == STN_UNDEF ? NULL : &object->symbols[index];
}

void *symbol_address(const struct object *object, const elf_symbol *symbol)
{
    return symbol ? pointer(object->bias + symbol->st_value) : NULL;
}

void *object_address(const struct object *object, const char *name)
{
    return symbol_address(object, object_symbol(object, symbol_key(name)));
}

void object_visit_references(const struct object *object,
                             void (*visit)(const char *name, void *word, void *context),
                             void *context)
{
    bool calls_have_addends = dynamic_value(object, DT_PLTREL) == DT_RELA;
    /* A table starts with the relocations that name no symbol, which are most of a large one. */
    const struct {
        ElfW(Sxword) start, size;
        size_t entry_size, skipped;
    } tables[] = {
        {DT_RELA, DT_RELASZ, sizeof(ElfW(Rela)), dynamic_value(object, DT_RELACOUNT)},
        {DT_REL, DT_RELSZ, sizeof(ElfW(Rel)), dynamic_value(object, DT_RELCOUNT)},
        {DT_JMPREL, DT_PLTRELSZ, calls_have_addends ? sizeof(ElfW(Rela)) : sizeof(ElfW(Rel)), 0},
    };
    for (size_t t = 0; t < sizeof tables / sizeof *tables; t++) {
        const char *start = dynamic_table(object, tables[t].start);
        size_t count = start ? dynamic_value(object, tables[t].size) / tables[t].entry_size : 0;
        for (size_t i = tables[t].skipped; i < count; i++) {
            const ElfW(Rel) *relocation = (const void *)(start + i * tables[t].entry_size);
            size_t index = RELOCATION_SYMBOL(relocation->r_info);
            if (index != STN_UNDEF)
                visit(object->strings + object->symbols[index].st_name,
                      pointer(object->bias + relocation->r_offset), context);
        }
    }
}
