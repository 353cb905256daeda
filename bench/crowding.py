"""Runs a job again if other work, which this machine may not show, has crowded its cores.

The judge is crowding.c, which knows nothing of the job or its result."""

import os
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median_high
from typing import TypeVar

T = TypeVar("T")
CORES = [str(core) for core in sorted(os.sched_getaffinity(0))]
TRIES = 8
CROWDED_READING = 1.15  # times that of a free core
FREE_JOB, CROWDED_JOB = 0.1, 0.7  # shares of crowded readings


def pinned(cores: int) -> list[str]:
    return ["taskset", "-c", ",".join(CORES[:cores])]


def check_cores() -> None:
    """Open MPI binds ranks to the first cores that the system allows, whatever taskset says."""
    given = os.sched_getaffinity(0)
    os.sched_setaffinity(0, range(os.cpu_count() or 1))
    first = set(sorted(os.sched_getaffinity(0))[:2])
    os.sched_setaffinity(0, given)
    if len(first & given) < 2:
        sys.exit("mpitrace: benchmarks need the first two cores of the machine or its cpuset")


class Watch:
    def __init__(self, build: Path):
        check_cores()
        self.probe = build / "crowding"
        subprocess.run(["cc", "-O2", "-o", self.probe, Path(__file__).with_suffix(".c")],
                       check=True)
        self.tally: dict[str, Counter[str]] = defaultdict(Counter)
        self.free = float("inf")
        with self.watching(2):
            time.sleep(3)
        self.first_free = self.free

    @contextmanager
    def watching(self, cores: int) -> Iterator[list[float]]:
        """Afterwards the list has, for each core, the share of the time that it was crowded."""
        shares: list[float] = []
        with ExitStack() as stack:
            files = [stack.enter_context(tempfile.TemporaryFile()) for _ in CORES[:cores]]
            with ExitStack() as running:
                probes = [running.enter_context(subprocess.Popen(
                    ["taskset", "-c", core, self.probe], stdin=subprocess.PIPE, stdout=file))
                    for core, file in zip(CORES, files)]
                yield shares
            if any(probe.returncode for probe in probes):
                sys.exit(f"mpitrace: {self.probe} failed")
            for file in files:
                file.seek(0)
                readings = list(map(float, file))
                self.free = min(self.free, median_high(readings))
                shares.append(sum(reading > CROWDED_READING * self.free for reading in readings)
                              / len(readings))

    def alone(self, tool: str, cores: int, job: Callable[[], T],
              crowded: list[T] | None = None) -> T:
        """The result of the first try that had its cores to itself, or else of the least crowded.
        Those of the tries that were crowded for most of their time are added to `crowded`."""
        tries: dict[float, T] = {}
        self.tally[tool]["jobs"] += 1
        for _ in range(TRIES):
            self.tally[tool]["tries"] += 1
            with self.watching(cores) as shares:
                result = job()
            if max(shares) <= FREE_JOB:
                return result
            if crowded is not None and min(shares) >= CROWDED_JOB:
                crowded.append(result)
            tries[max(shares)] = result
        self.tally[tool]["never free"] += 1
        return tries[min(tries)]

    def on_one_and_two(self, tool: str, job: Callable[[int], T],
                       rounds: int) -> tuple[list[T], list[T]]:
        """The results of a job that is given one core and two, in turn."""
        pairs = [[self.alone(tool, cores, partial(job, cores)) for cores in (1, 2)]
                 for _ in range(rounds)]
        return [one for one, _ in pairs], [two for _, two in pairs]

    def __str__(self) -> str:
        lines = [f"A free core read {self.free:.2f} on the probe."]
        if self.first_free > CROWDED_READING * self.free:
            lines.append("The cores were crowded at the start, so early jobs were let through.")
        lines += [f"{tool}: {count['jobs']} jobs took {count['tries']} tries; "
                  f"{count['never free']} never had free cores."
                  for tool, count in self.tally.items()]
        return "\n".join(lines)
