"""Measures what mpitrace costs, beside the floor and its peers. Use a quiet machine."""

import argparse
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import calls
import features
import footprint
import keeping
import merging
import naming
import openshmem
import polls
import programs
import sampling
from crowding import Watch
from jobs import BENCH, BUILD, MPIRUN, UNTRACED, Options, Tool, build_timer, output_of

# Extrae at its cheapest: MPI events alone, with no callers and no counters.
EXTRAE_SETTINGS = """<?xml version="1.0"?>
<trace enabled="yes" initial-mode="detail" type="paraver">
  <mpi enabled="yes"/>
  <buffer enabled="yes"><size enabled="yes">500000</size></buffer>
</trace>
"""


def merge_rates(options: Options) -> None:
    merging.report(options)
    print(flush=True)
    subprocess.run([sys.executable, "-B", BENCH / "scale.py", "speed", "--folder", options.scratch])


PARTS: dict[str, Callable[[Options], None]] = {
    "calls": calls.report, "features": features.report, "footprint": footprint.report,
    "keep-last": keeping.report_cost, "long-job": keeping.report_length,
    "polls": polls.report, "programs": programs.report, "samples": sampling.report,
    "naming": naming.report, "openshmem": openshmem.report, "merge": merge_rates}


def peers(extrae: Path | None, scorep: Path | None) -> Iterator[Tool]:
    if shutil.which("eztrace"):
        yield Tool("EZTrace", ("eztrace", "-t", "openmpi"), "flush|lock")
    if extrae:
        settings = BUILD / "extrae.xml"
        settings.write_text(EXTRAE_SETTINGS)
        yield Tool("Extrae", ("env", f"EXTRAE_CONFIG_FILE={settings}",
                              "EXTRAE_SKIP_AUTO_LIBRARY_INITIALIZE=1",
                              f"LD_PRELOAD={extrae}/lib/libmpitrace.so"))
    if scorep:
        # With this much memory it writes nothing while the loop is timed.
        yield Tool("Score-P", ("env", "SCOREP_ENABLE_TRACING=true", "SCOREP_ENABLE_PROFILING=false",
                               "SCOREP_TOTAL_MEMORY=1G"),
                   timer=build_timer(BUILD / "timer-scorep", [
                       scorep / "bin/scorep", "--nocompiler", "--mpp=mpi", "--thread=none"]))


def machine() -> str:
    model = re.search(r"^model name\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    mpi = output_of([MPIRUN[0], "--version"], BUILD).split("\n")[0].split()[-1]
    return f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, Open MPI {mpi}"


def folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return Path(text).resolve()


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; default all")
    parser.add_argument("--calls", type=int, default=2_000_000, help="a job (default: 2000000)")
    parser.add_argument("--rounds", type=int, default=5, help="jobs for a figure (default: 5)")
    parser.add_argument("--extrae", type=folder, metavar="PREFIX", help="where Extrae is installed")
    parser.add_argument("--scorep", type=folder, metavar="PREFIX", help="likewise, Score-P")
    parser.add_argument("--before", type=folder, metavar="PREFIX",
                        help="for naming: an earlier mpitrace to compare with")
    parser.add_argument("--no-peers", action="store_true", help="measure mpitrace alone")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the added times, as SVG")
    parser.add_argument("--scratch", type=folder, default=BUILD, metavar="FOLDER",
                        help="where traces are written, then removed (default: build/openmpi)")
    given = parser.parse_args()
    if given.calls < 100_000 or given.rounds < 1:
        parser.error("expected at least 100000 calls and 1 round")
    for name in set(given.parts) - set(PARTS):
        parser.error(f"no part is called '{name}'")

    build_timer(UNTRACED.timer)
    tools = [] if given.no_peers else list(peers(given.extrae, given.scorep))
    options = Options(given.calls, given.rounds, given.scratch, tools,
                      None if given.no_peers else given.extrae, given.plot, Watch(BUILD),
                      given.before)
    print(f"{machine()}.")
    for name in given.parts or PARTS:
        print(f"mpitrace: measuring {name}", file=sys.stderr)
        PARTS[name](options)
    print(f"\n{options.watch}")


if __name__ == "__main__":
    main()
