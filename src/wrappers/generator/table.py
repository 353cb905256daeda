"""Reads calls.txt, which explains its own form, and joins its rows with prototypes."""

import re
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Optional

from installed import Parameter, Prototype

# The tool interface, handle conversions, clocks and address arithmetic.
UNTRACED = re.compile(r"MPI_(T_.*|.*_((c|f|f08)2(c|f|f08)|toint|fromint)|Wtime|Wtick|Aint_.*)")
# Shapes whose last parameter is a request that they are given, or one that is not followed.
MAKE_NO_OPERATION = {"plain", "query", "start", "complete", "request_free", "ready"}
# What an entry point calls its own variables.
RESERVED = {"call", "real", "next", "result", "ierror", "assert"}
MODES = {"poll", "implicit"}


class TableError(Exception):
    pass


@dataclass(frozen=True)
class Row:
    names: tuple[str, ...] = ()
    family: str = "other"
    shape: str = "plain"
    variant: str = "none"
    mode: str = ""  # one of MODES, or else it follows from the prototype
    before: str = ""
    after: str = ""

    @property
    def poll(self) -> bool:
        return self.mode == "poll"


@dataclass(frozen=True)
class Call:
    prototype: Prototype
    row: Row

    @property
    def name(self) -> str:
        """Without MPI_."""
        return self.prototype.name.removeprefix("MPI_")

    @property
    def is_of_mpi(self) -> bool:
        return self.name != self.prototype.name

    @property
    def profiling_name(self) -> str:
        return ("P" if self.is_of_mpi else "p") + self.prototype.name

    @property
    def small_name(self) -> str:
        """Likewise, and without the _c of a large-count form."""
        return self.name.removesuffix("_c")

    @property
    def request(self) -> Optional[Parameter]:
        """The parameter that returns a new request."""
        last = self.prototype.parameters[-1:]
        makes = last and last[0].base == "MPI_Request" and self.row.shape not in MAKE_NO_OPERATION
        return last[0] if makes else None

    @property
    def status(self) -> Optional[Parameter]:
        return next((p for p in self.prototype.parameters if p.base == "MPI_Status"), None)

    @property
    def mode(self) -> str:
        if self.request:
            return "persistent" if self.small_name.endswith("_init") else "nonblocking"
        if self.row.family == "io" and self.small_name.endswith("_begin"):
            return "split"
        return self.row.mode or "blocking"

    @property
    def route(self) -> str:
        return "query" if self.row.shape == "query" else "poll" if self.row.poll else "event"


def parse_row(line: str, family: str) -> Row:
    names, kind, *hooks = [cell.strip() for cell in line.split("|")] + [""]
    words = [word for word in kind.split() if word not in MODES]
    if not 1 <= len(words) <= 2 or any(hooks[2:]):
        raise TableError(f"expected `names | shape [variant] [mode] | hook | hook`: {line}")
    before, after = (hooks + ["", ""])[:2]
    shape, variant = (words + ["none"])[:2]
    mode = next((word for word in kind.split() if word in MODES), "")
    return Row(tuple(names.split()), family, shape, variant, mode, before, after)


def read(path: Path) -> list[Row]:
    rows = []
    family = ""
    for line in re.sub(r"\n +", " ", path.read_text()).splitlines():
        if line.startswith("["):
            family = line.strip("[]")
        elif line and not line.startswith("#"):
            rows.append(parse_row(line, family))
    return rows


def is_traced(prototype: Prototype) -> bool:
    return not UNTRACED.fullmatch(prototype.name)


def describe(prototype: Prototype, rows: list[Row], listed_as: str = "") -> Call:
    parameters = tuple(replace(p, name=p.name + "_") if p.name in RESERVED else p
                       for p in prototype.parameters)
    call = Call(replace(prototype, parameters=parameters), Row())
    for row in rows:
        if any(fnmatchcase(listed_as or call.small_name, pattern) for pattern in row.names):
            return replace(call, row=row)
    return call
