"""A program's own marks: regions, values, pause and resume, from each language."""

import re
import sys
from collections import Counter
from pathlib import Path

import pytest

from checker import find_faults
from harness import PROGRAMS, execute

HALO = 'a "halo"\n<é>'
VISITS = {"main": 1, "step": 3, HALO: 3, "recursive": 3, "worker": 1, "callback": 1,
          "into the pause": 1, "out of the pause": 1}
STRICT = ["-Wall", "-Wextra", "-Werror"]


def build(mpi, *flags):
    return mpi.compile("marks.c", flags=[f"-I{mpi.prefix}/include", *flags])


def regions(run):
    return {region["name"]: region for region in run.stats["regions"]}


def visits(run):
    return {name: region["visits"] for name, region in regions(run).items()}


def values(run):
    return {value.pop("name"): value for value in map(dict, run.stats["values"])}


@pytest.fixture(scope="module")
def marked(mpi):
    return mpi.run(build(mpi)).run


def test_regions_nest_around_calls_from_before_init_to_after_finalize(marked):
    archive = marked.archive
    assert {(call.parent.name, call.parent.parent.name)
            for call in archive.calls("MPI_Bcast")} == {(HALO, "step")}
    for name, parent in [("MPI_Init", "main"), ("MPI_Finalize", "main"),
                         ("callback", "MPI_Comm_delete_attr")]:
        assert [call.parent.name for call in archive.calls(name)] == [parent] * 2
    assert [call.enter.location.thread for call in archive.calls("worker")] == [1, 1]


def test_stats_count_visits_and_values_but_for_those_wholly_in_a_pause(marked):
    assert visits(marked) == {name: 2 * count for name, count in VISITS.items()}
    assert values(marked) == {
        "residual": {"count": 6, "min": 0.125, "mean": pytest.approx(0.875 / 3), "max": 0.5,
                     "last": 0.125},
        "share": {"count": 2, "min": 0.5, "mean": 0.5, "max": 0.5, "last": 0.5}}


def test_stats_divide_time_as_the_archive_does(marked):
    def seconds(name, parent=None):
        return sum(call.leave.time - call.enter.time for call in marked.archive.calls(name)
                   if parent in (None, call.parent and call.parent.name)) / 1e9

    step, recursive = regions(marked)["step"], regions(marked)["recursive"]
    barriers = seconds("MPI_Barrier", "step")
    assert step["seconds"] == pytest.approx(seconds("step"))
    assert step["exclusive_seconds"] == pytest.approx(seconds("step") - seconds(HALO))
    assert step["mpi_seconds"] == pytest.approx(barriers + seconds("MPI_Bcast"))
    assert step["exclusive_mpi_seconds"] == pytest.approx(barriers)
    assert recursive["seconds"] == pytest.approx(seconds("recursive", "main"))
    assert step["paused_seconds"] == 0 < regions(marked)["main"]["paused_seconds"]


def test_the_table_of_regions_keeps_each_name_on_its_line(marked):
    table = marked.mpi.mpitrace("stats", marked.path, "--by", "region").stdout
    assert re.search(r'^ +6 .*\d  a "halo"\\n<é>$', table, re.M)
    assert re.search(r"^ +6 +0.125 +0.291667 +0.5 +0.125  residual$", table, re.M)


def test_a_pause_is_shown_once_on_every_thread_and_its_calls_are_counted(marked):
    switches = [r.mode for r in marked.archive.records if r.kind == "MEASUREMENT_ON_OFF"]
    assert Counter(switches) == {"OFF": 4, "ON": 4}
    assert len(marked.archive.calls("MPI_Barrier")) == 8
    assert marked.totals("MPI_Barrier")["count"] == 10
    assert marked.stats["left_out"] == ["ranks 0-1: during a pause, calls were only counted"]


@pytest.mark.parametrize("flags", [["-O2", "-fno-pie", "-no-pie", "-std=c99", "-pedantic"],
                                   ["-O2", "-fPIE", "-pie"]], ids=["fixed", "pie"])
def test_one_executable_runs_with_and_without_the_tracer(any_mpi, flags):
    program = build(any_mpi, *flags, *STRICT)
    alone = any_mpi.run(program, ranks=1, trace=None)
    assert (alone.stdout, alone.runs) == ("done\n", [])
    assert visits(any_mpi.run(program, ranks=1).run) == VISITS


def test_the_static_library_gets_the_marks(any_mpi):
    program = build(any_mpi, any_mpi.prefix / "lib/libmpitrace.a", "-ldl")
    assert visits(any_mpi.run(program, ranks=1, trace=None).run) == VISITS


def test_cxx_has_a_region_for_a_scope(any_mpi, tmp_path):
    if not any_mpi.cxx:
        pytest.skip("no C++ compiler was given")
    execute([*any_mpi.cxx, "-x", "c++", PROGRAMS / "marks.c", "-DOMPI_SKIP_MPICXX", "-pthread",
             f"-I{any_mpi.prefix}/include", *STRICT, "-o", tmp_path / "marks"])
    assert visits(any_mpi.run(tmp_path / "marks", ranks=1).run) == VISITS


def test_fortran_has_the_module_and_pcontrol(mpi):
    program = mpi.compile(mpi.prefix / "include/mpitrace.f90", "marks.f90",
                          flags=["-std=f2008", "-ldl"])
    assert mpi.run(program, ranks=1, trace=None).stdout == "done\n"
    run = mpi.run(program, ranks=1).run
    assert visits(run) == {"solve": 1}
    assert values(run) == {"step": {"count": 3, "min": 2.5, "mean": 4.5, "max": 7, "last": 4}}
    assert (len(run.archive.calls("MPI_Barrier")), run.totals("MPI_Barrier")["count"]) == (1, 3)


def test_python_has_the_module(any_mpi):
    command = [Path(sys.executable), "-I", "-B", "-c", "import sys, runpy; "
               f"sys.path.append({str(any_mpi.prefix / 'share/mpitrace/python')!r}); "
               f"runpy.run_path({str(PROGRAMS / 'marks.py')!r})", any_mpi.shared_library]
    assert any_mpi.run(*command, ranks=1, trace=None).stdout == "done\n"
    run = any_mpi.run(*command, ranks=1).run
    assert (visits(run), values(run)["step"]["max"]) == ({"größe": 1}, 3)


def test_unbalanced_regions_are_reported_and_the_archive_is_valid(any_mpi):
    job = any_mpi.run(build(any_mpi), "unbalanced", trace="run")
    assert job.stderr.count("ranks 0-1: unbalanced regions, the first being 'forgotten'") == 1
    assert {name: region["unbalanced"] for name, region in regions(job.run).items()} == {
        "main": 0, "outer": 0, "forgotten": 2, "endless": 2}
    assert job.run.archive.calls("forgotten")[0].parent.name == "outer"
    assert values(job.run)["odd"] == {"count": 2} | dict.fromkeys(["min", "mean", "max", "last"])
    assert job.run.stats["complete"]


def test_a_flood_of_marks_before_init_costs_no_later_event(any_mpi):
    run = any_mpi.run(build(any_mpi), "early", ranks=1).run
    assert visits(run)["step"] == 3
    assert "before MPI_Init" in run.stats["left_out"][-1]


@pytest.mark.parametrize("seed", [1, 2])
def test_ranks_that_pause_at_random_leave_only_whole_and_rightly_paired_things(mpi, seed):
    run = mpi.run("medley.c", 24, seed).run
    assert "left_open" not in mpi.mpitrace("dump", "--all", run.path).stdout
    archive = run.unchecked_archive
    # What a pause began or ended stands outside any call, where the checker expects one.
    outside = re.compile("in no call: .*cannot complete|epoch of|Put: .*never completes")
    assert [fault for fault in find_faults(archive) if not outside.search(fault)] == []
    kinds = Counter(record.kind for record in archive.records)
    for kind in ("MPI_RECV", "MPI_IRECV", "MPI_COLLECTIVE_END", "RMA_PUT", "RMA_RELEASE_LOCK"):
        assert kinds[kind] > 8, kind
    assert kinds["RMA_REQUEST_LOCK"] == kinds["RMA_RELEASE_LOCK"]
    levels = Counter(record.level_of_synchronicity == {"PROCESS"} for record in archive.records
                     if record.kind == "RMA_GROUP_SYNC")
    assert levels[True] == levels[False] > 0  # epochs begun, and ended
    assert not any(it.has_events for it in [*archive.comms.values(), *archive.windows.values()])


def test_the_table_of_regions_says_what_a_filter_takes_from_it(marked):
    run = marked.mpi.run(build(marked.mpi), env={"MPITRACE_CALLS": "-Bcast"}).run
    (note,) = run.stats["notes"]["regions"]
    assert "filter" in note and "regions" not in marked.stats["notes"]


def test_marks_after_finalize_survive_an_exit_that_runs_no_handler(any_mpi):
    program = any_mpi.compile("marks_after_the_end.c", flags=[f"-I{any_mpi.prefix}/include"])
    run = any_mpi.run(program, ranks=1).run
    assert visits(run) == {"late": 3}
    assert run.stats["complete"]


def test_threads_may_make_marks_while_their_polls_are_saved_by_mpi_finalize(any_mpi):
    program = any_mpi.compile("marks_beside_the_end.c", flags=[f"-I{any_mpi.prefix}/include"])
    run = any_mpi.run(program, ranks=1).run
    assert visits(run) == {"beside": 16} and run.totals("MPI_Iprobe")["count"] == 16 * 5
    assert run.stats["complete"]
