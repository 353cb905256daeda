"""What a failed poll adds, and what that comes to in HPCC."""

import re
import time
from collections.abc import Iterator
from dataclasses import replace
from statistics import median

from jobs import (BENCH, BUILD, FLOOR, MPIRUN, OURS, UNTRACED, Options, Pattern, measure_alone,
                  output_of, recorded, scratch_folder)
from programs import hpcc
from tables import at_most, print_table, spread

IN_BOTH = ["test", "testany", "iprobe", "test,test,iprobe"]
IN_C = ["testall", "testsome", "improbe", "win_test"]
RANKS = 2


def added(pattern: Pattern, options: Options) -> list[float]:
    return [measure_alone(replace(pattern, paired=True), OURS, options, not round_).net
            for round_ in range(options.rounds)]


def pattern_rows(options: Options, floor: float) -> Iterator[list[str]]:
    yield ["Failed poll", "From", "Added ns", "In floors"]
    for way, names in ("c", IN_BOTH + IN_C), ("fortran", IN_BOTH):
        for name in names:
            times = added(Pattern(f"failed_{name}", way=way), options)
            yield [name, way, spread(times), at_most(median(times) / floor, 0.25)]


def run_hpcc(options: Options) -> tuple[float, int, int]:
    """The seconds of an untraced job; a traced one's calls, and how many of those were timed."""
    counter = BUILD / "clock_reads.so"
    output_of(["cc", "-O2", "-shared", "-fPIC", BENCH / "clock_reads.c", "-o", counter], BUILD)
    with scratch_folder(options) as folder:
        launcher, program = [*MPIRUN, "-n", str(RANKS)], hpcc(folder)
        begin = time.monotonic()
        output_of([*launcher, *program], folder)
        seconds = time.monotonic() - begin
        output = output_of([*launcher, "env", "MPITRACE_CLOCK=monotonic", f"LD_PRELOAD={counter}",
                            *OURS.prefix, *program], folder)
        reads = sum(map(int, re.findall(r"clock reads: (\d+)", output)))
        return seconds, sum(call["count"] for call in recorded(folder).values()), reads // 2


def hpcc_rows(options: Options) -> Iterator[list[str]]:
    """A call that is timed is taken to cost what a flush does."""
    yield ["Untraced s", "Calls", "Timed, %", "Added ns: timed; untimed", "Slower, %"]
    slow = median(added(Pattern("flush_all"), options))
    quick = median(added(Pattern("failed_testany"), options))
    for _ in range(options.rounds):
        seconds, calls, timed = run_hpcc(options)
        lost = (timed * slow + (calls - timed) * quick) / RANKS / 1e9
        yield [f"{seconds:.1f}", f"{calls:,}", f"{100 * timed / calls:.1f}",
               f"{slow:.1f}; {quick:.1f}", at_most(100 * lost / seconds, 1)]


def report(options: Options) -> None:
    floor = median(measure_alone(FLOOR, UNTRACED, options).mean for _ in range(options.rounds))
    print(f"\nThe floor, two reads of the cycle counter: {floor:.1f} ns.")
    print_table(pattern_rows(options, floor))
    print("\nHPCC, by its calls times what each adds:")
    print_table(hpcc_rows(options))
