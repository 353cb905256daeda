"""How much slower Debian's NWChem, LAMMPS and HPCC run when traced, on 2 ranks."""

import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from jobs import (BENCH, MPIRUN, OURS, UNTRACED, Options, Tool, output_of, recorded, scratch_folder,
                  stored_bytes, turned)
from tables import at_most, print_table, spread


def nwchem(folder: Path) -> list[str]:
    text = (BENCH.parent / "tests/workloads/water.nw").read_text()
    again = 3 * "task ccsd(t) energy\n"
    (folder / "water.nw").write_text(text.replace("cc-pvdz", "cc-pvtz") + again)
    return ["nwchem.openmpi", "water.nw"]


def lammps(folder: Path) -> list[str]:
    text = Path("/usr/share/lammps/examples/melt/in.melt").read_text()
    (folder / "in.melt").write_text(re.sub(r"(?m)^run\s.*", "run 12000", text))
    return ["lmp", "-in", "in.melt", "-log", "none"]


def hpcc(folder: Path) -> list[str]:
    text = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text()
    text = re.sub(r"(?m)^\d+( +Ns)$", r"3600\1", re.sub(r"(?m)^\d+( +Ps)$", r"1\1", text))
    (folder / "hpccinf.txt").write_text(text)
    return ["hpcc"]


def run(prepare: Callable[[Path], list[str]], tool: Tool, options: Options,
        check: bool) -> tuple[float, int, int]:
    """The job's seconds; and if it is checked, its calls and raw bytes."""
    with scratch_folder(options) as folder:
        command = [*MPIRUN, "-n", "2", *tool.prefix, *prepare(folder)]
        begin = time.monotonic()
        output_of(command, folder)
        seconds = time.monotonic() - begin
        calls = sum(call["count"] for call in recorded(folder, tool).values()) if check else 0
        return seconds, calls, stored_bytes(folder / "run/raw")


def rows(options: Options) -> Iterator[list[str]]:
    yield ["Program", "Untraced s", "Traced s", "Slower, %, round by round", "Calls",
           "Bytes a call"]
    for name, prepare in ("NWChem", nwchem), ("LAMMPS", lammps), ("HPCC", hpcc):
        rounds = [{tool: run(prepare, tool, options, tool is OURS and not round_)
                   for tool in turned([UNTRACED, OURS], round_)}
                  for round_ in range(options.rounds)]
        plain, traced = ([results[tool][0] for results in rounds] for tool in (UNTRACED, OURS))
        slower = [100 * (a / b - 1) for a, b in zip(traced, plain)]
        noise = 100 * (max(plain) - min(plain)) / median(plain)
        _, calls, stored = rounds[0][OURS]
        yield [name, spread(plain, 2), spread(traced, 2), f"{spread(slower)}; noise {noise:.1f}",
               f"{calls:,}", at_most(stored / calls, 8)]


def report(options: Options) -> None:
    print_table(rows(options))
