"""The time and the bytes that mpitrace and its peers add to an MPI call."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from statistics import median

import plot
from jobs import FLOOR, OURS, UNTRACED, Options, Pattern, Sample, Tool, measure_alone, turned
from tables import at_least, at_most, counted_median, median_ratio, print_table, spread

# The most added time, in floors.
REGULAR = {Pattern("flush_all"): 1.5, Pattern("put,flush"): 1.5,
           Pattern("lock,fetch_and_op,unlock"): 1.5, Pattern("allreduce"): 1.5,
           Pattern("failed_iprobe"): 0.25, Pattern("failed_testany"): 0.25,
           Pattern("irecv,isend,waitall"): 2}
AWKWARD = {Pattern("10000_requests"): 3, Pattern("1000_windows"): 3,
           Pattern("never_repeating", ranks=2): 3}
WAYS = ["fortran", "threads"]
PING_PONG = Pattern("ping_pong", ranks=2)


def paired(pattern: Pattern, way: str) -> Pattern:
    """What MPI itself takes with two threads can double from one job to the next, which would
    drown what tracing adds. So these jobs time MPI alone too."""
    return replace(pattern, way=way, paired=True)


class Results:
    def __init__(self, options: Options):
        self.peers = options.peers
        self.samples: dict[tuple[Pattern, Tool], list[Sample]] = defaultdict(list)
        self.crowded: dict[tuple[Pattern, Tool], list[Sample]] = defaultdict(list)
        patterns = [*REGULAR, *AWKWARD, PING_PONG,
                    *(paired(pattern, way) for pattern in REGULAR for way in ["c", *WAYS])]
        for round_ in range(options.rounds):
            self.samples[FLOOR, UNTRACED].append(measure_alone(FLOOR, UNTRACED, options))
            for pattern in patterns:
                for tool in turned([UNTRACED, OURS, *self.rivals(pattern)], round_):
                    self.samples[pattern, tool].append(measure_alone(
                        pattern, tool, options, not round_, self.crowded[pattern, tool]))
        self.floor = median(self.times(FLOOR))

    def rivals(self, pattern: Pattern) -> list[Tool]:
        return [peer for peer in self.peers
                if pattern in REGULAR and not re.search(peer.blind_to, pattern.name)]

    def times(self, pattern: Pattern, tool: Tool = UNTRACED) -> list[float]:
        return [sample.net for sample in self.samples[pattern, tool]]

    def added(self, pattern: Pattern, tool: Tool = OURS) -> list[float]:
        """Each traced time, less the untraced time of the same round."""
        return [a - b for a, b in zip(self.times(pattern, tool), self.times(pattern))]

    def added_when_crowded(self, pattern: Pattern) -> list[float]:
        """Of a paired pattern, as only those have both times from the same spell."""
        return [sample.net for sample in self.crowded[pattern, OURS]]

    def stored(self, pattern: Pattern, tool: Tool = OURS) -> float:
        return median(sample.bytes_a_call for sample in self.samples[pattern, tool])


def own_rows(results: Results) -> Iterator[list[str]]:
    yield ["Pattern", "Untraced ns", "Added ns", "In floors", "Bytes"]
    for pattern, most in (REGULAR | AWKWARD).items():
        stored = results.stored(pattern)
        yield [pattern.name, f"{median(results.times(pattern)):.1f}",
               spread(results.added(pattern)),
               at_most(median(results.added(pattern)) / results.floor, most),
               at_most(stored, 6) if pattern in REGULAR else f"{stored:.2f}"]


def way_rows(results: Results) -> Iterator[list[str]]:
    yield ["Pattern", "C: added ns", "Fortran", "Against C", "2 threads", "Against 1",
           "C, crowded"]
    for pattern in REGULAR:
        plain = results.added(paired(pattern, "c"))
        row = [pattern.name, spread(plain)]
        for way in WAYS:
            added = results.added(paired(pattern, way))
            row += [spread(added), at_most(median_ratio(added, plain), 1.25)]
        yield [*row, counted_median(results.added_when_crowded(paired(pattern, "c")))]


def peer_rows(results: Results) -> Iterator[list[str]]:
    yield ["Pattern", *(f"{peer.name}: added ns; bytes" for peer in results.peers),
           "Fastest peer over mpitrace"]
    for pattern in REGULAR:
        rivals = results.rivals(pattern)
        fastest = min((median(results.added(pattern, peer)) for peer in rivals), default=None)
        least = 2 if "failed" in pattern.name else 4
        yield [pattern.name,
               *(f"{spread(results.added(pattern, peer), 0)}; {results.stored(pattern, peer):.0f}"
                 if peer in rivals else "not recorded" for peer in results.peers),
               at_least(fastest / median(results.added(pattern)), least) if fastest else ""]


def report(options: Options) -> None:
    results = Results(options)
    print(f"\nPer call; median (least to most) of {options.rounds} jobs of {options.calls:,} calls."
          f"\nThe floor, two reads of the cycle counter: {spread(results.times(FLOOR))} ns.")
    print_table(own_rows(results))
    print_table(way_rows(results))
    if options.peers:
        print_table(peer_rows(results))
    print(f"\nPing-pong latency: {spread(results.times(PING_PONG), 0)} ns untraced, "
          f"{spread(results.times(PING_PONG, OURS), 0)} traced.")
    if options.plot:
        options.plot.write_text(plot.bars(results.floor, {
            pattern.name: {tool.name: median(results.added(pattern, tool))
                           for tool in [OURS, *results.rivals(pattern)]} for pattern in REGULAR}))
