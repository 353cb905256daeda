"""Call sites and stacks: what is recorded, and how it is resolved after the run."""

import json
import re
import shutil

import pytest

from harness import PROGRAMS, execute


def at(source, mark):
    """The label of the line that ends in this comment."""
    lines = (PROGRAMS / source).read_text().splitlines()
    comments = (f"/* {mark} */", f"! {mark}")
    (number,) = [i for i, line in enumerate(lines, 1) if line.endswith(comments)]
    return f"{source}:{number}"


def line(mark):
    return at("stacks.c", mark)


def trace(mpi, program, *arguments, callers=1, ranks=1, env=None):
    return mpi.run(program, *arguments, ranks=ranks,
                   env={"MPITRACE_CALLERS": callers} | (env or {}))


def profile(job, by, call, *options):
    stats = job.mpi.mpitrace("stats", job.run.path, "--json", "--by", by, *options).stdout
    return [row for row in json.loads(stats)[by + "s"] if row["call"] == call]


def stacks(job, call, *options):
    """The count of each stack, as (function, label) from the innermost frame."""
    return {tuple((frame["function"], frame["site"]) for frame in row["frames"]): row["count"]
            for row in profile(job, "stack", call, *options)}


def sites(job, call, *options):
    return {row["site"]: row["count"] for row in profile(job, "site", call, *options)}


OPTIMIZED = ["-O2", "-fPIE", "-pie"]
LEAF = ("leaf", line("leaf"))
LEFT = (LEAF, ("left", line("left")), ("main", line("main left")))
RIGHT = (LEAF, ("right", line("right")), ("main", line("main right")))


@pytest.fixture(scope="module")
def deep(mpi):
    program = mpi.compile("stacks.c", flags=OPTIMIZED)
    return trace(mpi, program, callers=3, ranks=2)


def test_all_ranks_agree_on_each_stack(deep):
    assert stacks(deep, "MPI_Bcast") == {LEFT: 6, RIGHT: 2}


def test_the_profile_by_site_joins_the_stacks_of_a_line(deep):
    (row,) = profile(deep, "site", "MPI_Bcast")
    assert (row["site"], row["function"], row["count"]) == (line("leaf"), "leaf", 8)
    assert row["file"] == str(PROGRAMS / "stacks.c")
    whole = deep.run.totals("MPI_Bcast")
    assert row["bytes_received"] == whole["bytes_received"] > 0
    assert row["seconds"] == pytest.approx(whole["seconds"])


def test_an_inlined_function_has_a_frame_of_its_own(deep):
    (stack,) = stacks(deep, "MPI_Barrier")
    assert stack[:3] == (("inlined", line("inlined")), ("holder", line("holder")),
                         ("main", line("main holder")))


def test_no_frame_of_mpi_shows_between_a_callback_and_the_program(deep):
    assert stacks(deep, "MPI_Allreduce") == {
        (("on_delete", line("on_delete")), ("called_back", line("called_back")),
         ("main", line("main called_back"))): 2}


def test_a_callback_that_jumps_to_its_call_is_put_down_to_the_program(deep):
    job = trace(deep.mpi, deep.mpi.compile("stacks.c", flags=OPTIMIZED))
    assert sites(job, "MPI_Comm_set_name") == {line("jumped"): 1}


def test_dump_otf2_and_the_table_show_stacks(deep):
    text = " < ".join(f"{function} ({label})" for function, label in RIGHT)
    assert sum(f' site={line("leaf")} stack="{text}"' in row for row in deep.run.dump) == 2
    attributes = deep.run.archive.calls("MPI_Bcast", rank=1)[3].attributes
    assert attributes["Stack"] == text
    assert attributes["SOURCE_CODE_LOCATION"].endswith(line("leaf"))
    table = deep.mpi.mpitrace("stats", deep.run.path, "--by", "Stack").stdout
    assert re.search(rf"^MPI_Bcast +2 .* {line('leaf')} in leaf\n +from {line('right')} in right$",
                     table, re.M)


def test_summary_mode_keeps_totals_for_each_stack(any_mpi):
    job = trace(any_mpi, "stacks.c", callers=3, env={"MPITRACE_MODE": "summary"})
    assert stacks(job, "MPI_Bcast") == {LEFT: 3, RIGHT: 1}


def test_a_stack_may_be_shorter_than_what_was_asked_for(any_mpi):
    job = trace(any_mpi, any_mpi.compile("stacks.c", flags=["-no-pie"]), callers=32)
    assert {stack[:3]: n for stack, n in stacks(job, "MPI_Bcast").items()} == {LEFT: 3, RIGHT: 1}


@pytest.mark.parametrize("callers", [1, 2])
def test_a_library_that_takes_an_unloaded_one_s_addresses_has_its_own_lines(any_mpi, callers):
    first, second = (any_mpi.compile("plugin.c", flags=[f"-DSECOND={n}"], shared=True)
                     for n in (0, 1))
    job = trace(any_mpi, any_mpi.compile("plugin_host.c", flags=["-ldl"]), first, second, first,
                callers=callers)
    host = (("main", at("plugin_host.c", "host")),)[:callers - 1]
    assert stacks(job, "MPI_Barrier") == {(("plugin", at("plugin.c", "first")), *host): 2,
                                          (("plugin", at("plugin.c", "second")), *host): 1}


def test_fortran_procedures_have_their_source_names(mpi):
    job = trace(mpi, "stacks.f90", callers=3)
    assert stacks(job, "MPI_Barrier") == {
        (("halo::exchange", at("stacks.f90", "exchange")), ("step", at("stacks.f90", "step")),
         ("solver", at("stacks.f90", "solver"))): 1}


@pytest.mark.parametrize("callers, level", [(1, "-O0"), (2, "-O2")])
def test_cxx_is_demangled_hides_its_bindings_and_still_unwinds(mpi, callers, level):
    if not mpi.cxx:
        pytest.skip("no C++ compiler was given")
    header = execute([*mpi.cxx, "-E", "-x", "c++", "-"], input="#include <mpi.h>\n").stdout
    bindings = "namespace MPI" in header
    # A binding is known by its exported name, which from MPICH 5 on only the program can give it.
    export = ["-rdynamic"] * (int(mpi.macros.get("MPICH_NUMVERSION", 0)) >= 50000000)
    program = mpi.compile("stacks.cpp", flags=[level, *export, *["-DBINDINGS"] * bindings])
    job = trace(mpi, program, callers=callers, env={"MPITRACE_COUNTERS": "perf::TASK-CLOCK"})
    assert job.stdout.splitlines() == ["not cancelled in MPI", "destroyed", "destroyed", "caught"]
    (stack,) = stacks(job, "MPI_Bcast")
    assert stack == (("grid::Halo<double>::exchange(double)", at("stacks.cpp", "exchange")),
                     ("main", at("stacks.cpp", "main exchange")))[:callers]
    assert sites(job, "MPI_Barrier") == {at("stacks.cpp", f"{which} barrier"): 1
                                         for which in ("first", "second") if bindings}


def forget_names(run):
    """Leaves the run only its binaries' paths, which is all that one of format 1 has."""
    for folder in "kept", "raw/binaries":
        shutil.rmtree(run.path / folder, ignore_errors=True)


class Installed:
    """A run of a copy of the program, which a test may then strip, move or replace."""

    def __init__(self, mpi, folder, flags):
        self.original = mpi.compile("stacks.c", flags=flags)
        self.program = folder / "app"
        shutil.copy2(self.original, self.program)
        self.job = trace(mpi, self.program)

    def site(self, *options):
        forget_names(self.job.run)
        (label,) = sites(self.job, "MPI_Bcast", *options)
        return label

    def notes(self):
        forget_names(self.job.run)
        return self.job.mpi.mpitrace("dump", self.job.run.path).stderr


@pytest.fixture(scope="module")
def installed_once(any_mpi, tmp_path_factory):
    return Installed(any_mpi, tmp_path_factory.mktemp("bin"), ["-Wl,--build-id"])


@pytest.fixture
def installed(installed_once):
    shutil.copy2(installed_once.original, installed_once.program)
    forget_names(installed_once.job.run)
    return installed_once


def is_offset(label):
    return re.fullmatch(r"app\+0x[0-9a-f]+", label)


def split_off(program, debug_file):
    execute(["objcopy", "--only-keep-debug", program, debug_file])
    execute(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug_file}", program])


def test_a_stripped_binary_gives_an_offset_and_no_function(installed):
    execute(["strip", installed.program])
    (row,) = profile(installed.job, "site", "MPI_Bcast")
    assert is_offset(row["site"]) and row["function"] is None
    assert installed.site("--binaries", installed.original) == line("leaf")


def test_a_rebuilt_binary_gives_an_offset_and_a_note(installed, any_mpi):
    shutil.copy(any_mpi.compile("stacks.c", flags=["-no-pie"]), installed.program)
    assert is_offset(installed.site())
    assert is_offset(installed.site("--binaries", installed.program.parent))
    assert f"{installed.program} has changed since the run" in installed.notes()


def test_every_command_can_be_told_where_a_binary_has_moved(installed, tmp_path):
    folder = tmp_path / "new place"
    folder.mkdir()
    shutil.move(installed.program, folder)
    assert is_offset(installed.site()) and "is gone" in installed.notes()
    run, mpitrace = installed.job.run.path, installed.job.mpi.mpitrace
    assert installed.site("--binaries", tmp_path, "--binaries", folder) == line("leaf")
    forget_names(installed.job.run)
    assert f"site={line('leaf')}" in mpitrace("dump", run, "--binaries", folder).stdout
    forget_names(installed.job.run)
    anchor = mpitrace("merge", run, "--binaries", folder, "-o", tmp_path).stdout.strip()
    assert line("leaf") in execute(["otf2-print", anchor]).stdout
    assert "No such file" in mpitrace("dump", run, "--binaries", folder / "x", status=2).stderr


def test_a_debug_file_is_found_by_its_link_or_its_build_id(installed, tmp_path):
    debug_file = installed.program.with_name("app.dbg")
    split_off(installed.program, debug_file)
    assert installed.site() == line("leaf")
    notes = execute(["readelf", "--notes", installed.program]).stdout
    folder, rest = re.search(r"Build ID: (\w\w)(\w+)", notes).groups()
    (tmp_path / ".build-id" / folder).mkdir(parents=True)
    shutil.move(debug_file, tmp_path / ".build-id" / folder / f"{rest}.debug")
    assert is_offset(installed.site())
    assert installed.site("--binaries", tmp_path) == line("leaf")
    installed.program.unlink()
    assert installed.site("--binaries", tmp_path) == line("leaf")


def test_a_binary_or_its_lines_are_tried_again_when_they_turn_up_and_then_kept(installed):
    def site():
        (row,) = profile(installed.job, "site", "MPI_Bcast")
        return row["function"], "offset" if is_offset(row["site"]) else row["site"]

    installed.program.unlink()
    assert site() == (None, "offset")
    for option, expected in [("--strip-all", (None, "offset")),
                             ("--strip-debug", ("leaf", "offset")), ("--verbose", LEAF),
                             ("--strip-all", LEAF)]:
        execute(["objcopy", option, installed.original, installed.program])
        assert site() == expected
        installed.program.unlink()
        assert site() == expected


def test_without_a_build_id_age_and_checksum_decide(any_mpi, tmp_path):
    program, debug_file = tmp_path / "app", tmp_path / "app.dbg"
    shutil.copy(any_mpi.compile("stacks.c", flags=["-Wl,--build-id=none"]), program)
    split_off(program, debug_file)
    job = trace(any_mpi, program)

    def site():
        forget_names(job.run)
        (label,) = sites(job, "MPI_Bcast")
        return label

    assert site() == line("leaf")
    whole = debug_file.read_bytes()
    debug_file.write_bytes(whole + b"\0")
    assert is_offset(site())
    debug_file.write_bytes(whole)
    program.write_bytes(program.read_bytes())
    assert is_offset(site())


@pytest.mark.parametrize("depth", ["0", "33", "three", "2x"])
def test_run_refuses_a_bad_depth(any_mpi, depth):
    refusal = any_mpi.mpitrace("run", "--callers", depth, "--", "true", status=2)
    assert "expected a number from 1 to 32" in refusal.stderr
