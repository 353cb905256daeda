"""The C entry points."""

import body
from installed import Parameter
from table import Call


class C(body.Binding):
    @property
    def constant(self) -> str:
        return "BINDING_C"

    def value(self, parameter: Parameter) -> str:
        if parameter.base == "char":
            return f"c_text({parameter.name})"
        return body.counts(parameter) if body.is_counts(parameter) else parameter.name

    def handle_behind(self, parameter: Parameter) -> str:
        return f"*{parameter.name}"

    def ignores(self, status: Parameter, array: bool) -> str:
        return f"{status.name} == {'MPI_STATUSES_IGNORE' if array else 'MPI_STATUS_IGNORE'}"


def arguments(call: Call) -> str:
    return ", ".join(parameter.name for parameter in call.prototype.parameters)


def entry_point(call: Call) -> str:
    prototype = call.prototype
    wrapper = f"{prototype.name}_C_Wrapper"
    pointer = (f"real.{call.name}" if call.is_of_mpi
               else f"((__typeof__(&{wrapper}))real.all[FUNCTION_{call.name}])")
    real = f"{pointer}({arguments(call)})"
    head = f"EXPORT {prototype.result} {wrapper}({prototype.signature})"
    error = "result" if call.is_of_mpi and prototype.result == "int" else "MPI_SUCCESS"
    has_result = prototype.result != "void"
    leave = "return result;" if has_result else "return;"
    steps = [
        "struct mpi_call call;",
        f"if (!{body.enter(call, C())})",
        f"    return {real};",
        *body.before(call, C()),
        *[f"{prototype.result} result;"] * has_result,
        f"FORWARD(&call, {'result = ' * has_result}{real});",
        f"if (!returned(&call, {error}))",
        f"    {leave}",
        *body.after(call, C()),
        leave,
    ]
    text = ""
    if call.row.poll:
        timed = f"{prototype.name}_Timed_C_Wrapper"
        text = f"{head};\n" + body.function(
            f"TIMED_POLL int {timed}({prototype.signature}, uint64_t origin)", steps)
        steps = [*body.untimed(call, C(), [f"return {timed}({arguments(call)}, RETURN_ADDRESS);"],
                               ["int result;", f"FORWARD_UNTIMED(&call, result = {real});"],
                               error, "return MPI_SUCCESS;" if call.is_of_mpi else leave), leave]
    return (text + body.function(head, steps) + f"#undef {prototype.name}\n"
            + body.alias(prototype.name, wrapper))


def source(calls: list[Call], includes: str = body.INCLUDES) -> str:
    return "\n".join([includes, *map(entry_point, calls)])
