"""Measures what merging large runs costs. Run `scripts/build openmpi` first.

The runs are synthetic. The largest output takes about 50 GB, and each is deleted at once. The
parts `speed` and `growth` report wall-clock time, and so need a quiet machine. Exits with 1 if a
limit is missed."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from crowding import Watch, pinned
from jobs import BUILD, MPIRUN
from tables import median_ratio, spread

BIN = BUILD / "prefix" / "bin"
FORMATS = ["otf2", "paraver", "perfetto"]
BAD_CLOCKS = {"drift": 50e-6, "wander": 20e-6, "skew": 3}
GROWTH_ROUNDS = 7
SPEED_ROUNDS = 5
MOST_GROWTH = 12

Command = Callable[[Path], Sequence[str | Path]]  # for a place to write to


@dataclass(frozen=True)
class Cost:
    wall: float
    user: float
    system: float
    mebibytes: float  # the peak of the largest process
    written: int

    @property
    def cpu(self) -> float:
        return self.user + self.system

    def __str__(self) -> str:
        return (f"{self.cpu:7.2f} CPU s ({self.system:6.2f} system) {self.mebibytes:5.0f} MiB, "
                f"wrote {self.written / 1e6:6.0f} MB")


@dataclass
class Bench:
    folder: Path
    missed: bool = False

    @contextmanager
    def run(self, pattern: str, **options: float) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            path = Path(folder) / "run"
            subprocess.run([BUILD / "tests/synthetic/write-run", pattern, path,
                            *(f"--{name}={value}" for name, value in options.items())], check=True)
            yield path

    def measure(self, command: Command, times: int = 1) -> Cost:
        """Of all the times together. Each has a new output, and those are deleted at the end."""
        peaks = self.folder / "peaks"
        with tempfile.TemporaryDirectory(dir=self.folder) as outputs:
            before, begin = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
            for number in range(times):
                with open(Path(outputs) / f"{number}.stdout", "wb") as printed:
                    done = subprocess.run(
                        ["time", "-f", "%M", "-ao", peaks, "prlimit", "--nofile=1024",
                         *command(Path(outputs) / str(number))],
                        stdout=printed, stderr=subprocess.PIPE, text=True, check=False)
                if done.returncode:
                    sys.exit(done.stderr)
            wall, after = time.monotonic() - begin, resource.getrusage(resource.RUSAGE_CHILDREN)
            written = sum(path.stat().st_size for path in Path(outputs).rglob("*"))
        peak = max(map(int, peaks.read_text().split()))
        peaks.unlink()
        return Cost(wall, after.ru_utime - before.ru_utime, after.ru_stime - before.ru_stime,
                    peak / 1024, written)

    def report(self, label: str, text: object, within: bool = True) -> None:
        self.missed |= not within
        print(f"{label:50} {text}{'' if within else '  MISSED'}", flush=True)


def merge(run: Path, form: str, before: Sequence[str] = ()) -> Command:
    return lambda output: [*before, BIN / "mpitrace", "merge", run, "--format", form, "-o", output]


def within_memory(bench: Bench, ranks: int, calls: int, most_mebibytes: int) -> None:
    for pattern in "ring", "one-epoch":
        with bench.run(pattern, ranks=ranks, calls=calls) as run:
            for form in FORMATS:
                cost = bench.measure(merge(run, form))
                bench.report(f"{pattern}, {ranks:,} x {calls:,}, {form}", cost,
                             cost.mebibytes < most_mebibytes)


def many_ranks(bench: Bench) -> None:
    within_memory(bench, 16384, 600, 2048)


def many_calls(bench: Bench) -> None:
    within_memory(bench, 4, 25 * 10**6, 256)


def many_hosts(bench: Bench) -> None:
    with bench.run("everywhere", ranks=4, hosts=4, calls=25 * 10**6, step=2000,
                   gap=48 * 3600 * 10**9 // (25 * 10**6), **BAD_CLOCKS) as run:
        cost = bench.measure(merge(run, "otf2"))
        bench.report("100 M calls in 48 hours, 4 on 4", cost, cost.mebibytes < 256)
    for pattern, ranks, calls in ("ring", 4, 10**6), ("chain", 1000, 4000), (
            "collectives", 1000, 4000):
        for hosts in 1, ranks:
            with bench.run(pattern, ranks=ranks, hosts=hosts, calls=calls, step=20000,
                           gap=3600 * 10**9 // calls, **BAD_CLOCKS) as run:
                bench.report(f"4 M calls, {pattern}, {ranks} on {hosts}",
                             bench.measure(merge(run, "otf2")))


GROWTH: list[tuple[str, str, dict[str, float], list[str]]] = [
    ("calls", "rma", {"ranks": 4, "calls": 150000}, ["calls"]),
    ("ranks in a ring", "ring", {"ranks": 1000, "calls": 300}, ["ranks"]),
    ("ranks that put everywhere", "everywhere", {"ranks": 1000, "calls": 300}, ["ranks"]),
    ("ranks and hosts", "collectives", {"ranks": 1024, "hosts": 16, "calls": 300} | BAD_CLOCKS,
     ["ranks", "hosts"]),
    ("hosts in a chain", "chain", {"ranks": 100, "hosts": 100, "calls": 1000, "step": 20000,
                                   "gap": 3600 * 10**6} | BAD_CLOCKS, ["ranks", "hosts"]),
    ("hours on 16 hosts", "chain", {"ranks": 16, "hosts": 16, "calls": 40000, "step": 20000,
                                    "gap": 90 * 10**6} | BAD_CLOCKS, ["calls"]),
    ("hours with quick collectives", "collectives", {"ranks": 100, "hosts": 100, "calls": 3000,
     "step": 2000, "gap": 1200 * 10**6} | BAD_CLOCKS, ["calls"]),
    ("communicators", "comms", {"ranks": 4, "calls": 60000}, ["calls"]),
    ("windows", "windows", {"ranks": 4, "calls": 90000}, ["calls"])]


def ratios_of_sizes(bench: Bench, small: Command, large: Command) -> dict[str, list[float]]:
    """Ten small jobs take turns with a large one. Both then last as long, and fill as much of the
    page cache. That matters in a virtual machine that gives idle memory back to its host: a small
    job that reuses its last output's pages can write several times as cheaply."""
    rounds = [(bench.measure(small, 10), bench.measure(large)) for _ in range(GROWTH_ROUNDS)]
    return {clock: [10 * getattr(one, clock) / getattr(ten, clock) for ten, one in rounds]
            for clock in ("cpu", "user", "wall")}


def growth(bench: Bench) -> None:
    for what, pattern, size, grown in GROWTH:
        with (bench.run(pattern, **size) as small,
              bench.run(pattern, **size | {name: 10 * size[name] for name in grown}) as large):
            for form in FORMATS:
                ratios = ratios_of_sizes(bench, merge(small, form), merge(large, form))
                bench.report(f"10 times the {what}, {form}",
                             ", ".join(f"{name} {spread(each)}" for name, each in ratios.items()),
                             all(median(each) <= MOST_GROWTH for each in ratios.values()))


def speed(bench: Bench) -> None:
    calls = 12 * 10**6
    watch = Watch(BUILD)

    def on_cores(run: Path, form: str, count: int) -> Cost:
        if form in FORMATS:
            return bench.measure(merge(run, form, pinned(count)))
        job = [*pinned(count), *MPIRUN, "--oversubscribe", "--bind-to", "none", "-n", str(count)]
        return bench.measure(lambda output: [*job, BIN / form, run, "-o", output])

    with bench.run("ring", ranks=8, calls=calls // 8) as run:
        for form in *FORMATS, "mpitrace-merge":
            costs = watch.on_one_and_two(form, partial(on_cores, run, form), SPEED_ROUNDS)
            one, two = ([calls / cost.wall / 1e6 for cost in each] for each in costs)
            bench.report(form, f"{spread(one)} M calls a second on one core, {spread(two)} on two: "
                         f"{median_ratio(two, one):.2f} times")
    print(watch)


PARTS: dict[str, Callable[[Bench], None]] = {
    "speed": speed, "ranks": many_ranks, "calls": many_calls, "hosts": many_hosts, "growth": growth}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; default all")
    parser.add_argument("--folder", help="where runs and outputs go (default: $TMPDIR)")
    options = parser.parse_args()
    for name in set(options.parts) - set(PARTS):
        parser.error(f"no part is called '{name}'")
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        bench = Bench(Path(folder))
        for name in options.parts or PARTS:
            PARTS[name](bench)
    return int(bench.missed)


if __name__ == "__main__":
    sys.exit(main())
