"""What tracing costs once: start and end, memory, and the stall of a write-out."""

import re
from collections.abc import Iterator
from dataclasses import replace
from statistics import median

from jobs import (MPITRACE, OURS, UNTRACED, Options, Pattern, Tool, measure, output_of, recorded,
                  scratch_folder, time_in)
from tables import at_most, print_table, spread

PUTS = Pattern("put,flush")


def start_and_end(options: Options, tool: Tool = OURS) -> float:
    """In ms. The tracer's own work lies outside the two calls as it records them."""
    with scratch_folder(options) as folder:
        sample = time_in(folder, PUTS, tool, 10000)
        calls = recorded(folder, tool)
        inside = sum(float(calls[name]["seconds"]) for name in ("MPI_Init_thread", "MPI_Finalize"))
        return 1e3 * (sample.init_finalize - inside)


def write_outs(options: Options) -> list[float]:
    """In microseconds."""
    with scratch_folder(options) as folder:
        time_in(folder, PUTS, OURS, options.calls)
        lines = output_of(["sh", "-c", '"$0" dump run --all | grep write_out', MPITRACE], folder)
        return [1e6 * float(time) for time in re.findall(r"(\S+) +write_out", lines)]


def added_memory(options: Options, pattern: Pattern, calls: int) -> float:
    """In MiB. The untraced program's does not grow, so a short job tells it."""
    traced = measure(pattern, OURS, replace(options, calls=calls), check=False)
    return (traced.kibibytes - measure(pattern, UNTRACED, options).kibibytes) / 1024


def rows(options: Options) -> Iterator[list[str]]:
    yield ["Cost", "Measured"]
    added = [start_and_end(options) for _ in range(options.rounds)]
    yield ["Added to MPI_Init and MPI_Finalize, ms", at_most(median(added), 10)]
    stalls = [stall for _ in range(options.rounds) for stall in write_outs(options)]
    yield [f"A write-out, µs, over {len(stalls)} of them", spread(stalls, 0)]
    for label, pattern, calls, threads in [
            ("10^6 calls", Pattern("flush_all"), 10**6, 1),
            ("10^9 calls", Pattern("flush_all"), 10**9, 1),
            ("10,000 requests", Pattern("10000_requests"), 10**6, 1),
            ("2 threads", Pattern("irecv,isend,waitall", way="threads"), 10**6, 2)]:
        yield [f"Added memory, MiB a thread, {label}",
               at_most(added_memory(options, pattern, calls) / threads, 4)]


def report(options: Options) -> None:
    print_table(rows(options))
