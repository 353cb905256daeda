"""What callers and counters add. Callers are held against the untraced program, and counters
against a trace without them."""

from collections.abc import Iterator
from dataclasses import replace

from jobs import FLOOR, OURS, UNTRACED, Options, Pattern, Tool, Unavailable, measure
from tables import at_most, print_table

COUNTERS = ["PAPI_TOT_CYC", "perf::TASK-CLOCK", "sde:::bench::received"]
NESTED = Pattern("nested_flush_all")


def given(tool: Tool, setting: str) -> Tool:
    return replace(tool, prefix=("env", setting, *tool.prefix))


def quickest(options: Options, *jobs: tuple[Pattern, Tool]) -> list[float]:
    rounds = [[measure(*job, options).quickest for job in jobs] for _ in range(options.rounds)]
    return [min(column) for column in zip(*rounds)]


def rows(options: Options) -> Iterator[list[str]]:
    yield ["Feature", "Added ns, in the quickest block", "Against", "Ratio"]
    floor, untraced, traced = quickest(options, (FLOOR, UNTRACED), (NESTED, UNTRACED),
                                       (NESTED, given(OURS, "MPITRACE_CALLERS=3")))
    yield ["3 callers", f"{traced - untraced:.1f}", f"the floor, {floor:.1f} ns",
           at_most((traced - untraced) / floor, 6)]
    for counter in COUNTERS:
        try:
            reads, without, traced = quickest(
                replace(options, calls=options.calls // 10),
                (Pattern("papi_reads"), given(UNTRACED, f"BENCH_COUNTER={counter}")),
                (NESTED, OURS), (NESTED, given(OURS, f"MPITRACE_COUNTERS={counter}")))
        except Unavailable:
            yield [counter, "not on this machine", "", ""]
            continue
        yield [counter, f"{traced - without:.1f}", f"two PAPI_read, {reads:.1f} ns",
               at_most((traced - without) / reads, 1.15)]


def report(options: Options) -> None:
    print_table(rows(options))
