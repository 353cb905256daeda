"""A merge that fails or is interrupted leaves whole output or none, and the raw run as it was."""

import os
import resource
import signal
import subprocess
from itertools import count

import pytest

from harness import Run, execute, with_private_mounts


def contents(folder):
    return {path.relative_to(folder): path.read_bytes()
            for path in folder.rglob("*") if path.is_file()}


def is_whole(run):
    return len(Run(run.mpi, run.path).archive.calls("MPI_Isend")) == 2 * 100


@pytest.fixture
def run(synthesize):
    run = synthesize("ring", calls=300)
    raw = contents(run.path / "raw")
    yield run
    assert contents(run.path / "raw") == raw
    run.mpi.mpitrace("merge", run.path)
    assert is_whole(run) and sorted(os.listdir(run.path)) == ["otf2", "raw"]


@pytest.fixture(scope="module")
def interruption(any_mpi):
    """The environment in which a merge gets a signal at its Nth write or rename."""
    library = any_mpi.compile("interrupter.c", shared=True, flags=["-Wl,--as-needed"])
    return lambda number, at: {"LD_PRELOAD": str(library), "INTERRUPT_WITH": str(int(number)),
                               "INTERRUPT_AT": str(at)}


@pytest.mark.parametrize("merged_before", [False, True])
def test_a_merge_killed_at_any_step_leaves_whole_output_or_none(run, interruption, merged_before):
    if merged_before:
        run.mpi.mpitrace("merge", run.path)
    for step in count(1):
        done = run.mpi.mpitrace("merge", run.path, env=interruption(signal.SIGKILL, step),
                                status=None)
        assert not (run.path / "otf2").exists() or is_whole(run), step
        if done.returncode != -signal.SIGKILL:
            break
    assert done.returncode == 0 and step > 6


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_merge_removes_what_it_had_written(run, interruption, number):
    run.mpi.mpitrace("merge", run.path, env=interruption(number, 3), status=-number,
                     preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    assert os.listdir(run.path) == ["raw"]


def test_a_second_merge_does_not_disturb_the_first(run, interruption):
    with subprocess.Popen([run.mpi.command, "merge", run.path],
                          env=os.environ | interruption(signal.SIGSTOP, 2)) as first:
        try:
            os.waitid(os.P_PID, first.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            assert "another merge" in run.mpi.mpitrace("merge", run.path, status=1).stderr
        finally:
            first.send_signal(signal.SIGCONT)
    assert first.returncode == 0 and is_whole(run)


@pytest.mark.parametrize("limit", [0, 100, 10_000])
def test_a_merge_past_a_file_size_limit_keeps_the_earlier_output(run, limit):
    run.mpi.mpitrace("merge", run.path)
    before = contents(run.path)
    done = run.mpi.mpitrace(
        "merge", run.path, status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    (line,) = done.stderr.splitlines()
    assert "cannot write" in line and "too large" in line and not done.stdout
    assert contents(run.path) == before


@pytest.mark.parametrize("calls, options", [
    (300, "size=4k"), (300, "size=36k"), (300, "nr_inodes=9"), (200_000, "size=6m")])
def test_a_merge_on_a_full_disk_says_so_and_leaves_nothing(synthesize, tmp_path, calls, options):
    private = with_private_mounts()
    run = synthesize("ring", calls=calls)
    script = 'mount -t tmpfs -o "$1" none "$2" && "$3" merge "$4" -o "$2"; echo $?; ls -A "$2"'
    done = execute([*private, "sh", "-c", script, "sh", options, tmp_path, run.mpi.command,
                    run.path])
    (line,) = done.stderr.splitlines()
    assert done.stdout == "1\n" and "No space left" in line


def test_a_merge_replaces_only_its_own_output(run):
    run.mpi.mpitrace("merge", run.path)
    notes = run.path / "otf2/notes.txt"
    notes.write_text("mine")
    assert "did not write" in run.mpi.mpitrace("merge", run.path, status=1).stderr
    assert notes.read_text() == "mine"
    notes.unlink()
