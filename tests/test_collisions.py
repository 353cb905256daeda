"""Two runs with one name neither overwrite nor mix."""

import contextlib
import re
import signal
import socket

import pytest

from harness import Run, wait_until
from victim import assert_events, ledgers, notes, victim


def senders(run):
    """(rank, tag) of each send; programs/labelled.c gives each job its own tag."""
    return [(int(rank), int(tag))
            for rank, tag in re.findall(r"^ *(\d+) .* MPI_Send .*?tag=(\d+)", "\n".join(run.dump),
                                        re.M)]


def whole(tag, ranks=2):
    return [(rank, tag) for rank in range(ranks)]


def runs_in(mpi, folder):
    """Which must hold nothing else, hidden or not."""
    return [Run(mpi, path) for path in sorted(folder.iterdir())]


def contents(path):
    return {file.name: file.read_bytes() for file in (path / "raw").rglob("*") if file.is_file()}


def start(mpi, folder, tag, launcher, env):
    return mpi.launch([*launcher, "env", f"LD_PRELOAD={mpi.library}", mpi.compile("labelled.c"),
                       tag], env, folder)


def test_a_second_run_goes_beside_the_first_and_says_so(mpi, tmp_path):
    named = {"folder": tmp_path, "env": {"MPITRACE_DIR": "my run/"}}
    assert not notes(mpi.run("labelled.c", 1, **named))
    before = contents(tmp_path / "my run")
    (note,) = notes(mpi.run("labelled.c", 2, ranks=3, **named))
    assert note.endswith(f"holds another run; this one goes to {tmp_path}/my run-2")
    assert contents(tmp_path / "my run") == before
    assert [senders(run) for run in runs_in(mpi, tmp_path)] == [whole(1), whole(2, ranks=3)]


@pytest.mark.parametrize("env", [{}, {"MPITRACE_DIR": "run"}], ids=["default", "named"])
@pytest.mark.parametrize("launched", [True, False], ids=["launched", "singletons"])
def test_runs_at_once_and_in_sequence_each_get_their_own_folder(mpi, tmp_path, env, launched):
    launcher = mpi.mpirun(2) if launched else []
    with contextlib.ExitStack() as jobs:
        for job in [jobs.enter_context(start(mpi, tmp_path, tag, launcher, env)) for tag in (1, 2)]:
            job.wait()
    start(mpi, tmp_path, 3, launcher, env).wait()
    runs = runs_in(mpi, tmp_path)
    assert sorted(map(senders, runs)) == [whole(tag, 2 if launched else 1) for tag in (1, 2, 3)]
    assert all(run.stats["complete"] for run in runs)


def test_ranks_that_run_different_programs_share_one_run(mpi, tmp_path):
    other = tmp_path / "other"
    other.symlink_to(mpi.compile("labelled.c"))
    job = mpi.run("labelled.c", 1, ":", "-n", 1, "env", f"LD_PRELOAD={mpi.library}", other, 1,
                  ranks=1)
    assert senders(job.run) == whole(1)


def test_programs_in_different_working_folders_are_told_why_their_run_is_split(mpi, tmp_path):
    def coupled(*options):
        ranks = [["-wdir", tmp_path / name, mpi.command, "run", *options, "--",
                  mpi.compile("labelled.c"), 1] for name in "ab"]
        return mpi.launch([*mpi.mpirun(1), *ranks[0], ":", "-n", 2, *ranks[1]]).wait()

    for name in "ab":
        (tmp_path / name).mkdir()
    (note,) = [note for note in notes(coupled()) if "only a part" in note]
    assert f"{tmp_path}/b/mpitrace-" in note and "another working folder" in note
    assert "only a part" not in coupled("--dir", tmp_path / "whole").stderr
    assert senders(Run(mpi, tmp_path / "whole")) == whole(1, ranks=3)


@contextlib.contextmanager
def stopped_job(mpi, folder, run, **options):
    """A rank that has stopped itself after some calls, and has more to make."""
    folder.mkdir()
    words = victim(mpi, rounds=30_000, file=".events", write=1, least=100_000,
                   signal=int(signal.SIGSTOP), **options)
    with mpi.start(*words, ranks=1, folder=folder, env={"MPITRACE_DIR": run}) as job:
        wait_until((folder / "struck").exists)
        wait_until(lambda: any(process.status() == "stopped" for process in job.processes()))
        yield job


@pytest.mark.parametrize("options", [{}, {"descriptors": 200}], ids=["open", "few descriptors"])
def test_a_job_whose_folder_is_renamed_leaves_the_next_job_there_alone(any_mpi, tmp_path, options):
    path = tmp_path / "f"
    with stopped_job(any_mpi, tmp_path / "a", path, **options) as first:
        path.rename(tmp_path / "f.old")
        with stopped_job(any_mpi, tmp_path / "b", path) as second:
            before = contents(path)
            first.kill(signal.SIGCONT)
            first.wait()
            assert contents(path) == before
    assert_events(Run(any_mpi, path), ledgers(second.folder))
    # Without descriptors the first job cannot find its folder again, and keeps only its totals.
    moved = Run(any_mpi, tmp_path / "f.old")
    assert moved.stats["complete"] == (not options)
    assert moved.totals("MPI_Send")["count"] == 30_000


@pytest.mark.parametrize("trace", ["run", "preload"])
@pytest.mark.parametrize("typed, meant", [(".", "work"), ("link", "target"), (" out\r", "work/out"),
                                          ("~/runs/", "home/runs")])
def test_a_folder_is_where_it_was_meant_each_time(any_mpi, tmp_path, trace, typed, meant):
    for name in "work", "target", "home":
        (tmp_path / name).mkdir()
    (tmp_path / "work/link").symlink_to("../target")
    for tag, name in (1, meant), (2, meant + "-2"):
        job = any_mpi.run("labelled.c", tag, ranks=1, trace=trace, options=["--no-merge"],
                          folder=tmp_path / "work",
                          env={"MPITRACE_DIR": typed, "HOME": tmp_path / "home"})
        assert senders(Run(any_mpi, tmp_path / name)) == whole(tag, ranks=1)
        if trace == "run":
            (found,) = re.findall("the run is in (.*)", job.stderr)
            assert (job.folder / found).samefile(tmp_path / name)


def test_a_spawned_job_gets_its_own_run(debian_openmpi, tmp_path):
    """Debian's MPICH cannot spawn."""
    debian_openmpi.run("labelled.c", 1, "spawn", trace="run", options=["--dir", "run"],
                       folder=tmp_path, env={"OMPI_MCA_btl": "self,vader,tcp",
                                             "OMPI_MCA_btl_tcp_if_include": "lo"})
    assert [senders(run) for run in runs_in(debian_openmpi, tmp_path)] == [whole(1), whole(2)]


def quiet_port():
    """A free one, below those that the kernel hands out."""
    for port in range(21000, 22000):
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


@pytest.fixture
def same_port(mpis):
    """Runs MPICH jobs whose launcher has one port, which is all that Hydra knows a job by. Two
    names of this machine make two proxies, as on two hosts."""
    if "mpich" not in mpis:
        pytest.skip("needs MPICH's launcher")
    mpi, port = mpis["mpich"], quiet_port()

    def run(folder, tag, ranks=2, hosts="localhost,127.0.0.1"):
        launcher = [*mpi.mpirun(ranks), "-launcher", "fork", "-hosts", hosts]
        start(mpi, folder, tag, launcher,
              {"MPITRACE_DIR": "run", "MPIEXEC_PORT_RANGE": f"{port}:{port}"}).wait()
        return runs_in(mpi, folder)
    return run


def key_of(run):
    (mark,) = run.path.glob("raw/job-*")
    return mark.name


def test_a_reused_key_does_not_fill_the_gaps_of_older_runs(same_port, tmp_path):
    same_port(tmp_path, 1)
    (tmp_path / "run/raw/rank-1.events").unlink()
    same_port(tmp_path, 2)
    (tmp_path / "run-2/raw/rank-0.events").unlink()
    runs = same_port(tmp_path, 3)
    assert len(set(map(key_of, runs))) == 1
    assert [senders(run) for run in runs] == [[(0, 1)], [(1, 2)], whole(3)]
    assert not list(tmp_path.glob("*/raw/*.live"))


def test_a_reused_port_with_more_ranks_is_another_run(same_port, tmp_path):
    same_port(tmp_path, 1)
    assert [senders(run) for run in same_port(tmp_path, 2, ranks=3)] == [whole(1), whole(2, 3)]


def test_on_one_host_a_reused_port_is_not_even_the_same_key(same_port, tmp_path):
    same_port(tmp_path, 1, hosts="localhost")
    assert len(set(map(key_of, same_port(tmp_path, 2, hosts="localhost")))) == 2
