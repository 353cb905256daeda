/* Changes words of a loaded object, also in pages that are read-only. Only this process's copy of
 * a page changes. The caller must keep other threads from loading libraries meanwhile. */
#ifndef LOADER_PATCH_H
#define LOADER_PATCH_H

#include "loader/object.h"

/* Start one as `{.object = object}`. */
struct patch {
    const struct object *object;
    char *start; /* of the pages that have been made writable */
    size_t size;
    int protection; /* that they had before */
    int error;      /* the errno of a write that was refused */
};

/* Makes a reference of the object lead to `target`. */
void patch_reference(struct patch *patch, void *word, const void *target);

/* Makes every later lookup that finds this definition of the object's return `target`. */
void patch_symbol(struct patch *patch, elf_symbol *symbol, const void *target);

/* Gives the pages their protection back. Returns `error`. */
int patch_finish(struct patch *patch);

#endif
