"""The layers of the source, and what the installed library and command link and export."""

import re

import pytest

from harness import ROOT, execute

SOURCES = sorted(path for path in (ROOT / "src").rglob("*") if path.suffix in (".c", ".h"))

# wrappers -> tracer -> format, settings <- reader <- merger, stats <- cli
BASE = {"format", "settings"}
MAY_INCLUDE = {
    "format": set(),
    "settings": {"format"},
    "tracer": BASE,
    "wrappers": BASE | {"tracer"},
    "reader": BASE,
    "merger": BASE | {"reader"},
    "stats": BASE | {"reader"},
    "cli": BASE | {"reader", "merger", "stats"},
}

# The tool interface, handle conversions, clocks and address arithmetic.
UNTRACED = re.compile(r"MPI_(T_\w+|\w+_((c|f|f08)2(c|f|f08)|toint|fromint)|Wtime|Wtick|Aint_\w+)")
MPI_LIBRARY = re.compile(r"libmpi(ch|_abi)?\.so")
OFFLINE_LIBRARY = re.compile(r"otf2|open-trace-format|glib|jansson|libdw", re.IGNORECASE)


def layer_of(source):
    return source.relative_to(ROOT / "src").parts[0]


def closed_to(layer):
    return {"..", *MAY_INCLUDE} - {layer, *MAY_INCLUDE[layer]}


def includes(source):
    return re.findall(r'^\s*#\s*include\s*[<"](.+?)[>"]', source.read_text(), re.MULTILINE)


def output_of(*command):
    return execute(command).stdout


def linked(binary):
    """The path of each library that the loader brings in with it, directly or not, by name."""
    return dict(re.findall(r"^\s*(\S+) => (.+) \(0x", output_of("ldd", binary), re.MULTILINE))


def exported(library):
    lines = output_of("nm", "--dynamic", "--defined-only", "--portability", library).splitlines()
    return {line.split()[0].split("@")[0] for line in lines}


@pytest.fixture
def mpi_functions(mpi, tmp_path):
    """The C functions with a profiling entry in the library that the MPI's compiler links."""
    source, program = tmp_path / "finalize.c", tmp_path / "finalize"
    source.write_text("#include <mpi.h>\nint main(void) { return MPI_Finalize(); }\n")
    output_of(*mpi.cc, "-o", program, source)
    [path] = [path for name, path in linked(program).items() if MPI_LIBRARY.match(name)]
    functions = {name[1:] for name in exported(path) if re.match(r"PMPI_[A-Z].*[a-z]", name)}
    assert "MPI_Win_flush_all" in functions
    return functions


def test_includes_follow_the_arrows():
    assert {layer_of(source) for source in SOURCES} <= set(MAY_INCLUDE)
    against = [f"{source.relative_to(ROOT)} includes {header}"
               for source in SOURCES for header in includes(source)
               if header.split("/")[0] in closed_to(layer_of(source))]
    assert against == []


def test_only_the_wrappers_and_the_distributed_merger_include_mpi_h():
    assert [source for source in SOURCES if "mpi.h" in includes(source)
            and layer_of(source) != "wrappers"] == [ROOT / "src/merger/mpi/main.c"]


def test_the_library_links_none_of_the_offline_libraries(mpi):
    needed = re.findall(r"\(NEEDED\).*\[(.+)\]", output_of("readelf", "--dynamic", mpi.library))
    assert "libc.so.6" in needed
    assert [name for name in needed if OFFLINE_LIBRARY.search(name)] == []
    assert re.findall(r" (?:OTF2|g|json|dwfl)_\w+", output_of("nm", mpi.library)) == []


def test_the_library_exports_only_mpi_names_their_wrappers_and_its_own(mpi, mpi_functions):
    allowed = mpi_functions | {f"{name}_C_Wrapper" for name in mpi_functions}
    assert {name for name in exported(mpi.library) - allowed
            if not re.fullmatch(r"mpitrace_\w+|mpi_[a-z0-9_]+|MPI_[A-Z0-9_]+", name)} == set()


def test_the_library_wraps_every_function_of_the_mpi(mpi, mpi_functions):
    wanted = {name + suffix for name in mpi_functions if not UNTRACED.fullmatch(name)
              for suffix in ("", "_C_Wrapper")}
    assert sorted(wanted - exported(mpi.library)) == []


def test_the_command_links_no_mpi(mpi):
    libraries = linked(mpi.command)
    assert "libc.so.6" in libraries
    assert [name for name in libraries if name.startswith("libmpi")] == []
