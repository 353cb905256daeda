"""The steps of an entry point around the real call, which are the same in every binding."""

import re
import textwrap
from abc import ABC, abstractmethod

from installed import Parameter
from table import Call, TableError

HEADERS = ["datatypes", "groups", "untimed", *(f"mpi_{family}_wrappers" for family in (
    "collective", "comm", "init", "io", "p2p", "request", "rma"))]
INCLUDES = "".join(f'#include "wrappers/{header}.h"\n' for header in HEADERS)


class Binding(ABC):
    """How one language's arguments become the C values that hooks take."""

    @property
    @abstractmethod
    def constant(self) -> str:
        """Its enum binding."""

    @abstractmethod
    def value(self, parameter: Parameter) -> str:
        """For `$n`."""

    @abstractmethod
    def handle_behind(self, parameter: Parameter) -> str:
        """For `*$n`, when it is not NULL."""

    @abstractmethod
    def ignores(self, status: Parameter, array: bool) -> str:
        """A test of whether the program wants no status."""


def counts(parameter: Parameter) -> str:
    return f"((struct counts){{{parameter.name}, sizeof({parameter.base})}})"


def is_counts(parameter: Parameter) -> bool:
    return parameter.base in ("int", "MPI_Count") and parameter.type.startswith("const") \
        and parameter.depth == 1


def expand(hook: str, call: Call, binding: Binding, after: bool, subject: str = "&call") -> str:
    """The hook as a C statement."""

    def argument(match: re.Match[str]) -> str:
        star, key = match.groups()
        if not key.isdigit():
            special = call.request if key == "request" else call.status
            return special.name if special else "NULL"
        if not 1 <= int(key) <= len(call.prototype.parameters):
            raise TableError(f"{call.prototype.name} has no parameter {key}: {hook}")
        parameter = call.prototype.parameters[int(key) - 1]
        if not star:
            return binding.value(parameter)
        usable = f"!call.error && {parameter.name}" if after else parameter.name
        return f"{usable} ? {binding.handle_behind(parameter)} : {parameter.base.upper()}_NULL"

    function, arguments = hook[:-1].split("(", 1)
    arguments = re.sub(r"(\*?)\$(\d+|request|statuses|status)", argument, arguments)
    return f"{function}({', '.join(filter(None, [subject, arguments]))});"


def usual_end(call: Call) -> str:
    if call.route == "query":
        return "query_end()"
    if call.request:
        return "tracked_end($request)" if call.mode == "persistent" else "nonblocking_end($request)"
    # Only the calls that programs make by the million are worth the code of an inline end.
    is_hot = call.is_of_mpi and call.row.family in ("rma", "p2p") and call.row.before
    return "quick_end()" if is_hot else "plain_end()"


def before(call: Call, binding: Binding) -> list[str]:
    hook = call.row.before
    steps = [expand(hook, call, binding, False)] if hook else []
    if "_begin(" not in hook:
        steps.append("query_begin(&call);" if call.route == "query" else "plain_begin(&call);")
    return steps + fill_status(call, binding)


def fill_status(call: Call, binding: Binding, untimed: bool = False) -> list[str]:
    wanted = re.search(r"\$(statuses|status)", call.row.after)
    if not call.status or not wanted:
        return []
    name, ignored = call.status.name, binding.ignores(call.status, wanted[1] == "statuses")
    # The statuses of an untimed poll always fit where a single one goes.
    return [f"{name} = {'status' if untimed else wanted[1]}_to_fill(&call, {name}, {ignored});"]


def untimed(call: Call, binding: Binding, timed: list[str], forward: list[str], error: str,
            leave: str) -> list[str]:
    """The entry point of a poll. It runs `timed` instead if the poll joins no batch."""
    begin = expand("untimed_" + (call.row.before or "plain_begin()"), call, binding, False, "&poll")
    first = re.match(r"\w+\((?:\$(\d+)|(flag_of\(!?result\)))", call.row.after)
    if not first:
        raise TableError(f"the end hook of a poll takes its flag first: {call.row.after}")
    flag = first[2] or call.prototype.parameters[int(first[1]) - 1].name
    return [
        "struct mpi_call call;",
        f"struct untimed poll = {{.call = &call, .function = FUNCTION_{call.name}, "
        f".binding = {binding.constant}, .origin = RETURN_ADDRESS}};",
        f"if (!{begin[:-1]}) {{", *("    " + line for line in timed), "}",
        *fill_status(call, binding, untimed=True),
        *forward,
        f"if (untimed_end_if_failed(&poll, {error}, {flag}))",
        f"    {leave}",
        "untimed_resume(&poll);",
        f"if (returned(&call, {error}))",
        *("    " + line for line in after(call, binding)),
    ]


def after(call: Call, binding: Binding) -> list[str]:
    hook = call.row.after
    if "_end(" in hook:
        return [expand(hook, call, binding, True)]
    note = ["if (!call.error)", "    " + expand(hook, call, binding, False)] if hook else []
    return [*note, expand(usual_end(call), call, binding, True)]


def enter(call: Call, binding: Binding) -> str:
    return (f"enter(&call, FUNCTION_{call.name}, ROUTE_{call.route.upper()}, {binding.constant}, "
            f"{'origin' if call.row.poll else 'RETURN_ADDRESS'})")


def wrap(line: str, indent: str = "") -> str:
    depth = indent + " " * (len(line) - len(line.lstrip()))
    return textwrap.fill(line.lstrip(), 100, initial_indent=depth,
                         subsequent_indent=depth + " " * 8, break_long_words=False,
                         break_on_hyphens=False)


def function(head: str, statements: list[str]) -> str:
    return "\n".join([wrap(head), "{", *(wrap(line, "    ") for line in statements), "}\n"])


def alias(name: str, target: str) -> str:
    return wrap(f'EXPORT __typeof__({target}) {name} __attribute__((alias("{target}")));') + "\n"
