#include "loader/patch.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int protection_of(const ElfW(Phdr) * segment)
{
    if (segment->p_type == PT_GNU_RELRO)
        return PROT_READ;
    return (segment->p_flags & PF_R ? PROT_READ : 0) | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
           (segment->p_flags & PF_X ? PROT_EXEC : 0);
}

/* Opens the whole segment, since writes come by the hundred. False if the system refuses. */
static bool make_writable(struct patch *patch, char *word)
{
    if ((uintptr_t)word - (uintptr_t)patch->start < patch->size)
        return true;
    patch_finish(patch);
    const struct object *object = patch->object;
    uintptr_t in_page = (uintptr_t)getpagesize() - 1;
    for (unsigned i = 0; i < object->segment_count; i++) {
        const ElfW(Phdr) *segment = &object->segments[i];
        uintptr_t start = object->bias + segment->p_vaddr;
        uintptr_t end = start + segment->p_memsz;
        /* The dynamic linker protects only the whole pages of a RELRO segment. */
        if (segment->p_type == PT_GNU_RELRO)
            end &= ~in_page;
        else if (segment->p_type != PT_LOAD || segment->p_flags & PF_W)
            continue;
        if ((uintptr_t)word < start || (uintptr_t)word >= end)
            continue;
        start &= ~in_page;
        char *pages = word - ((uintptr_t)word - start);
        if (mprotect(pages, end - start, protection_of(segment) | PROT_WRITE) != 0) {
            patch->error = errno;
            return false;
        }
        *patch = (struct patch){object, pages, end - start, protection_of(segment), patch->error};
        break;
    }
    return true;
}

void patch_reference(struct patch *patch, void *word, const void *target)
{
    if (make_writable(patch, word))
        memcpy(word, (const void *)&target, sizeof target);
}

/* A symbol's value is an offset from its object, and the sum may wrap around. */
void patch_symbol(struct patch *patch, elf_symbol *symbol, const void *target)
{
    if (make_writable(patch, (char *)&symbol->st_value))
        symbol->st_value = (uintptr_t)target - patch->object->bias;
}

int patch_finish(struct patch *patch)
{
    if (patch->size)
        mprotect(patch->start, patch->size, patch->protection);
    patch->size = 0;
    return patch->error;
}
