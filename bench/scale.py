"""Measures what merging and analysing large runs costs. Run `scripts/build openmpi` first.

The runs are synthetic. The largest output takes about 25 GB, and each is deleted at once. Only the
part `speed` reports wall-clock time, and so needs a quiet machine. Exits with 1 if a limit is
missed."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build" / "openmpi"
BIN = BUILD / "prefix" / "bin"
FORMATS = ["otf2", "paraver", "perfetto"]
MPIRUN = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--timeout", "3600",
          "--mca", "pml", "ob1", "--mca", "btl", "self,vader"]
BAD_CLOCKS = {"drift": 50e-6, "wander": 20e-6, "skew": 3}
MOST_GROWTH = 12
LEAST_ANALYSIS_RATE = 3e6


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
        path = self.folder / "run"
        subprocess.run([BUILD / "tests/synthetic/write-run", pattern, path,
                        *(f"--{name}={value}" for name, value in options.items())], check=True)
        try:
            yield path
        finally:
            shutil.rmtree(path)

    def measure(self, command: Sequence[str | Path], prints: bool = False) -> Cost:
        output, figures = self.folder / "output", self.folder / "figures"
        done = subprocess.run(["time", "-f", "%e %U %S %M", "-o", figures, "prlimit",
                               "--nofile=1024", *command, *(() if prints else ("-o", str(output)))],
                              capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(done.stderr)
        written = len(done.stdout) if prints else sum(
            path.stat().st_size for path in output.rglob("*"))
        shutil.rmtree(output, ignore_errors=prints)
        wall, user, system, kibibytes = map(float, figures.read_text().split())
        return Cost(wall, user, system, kibibytes / 1024, written)

    def merge(self, run: Path, form: str, before: Sequence[str] = ()) -> Cost:
        return self.measure([*before, BIN / "mpitrace", "merge", run, "--format", form])

    def report(self, label: str, text: object, within: bool = True) -> None:
        self.missed |= not within
        print(f"{label:40} {text}{'' if within else '  MISSED'}", flush=True)


def many_ranks(bench: Bench) -> None:
    with bench.run("ring", ranks=16384, calls=600) as run:
        for form in FORMATS:
            cost = bench.merge(run, form)
            bench.report(f"16,384 ranks, 10 M calls, {form}", cost, cost.mebibytes < 2048)


def many_calls(bench: Bench) -> None:
    with bench.run("ring", ranks=4, calls=25 * 10**6) as run:
        for form in FORMATS:
            cost = bench.merge(run, form)
            bench.report(f"4 ranks, 100 M calls, {form}", cost, cost.mebibytes < 256)


def many_hosts(bench: Bench) -> None:
    for pattern, ranks, calls in ("ring", 4, 10**6), ("chain", 1000, 4000), (
            "collectives", 1000, 4000):
        for hosts in 1, ranks:
            with bench.run(pattern, ranks=ranks, hosts=hosts, calls=calls, step=20000,
                           gap=3600 * 10**9 // calls, **BAD_CLOCKS) as run:
                bench.report(f"4 M calls, {pattern}, {ranks} on {hosts}", bench.merge(run, "otf2"))


def growth(bench: Bench) -> None:
    """The small size is measured three times, as its figure is the more uncertain."""
    for what, pattern, grown, small in [
            ("calls", "rma", "calls", {"ranks": 4, "calls": 150000}),
            ("ranks", "ring", "ranks", {"ranks": 1000, "calls": 300}),
            ("communicators", "comms", "calls", {"ranks": 4, "calls": 60000}),
            ("windows", "windows", "calls", {"ranks": 4, "calls": 90000})]:
        with bench.run(pattern, **small) as run:
            before = {form: sum(bench.merge(run, form).cpu for _ in range(3)) / 3
                      for form in FORMATS}
        with bench.run(pattern, **small | {grown: 10 * small[grown]}) as run:
            for form in FORMATS:
                cost = bench.merge(run, form)
                ratio = cost.cpu / before[form]
                bench.report(f"10 times the {what}, {form}", f"{cost}, {ratio:4.1f} times the CPU",
                             ratio <= MOST_GROWTH)


def speed(bench: Bench) -> None:
    calls = 12 * 10**6
    cores = [str(core) for core in sorted(os.sched_getaffinity(0))]

    def compare(label: str, one: Cost, two: Cost) -> None:
        bench.report(label, f"{calls / one.wall / 1e6:5.2f} M calls a second on one core, "
                     f"{calls / two.wall / 1e6:5.2f} M on two: {one.wall / two.wall:.2f} times")

    with bench.run("ring", ranks=8, calls=calls // 8) as run:
        for form in FORMATS:
            compare(form, *(bench.merge(run, form, ["taskset", "-c", ",".join(cores[:count])])
                            for count in (1, 2)))
        compare("mpitrace-merge", *(bench.measure([
            "taskset", "-c", ",".join(cores[:count]), *MPIRUN, "--bind-to", "none", "-n",
            str(count), BIN / "mpitrace-merge", run]) for count in (1, 2)))


def analysis(bench: Bench) -> None:
    """The rate is held only where ranks are few: with thousands, each event misses the cache."""
    for pattern, ranks, calls, most_mebibytes in [
            ("ring", 4, 25 * 10**6, 64), ("rma", 4, 4 * 10**6, 64),
            ("collectives", 4, 4 * 10**6, 64), ("everywhere", 4, 4 * 10**6, 64),
            ("everywhere", 16384, 400, 1024), ("windows", 4, 300000, 256)]:
        with bench.run(pattern, ranks=ranks, calls=calls) as run:
            cost = bench.measure([BIN / "mpitrace", "stats", run, "--all", "--json"], prints=True)
        rate = ranks * calls / cost.cpu
        bench.report(f"stats, {pattern}, {ranks:,} x {calls:,}",
                     f"{cost}, {rate / 1e6:.2f} M calls a CPU second",
                     cost.mebibytes < most_mebibytes
                     and (calls < 10**6 or rate >= LEAST_ANALYSIS_RATE))


PARTS: dict[str, Callable[[Bench], None]] = {
    "speed": speed, "ranks": many_ranks, "calls": many_calls, "hosts": many_hosts, "growth": growth,
    "analysis": analysis}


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
