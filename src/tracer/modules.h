/* The program and the libraries that are loaded into it, by address. */
#ifndef TRACER_MODULES_H
#define TRACER_MODULES_H

#include <link.h>

#include "format/definitions.h"

struct module {
    const char *name; /* as the loader has it: empty for the program */
    uintptr_t bias;
    uintptr_t start, end; /* of the segment that holds the address */
    struct bytes build_id;
    const ElfW(Phdr) * segments;
    unsigned segment_count;
};

/* False if the address is in none. The pointers hold while the module stays loaded. */
bool module_at(uintptr_t address, struct module *module);

/* At most how many bytes the thread-local variables of all modules take in one thread. */
size_t modules_thread_local_size(void);

static inline bool module_holds(const struct module *module, uintptr_t address)
{
    return address >= module->start && address < module->end;
}

struct words {
    uintptr_t *start, *initialized, *end; /* the file gave values to those before `initialized` */
};

/* The module's variables. */
struct words module_data(const struct module *module);

/* Declares the module at `address` a part of MPI, or a layer on top of it. Not thread-safe. */
void modules_add_mpi(uintptr_t address);

enum caller {
    CALLER_PROGRAM,
    CALLER_MPI,
    CALLER_EITHER /* MPI or this library is linked into the program itself */
};

/* Who made the call that returns to `address`, given that it was made inside another MPI call. */
enum caller modules_caller(uintptr_t address);

/* Whether this return address is in the tracer, in MPI or in its bindings. Further out than a
 * stack's innermost frame, those in libc are hidden too, and the C++ bindings are not looked for:
 * that takes the lock of dlopen(). */
bool modules_hide(uintptr_t address, bool is_innermost);

#endif
