"""Asks the MPI's compilers what the installed MPI declares and exports."""

import re
import shlex
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

HEADER = Path(__file__).resolve().parent.parent / "mpi_api.h"
OPENSHMEM_HEADER = HEADER.with_name("openshmem_api.h")
TYPE_WORDS = {"const", "void", "char", "int", "long", "unsigned", "double"}


class ProbeError(Exception):
    pass


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str  # "const int *"
    dimensions: str  # "[]"

    @property
    def declaration(self) -> str:
        return f"{self.type}{'' if self.type.endswith('*') else ' '}{self.name}{self.dimensions}"

    @property
    def base(self) -> str:
        """The type without qualifiers and pointers."""
        return re.sub(r"\b(const|volatile)\b|\*", "", self.type).strip()

    @property
    def depth(self) -> int:
        return self.type.count("*") + self.dimensions.count("[")


@dataclass(frozen=True)
class Prototype:
    name: str  # "MPI_Put"
    result: str
    parameters: tuple[Parameter, ...]
    variadic: bool

    @property
    def signature(self) -> str:
        listed = [p.declaration for p in self.parameters] + ["..."] * self.variadic
        return ", ".join(listed) or "void"


@dataclass
class Library:
    symbols: set[str] = field(default_factory=set)
    soname: str = "static"  # of the part that the loader recognises an MPI by


def run(command: list[str], folder: str = ".") -> str:
    try:
        return subprocess.run(command, cwd=folder, check=True, capture_output=True,
                              encoding="utf-8", errors="replace").stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise ProbeError(f"{shlex.join(command)}: {getattr(error, 'stderr', error)}") from None


def name(mpicc: list[str]) -> str:
    """Like "Open MPI 4.1.4". MPICH comes last, since its derivatives define its version too."""
    text = run([*mpicc, "-E", "-dM", str(HEADER)])
    macros = {key: value.strip('" ') for key, value in re.findall(r"#define (\w+) (.*)", text)}
    for pattern in ["MPI standard ABI {MPI_ABI_VERSION}.{MPI_ABI_SUBVERSION}",
                    "Open MPI {OMPI_MAJOR_VERSION}.{OMPI_MINOR_VERSION}.{OMPI_RELEASE_VERSION}",
                    "Intel MPI {I_MPI_VERSION}", "Cray MPICH {CRAY_MPICH_VERSION}",
                    "MVAPICH {MVAPICH_VERSION}", "MVAPICH2 {MVAPICH2_VERSION}",
                    "MPICH {MPICH_VERSION}"]:
        if all(key in macros for key in re.findall(r"{(\w+)}", pattern)):
            return pattern.format_map(macros)
    return "MPI {MPI_VERSION}.{MPI_SUBVERSION}".format_map(macros)


def parse_parameter(text: str, position: int) -> Parameter:
    declarator, bracket, rest = text.partition("[")
    words = re.findall(r"\w+|\*", declarator)
    named = len(words) > 1 and re.fullmatch(r"([a-z]|PE_)\w*", words[-1]) \
        and words[-1] not in TYPE_WORDS
    name = words.pop() if named else f"argument{position}"
    return Parameter(name, " ".join(words).replace("* *", "**").replace("* *", "**"),
                     (bracket + rest).replace(" ", ""))


def declared(mpicc: list[str], header: Path, opening: str) -> list[Prototype]:
    """By name. `opening` matches a result and a name. The first declaration of a name counts."""
    text = " ".join(run([*mpicc, "-E", "-P", "-D__attribute__(x)=", str(header)]).split())
    found: dict[str, Prototype] = {}
    for result, function, listed in re.findall(opening + r" ?\(([^()]*)\) ?;", text):
        texts = [part.strip() for part in listed.split(",")]
        parameters = tuple(parse_parameter(part, i) for i, part in enumerate(texts, 1)
                           if part not in ("void", "...", ""))
        found.setdefault(function, Prototype(function, result.strip(), parameters, "..." in texts))
    return [found[function] for function in sorted(found)]


def prototypes(mpicc: list[str]) -> list[Prototype]:
    """Of MPI_X and PMPI_X, the first to be declared has parameter names."""
    return declared(mpicc, HEADER, r"(\w+) P?(MPI_\w+)")


def openshmem_prototypes(mpicc: list[str]) -> list[Prototype]:
    """With those of the system's headers that it includes."""
    return declared(mpicc, OPENSHMEM_HEADER, r"(?<=[;{}])([\w *]+?)\b(\w+)")


def linked(compiler: list[str], source: str, text: str, stem: str = "mpi",
           telltale: str = "PMPI_Wtick") -> Library:
    """The libraries with `stem` in their names that the compiler links a program with."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, source).write_text(text)
        trace = run([*compiler, source, "-Wl,--no-as-needed,--trace"], folder)
    library = Library()
    for path in dict.fromkeys(re.findall(rf"/[^\n()]*/lib\w*{stem}[^/\n()]*", trace)):
        shared = ".so" in Path(path).name
        listing = run(["nm", "--defined-only", "--portability", "-D" if shared else "-g", path])
        symbols = re.findall(r"^(\w+)\S* [A-Zi]", listing, re.MULTILINE)
        library.symbols.update(symbols)
        if shared and telltale in symbols:
            named = re.search(r"^ *SONAME +(\S+)", run(["objdump", "-p", path]), re.MULTILINE)
            library.soname = named[1] if named else Path(path).name
    return library


def c_library(mpicc: list[str]) -> Library:
    library = linked(mpicc, "probe.c", "#include <mpi.h>\nint main() { return MPI_Finalize(); }\n")
    if "PMPI_Init" not in library.symbols:
        raise ProbeError(f"{shlex.join(mpicc)} links no library that exports PMPI_Init")
    return library


def fortran_library(mpifc: list[str]) -> Library:
    return linked(mpifc, "probe.f90", "call MPI_Finalize(i)\nend\n") if mpifc else Library()


def openshmem_library(mpicc: list[str], libraries: list[str]) -> Library:
    return linked([*mpicc, "-Wl,--no-as-needed", *libraries], "probe.c",
                  "int main() { return 0; }\n", "shmem", "pshmem_init")
