"""Measures what `stats`, `report` and `status` cost. Run `scripts/build openmpi` first.

Times are user CPU, the least of a few tries; only the part `cores` needs a quiet machine. Nothing
that a command keeps with a run is left for the next. Exits with 1 if a limit is missed."""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import programs
from crowding import pinned
from jobs import BENCH, BUILD, MPIRUN, output_of
from scale import BAD_CLOCKS, BIN, Bench, Cost

PATTERNS = ["ring", "chain", "collectives", "fences", "everywhere", "epochs", "rma", "one-epoch",
            "lopsided", "mixed"]
COMMANDS = ["stats", "report", "status"]
FEW_RANKS, CALLS_OF_FEW = 4, 2_000_000  # of all ranks together
MANY_RANKS, CALLS_OF_MANY = 16384, 16384 * 500
MOST_SLOWING, MOST_MEBIBYTES, LEAST_GAIN, MOST_GROWTH = 2.5, 512, 1.6, 15
MOST_OVER_READING = 2.5


@dataclass
class Analyses(Bench):
    tries: int = 3
    patterns: Sequence[str] = ()
    other: Path | None = None  # another build, with bin/mpitrace and write-run

    def cost(self, command: str, run: Path, cores: int = 2, tries: int = 0,
             binary: Path = BIN / "mpitrace") -> Cost:
        """The least of each figure."""
        def words(output: Path) -> list[str | Path]:
            for name in "analysis", "clocks":
                for kept in run.glob(f"kept/{name}*"):
                    kept.unlink()
            start: list[str | Path] = [*pinned(cores), binary, command, run]
            return [*start, "-o", output] if command == "report" else start
        costs = [self.measure(words) for _ in range(tries or self.tries)]
        return Cost(min(cost.wall for cost in costs), min(cost.user for cost in costs),
                    min(cost.system for cost in costs), min(cost.mebibytes for cost in costs), 0)

    @contextmanager
    def killed(self, pattern: str, ranks: int, calls: int,
               writer: Path = BUILD / "tests/synthetic/write-run") -> Iterator[dict[str, Path]]:
        """A run for each command: `status` reads events only if the job did not finish."""
        calls //= 1 if pattern == "lopsided" else ranks  # in that one, rank 0 makes them all
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            for name in "whole", "killed":
                output_of([writer, pattern, name, f"--ranks={ranks}", f"--calls={calls}",
                           *["--killed"] * (name == "killed")], Path(folder))
            yield {command: Path(folder, "killed" if command == "status" else "whole")
                   for command in COMMANDS}

    @contextmanager
    def traced(self, ranks: int, prepare: Callable[[Path], Sequence[str | Path]]) -> Iterator[Path]:
        """By the other build if there is one, so that both can read it."""
        tracer = self.other / "bin/mpitrace" if self.other else BIN / "mpitrace"
        with tempfile.TemporaryDirectory(dir=self.folder) as name:
            output_of([*MPIRUN, "-n", str(ranks), tracer, "run", "--dir", "run", "--",
                       *prepare(Path(name))], Path(name))
            yield Path(name, "run")


def ranks(bench: Analyses) -> None:
    for pattern in bench.patterns:
        with (bench.killed(pattern, FEW_RANKS, CALLS_OF_FEW) as few,
              bench.killed(pattern, MANY_RANKS, CALLS_OF_MANY) as many):
            for command in COMMANDS:
                small, large = bench.cost(command, few[command]), bench.cost(command, many[command])
                each = small.user * 1e9 / CALLS_OF_FEW, large.user * 1e9 / CALLS_OF_MANY
                bench.report(f"{command}, {pattern}",
                             f"{each[0]:4.0f} ns a call, {small.mebibytes:3.0f} MiB; on "
                             f"{MANY_RANKS:,} ranks {each[1]:4.0f} ns, {large.mebibytes:3.0f} MiB: "
                             f"{each[1] / each[0]:.2f} times",
                             each[1] <= MOST_SLOWING * each[0]
                             and large.mebibytes <= MOST_MEBIBYTES)


def compare(bench: Analyses, label: str, command: str, run: Path) -> None:
    one, two = bench.cost(command, run, cores=1), bench.cost(command, run)
    text = (f"{two.user:.2f} s, {two.mebibytes:3.0f} MiB; "
            f"two cores {one.wall / two.wall:.2f} times one")
    within = one.wall >= LEAST_GAIN * two.wall
    if bench.other:
        other = bench.cost(command, run, binary=bench.other / "bin/mpitrace")
        text += (f"; {two.user / other.user:.2f} of the other build's time "
                 f"({one.user / other.user:.2f} on one core)")
        within &= two.user <= other.user
    bench.report(f"{command}, {label}", text, within)


def cores(bench: Analyses) -> None:
    writer = bench.other / "write-run" if bench.other else BUILD / "tests/synthetic/write-run"
    for pattern in bench.patterns:
        with bench.killed(pattern, FEW_RANKS, 2 * CALLS_OF_FEW, writer) as runs:
            for command in COMMANDS:
                compare(bench, pattern, command, runs[command])


def real(bench: Analyses) -> None:
    for name, prepare in ("NWChem", programs.nwchem), ("LAMMPS", programs.lammps):
        with bench.traced(2, prepare) as run:
            for command in "stats", "report":
                compare(bench, name, command, run)


def reading(bench: Analyses) -> None:
    """All of `stats`, beside merely reading the same run's OTF2 archive."""
    runs: dict[str, Callable[[], AbstractContextManager[Path]]] = {
        "NWChem": partial(bench.traced, 2, programs.nwchem),
        "LAMMPS": partial(bench.traced, 2, programs.lammps),
        **{pattern: partial(bench.run, pattern, ranks=FEW_RANKS, calls=CALLS_OF_FEW // FEW_RANKS)
           for pattern in bench.patterns}}
    for name, make in runs.items():
        with make() as run:
            archive = output_of([BIN / "mpitrace", "merge", run], run).strip()
            peer = min(bench.measure(lambda _: ["otf2-print", "--silent", archive]).user
                       for _ in range(bench.tries))
            own = bench.cost("stats", run).user
            bench.report(f"stats beside otf2-print, {name}",
                         f"{own:.2f} s and {peer:.2f} s: {own / peer:.2f} times",
                         own <= MOST_OVER_READING * peer)


def wildcards(mode: str, count: int) -> Callable[[Path], list[str]]:
    def prepare(folder: Path) -> list[str]:
        output_of(["mpicc.openmpi", "-O2", BENCH.parent / "tests/programs/wildcards.c"], folder)
        return ["./a.out", mode, str(count)]
    return prepare


def sites(count: int) -> Callable[[Path], list[str]]:
    def prepare(folder: Path) -> list[str]:
        (folder / "sites.c").write_text(
            "#include <mpi.h>\nint main(void) {\nMPI_Init(0, 0);\nfor (int i = 0; i < 20; i++) {\n"
            + "MPI_Barrier(MPI_COMM_WORLD);\n" * count + "}\nreturn MPI_Finalize(); }\n")
        output_of(["mpicc.openmpi", "-g", "sites.c"], folder)
        return ["./a.out"]
    return prepare


def growth(bench: Analyses) -> None:
    cases: dict[str, Callable[[int], AbstractContextManager[Path]]] = {
        "open wildcards": lambda scale: bench.traced(1, wildcards("many", 30_000 * scale)),
        "calls behind one": lambda scale: bench.traced(1, wildcards("late", 300_000 * scale)),
        "sites": lambda scale: bench.traced(2, sites(2000 * scale)),
        "windows": lambda scale: bench.run("windows", ranks=4, calls=30_000 * scale),
        "calls": lambda scale: bench.run("ring", ranks=4, calls=500_000 * scale)}
    for what, make in cases.items():
        with make(1) as small_run, make(10) as large_run:
            for command in "stats", "report":
                small, large = bench.cost(command, small_run), bench.cost(command, large_run)
                bench.report(f"{command}, 10 times the {what}",
                             f"{small.cpu:.2f} to {large.cpu:.2f} CPU s: "
                             f"{large.cpu / small.cpu:.1f} times; "
                             f"{small.mebibytes:.0f} to {large.mebibytes:.0f} MiB",
                             large.cpu <= MOST_GROWTH * small.cpu)


def again(bench: Analyses) -> None:
    with bench.run("collectives", ranks=1024, hosts=16, calls=4000, **BAD_CLOCKS) as run:
        first = bench.cost("stats", run)
        second = bench.measure(lambda _: [BIN / "mpitrace", "stats", run])
        bench.report("stats twice, 1,024 ranks on 16 hosts",
                     f"{first.user:.2f} s, then {second.user:.2f} s")


def largest(bench: Analyses) -> None:
    with bench.run("ring", ranks=100_000, hosts=1000, calls=300, **BAD_CLOCKS) as run:
        commands: dict[str, list[str | Path]] = {
            "stats": [BIN / "mpitrace", "stats", run],
            "on 2 processes": [*MPIRUN, "--bind-to", "none", "-n", "2", BIN / "mpitrace-merge", run,
                               "--stats"]}
        for label, command in commands.items():
            shutil.rmtree(run / "kept", ignore_errors=True)
            cost = bench.measure(lambda _: command)
            bench.report(f"100,000 ranks on 1,000 hosts, {label}", f"{cost.wall:.0f} s, {cost}")


PARTS: dict[str, Callable[[Analyses], None]] = {
    "ranks": ranks, "cores": cores, "real": real, "reading": reading, "growth": growth,
    "again": again, "largest": largest}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; default all")
    parser.add_argument("--folder", help="where runs and outputs go (default: $TMPDIR)")
    parser.add_argument("--tries", type=int, default=3, help="for each figure (default: 3)")
    parser.add_argument("--pattern", action="append", choices=PATTERNS, help="default: all")
    parser.add_argument("--against", type=Path, metavar="FOLDER",
                        help="another build to compare with, which has bin/mpitrace and write-run")
    options = parser.parse_args()
    for name in set(options.parts) - set(PARTS):
        parser.error(f"no part is called '{name}'")
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        bench = Analyses(Path(folder), tries=options.tries, patterns=options.pattern or PATTERNS,
                         other=options.against and options.against.resolve())
        for name in options.parts or PARTS:
            PARTS[name](bench)
    return int(bench.missed)


if __name__ == "__main__":
    sys.exit(main())
