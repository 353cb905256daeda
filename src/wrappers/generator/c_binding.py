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
    real = f"real.{call.name}({arguments(call)})"
    head = f"EXPORT {prototype.result} {wrapper}({prototype.signature})"
    steps = [
        "struct mpi_call call;",
        f"if (!{body.enter(call, C())})",
        f"    return {real};",
        *body.before(call, C()),
        f"{prototype.result} result;",
        f"FORWARD(&call, result = {real});",
        f"if (!returned(&call, {'result' if prototype.result == 'int' else 'MPI_SUCCESS'}))",
        "    return result;",
        *body.after(call, C()),
        "return result;",
    ]
    text = ""
    if call.row.poll:
        timed = f"{prototype.name}_Timed_C_Wrapper"
        text = body.function(f"TIMED_POLL int {timed}({prototype.signature}, uint64_t origin)",
                             steps)
        steps = [*body.untimed(call, C(), [f"return {timed}({arguments(call)}, RETURN_ADDRESS);"],
                               ["int result;", f"FORWARD_UNTIMED(&call, result = {real});"],
                               "result", "return MPI_SUCCESS;"), "return result;"]
    return (text + body.function(head, steps) + f"#undef {prototype.name}\n"
            + body.alias(prototype.name, wrapper))


def source(calls: list[Call]) -> str:
    return "\n".join([body.INCLUDES, *map(entry_point, calls)])
