"""Measures the time and the bytes that mpitrace and its peers add to an MPI call."""

import argparse
import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

BUILD = Path(__file__).resolve().parent.parent / "build" / "openmpi"
MPITRACE = str(BUILD / "prefix" / "bin" / "mpitrace")
MPIRUN = ["mpirun.openmpi", "--allow-run-as-root", "--timeout", "600",
          "--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--mca", "plm_rsh_agent", "false"]


@dataclass(frozen=True)
class Pattern:
    """A row of the table in patterns.c, with mpitrace's targets for it."""

    name: str
    most_floors: float = 2.5  # added time a call, in floors
    most_bytes: float = 8
    ranks: int = 1


@dataclass(frozen=True)
class Tool:
    """`prefix` goes between mpirun and the program, and sends the trace to the given folder."""

    name: str
    prefix: Callable[[Path], list[str]]
    records: Callable[[Pattern], bool] = lambda pattern: True  # every call of the pattern


FLOOR = Pattern("floor")
PATTERNS = [
    Pattern("flush_all"),
    Pattern("put,flush"),
    Pattern("lock,fetch_and_op,unlock"),
    Pattern("irecv,isend,waitall"),
    Pattern("allreduce"),
    Pattern("failed_iprobe"),
]

UNTRACED = Tool("untraced", lambda folder: [])
OURS = Tool("mpitrace", lambda folder: [MPITRACE, "run", "--dir", str(folder / "run"), "--"])
COUNTERS = ["PAPI_TOT_CYC", "perf::TASK-CLOCK", "sde:::bench::received"]
PEERS = [
    Tool("EZTrace", lambda folder: ["eztrace", "-t", "openmpi", "-o", str(folder)],
         lambda pattern: not re.search("flush|lock", pattern.name)),
]


@dataclass(frozen=True)
class Sample:
    """One job's cost a call."""

    nanoseconds: float
    stored_bytes: float
    undisturbed: float  # nanoseconds, in the quickest block of calls


class Unavailable(Exception):
    """This machine lacks the counter."""


Samples = dict[tuple[Pattern, Tool], list[Sample]]


def output_of(command: list[str], folder: Path) -> str:
    defaults = {name: value for name, value in os.environ.items()
                if not name.startswith(("MPITRACE_", "EZTRACE_"))}
    job = subprocess.run(command, cwd=folder, env=defaults, stdin=subprocess.DEVNULL,
                         capture_output=True, text=True)
    if job.returncode:
        sys.exit(f"{job.stderr}mpitrace: status {job.returncode} from {shlex.join(command)}")
    return job.stdout


def check_recorded(run: Path, pattern: Pattern, calls: int) -> None:
    """A figure is worth nothing unless every call is in the trace."""
    stats = json.loads(output_of([MPITRACE, "stats", str(run), "--json"], run))
    if not stats["complete"] or sum(call["count"] for call in stats["calls"]) < calls:
        sys.exit(f"mpitrace: the trace of {pattern.name} lacks some of its {calls} calls")


def measure(pattern: Pattern, tool: Tool, calls: int, scratch: Path) -> Sample:
    with tempfile.TemporaryDirectory(dir=scratch, prefix="bench-") as name:
        folder = Path(name).resolve()
        output = output_of([*MPIRUN, "-n", str(pattern.ranks), *tool.prefix(folder),
                            str(BUILD / "patterns"), pattern.name, str(calls)], folder)
        if output == "unavailable\n":
            raise Unavailable
        found = re.search(r"^measured (\S+) (\d+) (\S+)$", output, re.MULTILINE)
        if not found:
            sys.exit(f"{output}mpitrace: {pattern.name} gave no result under {tool.name}")
        made = int(found[2]) * pattern.ranks
        stored = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
        if tool.name == OURS.name:
            check_recorded(folder / "run", pattern, made)
        return Sample(float(found[1]), stored / made, float(found[3]))


def measure_all(patterns: list[Pattern], peers: list[Tool], options: argparse.Namespace) -> Samples:
    """Each round runs everything once, in a turning order, so that drift falls on all alike."""
    samples: Samples = defaultdict(list)
    for round_ in range(options.rounds):
        print(f"mpitrace: round {round_ + 1} of {options.rounds}", file=sys.stderr)
        samples[FLOOR, UNTRACED].append(measure(FLOOR, UNTRACED, options.calls, options.scratch))
        for pattern in patterns:
            tools = [UNTRACED, OURS, *(peer for peer in peers if peer.records(pattern))]
            first = round_ % len(tools)
            for tool in tools[first:] + tools[:first]:
                samples[pattern, tool].append(
                    measure(pattern, tool, options.calls, options.scratch))
    return samples


def times(samples: Samples, pattern: Pattern, tool: Tool = UNTRACED) -> list[float]:
    return [sample.nanoseconds for sample in samples[pattern, tool]]


def added(samples: Samples, pattern: Pattern, tool: Tool) -> list[float]:
    """Each traced time, less the untraced time of the same round."""
    return [a - b for a, b in zip(times(samples, pattern, tool), times(samples, pattern))]


def stored(samples: Samples, pattern: Pattern, tool: Tool) -> float:
    return median(sample.stored_bytes for sample in samples[pattern, tool])


def spread(values: Sequence[float]) -> str:
    return f"{median(values):.1f} ({min(values):.1f} to {max(values):.1f})"


def cost_rows(samples: Samples, patterns: list[Pattern], tools: list[Tool]) -> Iterator[list[str]]:
    yield ["Pattern", "Untraced ns",
           *(f"{tool.name} {unit}" for tool in tools for unit in ("added ns", "bytes"))]
    for pattern in patterns:
        row = [pattern.name, spread(times(samples, pattern))]
        for tool in tools:
            if tool.records(pattern):
                row += [spread(added(samples, pattern, tool)),
                        f"{stored(samples, pattern, tool):.1f}"]
            else:
                row += ["not recorded", ""]
        yield row


def judge(value: float, most: float) -> list[str]:
    return [f"{value:.2f}", f"at most {most:g}: {'met' if value <= most else 'MISSED'}"]


def target_rows(samples: Samples, patterns: list[Pattern]) -> Iterator[list[str]]:
    floor = median(times(samples, FLOOR))
    yield ["Pattern", "Added time, in floors", "Target", "Bytes", "Target"]
    for pattern in patterns:
        yield [pattern.name,
               *judge(median(added(samples, pattern, OURS)) / floor, pattern.most_floors),
               *judge(stored(samples, pattern, OURS), pattern.most_bytes)]


def setting(name: str, value: str) -> Tool:
    return Tool(OURS.name, lambda folder: ["env", f"{name}={value}", *OURS.prefix(folder)])


def feature_rows(options: argparse.Namespace) -> Iterator[list[str]]:
    """Callers are held against the untraced program; counters against a trace without them."""
    def medians(calls: int, *jobs: tuple[Pattern, Tool]) -> list[float]:
        rounds = [[measure(*job, calls, options.scratch).undisturbed for job in jobs]
                  for _ in range(options.rounds)]
        return [median(column) for column in zip(*rounds)]

    nested = Pattern("nested_flush_all")
    yield ["Feature", "Added ns, in the quickest block", "Against", "Ratio", "Target"]
    floor, untraced, traced = medians(options.calls, (FLOOR, UNTRACED), (nested, UNTRACED),
                                      (nested, setting("MPITRACE_CALLERS", "3")))
    yield ["3 callers", f"{traced - untraced:.1f}", f"the floor, {floor:.1f} ns",
           *judge((traced - untraced) / floor, 6)]
    for counter in COUNTERS:
        bare = Tool("PAPI", lambda folder: ["env", f"BENCH_COUNTER={counter}"])
        try:
            reads, without, traced = medians(
                options.calls // 5, (Pattern("papi_reads"), bare), (nested, OURS),
                (nested, setting("MPITRACE_COUNTERS", counter)))
        except Unavailable:
            yield [counter, "not on this machine", "", "", ""]
            continue
        yield [counter, f"{traced - without:.1f}", f"two PAPI_read, {reads:.1f} ns",
               *judge((traced - without) / reads, 1.15)]


def print_table(rows: list[list[str]]) -> None:
    """As Markdown, in aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    print()
    for row in [rows[0], ["-" * width for width in widths], *rows[1:]]:
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(row, widths)), "|")


def machine() -> str:
    model = re.search(r"^model name\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    mpi = output_of([MPIRUN[0], "--version"], BUILD).split("\n")[0].split()[-1]
    return f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, Open MPI {mpi}"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    names = [pattern.name for pattern in PATTERNS]
    parser.add_argument("--pattern", action="append", choices=names, metavar="NAME",
                        help="only this one; may be repeated: " + " ".join(names))
    parser.add_argument("--calls", type=int, default=3_000_000, help="a job (default: 3000000)")
    parser.add_argument("--rounds", type=int, default=5, help="jobs for a figure (default: 5)")
    parser.add_argument("--no-peers", action="store_true", help="measure mpitrace alone")
    parser.add_argument("--features", action="store_true",
                        help="measure callers and counters, and nothing else")
    parser.add_argument("--scratch", type=Path, default=BUILD, metavar="FOLDER",
                        help="where traces are written, then removed (default: build/openmpi)")
    options = parser.parse_args()
    if options.calls < 100 or options.rounds < 1:
        parser.error("expected at least 100 calls and 1 round")
    if not options.scratch.is_dir():
        parser.error(f"{options.scratch} is not a folder")
    return options


def main() -> None:
    options = parse_options()
    if options.features:
        print(f"{machine()}.\nPer call.")
        print_table(list(feature_rows(options)))
        return
    patterns = [pattern for pattern in PATTERNS
                if not options.pattern or pattern.name in options.pattern]
    peers = []
    for peer in [] if options.no_peers else PEERS:
        if shutil.which(peer.prefix(BUILD)[0]):
            peers.append(peer)
        else:
            print(f"mpitrace: {peer.name} is not installed, and is left out", file=sys.stderr)

    samples = measure_all(patterns, peers, options)
    print(f"{machine()}.")
    print(f"Per call; median (least to most) of {options.rounds} jobs of {options.calls:,} calls.")
    print(f"The floor, two reads of the cycle counter: {spread(times(samples, FLOOR))} ns.")
    print_table(list(cost_rows(samples, patterns, [OURS, *peers])))
    print_table(list(target_rows(samples, patterns)))
    if not options.pattern:
        print_table(list(feature_rows(options)))


if __name__ == "__main__":
    main()
