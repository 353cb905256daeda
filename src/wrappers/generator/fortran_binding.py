"""The Fortran entry points: one for each that the installed bindings export."""

from dataclasses import dataclass
from typing import Iterator

import body
from installed import Parameter
from table import Call

# How MPIs end the names of a call's specific procedures.
SUFFIXES = ["_", "_cptr_", "_f08_", "_f08ts_"]
LARGE_SUFFIXES = ["_f08_large_", "_f08ts_large_", "_c_f08_", "_c_f08ts_", "_f08_c_", "_f08ts_c_"]
WITHOUT_COMMAND_LINE = {"Init", "Init_thread", "Info_create_env"}
HANDLES = {"MPI_Datatype": "Type", **{f"MPI_{kind}": kind for kind in (
    "Comm", "File", "Group", "Message", "Op", "Request", "Session", "Win")}}


@dataclass(frozen=True)
class Entry(body.Binding):
    call: Call
    suffix: str
    profiling_name: str
    other_names: tuple[str, ...]  # for compilers that decorate names differently

    @property
    def name(self) -> str:
        return f"mpi_{self.call.small_name.lower()}{self.suffix}"

    @property
    def constant(self) -> str:
        return "BINDING_F08" if "f08" in self.suffix else "BINDING_FORTRAN"

    def value(self, parameter: Parameter) -> str:
        name = parameter.name
        if parameter.base == "char":
            return f"fortran_text({name}, {name}_length)"
        if parameter.base == "void":
            described = "f08ts" in self.suffix
            return f"described_buffer({name})" if described else \
                f"fortran_buffer({name}, {self.constant})"
        if parameter.depth:
            return body.counts(parameter) if body.is_counts(parameter) else name
        if parameter.base in HANDLES:
            return self.handle_behind(parameter)
        return f"*({parameter.base} *){name}"

    def handle_behind(self, parameter: Parameter) -> str:
        kind = HANDLES[parameter.base]
        if kind in ("Comm", "Win", "Type", "Op"):
            return f"{kind.lower()}_from_fortran({parameter.name})"
        return f"PMPI_{kind}_f2c(*(MPI_Fint *){parameter.name})"

    def ignores(self, status: Parameter, array: bool) -> str:
        return f"fortran_ignores({status.name}, {self.constant})"


def entries(call: Call, symbols: set[str]) -> Iterator[Entry]:
    for suffix in SUFFIXES if call.name == call.small_name else LARGE_SUFFIXES:
        rest = call.small_name.lower() + suffix
        name = f"mpi_{rest}"
        # Open MPI 5.0 forgets two f08 twins; what they would call takes the same arguments.
        twins = [f"pmpi_{rest}", f"pmpir_{rest}", f"ompi_{rest.removesuffix('f08_')}f"]
        twin = next((candidate for candidate in twins if candidate in symbols), None)
        others = [] if "f08" in suffix else [name[:-1], name + "_", name[:-1].upper()]
        if name in symbols and twin:
            yield Entry(call, suffix, twin, tuple(other for other in others if other in symbols))


def entry_point(entry: Entry) -> str:
    call = entry.call
    parameters = call.prototype.parameters[2 * (call.name in WITHOUT_COMMAND_LINE):]
    names = [p.name for p in parameters]
    lengths = [f"{p.name}_length" for p in parameters if p.base == "char"]
    signature = ", ".join([*(f"void *{name}" for name in names), "MPI_Fint *ierror",
                           *(f"size_t {length}" for length in lengths)])
    forward = f"next({', '.join([*names, 'ierror', *lengths])})"
    # MPI_Pcontrol has no ierror, so what is in its place is passed on and not touched.
    has_error = not call.prototype.variadic
    optional = has_error and entry.constant == "BINDING_F08"
    wrapper = f"{call.prototype.name}{entry.suffix}Fortran_Wrapper"
    own_error = ["ierror = ierror ? ierror : &call.error;"] * optional
    find_next = ["static void *_Atomic resolved;",
                 f"void (*next)({signature}) = "
                 f'fortran_next(&resolved, "{entry.name}", "{entry.profiling_name}");']
    steps = [
        *find_next,
        "struct mpi_call call;",
        f"if (!{body.enter(call, entry)}) {{",
        f"    {forward};",
        "    return;",
        "}",
        *own_error,
        *body.before(call, entry),
        f"FORWARD(&call, {forward});",
        f"if (!returned(&call, {'*ierror' if has_error else 'MPI_SUCCESS'}))",
        "    return;",
        *body.after(call, entry),
    ]
    text = ""
    if call.row.poll:
        timed = wrapper.replace("Fortran", "Timed_Fortran")
        text = body.function(f"TIMED_POLL void {timed}({signature}, uint64_t origin)", steps)
        steps = [*find_next, *body.untimed(
            call, entry, [f"{timed}({', '.join(names)}, ierror, RETURN_ADDRESS);", "return;"],
            [*own_error, f"FORWARD_UNTIMED(&call, {forward});"], "*ierror", "return;")]
    return text + body.function(f"static void {wrapper}({signature})", steps) + "".join(
        body.alias(name, wrapper) for name in (entry.name, *entry.other_names))


def source(found: list[Entry]) -> str:
    includes = body.INCLUDES + '#include "wrappers/fortran.h"\n' * bool(found)
    return "\n".join([includes, *map(entry_point, found)])
