"""What stacks and samples cost together: against the installed mpitrace that --before names, or
else against this one with both turned off."""

import re
from collections.abc import Iterator
from dataclasses import replace
from statistics import median

import sampling
from calls import REGULAR
from features import given
from footprint import start_and_end
from jobs import (BENCH, BUILD, MPIRUN, OURS, UNTRACED, Options, Pattern, Tool, output_of,
                  scratch_folder, time_in)
from programs import lammps, nwchem, run
from tables import at_most, print_table

COUNTED_CALLS = 200_000
CALLGRIND = ("valgrind", "--tool=callgrind", "--toggle-collect=time_loop", "--log-file=/dev/null",
             "--callgrind-out-file=counts")


def baseline(options: Options) -> Tool:
    if not options.before:
        return given(sampling.UNSAMPLED, "MPITRACE_CALLERS=1")
    command = str(options.before / "bin/mpitrace")
    return replace(OURS, prefix=(command, *OURS.prefix[1:]), reader=command)


def instructions(pattern: Pattern, tool: Tool, options: Options) -> float:
    """Of one call, with MPI's own."""
    with scratch_folder(options) as folder:
        counted = replace(tool, prefix=(*tool.prefix, *CALLGRIND))
        calls = time_in(folder, pattern, counted, COUNTED_CALLS).calls
        return int(re.findall(r"(?m)^totals: (\d+)", (folder / "counts").read_text())[0]) / calls


def instruction_rows(options: Options) -> Iterator[list[str]]:
    yield ["Pattern", "Added instructions a call, before", "Now", "More, %"]
    for pattern in REGULAR:
        plain, before, now = (instructions(pattern, tool, options)
                              for tool in (UNTRACED, baseline(options), OURS))
        # Under Valgrind no loop is quick enough for its polls to be timed in batches.
        name = pattern.name + ", outside a batch" * ("failed" in pattern.name)
        yield [name, f"{before - plain:.1f}", f"{now - plain:.1f}",
               at_most(100 * (now - before) / (before - plain), 10)]


def stacks_share(depth: int, options: Options) -> float:
    """In percent of the run time."""
    def times(tool: Tool) -> list[int]:
        with scratch_folder(options) as folder:
            command = [*MPIRUN, "-n", "1", *tool.prefix, str(BUILD / "deep_calls"), str(depth)]
            return [int(word) for word in output_of(command, folder).split()]

    shares = []
    for _ in range(options.rounds):
        (in_calls, whole), (without, _) = times(OURS), times(given(OURS, "MPITRACE_CALLERS=1"))
        shares.append(100 * (in_calls - without) / whole)
    return median(shares)


def rows(options: Options) -> Iterator[list[str]]:
    yield ["Cost of stacks and samples", "Measured"]
    added = median(start_and_end(options) - start_and_end(options, baseline(options))
                   for _ in range(options.rounds))
    yield ["More in MPI_Init and MPI_Finalize, ms", at_most(added, 5)]
    output_of(["mpicc.openmpi", "-O2", BENCH / "deep_calls.c", "-o", "deep_calls"], BUILD)
    samples = sum(sampling.run_time(options))
    for depth in 3, 30:
        stacks = stacks_share(depth, options)
        yield [f"Run time, %: {stacks:.2f} for stacks {depth} deep, {samples:.2f} for samples",
               at_most(stacks + samples, 0.5)]
    for name, prepare, most in ("NWChem", nwchem, 0.5), ("LAMMPS", lammps, 2):
        before, now = (stored / calls for _, calls, stored in (
            run(prepare, tool, options, True) for tool in (baseline(options), OURS)))
        yield [f"More bytes a call than {before:.2f}, {name}", at_most(now - before, most)]


def report(options: Options) -> None:
    print_table(instruction_rows(options))
    print_table(rows(options))
