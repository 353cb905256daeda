"""Prints figures as Markdown."""

from collections.abc import Iterable, Sequence
from statistics import median


def spread(values: Sequence[float], digits: int = 1) -> str:
    return f"{median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def counted_median(values: Sequence[float]) -> str:
    """For what was not asked for, but happened any number of times."""
    return f"{median(values):.1f} (n = {len(values)})" if values else "n = 0"


def median_ratio(values: Sequence[float], against: Sequence[float]) -> float:
    """Round by round, since a shared machine changes its speed from one minute to the next."""
    return median(value / other for value, other in zip(values, against, strict=True))


def at_most(value: float, most: float) -> str:
    return f"{value:.2f}, {'within' if value <= most else 'MISSES'} {most:g}"


def at_least(value: float, least: float) -> str:
    return f"{value:.2f}, {'meets' if value >= least else 'MISSES'} {least:g}"


def print_table(lines: Iterable[list[str]]) -> None:
    rows = list(lines)
    print()
    for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]]:
        print("|", " | ".join(row), "|", flush=True)
