"""The time and the bytes that mpitrace adds to a put, an atomic and a quiet of OpenSHMEM."""

import json
import sys
from collections.abc import Iterator
from statistics import median

from jobs import (BENCH, BUILD, MPIRUN, OURS, Options, output_of, recorded, scratch_folder,
                  stored_bytes)
from tables import at_most, print_table, spread

TIMER = BUILD / "openshmem_calls"
CALLS = {"put": "shmem_long_put", "puts": "shmem_long_put",
         "atomic": "shmem_long_atomic_fetch_add", "quiet": "shmem_quiet"}
LAUNCHER = [*MPIRUN, "--mca", "osc", "^rdma", "-x", "UCX_TLS=self,sm", "--bind-to", "core",
            "-n", "1"]


def measure(name: str, options: Options) -> tuple[float, float, float, float]:
    """A call's untraced and added nanoseconds, the floor in the same job, and the call's bytes."""
    with scratch_folder(options) as folder:
        figures = json.loads(output_of([*LAUNCHER, *OURS.prefix, TIMER, name, str(options.calls)],
                                       folder))
        stored = stored_bytes(folder)
        if recorded(folder)[CALLS[name]]["count"] != figures["calls"]:
            sys.exit(f"mpitrace: the trace of {CALLS[name]} lacks some of its calls")
    return (figures["bare"], figures["traced"] - figures["bare"], figures["floor"],
            stored / figures["calls"])


def rows(options: Options) -> Iterator[list[str]]:
    yield ["Call", "Untraced ns", "Added ns", "Floor ns", "In floors", "Bytes"]
    for name, call in CALLS.items():
        bare, added, floor, stored = zip(*(measure(name, options) for _ in range(options.rounds)))
        yield [call + ", to 8 words in turn" * (name == "puts"), f"{median(bare):.1f}",
               spread(list(added)), f"{median(floor):.1f}",
               at_most(median(added) / median(floor), 1.5), at_most(median(stored), 6)]


def report(options: Options) -> None:
    output_of(["oshcc", "-O2", "-g", BENCH / "openshmem_calls.c", "-o", TIMER], BUILD)
    print("\nOpenSHMEM, by the thread's CPU time:")
    print_table(rows(options))
