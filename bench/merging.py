"""Merging to Paraver beside Extrae's merger, on traces of the same real job."""

import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from jobs import MPITRACE, OURS, Options, Pattern, Tool, output_of, scratch_folder, time_in
from tables import at_least, print_table, spread


def merge_seconds(tool: Tool, command: Sequence[str | Path], options: Options) -> float:
    with scratch_folder(options) as folder:
        time_in(folder, Pattern("irecv,isend,waitall", ranks=2), tool, options.calls // 4)
        begin = time.monotonic()
        output_of(["taskset", "-c", "0", *command], folder)
        return time.monotonic() - begin


def report(options: Options) -> None:
    if not options.extrae:
        print("\nWithout --extrae, merging to Paraver has nothing to be held against.")
        return
    (extrae,) = [peer for peer in options.peers if peer.name == "Extrae"]
    mpi2prv: list[str | Path] = [options.extrae / "bin/mpi2prv", "-f", "TRACE.mpits",
                                 "-o", "trace.prv"]
    ours, theirs = zip(*(
        (merge_seconds(OURS, [MPITRACE, "merge", "run", "--format", "paraver"], options),
         merge_seconds(extrae, mpi2prv, options)) for _ in range(min(options.rounds, 3))))
    print_table([["To Paraver, one core", "mpitrace merge, s", "mpi2prv, s", "Times as fast"],
                 [f"{options.calls // 2:,} calls on 2 ranks", spread(ours, 2), spread(theirs, 2),
                  at_least(median(theirs) / median(ours), 10)]])
