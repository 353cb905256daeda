"""Runs one job under one tool, in a folder of its own."""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from crowding import Watch

BENCH = Path(__file__).resolve().parent
BUILD = BENCH.parent / "build" / "openmpi"
MPITRACE = str(BUILD / "prefix" / "bin" / "mpitrace")
MPIRUN = ["mpirun.openmpi", "--allow-run-as-root", "--timeout", "600",
          "--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--mca", "plm_rsh_agent", "false"]
T = TypeVar("T")


@dataclass(frozen=True)
class Tool:
    name: str
    prefix: tuple[str, ...] = ()  # between mpirun and the program; it writes in the job's folder
    blind_to: str = "^$"  # the patterns of which it does not record every call
    timer: Path = BUILD / "timer"
    reader: str = MPITRACE  # of its runs, if it is an mpitrace


@dataclass(frozen=True)
class Pattern:
    """A row of the table in patterns.c."""

    name: str
    ranks: int = 1
    way: str = "c"
    paired: bool = False  # blocks of it take turns with blocks that call PMPI

    @property
    def cores(self) -> int:
        return 2 if self.way == "threads" else self.ranks


@dataclass(frozen=True)
class Sample:
    mean: float  # nanoseconds a call
    quickest: float  # likewise, in the quickest block of calls
    bare: float  # likewise, in the PMPI blocks of a paired job
    calls: int
    init_finalize: float  # seconds
    kibibytes: int  # the peak of resident memory
    bytes_a_call: float  # on disk

    @property
    def net(self) -> float:
        return self.mean - self.bare


@dataclass(frozen=True)
class Options:
    calls: int
    rounds: int
    scratch: Path
    peers: list[Tool]
    extrae: Path | None
    plot: Path | None
    watch: Watch
    before: Path | None


class Unavailable(Exception):
    """This machine lacks the counter."""


UNTRACED = Tool("untraced")
OURS = Tool("mpitrace", (MPITRACE, "run", "--dir", "run", "--"))
FLOOR = Pattern("floor")


def output_of(command: Sequence[str | Path], folder: Path) -> str:
    defaults = {name: value for name, value in os.environ.items()
                if not name.startswith(("MPITRACE_", "EZTRACE_", "EXTRAE_", "SCOREP_"))}
    job = subprocess.run(command, cwd=folder, env=defaults | {"OMP_NUM_THREADS": "1"},
                         stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if job.returncode:
        sys.exit(f"{job.stderr}mpitrace: status {job.returncode} from "
                 + shlex.join(map(str, command)))
    return job.stdout


def build_bare_patterns() -> None:
    """Copies of the patterns that call PMPI, and so pass any tracer by."""
    symbols = output_of(["nm", "patterns.o", "patterns_f.o"], BUILD)
    names = {name: f"bare_{name}" for name in re.findall(r" [BDT] (\w+)", symbols)}
    names |= {name: ("P" if name[0] == "M" else "p") + name
              for name in re.findall(r" U ((?:MPI|mpi)_\w+)", symbols)}
    for part in "patterns.o", "patterns_f.o":
        output_of(["objcopy", *(f"--redefine-sym={old}={new}" for old, new in names.items()),
                   part, f"bare_{part}"], BUILD)


def build_timer(output: Path, before: Sequence[str | Path] = ()) -> Path:
    for source in "patterns.c", "timer.c":
        output_of(["mpicc.openmpi", "-O2", "-g", "-c", BENCH / source], BUILD)
    output_of(["mpifort.openmpi", "-O2", "-g", "-c", BENCH / "patterns.f90", "-o", "patterns_f.o"],
              BUILD)
    build_bare_patterns()
    output_of([*before, "mpifort.openmpi", "-o", output, "patterns.o", "patterns_f.o",
               "bare_patterns.o", "bare_patterns_f.o", "timer.o", "-pthread", "-lpapi", "-lsde"],
              BUILD)
    return output


@contextmanager
def scratch_folder(options: Options) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=options.scratch, prefix="bench-") as name:
        yield Path(name).resolve()


def stored_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def recorded(folder: Path, tool: Tool = OURS) -> dict[str, Any]:
    """Each function's entry in the stats. A figure is worth nothing unless the run is whole."""
    stats = json.loads(output_of([tool.reader, "stats", "run", "--json"], folder))
    if not stats["complete"]:
        sys.exit(f"mpitrace: a trace is incomplete: {stats['left_out']}")
    return {call["name"]: call for call in stats["calls"]}


def time_in(folder: Path, pattern: Pattern, tool: Tool, calls: int) -> Sample:
    output = output_of([*MPIRUN, "--bind-to", "none" if pattern.way == "threads" else "core",
                        "-n", str(pattern.ranks), *tool.prefix, tool.timer, pattern.name,
                        str(calls), pattern.way, *["paired"] * pattern.paired], folder)
    if output == "unavailable\n":
        raise Unavailable
    figures = json.loads(re.findall(r'^{"mean".*', output, re.MULTILINE)[0])
    sample = Sample(**figures, bytes_a_call=stored_bytes(folder) / figures["calls"])
    is_peer = tool.name not in (UNTRACED.name, OURS.name)
    if is_peer and "failed" not in pattern.name and sample.bytes_a_call < 1:
        sys.exit(f"{output}mpitrace: {tool.name} did not record {pattern.name}; check its build")
    return sample


def measure(pattern: Pattern, tool: Tool, options: Options, check: bool = True) -> Sample:
    with scratch_folder(options) as folder:
        sample = time_in(folder, pattern, tool, options.calls)
        if check and tool.name == OURS.name and sum(
                call["count"] for call in recorded(folder).values()) < sample.calls:
            sys.exit(f"mpitrace: the trace of {pattern.name} lacks some of its calls")
        return sample


def measure_alone(pattern: Pattern, tool: Tool, options: Options, check: bool = True,
                  crowded: list[Sample] | None = None) -> Sample:
    return options.watch.alone(tool.name, pattern.cores,
                               lambda: measure(pattern, tool, options, check), crowded)


def turned(items: Sequence[T], round_: int) -> list[T]:
    """Each round runs everything once, in a turning order, so that drift falls on all alike."""
    first = round_ % len(items)
    return [*items[first:], *items[:first]]
