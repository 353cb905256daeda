"""Stacks that are taken by time: what findings and the call tree make of them, and stacks that an
unwinder could trip over."""

import json
import re
import shutil
from collections import defaultdict

import pytest

from harness import PROGRAMS, execute
from test_callers import at
from test_samples import pytestmark as needs_samples


def tree(run):
    """Each row, by the short names on the way to it from its root."""
    rows, path = defaultdict(list), []
    stats = run.mpi.mpitrace("stats", run.path, "--json", "--by", "tree").stdout
    for row in json.loads(stats)["tree"]:
        path[row["depth"]:] = [row["short_name"]]
        rows[tuple(path)].append(row)
    return rows


def screen(run, *options):
    return " ".join(run.mpi.mpitrace("stats", run.path, *options).stdout.split())


@pytest.fixture(scope="module")
def wrapped(mpi):
    return mpi.run("wrapped.f90")


def test_findings_are_told_apart_by_their_caller_above_the_wrappers(wrapped):
    spent = {int(rank): times for rank, *times in map(str.split, wrapped.stdout.splitlines())}
    found = {(row["rank"], row["site"]): row for row in wrapped.run.stats["findings"]}
    for which, (name, late) in enumerate([("forces", 0), ("density", 1)]):
        place = at("wrapped.f90", name)
        finding = found[1 - late, place]
        assert (finding["caused_by"], finding["cause_site"]) == (late, place)
        assert 0.1 < finding["seconds"] <= float(spent[1 - late][which])
        assert f"MPI_Allreduce at {place} ({name}) through layer::layer_sum" in screen(
            wrapped.run, "--findings")


def test_causes_are_told_apart_by_their_caller_too(wrapped):
    forces, density = (at("wrapped.f90", name) for name in ("forces", "density"))
    causes = {(cause["rank"], cause["before"]): cause
              for cause in reversed(wrapped.run.stats["causes"])}
    assert causes[0, forces]["seconds"] > 0.1 < causes[1, density]["seconds"]
    assert f"between {density} (density) and {forces} (forces)" in causes[0, forces]["text"]
    assert f"between {forces} (forces) and {density} (density)" in causes[1, density]["text"]
    assert wrapped.run.stats["diffuse_cause"] is None


def test_a_rank_that_is_late_in_many_places_is_named_first(any_mpi):
    run = any_mpi.run("throughout.c").run
    diffuse = run.stats["diffuse_cause"]
    assert diffuse["ranks"] == [1] and diffuse["stretches"] >= 10
    assert 0.2 < diffuse["seconds"] <= run.stats["time_in_mpi"]["waiting_seconds"]
    assert "came before calls in pressure." in diffuse["text"]
    text = screen(run, "--findings")
    assert text.index(diffuse["text"]) < text.index(run.stats["causes"][0]["text"])


def test_ranks_are_compared_though_a_wrapper_sends_on_one_and_receives_on_the_other(any_mpi):
    cause = any_mpi.run("rooted.c").run.stats["causes"][0]
    assert (cause["rank"], cause["before"]) == (1, at("rooted.c", "read_mesh"))
    assert "longer than the others" in cause["text"]


def test_needless_flushes_are_put_down_to_the_wrapper_that_makes_them(any_mpi):
    (spot,) = any_mpi.run("flushing.c", ranks=1).run.stats["hot_spots"]
    assert (spot["kind"], spot["site"]) == ("empty_flush", at("flushing.c", "fence"))


@pytest.fixture(scope="module")
def layers(mpi):
    return mpi.run("layers.cpp").run


def test_the_tree_has_inclusive_time_waiting_and_bytes(layers):
    rows = tree(layers)
    (main,), (solve,), (check,) = (rows["main", *below]
                                   for below in [(), ("Pressure::solve",), ("check",)])
    sums = [row for path in rows for row in rows[path] if path[-1] == "MPI_Allreduce"]
    whole = layers.totals("MPI_Allreduce")
    for key in "count", "bytes_sent", "seconds":
        assert sum(row[key] for row in sums) == pytest.approx(whole[key])
        assert solve[key] + check[key] == pytest.approx(whole[key])
    assert (whole["count"], whole["bytes_sent"]) == (2 * 30, 2 * 10 * (32 + 16))
    roots = [row for path in rows if len(path) == 1 for row in rows[path]]
    assert sum(row["count"] for row in roots) == layers.stats["call_count"]
    assert main["waiting_seconds"] == pytest.approx(layers.stats["time_in_mpi"]["waiting_seconds"])
    assert 0.1 < solve["waiting_seconds"] <= solve["seconds"]
    assert solve["count"] - solve["estimated_count"] <= 20 <= solve["count"]


def test_equal_work_between_calls_of_the_same_wrapper_is_not_blamed(layers):
    caused = defaultdict(float)
    for cause in layers.stats["causes"]:
        caused[cause["before"]] += cause["seconds"]
    assert caused[at("layers.cpp", "smooth")] > caused[at("layers.cpp", "assemble")]


@needs_samples
def test_a_cause_above_a_wrapper_names_the_function_that_computed(layers):
    place = at("layers.cpp", "smooth")
    cause = next(cause for cause in layers.stats["causes"] if cause["before"] == place)
    assert f"in relax(), before MPI_Bcast in smooth() at {place}" in cause["text"]


def test_what_is_guessed_is_marked_and_totals_stay_exact(layers):
    rows = tree(layers)
    callers = [row for path in rows for row in rows[path] if path[-1] == "MPI_Bcast"]
    assert sum(row["count"] for row in callers) == 2 * (18 + 125000)
    assert sum(row["bytes_sent"] for row in callers) == layers.totals("MPI_Bcast")["bytes_sent"]
    recorded = sum("MPI_Bcast" in line and " stack=" in line for line in layers.dump)
    assert sum(row["count"] - row["estimated_count"] for row in callers) == recorded
    assert 0 < recorded < 25000
    assert "such calls is estimated" in screen(layers, "--by", "tree")


def test_a_stack_on_every_call_leaves_nothing_to_guess(any_mpi):
    rows = tree(any_mpi.run("layers.cpp", env={"MPITRACE_CALLERS": 4}).run)
    assert [(row["count"], row["estimated_count"]) for name in ("often", "seldom")
            for row in rows["main", name]] == [(200000, 0), (50000, 0)]


def test_cxx_names_are_short_on_the_screen_and_whole_in_json(layers):
    text = screen(layers, "--findings", "--by", "tree")
    assert f"{at('layers.cpp', 'solve')} (Pressure::solve) through layer::Sum::in_place" in text
    assert not re.search("<4>|<double>", text)
    (row,) = tree(layers)["main", "Pressure::solve", "layer::Sum::in_place"]
    assert row["name"] == "layer::Sum<double>::in_place(double*, int)"
    assert "Pressure<4>::solve()" in [spot["function"] for spot in layers.stats["hot_spots"]]


def test_a_stripped_program_has_its_dynamic_names_and_else_one_row_a_function(any_mpi, tmp_path):
    original = any_mpi.compile("layers.cpp", flags=["-rdynamic", "-Wl,--build-id"])
    execute(["strip", shutil.copy(original, tmp_path / "app")])
    run = any_mpi.run(tmp_path / "app").run
    start = re.search(r"0*(\w+) t check\(\)", execute(["nm", "-C", original]).stdout)[1]
    rows = tree(run)
    assert rows["main", "Pressure::solve", "layer::Sum::in_place", "MPI_Allreduce"]
    assert len(rows["main", f"app+0x{start}"]) == 1
    assert rows["main", f"app+0x{start}", "layer::Sum::in_place"]
    done = any_mpi.mpitrace("stats", run.path, "--all")
    assert (done.stdout + done.stderr).count("is stripped") == 1
    done = any_mpi.mpitrace("stats", run.path, "--by", "tree", "--top", "99",
                            "--binaries", original)
    assert "stripped" not in done.stderr and " check, from layers.cpp:" in done.stdout


@pytest.mark.parametrize("env", [{}, {"MPITRACE_CALLERS": 32}], ids=["by time", "on every call"])
def test_odd_stacks_are_followed_as_far_as_they_are_sound(mpi, env, tmp_path):
    part = tmp_path / "part.o"
    execute([*mpi.cc, "-c", "-fPIC", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables",
             PROGRAMS / "without_tables.c", "-o", part])
    run = mpi.run(mpi.compile("odd_stacks.c", flags=["-O2", part]), ranks=1, env=env).run
    assert run.stats["complete"]
    assert [run.totals(f"MPI_{name}")["count"] for name in ("Barrier", "Alltoall")] == [6000, 65536]
    callers = defaultdict(set)
    for *path, last in tree(run):
        callers[last].add(tuple(re.sub(r"^0x\w+$", "address", name) for name in path))
    assert callers["MPI_Bcast"] == {("address", "below_generated_code")}
    assert callers["MPI_Reduce"] == {("without_tables", "below_no_tables")}
    assert callers["MPI_Allreduce"] == {("fiber_start", "in_fiber")}
    assert callers["MPI_Scan"] == {("handler",)}
    assert callers["MPI_Gather"] == {("thread_start", "with_large_frame")}
    assert callers["MPI_Scatter"] == {(32 if env else 64) * ("recurse",)}
    assert {path[-2:] for path in callers["MPI_Barrier"]} == {("smash", "below_smashed")}


def test_a_library_in_the_middle_of_a_stack_may_be_replaced_by_another(any_mpi):
    libraries = [any_mpi.compile("passing_plugin.c", flags=[f"-DSECOND={n}"], shared=True)
                 for n in (0, 1)]
    job = any_mpi.run(any_mpi.compile("passing_host.c", flags=["-ldl"]), *libraries, ranks=1)
    calls = [line for line in job.run.dump if "MPI_Barrier" in line]
    seen = set()
    for line, which in zip(calls, 10 * ["first", "second"], strict=True):
        if " stack=" in line:
            seen.add(which)
            assert (f"< plugin ({at('passing_plugin.c', which)}) "
                    f"< main ({at('passing_host.c', 'host')})\"") in line
    assert seen == {"first", "second"}
