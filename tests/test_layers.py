"""Sharing a process with another PMPI layer, or with another MPI than the library's."""

import shutil
from dataclasses import replace

import pytest

from harness import PROGRAMS
from scenarios import assert_story, line_of, named
from loading import assert_traced, assert_untraced, host, parts
from twins import PLUG_IN_HOST, PYTHON
from victim import notes

EXCHANGE = """
    Irecv: #1
    Isend: #2 to 1 tag 5, 4 B
    Wait: #2 sent
    Wait: #1 from 1 tag 5, 4 B
    Irecv: #3
    Isend: #4 to 1 tag 6, 8 B
    Wait: #4 sent
    Wait: #3 from 1 tag 6, 8 B"""
MESSAGE_CALLS = "MPI_Irecv", "MPI_Isend", "MPI_Wait"
WINDOW_CALLS = "MPI_Put", "MPI_Win_flush", "MPI_Win_flush_all"
# How the layer and the library get into the process, given their paths.
FROM_BELOW = {
    "library first": lambda layer, below: {"preload": [below, layer]},
    "layer first": lambda layer, below: {"preload": [layer, below]},
    "run --below": lambda layer, below: {"preload": [], "trace": "run", "options": ["--below"],
                                         "env": {"LD_PRELOAD": layer}},
}


def below(mpi):
    return mpi.library.with_name("libmpitrace_below.so")


def assert_ran(job):
    assert "rank 0 is right" in job.stdout and "rank 1 is right" in job.stdout


def assert_bypassed_by(job, library):
    assert not job.run.stats["complete"]
    assert f"because of {library.name}" in job.mpi.mpitrace("stats", job.run.path).stderr


def with_ghost(mpi, **options):
    job = mpi.run("layered.c", ranks=3, **options)
    assert_ran(job)
    assert job.stdout.count("the layer handled 4 calls") == 2
    return job


def with_offload(mpi, **options):
    job = mpi.run("layered.c", "messages", **options)
    assert_ran(job)
    assert job.stdout.count("the layer handled 8 calls") == 2
    return job


@pytest.fixture(scope="module")
def ghost_layer(mpi):
    return mpi.compile("ghost_layer.c", shared=True)


@pytest.fixture(scope="module")
def offload_layer(mpi):
    return mpi.compile("offload_layer.c", shared=True)


def test_above_a_ghost_layer_the_trace_is_the_programs_own(mpi, ghost_layer):
    job = with_ghost(mpi, preload=[mpi.library, ghost_layer])
    assert not notes(job)
    assert (job.run.stats["ranks"], job.run.stats["complete"]) == (2, True)
    for rank in 0, 1:
        calls = job.run.archive.calls(rank=rank)
        assert [call.name for call in calls if "Init" in call.name] == ["MPI_Init"]
        assert_story(named(calls, *WINDOW_CALLS), f"""
            Put: #1 to {1 - rank}, 4 B
            Win_flush: L1; R1
            Put: #2 to {1 - rank}, 8 B
            Win_flush_all: L2; R2""")


@pytest.mark.parametrize("way", FROM_BELOW)
def test_below_a_ghost_layer_transfers_and_flushes_go_to_the_ghost(mpi, ghost_layer, way):
    run = with_ghost(mpi, **FROM_BELOW[way](ghost_layer, below(mpi))).run
    assert (run.stats["ranks"], run.stats["complete"]) == (3, True)
    assert [call.name[4:] for call in run.archive.calls(rank=0)] == [
        "Init_thread", "Comm_split", "Win_allocate_shared", "Win_free", "Finalize"]
    for rank in 1, 2:
        assert_story(named(run.archive.calls(rank=rank), *WINDOW_CALLS), """
            Put: #1 to 0, 4 B
            Win_flush: L1; R1
            Put: #2 to 0, 8 B
            Win_flush: L2; R2""")
    # One call is the layer's, and the other is the program's, since the layer does not define it.
    for name, source, text in (("MPI_Put", "ghost_layer.c", "PMPI_Put"),
                               ("MPI_Win_lock_all", "layered.c", "MPI_Win_lock_all")):
        site = run.archive.calls(name)[0].attributes["SOURCE_CODE_LOCATION"]
        assert site.endswith(f"{source}:{line_of(source, text)}")


def test_above_an_offload_layer_its_requests_are_followed(mpi, offload_layer):
    archive = with_offload(mpi, preload=[mpi.library, offload_layer]).run.archive
    assert archive.threads == {0: 1, 1: 1}
    assert_story(named(archive.calls(rank=0), *MESSAGE_CALLS), EXCHANGE)


@pytest.mark.parametrize("way", ["library first", "layer first"])
def test_below_an_offload_layer_messages_are_on_its_thread(mpi, offload_layer, way):
    archive = with_offload(mpi, **FROM_BELOW[way](offload_layer, below(mpi))).run.archive
    calls = named(archive.calls(rank=0), *MESSAGE_CALLS)
    assert_story(calls, EXCHANGE)
    assert {call.enter.location.thread for call in calls} == {1}


def test_with_no_layer_the_view_from_below_is_the_usual_one(mpi):
    usual, lower = (mpi.run("layered.c", preload=[library]).run.archive
                    for library in (mpi.library, below(mpi)))
    assert [call.name for call in lower.calls()] == [call.name for call in usual.calls()]
    assert [(put.remote, put.bytes) for call in lower.calls("MPI_Put")
            for put in call.of("RMA_PUT")] == [(1, 4), (1, 8), (0, 4), (0, 8)]


def test_the_view_from_below_has_each_fortran_call_once(mpi):
    job = mpi.run("layered.f90", preload=[below(mpi)])
    assert_ran(job)
    assert [call.name[4:] for call in job.run.archive.calls(rank=1)] == [
        "Init", "Allreduce", "Finalize"]


def test_a_layer_that_hides_calls_is_named(mpi):
    shim = mpi.compile("counting_shim.c", shared=True)
    job = mpi.run("layered.c", preload=[shim, mpi.library])
    assert_ran(job)
    (note,) = notes(job)
    assert shim.name in note and "LD_PRELOAD" in note and "--below" in note
    assert_bypassed_by(job, shim)


@pytest.mark.parametrize("binding", ["now", "lazy"])
def test_a_library_that_goes_past_a_layer_is_named_and_seen_from_below(mpi, binding):
    layer = mpi.compile("barrier_layer.c", shared=True)
    words = [host(mpi, "-DSTARTS_MPI"), "deep", binding, parts(mpi), "sum"]
    assert_bypassed_by(mpi.run(*words, preload=[mpi.library, layer]), parts(mpi))
    assert_traced(mpi.run(*words, preload=[below(mpi), layer]))


def test_a_layer_that_hides_mpi_init_still_works(mpi, ghost_layer):
    job = with_ghost(mpi, preload=[ghost_layer, mpi.library])
    (note,) = notes(job)
    assert f"{ghost_layer.name} defines MPI_Init" in note and not job.runs


def stranger_to(mpi):
    """One of Debian's MPIs, whose handles are not those of `mpi`."""
    name = "mpich" if mpi.flavour == "openmpi" else "openmpi"
    if not shutil.which(f"mpicc.{name}"):
        pytest.skip(f"needs Debian's {name} as a second MPI")
    return replace(mpi, name=name, cc=[f"mpicc.{name}"], fc=[f"mpif90.{name}"],
                   launcher=[f"mpirun.{name}"])


@pytest.fixture(scope="module")
def stranger(mpi):
    return stranger_to(mpi)


def assert_names_both(job, mpi, stranger):
    (ours,) = [line[4:].strip() for line in mpi.mpitrace("info").stdout.splitlines()
               if line.startswith("MPI:")]
    (note,) = notes(job)
    theirs = {"openmpi": "Open MPI", "mpich": "MPICH"}[stranger.name]
    assert f"built for {ours}," in note and f"uses {theirs}" in note and "runs untraced" in note
    assert not job.runs


@pytest.mark.parametrize("source, view", [("layered.c", "above"), ("layered.c", "below"),
                                          ("layered.f90", "above")])
def test_a_program_of_another_mpi_is_told_so_and_runs_untraced(mpi, stranger, source, view):
    job = stranger.run(source, preload=[below(mpi) if view == "below" else mpi.library])
    assert_ran(job)
    assert_names_both(job, mpi, stranger)


def test_a_program_of_another_mpi_keeps_its_arguments_and_its_layer(mpi, stranger):
    with_offload(stranger, preload=[mpi.library, stranger.compile("offload_layer.c", shared=True)])


@pytest.mark.parametrize("trace", ["preload", "inside"])
def test_a_program_that_loads_another_mpi_late_is_told_so_and_runs_untraced(mpi, stranger, trace):
    job = stranger.run(*PLUG_IN_HOST, stranger.compile("layered.c", shared=True), trace=trace)
    assert_ran(job)
    assert_names_both(job, mpi, stranger)


def test_run_gives_the_missing_build_as_the_cause(mpi, stranger):
    job = stranger.run("layered.c", trace="run")
    assert_ran(job)
    assert "runs untraced" in assert_untraced(
        job, "layered uses an MPI that mpitrace has no build for")


def test_mpi4py_on_another_mpi_is_told_so(mpis):
    others = [mpi for mpi in mpis.values() if mpi.flavour == "mpich"]
    if not others:
        pytest.skip("Debian's mpi4py uses Open MPI, so this needs a build for MPICH")
    stranger = stranger_to(others[0])
    assert_names_both(stranger.run(PYTHON, PROGRAMS / "with_mpi4py.py"), others[0], stranger)
