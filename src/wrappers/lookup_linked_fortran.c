/* The Fortran half of lookup_linked.c: apart, so that a C program need not link the bindings. */
#include "wrappers/lookup.h"

#include <string.h>

#include "functions.h"

/* Only the addresses are wanted, so the declarations need not be the true ones. */
#define AS_DECLARATION(name) extern char address_of_##name[] __asm__(#name);
#define AS_ROW(name) {#name, address_of_##name},

#pragma GCC visibility push(default)
EACH_FORTRAN_SYMBOL(AS_DECLARATION)
#pragma GCC visibility pop

/* Brings the C entry points into a Fortran program too: its libraries may call them, and so do some
 * MPIs' bindings, which must not reach a second, preloaded tracer. */
extern __typeof__(MPI_Finalize) MPI_Finalize_C_Wrapper;
__attribute__((used)) static __typeof__(MPI_Finalize) *const c_entries = MPI_Finalize_C_Wrapper;

void *lookup_fortran(const char *name, const char *profiling_name)
{
    static const struct {
        const char *name;
        void *address;
    } symbols[] = {EACH_FORTRAN_SYMBOL(AS_ROW)};
    (void)name;
    for (size_t i = 0; i < sizeof symbols / sizeof *symbols; i++)
        if (strcmp(symbols[i].name, profiling_name) == 0)
            return symbols[i].address;
    return NULL;
}
