"""The list of the MPI's functions, as the wrappers and the raw format know them."""

from typing import Iterable

from body import wrap
from installed import Library
from table import Call

# Where MPIs keep the constants that Fortran passes by address; fortran.c asks for them.
SENTINELS = {"mpi_fortran_in_place_", "mpirinitf_", "MPI_F_STATUS_IGNORE", "MPI_F_STATUSES_IGNORE",
             "MPIR_F_MPI_IN_PLACE", "MPIR_F08_MPI_IN_PLACE", "MPIR_F08_MPI_STATUS_IGNORE_OBJ",
             "MPIR_F08_MPI_STATUSES_IGNORE_OBJ"}


def each(macro: str, names: Iterable[str]) -> str:
    return " \\\n    ".join([f"#define {macro}(X)", *(f"X({name})" for name in names)])


def header(calls: list[Call], fortran: Library, profiling_names: list[str]) -> str:
    pointers = "\n".join(
        wrap(f"{call.prototype.result} (*{call.name})({call.prototype.signature});", " " * 8)
        for call in calls)
    return f"""\
#ifndef FUNCTIONS_H
#define FUNCTIONS_H

#include "format/vocabulary.h"
#include "wrappers/mpi_api.h"

#define HAVE_FORTRAN {int(bool(fortran.symbols))}

{each("EACH_FUNCTION", (call.name for call in calls))}

{each("EACH_FORTRAN_SYMBOL", [*profiling_names, *sorted(SENTINELS & fortran.symbols)])}

#define AS_FUNCTION(name) FUNCTION_##name,
enum function {{
    EACH_FUNCTION(AS_FUNCTION)
    MPI_FUNCTION_COUNT
}};

/* In the tracer for OpenSHMEM, its functions follow MPI's. */
extern const struct function_info function_table[] __attribute__((visibility("hidden")));
extern const unsigned function_count __attribute__((visibility("hidden")));

/* What calls are forwarded to, and what the wrappers ask their own questions of. */
union real_functions {{
    struct {{
{pointers}
    }};
    void *all[MAX_FUNCTIONS];
}};
extern union real_functions real __attribute__((visibility("hidden")));

#endif
"""


def openshmem_header(calls: list[Call]) -> str:
    numbers = "\n".join(f"#define FUNCTION_{call.name} (MPI_FUNCTION_COUNT + {place})"
                        for place, call in enumerate(calls))
    return f'#include "functions.h"\n\n{numbers}\n'


def info(call: Call) -> str:
    row = call.row
    terms = f"FAMILY_{row.family}, SHAPE_{row.shape}, MODE_{call.mode}, VARIANT_{row.variant}"
    return wrap(f'{{"{call.prototype.name}", {terms.upper()}}},', "    ")


def source(calls: list[Call]) -> str:
    return "\n".join(['#include "functions.h"\n', "const struct function_info function_table[] = {",
                      *map(info, calls), "};", f"const unsigned function_count = {len(calls)};",
                      f'_Static_assert({len(calls)} <= MAX_FUNCTIONS, "each has a number");\n'])
