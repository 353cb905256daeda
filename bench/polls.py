"""What a failed poll adds, and what that comes to in HPCC."""

import re
import time
from collections.abc import Iterator
from dataclasses import replace
from statistics import median

from jobs import (FLOOR, MPIRUN, OURS, UNTRACED, Options, Pattern, Tool, measure_alone, output_of,
                  recorded, scratch_folder)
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


def run_hpcc(tool: Tool, options: Options) -> tuple[float, float, int]:
    """The job's seconds, those of the two phases in which it polls, and its calls if traced."""
    with scratch_folder(options) as folder:
        begin = time.monotonic()
        output_of([*MPIRUN, "-n", str(RANKS), *tool.prefix, *hpcc(folder)], folder)
        seconds = time.monotonic() - begin
        phases = re.findall(r"(?m)^MPIRandomAccess(?:_LCG)?_time=(.*)$",
                            (folder / "hpccoutf.txt").read_text())
        calls = sum(call["count"] for call in recorded(folder).values()) if tool is OURS else 0
        return seconds, sum(map(float, phases)), calls


def hpcc_rows(options: Options) -> Iterator[list[str]]:
    """Calls times cost leaves out that some polls are timed. The phases' own times have that."""
    yield ["Untraced s", "Calls", "Slower, %: calls times a poll's cost",
           "By the phases that poll"]
    cost = median(added(Pattern("failed_testany"), options))
    rounds = [(run_hpcc(UNTRACED, options), run_hpcc(OURS, options)) for _ in range(options.rounds)]
    seconds = median(untraced[0] for untraced, _ in rounds)
    calls = median(traced[2] for _, traced in rounds)
    yield [f"{seconds:.1f}", f"{calls:,.0f}", at_most(calls / RANKS * cost / 1e7 / seconds, 1),
           spread([100 * (traced[1] - untraced[1]) / seconds for untraced, traced in rounds])]


def report(options: Options) -> None:
    floor = median(measure_alone(FLOOR, UNTRACED, options).mean for _ in range(options.rounds))
    print(f"\nThe floor, two reads of the cycle counter: {floor:.1f} ns.")
    print_table(pattern_rows(options, floor))
    print("\nHPCC:")
    print_table(hpcc_rows(options))
