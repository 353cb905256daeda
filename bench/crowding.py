"""Runs a job again if other work, which this machine may not show, has crowded its cores.

The judge is crowding.c, which knows nothing of the job or its result."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
CORES = [str(core) for core in sorted(os.sched_getaffinity(0))]
TRIES = 8
CROWDED_READING = 1.15  # times that of a free core
FREE_JOB, CROWDED_JOB = 0.1, 0.7  # shares of crowded readings


def pinned(cores: int) -> list[str]:
    return ["taskset", "-c", ",".join(CORES[:cores])]


class Watch:
    def __init__(self, build: Path):
        self.probe = build / "crowding"
        subprocess.run(["cc", "-O2", "-o", self.probe, Path(__file__).with_suffix(".c")],
                       check=True)
        self.jobs = self.repeats = self.never_free = 0
        self.free = float("inf")
        with self.watching(2):
            time.sleep(3)

    @contextmanager
    def watching(self, cores: int) -> Iterator[list[float]]:
        """Afterwards the list has, for each core, the share of the time that it was crowded."""
        shares: list[float] = []
        with ExitStack() as stack:
            files = [stack.enter_context(tempfile.TemporaryFile()) for _ in CORES[:cores]]
            with ExitStack() as probes:
                for core, file in zip(CORES, files):
                    probes.enter_context(subprocess.Popen(["taskset", "-c", core, self.probe],
                                                          stdin=subprocess.PIPE, stdout=file))
                yield shares
            for file in files:
                file.seek(0)
                readings = sorted(map(float, file))
                self.free = min(self.free, readings[len(readings) // 2])
                shares.append(sum(reading > CROWDED_READING * self.free for reading in readings)
                              / len(readings))

    def alone(self, cores: int, job: Callable[[], T], crowded: list[T] | None = None) -> T:
        """The result of the first try that had its cores to itself, or else of the least crowded.
        Those of the tries that were crowded for most of their time are added to `crowded`."""
        tries: dict[float, T] = {}
        self.jobs += 1
        for attempt in range(TRIES):
            self.repeats += attempt > 0
            with self.watching(cores) as shares:
                result = job()
            if max(shares) <= FREE_JOB:
                return result
            if crowded is not None and min(shares) >= CROWDED_JOB:
                crowded.append(result)
            tries[max(shares)] = result
        self.never_free += 1
        return tries[min(tries)]

    def __str__(self) -> str:
        return (f"{self.jobs} jobs took {self.repeats} more tries for a crowded core; "
                f"{self.never_free} never had a free one.")
