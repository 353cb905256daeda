"""The table of all entry points, by which the loader finds them."""

from typing import NamedTuple, Optional

from fortran_binding import Entry
from table import Call


class Row(NamedTuple):
    name: str
    profiling_name: str
    alias_of: Optional[str] = None


def rows(calls: list[Call], fortran: list[Entry]) -> list[Row]:
    """In the order of strcmp()."""
    return sorted([
        *(Row(call.prototype.name, call.profiling_name) for call in calls),
        *(Row(entry.name, entry.profiling_name) for entry in fortran),
        *(Row(other, entry.profiling_name, entry.name)
          for entry in fortran for other in entry.other_names)])


def initializer(row: Row) -> str:
    alias_of = f'"{row.alias_of}"' if row.alias_of else "NULL"
    wrapper = f"address_of_{row.alias_of or row.name}"
    return f'    {{"{row.name}", "{row.profiling_name}", {alias_of}, {wrapper}}},'


def source(table: list[Row]) -> str:
    # Only the addresses are wanted, so the declarations need not be the true ones.
    declarations = [f'extern char address_of_{row.name}[] __asm__("{row.name}");'
                    for row in table if not row.alias_of]
    return "\n".join(['#include "wrappers/plugin.h"\n', *declarations,
                      "\nstatic const struct entry_point entry_points[] = {",
                      *map(initializer, table), "};\n", "DEFINE_PLUGIN(entry_points);\n"])
