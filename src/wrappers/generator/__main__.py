"""Writes the entry points of libmpitrace for one installed MPI."""

import argparse
import shlex
import sys
from pathlib import Path

import c_binding
import definitions
import entry_table
import fortran_binding
import installed
import openshmem
import table

WRAPPERS = Path(__file__).resolve().parent.parent


def openshmem_calls(mpicc: list[str], libraries: list[str]) -> list[table.Call]:
    exported = installed.openshmem_library(mpicc, libraries).symbols
    rows = table.read(WRAPPERS / "openshmem.txt")
    return [openshmem.describe(prototype, rows)
            for prototype in installed.openshmem_prototypes(mpicc)
            if "p" + prototype.name in exported]


def generate(mpicc: list[str], mpifc: list[str], openshmem_libraries: list[str],
             output: Path) -> None:
    exported = installed.c_library(mpicc).symbols
    rows = table.read(WRAPPERS / "calls.txt")
    calls = [table.describe(prototype, rows) for prototype in installed.prototypes(mpicc)
             if "P" + prototype.name in exported and table.is_traced(prototype)]
    fortran = installed.fortran_library(mpifc)
    entries = [entry for call in calls for entry in fortran_binding.entries(call, fortran.symbols)]
    files = {
        "functions.h": definitions.header(calls, fortran, [e.profiling_name for e in entries]),
        "functions.c": definitions.source(calls),
        "c_entries.c": c_binding.source(calls),
        "entry_points.c": entry_table.source(entry_table.rows(calls, entries)),
        "fortran_entries.c": fortran_binding.source(entries),
    }
    if openshmem_libraries:
        more = openshmem_calls(mpicc, openshmem_libraries)
        files |= {
            "openshmem_functions.h": definitions.openshmem_header(more),
            "openshmem_functions.c": definitions.source(calls + more),
            "openshmem_entries.c": c_binding.source(more, openshmem.INCLUDES),
            "openshmem_entry_points.c": entry_table.source(entry_table.rows(calls + more, entries)),
        }
    for name, text in files.items():
        (output / name).write_text(f"/* Generated from the installed headers. */\n{text}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="generator", description=__doc__)
    parser.add_argument("action", choices=["name", "soname", "generate"],
                        help="print the MPI's name or its library's, or write the sources")
    parser.add_argument("--mpicc", type=shlex.split, required=True)
    parser.add_argument("--mpifc", type=shlex.split, default=[], help="default: no Fortran")
    parser.add_argument("--openshmem", type=shlex.split, default=[], metavar="LIBS",
                        help="how to link the MPI's OpenSHMEM; soname then prints that one's")
    parser.add_argument("--output", type=Path, default=Path())
    options = parser.parse_args()
    try:
        if options.action == "name":
            print(installed.name(options.mpicc))
        elif options.action == "soname" and options.openshmem:
            print(installed.openshmem_library(options.mpicc, options.openshmem).soname)
        elif options.action == "soname":
            print(installed.c_library(options.mpicc).soname)
        else:
            generate(options.mpicc, options.mpifc, options.openshmem, options.output)
    except (installed.ProbeError, table.TableError) as error:
        sys.exit(f"generator: {error}")


main()
