"""Joins OpenSHMEM's prototypes with openshmem.txt, where a family of functions is one row."""

import re
from dataclasses import replace

import table
from installed import Prototype
from table import Call, Row

INCLUDES = '#include "wrappers/openshmem_wrappers.h"\n'
TYPE = r"(?:[su]?char|u?short|u?int\d*|u?long(?:long)?|float|(?:long)?double|size|ptrdiff|complex.)"
NAME = re.compile(rf"shmemx?_(?:ctx_)?(?:{TYPE}_)?(?P<stem>\w+?)(?P<size>\d+|mem)?(?P<end>_nbi)?")


def describe(prototype: Prototype, rows: list[Row]) -> Call:
    """The hooks of the result are plain C."""
    if any(parameter.base == "shmem_team_t" for parameter in prototype.parameters):
        return table.describe(prototype, [])
    parts = NAME.fullmatch(prototype.name)
    call = table.describe(prototype, rows, parts["stem"] + (parts["end"] or "") if parts else "")
    parameters = call.prototype.parameters
    has_context = any(p.base == "shmem_ctx_t" and not p.depth for p in parameters[:1])
    element = next((p.base for p in parameters[has_context:] if p.depth), "")
    bits = parts["size"] if parts else None
    words = {
        "context": f"context_handle({parameters[0].name})" if has_context else "HANDLE_OF_PES",
        "size": str(1 if bits == "mem" else int(bits) // 8) if bits else f"sizeof({element})",
        "type": "ATOMIC_" + element.upper().replace(" ", "_"),
        "result": "result",
        **{str(place): p.name for place, p in enumerate(parameters[has_context:], 1)},
    }

    def fill(hook: str) -> str:
        return re.sub(r"\$(\w+)", lambda word: words[word[1]], hook)

    return replace(call, row=replace(call.row, before=fill(call.row.before),
                                     after=fill(call.row.after)))
