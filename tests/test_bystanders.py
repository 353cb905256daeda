"""What tracing must leave as it is: other processes, errors, errno, and ways out of a call."""

import os

import pytest

from scenarios import assert_story, scenario


@pytest.fixture(scope="module")
def program(mpi):
    return mpi.compile("bystanders.c", flags=["-O2"])


@pytest.fixture(scope="module")
def job(mpi, program):
    return mpi.run(program)


def nested(archive, rank=0):
    return [(call.parent.name[4:], call.name[4:]) for call in archive.calls(rank=rank)
            if call.parent]


def test_a_shell_and_a_launcher_that_inherit_the_library_print_and_create_nothing(mpi):
    job = mpi.launch([*mpi.mpirun(2), "sh", "-c", "ls -A | cat"],
                     env={"LD_PRELOAD": mpi.library, "MPITRACE_DIR": "run"}).wait()
    assert (job.stdout, job.stderr, os.listdir(job.folder)) == ("", "", [])


def test_run_says_so_when_nothing_was_traced(mpi):
    job = mpi.run("true", trace="run")
    assert "nothing was traced" in job.stderr
    assert os.listdir(job.folder) == []


def test_a_forked_child_leaves_its_parents_trace_alone(job):
    assert_story(scenario(job.run.archive, "children"), """
        Barrier: begin; BARRIER
        Barrier: begin; BARRIER""")
    assert job.run.totals("MPI_Initialized")["count"] == 2
    assert os.listdir(job.folder) == [job.run.path.name]


def test_mpi_may_start_in_a_forked_child_and_be_finalized_at_exit(job):
    assert job.run.stats["complete"]
    assert len(job.run.archive.calls("MPI_Finalize")) == 2


def test_ignored_arguments_are_not_looked_at(job):
    flows = [[(call.records[-1].sent, call.records[-1].received)
              for call in scenario(job.run.archive, "ignored_arguments", rank) if call.records]
             for rank in (0, 1)]
    assert flows == [[(4, 0), (0, 4), (4, 4)], [(4, 8), (4, 0), (4, 4)]]


def test_invalid_arguments_give_the_errors_that_they_give_untraced(mpi, program, job):
    assert job.stdout == mpi.run(program, trace=None).stdout
    failures = [line for line in job.stdout.splitlines() if not line.endswith(": 0")]
    assert len(failures) > 20
    recorded = [line.split()[4] for line in job.run.dump
                if line.split()[0] == "0" and " error=" in line]
    assert recorded == [line.partition("(")[0] for line in failures]


def test_calls_from_callbacks_are_shown_inside_the_call_that_made_them(job):
    assert nested(job.run.archive) == [
        ("Send", "Barrier"), ("Comm_free", "Barrier"), ("Finalize", "Allreduce")]


@pytest.mark.parametrize("traced", [0, 1])
def test_a_job_in_which_one_rank_has_the_library_gives_a_trace_that_says_so(mpi, traced):
    ring = mpi.compile("ring.c")
    ranks = [["env", *([f"LD_PRELOAD={mpi.library}"] if rank == traced else []), ring]
             for rank in (0, 1)]
    run = mpi.launch([*mpi.mpirun(1), *ranks[0], ":", "-n", 1, *ranks[1]]).wait().run
    assert (run.stats["ranks"], run.stats["complete"]) == (2, False)
    assert f"rank {1 - traced}" in mpi.mpitrace("merge", run.path).stderr
    assert [call.rank for call in run.partial_archive.calls("MPI_Sendrecv_replace")] == [traced]


@pytest.mark.parametrize("folder", ["run", os.devnull + "/run"])
def test_errno_passes_through_whether_or_not_the_run_can_be_written(mpi, folder):
    layer = mpi.compile("keeps_errno.c", flags=["-DLAYER"], shared=True)
    job = mpi.run("keeps_errno.c", ranks=1, preload=[mpi.library, layer],
                  env={"MPITRACE_DIR": folder})
    assert (job.folder / "run").exists() != ("cannot write" in job.stderr)


@pytest.fixture(scope="module")
def escapes(mpi):
    return mpi.run("escapes.cpp", ranks=1).run


@pytest.mark.parametrize("way", ["exceptions", "longjmp"])
def test_a_call_that_an_error_handler_leaves_is_closed(escapes, way):
    assert escapes.stats["complete"]
    assert [(call.name[4:], call.parent and call.parent.name[4:])
            for call in scenario(escapes.archive, way)][3:] == [
        ("Send", None), ("Iprobe", None), ("Barrier", None), ("Comm_create_keyval", None),
        ("Comm_set_attr", None), ("Comm_delete_attr", None), ("Barrier", "Comm_delete_attr")]
    assert [line.split()[4] for line in escapes.dump
            if f"scenario {way}" in line and "unfinished=1" in line] == ["MPI_Send", "MPI_Iprobe"]


def test_a_receive_keeps_its_message_after_a_wait_that_fails_or_is_left(escapes):
    assert [(record.tag, record.length) for record in escapes.archive.records
            if record.kind == "MPI_IRECV"] == [(count, 4 * count) for count in range(1, 6)]
