/* The dynamic tables of the program and of its libraries, as they lie in memory.
 *
 * Nothing here calls dlopen() or dlsym(), which would run the constructors of libraries that are
 * still being loaded, and which cannot see one that was loaded privately. */
#ifndef LOADER_OBJECT_H
#define LOADER_OBJECT_H

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

typedef ElfW(Sym) elf_symbol;

/* The pointers hold while the object stays loaded. */
struct object {
    const char *path; /* empty for the program */
    const char *soname;
    unsigned position; /* in the order of loading, in which the program is 0 */
    uintptr_t bias;
    const ElfW(Phdr) * segments;
    unsigned segment_count;
    const ElfW(Dyn) * dynamic;
    elf_symbol *symbols;
    const char *strings;
    const uint32_t *gnu_hash;
    const Elf_Symndx *sysv_hash;
};

/* Visits the objects in the order of loading until `visit` returns true, and then returns true.
 * `visit` must not load or unload a library. */
bool objects_visit(bool (*visit)(const struct object *object, void *context), void *context);
bool objects_visit_from(unsigned first, bool (*visit)(const struct object *object, void *context),
                        void *context);

unsigned objects_count(void);

/* Finds the position of the first object that was loaded since the last call with `seen`, which
 * starts at 0. False if there is none. If some have been unloaded again, a few count as new twice.
 */
bool objects_find_new(unsigned long long *seen, unsigned *first);

/* Each is false if there is no such object. The second finds the first that was loaded. */
bool object_at(const void *address, struct object *object);
bool object_defining(const char *name, struct object *object);

bool object_holds(const struct object *object, const void *address);
bool object_needs(const struct object *object, const char *soname);
bool object_has_note(const struct object *object, const char *owner);

/* For messages: the name of the object's file, without its folder. */
const char *object_name(const struct object *object);

/* A symbol's name with its hash, for a caller that looks for it in many objects. */
struct symbol_key {
    const char *name;
    uint32_t hash;
};
struct symbol_key symbol_key(const char *name);

/* The object's own definition of the name, or NULL. */
elf_symbol *object_symbol(const struct object *object, struct symbol_key key);
void *object_address(const struct object *object, const char *name);
void *symbol_address(const struct object *object, const elf_symbol *symbol);

/* Visits each word that the dynamic linker fills from a symbol, with the name of that symbol. The
 * word need not be aligned, and with lazy binding it may not have been filled yet. */
void object_visit_references(const struct object *object,
                             void (*visit)(const char *name, void *word, void *context),
                             void *context);

#endif
