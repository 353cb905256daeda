"""The layers of the source, and what the installed library and command link and export."""

import re
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from harness import ROOT, execute

SOURCES = sorted(path for path in (ROOT / "src").rglob("*") if path.suffix in (".c", ".h"))

# wrappers -> loader -> tracer -> format, settings
# format, settings, base <- run <- replay <- sync <- engine <- clocks, stats, merger <- cli
SHARED = {"format", "settings"}
OFFLINE = ["base", "run", "replay", "sync", "engine"]
PASSES = {"clocks", "stats", "merger"}
MAY_INCLUDE = {
    "format": set(),
    "settings": {"format"},
    "tracer": SHARED,
    "loader": SHARED | {"tracer"},
    "wrappers": SHARED | {"loader", "tracer"},
    "base": set(),
    **{layer: {*SHARED, *OFFLINE[:place]} for place, layer in enumerate(OFFLINE) if place},
    **{layer: {*SHARED, *OFFLINE} for layer in PASSES},
    "cli": {*SHARED, *OFFLINE, *PASSES, "loader"},
}

# The tool interface, handle conversions, clocks and address arithmetic.
UNTRACED = re.compile(r"MPI_(T_\w+|\w+_((c|f|f08)2(c|f|f08)|toint|fromint)|Wtime|Wtick|Aint_\w+)")
C_LIBRARY = re.compile(r"(libc|libdl|libm|libpthread|librt|libgcc_s)\.so|ld")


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
def mpi_functions(mpi):
    """The C functions with a profiling entry in the library that the MPI's compiler links."""
    functions = {name[1:] for name in exported(mpi.shared_library)
                 if re.match(r"PMPI_[A-Z].*[a-z]", name)}
    assert "MPI_Win_flush_all" in functions
    return functions


def test_includes_follow_the_arrows():
    assert {layer_of(source) for source in SOURCES} <= set(MAY_INCLUDE)
    against = [f"{source.relative_to(ROOT)} includes {header}"
               for source in SOURCES for header in includes(source)
               if header.split("/")[0] in closed_to(layer_of(source))]
    assert against == []


def test_no_folders_include_each_other_in_a_cycle():
    needs = defaultdict(set)
    for source in SOURCES:
        folder = source.parent.relative_to(ROOT / "src")
        needs[folder] |= {Path(header).parent for header in includes(source)
                          if (ROOT / "src" / header).exists()} - {folder}
    assert Path("stats/waits") in needs[Path("stats/profile")]
    TopologicalSorter(needs).prepare()


def test_only_src_sync_sees_its_own_state():
    assert [source for source in SOURCES
            if "sync/state.h" in includes(source) and layer_of(source) != "sync"] == []


def test_nothing_depends_on_the_order_of_shapes_or_variants():
    comparison = re.compile(r"[<>]=? (SHAPE|VARIANT)_(?!COUNT)\w+")
    assert [source for source in SOURCES if comparison.search(source.read_text())] == []


def test_only_the_wrappers_and_the_distributed_merger_include_mpi_h():
    assert [source for source in SOURCES if "mpi.h" in includes(source)
            and layer_of(source) != "wrappers" and source.parent != ROOT / "src/cli/mpi"] == []


def needed(library):
    listing = output_of("readelf", "--dynamic", library)
    return set(re.findall(r"\(NEEDED\).*\[(.+)\]", listing))


def test_the_library_needs_only_the_c_library_and_its_tracer_also_the_mpi(mpi):
    assert {name for name in needed(mpi.library) if not C_LIBRARY.match(name)} == set()
    assert {name for name in needed(mpi.tracer) if not C_LIBRARY.match(name)} == {
        mpi.shared_library.name}
    assert re.findall(r" (?:OTF2|g|json|dwfl)_\w+", output_of("nm", mpi.library, mpi.tracer)) == []


def test_the_library_defines_only_its_hook_and_its_api(mpi):
    listing = output_of("nm", "--dynamic", "--defined-only", mpi.library)
    assert {name for value, _, name in map(str.split, listing.splitlines()) if int(value, 16)} == {
        "__gmon_start__", "mpitrace_entry"}


def test_the_tracer_wraps_every_function_of_the_mpi(mpi, mpi_functions):
    wanted = {f"{name}_C_Wrapper" for name in mpi_functions if not UNTRACED.fullmatch(name)}
    assert sorted(wanted - exported(mpi.tracer)) == []


def test_the_tracer_takes_little_of_the_static_tls_that_late_libraries_share(mpi):
    (size,) = re.findall(r"TLS(?: +\S+){4} +(\S+)", output_of("readelf", "-lW", mpi.tracer))
    assert int(size, 16) <= 384


def test_the_command_links_no_mpi(mpi):
    libraries = linked(mpi.command)
    assert "libc.so.6" in libraries
    assert [name for name in libraries if name.startswith("libmpi")] == []
