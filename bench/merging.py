"""Merging the traces of real jobs: to OTF2, and to Paraver beside Extrae's merger."""

import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

from calls import REGULAR
from crowding import pinned
from jobs import MPITRACE, OURS, Options, Pattern, Tool, output_of, scratch_folder, time_in
from tables import at_least, median_ratio, print_table, spread


def seconds_on(cores: int, command: Sequence[str | Path], folder: Path) -> float:
    begin = time.monotonic()
    output_of([*pinned(cores), *command], folder)
    return time.monotonic() - begin


def otf2_rate(folder: Path, calls: int, cores: int) -> float:
    seconds = seconds_on(cores, [MPITRACE, "merge", "run"], folder)
    shutil.rmtree(folder / "run/otf2")
    return calls / seconds / 1e6


def otf2_rows(options: Options) -> Iterator[list[str]]:
    """Failed polls are left out: any number of them is one record."""
    yield ["To OTF2", "M calls a second, one core", "Median", "Two cores", "Against one"]
    for pattern in (pattern for pattern in REGULAR if "failed" not in pattern.name):
        with scratch_folder(options) as folder:
            calls = time_in(folder, replace(pattern, ranks=2), OURS, options.calls).calls
            one, two = options.watch.on_one_and_two(OURS.name, partial(otf2_rate, folder, calls),
                                                    options.rounds)
        yield [pattern.name, spread(one), at_least(median(one), 5), spread(two),
               at_least(median_ratio(two, one), 1.6)]


def paraver_seconds(command: Sequence[str | Path], folder: Path) -> float:
    """The output is removed, so that a further try has none to replace."""
    seconds = seconds_on(1, command, folder)
    for path in list(folder.rglob("trace.*")):
        path.unlink()
    return seconds


def merge_seconds(tool: Tool, command: Sequence[str | Path], options: Options) -> float:
    with scratch_folder(options) as folder:
        time_in(folder, Pattern("irecv,isend,waitall", ranks=2), tool, options.calls // 4)
        return options.watch.alone(tool.name, 1, partial(paraver_seconds, command, folder))


def report(options: Options) -> None:
    print_table(otf2_rows(options))
    if not options.extrae:
        print("\nWithout --extrae, merging to Paraver has nothing to be held against.")
        return
    (extrae,) = [peer for peer in options.peers if peer.name == "Extrae"]
    mpi2prv: list[str | Path] = [options.extrae / "bin/mpi2prv", "-f", "TRACE.mpits",
                                 "-o", "trace.prv"]
    ours, theirs = zip(*(
        (merge_seconds(OURS, [MPITRACE, "merge", "run", "--format", "paraver"], options),
         merge_seconds(extrae, mpi2prv, options)) for _ in range(options.rounds)))
    print_table([["To Paraver, one core", "mpitrace merge, s", "mpi2prv, s", "Times as fast"],
                 [f"{options.calls // 2:,} calls on 2 ranks", spread(ours, 2), spread(theirs, 2),
                  at_least(median_ratio(theirs, ours), 10)]])
