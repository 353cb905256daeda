"""Holds predicted gains against really running the fixed program. Run `scripts/build openmpi`
first. It compares wall-clock times, and so needs a quiet machine. Exits with 1 if a limit is
missed."""

import argparse
import json
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from jobs import BENCH, MPIRUN, MPITRACE, OURS, output_of
from scale import Bench

LINKS = ["message", "ssend", "collective", "fence", "post", "complete", "lock"]
CROWDED = ["--oversubscribe", "--bind-to", "none", "--mca", "mpi_yield_when_idle", "1"]
TRIES, MOST_ERROR = 5, 0.1

# The atoms fill the lower three fifths of a box that is split across its height.
UNBALANCED = """
units lj
boundary p p f
processors 1 1 2
lattice fcc 0.8442
region box block 0 14 0 14 0 30
create_box 1 box
region filled block INF INF INF INF 0.5 18
create_atoms 1 region filled
mass 1 1.0
velocity all create 0.5 87287 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0 2.5
neigh_modify every 20 delay 0 check no
fix 1 all nve
fix 2 all wall/reflect zlo EDGE zhi EDGE
{balance}
run 600
"""


def traced(folder: Path, launch: Sequence[str], program: Sequence[str]) -> tuple[str, Any]:
    """Returns the job's output and its stats."""
    shutil.rmtree(folder / "run", ignore_errors=True)
    output = output_of([*MPIRUN, *launch, *OURS.prefix, *program], folder)
    return output, json.loads(output_of([MPITRACE, "stats", "run", "--json"], folder))


def report(bench: Bench, label: str, tries: list[tuple[float, float, float]]) -> None:
    """Each try has the predicted gain, and the times before and after the fix."""
    predicted, before, after = (float(median(times)) for times in zip(*tries))
    error = predicted / (before - after) - 1
    bench.report(label, f"{before:.3f} s; predicted {predicted:.3f} s sooner, really "
                 f"{before - after:.3f} s: {100 * error:+.1f}%", abs(error) <= MOST_ERROR)


def planted(bench: Bench) -> None:
    output_of(["mpicc.openmpi", "-g", BENCH.parent / "tests/programs/relayed.c"], bench.folder)

    def once(link: str) -> tuple[float, float, float]:
        (slow, stats), (fixed, _) = (
            traced(bench.folder, [*CROWDED, "-n", "8"], ["./a.out", link, "50", extra])
            for extra in ("10", "0"))
        return stats["causes"][0]["gain_seconds"], float(slow.split()[0]), float(fixed.split()[0])

    for link in LINKS:
        report(bench, f"8 ranks in a chain, by {link}", [once(link) for _ in range(TRIES)])


def lammps(bench: Bench) -> None:
    """Its `balance` command shares the extra work out, and so is held against that gain."""
    def run(balance: str) -> tuple[float, Any]:
        (bench.folder / "in.box").write_text(UNBALANCED.format(balance=balance))
        output, stats = traced(bench.folder, ["-n", "2"], ["lmp", "-in", "in.box", "-log", "none"])
        return float(re.findall(r"Loop time of (\S+)", output)[0]), stats

    def once() -> tuple[float, float, float]:
        (slow, stats), (fixed, _) = run(""), run("balance 1.0 shift z 20 1.0")
        return stats["top_causes"]["shared_gain_seconds"], slow, fixed

    report(bench, "LAMMPS on 2 ranks, against its own balance", [once() for _ in range(TRIES)])


PARTS: dict[str, Callable[[Bench], None]] = {"planted": planted, "lammps": lammps}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; default all")
    names = parser.parse_args().parts
    for name in set(names) - set(PARTS):
        parser.error(f"no part is called '{name}'")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        for name in names or PARTS:
            PARTS[name](bench)
    return int(bench.missed)


if __name__ == "__main__":
    sys.exit(main())
