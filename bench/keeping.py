"""What --keep-last adds to a call, and that a long job's disk space and memory stay flat."""

import json
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from statistics import median

from calls import AWKWARD, REGULAR
from features import given
from jobs import (FLOOR, MPITRACE, OURS, UNTRACED, Options, Pattern, measure, measure_alone,
                  output_of, scratch_folder, stored_bytes, time_in, turned)
from tables import at_most, print_table, spread

MIB = 1 << 20
# So small a size makes even a short job drop its events several times.
KEEPING = given(OURS, "MPITRACE_KEEP_LAST=2M")
LONG_SIZE = 16 * MIB
LONG_PATTERN = Pattern("put,flush")


def cost_rows(options: Options) -> Iterator[list[str]]:
    floor = median(measure_alone(FLOOR, UNTRACED, options).mean for _ in range(options.rounds))
    yield ["Pattern", "Added ns, keeping all", "With --keep-last", f"In floors of {floor:.1f} ns"]
    tools = [UNTRACED, OURS, KEEPING]
    for pattern in REGULAR | AWKWARD:
        rounds = [{tool: measure_alone(pattern, tool, options, check=False).mean
                   for tool in turned(tools, round_)} for round_ in range(options.rounds)]
        plain, keeping = ([times[tool] - times[UNTRACED] for times in rounds] for tool in tools[1:])
        yield [pattern.name, spread(plain), spread(keeping), at_most(median(keeping) / floor, 2)]


def long_row(options: Options, calls: int, untraced_kibibytes: int) -> list[str]:
    tool = given(OURS, f"MPITRACE_KEEP_LAST={LONG_SIZE}")
    with scratch_folder(options) as folder, ThreadPoolExecutor() as pool:
        job = pool.submit(time_in, folder, LONG_PATTERN, tool, calls)
        most = 0
        while not job.done():
            with suppress(FileNotFoundError):
                most = max(most, stored_bytes(folder))
            time.sleep(0.1)
        sample = job.result()
        stats = json.loads(output_of([MPITRACE, "stats", "run", "--json"], folder))
    counted = sum(call["count"] for call in stats["calls"]
                  if call["name"] in ("MPI_Put", "MPI_Win_flush"))
    if counted != sample.calls:
        sys.exit(f"mpitrace: the totals have {counted} of {sample.calls} calls")
    return [f"{counted:,}", f"{most / MIB:.1f}",
            f"{(sample.kibibytes - untraced_kibibytes) / 1024:.1f}"]


def report_cost(options: Options) -> None:
    print_table(cost_rows(options))


def report_length(options: Options) -> None:
    untraced = measure(LONG_PATTERN, UNTRACED, options).kibibytes
    print_table([["Calls, all in the totals", f"Most MiB on disk, keeping {LONG_SIZE // MIB}",
                  "Added memory, MiB"],
                 *(long_row(options, calls, untraced) for calls in (10**7, 10**8, 10**9))])
