"""Measures a pack's size and the cost of reading it, and what the watchdog costs a healthy job.
Run `scripts/build openmpi` first.

Times are CPU, the least of a few tries. Exits with 1 if a limit is missed."""

import argparse
import json
import os
import shutil
import struct
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import programs
from analysis import Analyses
from jobs import BUILD, MPITRACE, output_of, stored_bytes
from scale import Cost

MOST_BYTES_A_CALL, MOST_CPU, MOST_WATCHING = 1.7, 1.3, 0.005
WATCHED_RANKS, WATCHED_SECONDS = 10_000, 30
LAST_COMPLETED = 3128  # in a live file


def forget_analysis(run: Path) -> None:
    for name in "analysis", "clocks":
        (run / "kept" / name).unlink(missing_ok=True)


def least(bench: Analyses, words: list[str], run: Path, keeps: bool) -> Cost:
    def command(output: Path) -> list[str | Path]:
        if run.is_dir() and not keeps:
            forget_analysis(run)
        start: list[str | Path] = [MPITRACE, *words, run]
        return [*start, "-o", output] if words[0] in ("report", "merge") else start
    return min((bench.measure(command) for _ in range(bench.tries)), key=lambda cost: cost.cpu)


def compare(bench: Analyses, name: str, run: Path, most_bytes: float = float("inf")) -> None:
    calls = sum(call["count"] for call in
                json.loads(output_of([MPITRACE, "stats", run, "--json"], BUILD))["calls"])
    analysed, bare = run.with_name("analysed"), run.with_name("bare")
    cost = bench.measure(lambda _: [MPITRACE, "pack", run, "-o", analysed])
    size, raw = analysed.stat().st_size, stored_bytes(run / "raw")
    bench.report(f"pack, {name}", f"{raw / calls:.2f} bytes a call become {size / calls:.2f}, "
                 f"at {raw / cost.cpu / 1e6:.0f} MB a CPU s", size <= most_bytes * calls)
    for words, keeps in [(["stats"], True), (["stats"], False), (["report"], False),
                         (["merge"], False), (["status"], False), (["dump", "--to=10ms"], False)]:
        if not keeps and not bare.exists():
            forget_analysis(run)
            output_of([MPITRACE, "pack", run, "-o", bare], BUILD)
        folder = least(bench, words, run, keeps)
        packed = least(bench, words, analysed if keeps else bare, keeps)
        bench.report(f"{words[0]}{' again' * keeps}, {name}",
                     f"{folder.cpu:.2f} s, {folder.mebibytes:.0f} MiB; packed {packed.cpu:.2f} s, "
                     f"{packed.mebibytes:.0f} MiB: {packed.cpu / folder.cpu:.2f} times",
                     packed.cpu <= MOST_CPU * folder.cpu)


def nwchem(bench: Analyses) -> None:
    with bench.traced(2, programs.nwchem) as run:
        compare(bench, "NWChem", run, MOST_BYTES_A_CALL)


def many(bench: Analyses) -> None:
    with bench.run("ring", ranks=4096, calls=3000) as run:
        compare(bench, "4,096 ranks", run)


def play_healthy_job(run: Path) -> None:
    """Has every rank of a synthetic run complete a call each second, and then prints the CPU time
    of the watchdog, which is a sibling of this process."""
    token = os.environ["MPITRACE_LAUNCH"].partition(":")[0]
    (run / "raw" / f"launch-{token}").touch()
    files = list(run.rglob("*.live"))
    for second in range(1, WATCHED_SECONDS + 1):
        for path in files:
            with open(path, "r+b", buffering=0) as file:
                os.pwrite(file.fileno(), struct.pack("Q", second), LAST_COMPLETED)
        time.sleep(1)
    parent = os.getppid()
    for child in Path(f"/proc/{parent}/task/{parent}/children").read_text().split():
        if Path(f"/proc/{child}/comm").read_text() == "mpitrace\n":
            print(Path(f"/proc/{child}/schedstat").read_text().split()[0])


def watchdog(bench: Analyses) -> None:
    for ranks in 2, WATCHED_RANKS:
        with tempfile.TemporaryDirectory(dir=bench.folder) as name:
            output_of([BUILD / "tests/synthetic/write-run", "ring", "made", f"--ranks={ranks}",
                       "--calls=10", "--killed"], Path(name))
            begin = time.monotonic()
            nanoseconds = output_of(
                [MPITRACE, "run", "--no-merge", "--dir=run", "--", sys.executable, "-B",
                 Path(__file__).resolve(), "--play", "made"], Path(name))
            seconds, passed = int(nanoseconds) / 1e9, time.monotonic() - begin
            bench.report(f"watchdog, {ranks:,} ranks", f"{seconds:.3f} CPU s in {passed:.0f} s",
                         seconds <= MOST_WATCHING * passed)


PARTS: dict[str, Callable[[Analyses], None]] = {
    "nwchem": nwchem, "many": many, "watchdog": watchdog}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; default all")
    parser.add_argument("--folder", help="where runs and outputs go (default: $TMPDIR)")
    parser.add_argument("--tries", type=int, default=3, help="for each figure (default: 3)")
    parser.add_argument("--play", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.play:
        play_healthy_job(Path(shutil.move(options.play, "run")))
        return 0
    for name in set(options.parts) - set(PARTS):
        parser.error(f"no part is called '{name}'")
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        bench = Analyses(Path(folder), tries=options.tries)
        for name in options.parts or PARTS:
            PARTS[name](bench)
    return int(bench.missed)


if __name__ == "__main__":
    sys.exit(main())
