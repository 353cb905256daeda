"""What a command holds in memory and keeps open, and its progress. bench/ has large runs."""

import os
import pty
import re

import shutil

import pytest

from harm import EVENTS, Copy
from harness import clean_environment, execute

FORMATS = ["otf2", "paraver", "perfetto"]
MIB = 1024  # in KiB


def peak_of(run, command, *options, status=0):
    """In KiB, with few descriptors and two cores, as each core has its own buffers."""
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    done = execute(["time", "-f", "%M", "taskset", "-c", cores, "prlimit", "--nofile=32",
                    run.mpi.command, command, run.path, *options], status)
    return int(done.stderr.split()[-1])


def peak_of_merge(run, form, folder, status=0):
    return peak_of(run, "merge", "--format", form, "-o", folder, status=status)


@pytest.fixture(scope="module")
def many_ranks(synthesize):
    return synthesize("ring", ranks=1024, calls=30)


@pytest.fixture(scope="module", params=["ring", "one-epoch"])
def short_and_long(request, synthesize):
    return [synthesize(request.param, calls=calls) for calls in (60000, 300000)]


@pytest.mark.parametrize("form", FORMATS)
def test_a_rank_takes_no_descriptor_and_its_share_of_2_gib(many_ranks, form, tmp_path):
    assert peak_of_merge(many_ranks, form, tmp_path) < 2048 * MIB * 1024 / 16384
    last = {"otf2": "otf2/traces/1023.evt", "paraver": "trace.row", "perfetto": "trace.json"}[form]
    assert form == "otf2" or "1023" in (tmp_path / last).read_text()
    assert (tmp_path / last).stat().st_size > 0


def test_all_calls_of_many_ranks_are_read(many_ranks):
    assert many_ranks.totals("MPI_Isend")["count"] == 1024 * 10


@pytest.mark.parametrize("form", FORMATS)
def test_memory_does_not_grow_with_the_calls(short_and_long, form, tmp_path):
    short, long = (peak_of_merge(run, form, tmp_path) for run in short_and_long)
    assert long < short + 8 * MIB < 64 * MIB


def test_nor_does_that_of_the_analysis(short_and_long):
    for run in short_and_long:
        shutil.rmtree(run.path / "kept", ignore_errors=True)
    short, long = (peak_of(run, "stats") for run in short_and_long)
    assert long < short + 8 * MIB


def test_nor_does_it_with_the_calls_behind_an_open_wildcard(any_mpi):
    """A sample that happens to fall in libc would have its debug file read, which takes 12 MiB."""
    short, long = (any_mpi.run("wildcards.c", "late", count, ranks=1,
                               env={"MPITRACE_SAMPLING": "off"}).run for count in (50000, 500000))
    assert peak_of(long, "stats") < peak_of(short, "stats") + 4 * MIB
    assert long.totals("MPI_Sendrecv_replace")["count"] == 499999
    assert long.stats["not_judged"] == long.stats["misuse"] == []


@pytest.mark.parametrize("pattern", ["ring", "collectives", "epochs"])
def test_nor_does_it_after_a_rank_has_lost_calls(synthesize, tmp_path, pattern):
    peaks = []
    for calls in 300000, 900000:
        copy = Copy(synthesize(pattern, ranks=3, hosts=3, calls=calls), tmp_path / str(calls))
        copy.flip(next(copy.chunks(EVENTS)).end - 1)
        peaks.append(peak_of_merge(copy, "otf2", copy.path, status=1))
    assert peaks[1] < peaks[0] + 12 * MIB


def test_one_busy_rank_among_many_takes_little_memory_for_each_transfer(synthesize, tmp_path):
    short, long = (peak_of_merge(synthesize("lopsided", ranks=2048, calls=calls), "paraver",
                                 tmp_path) for calls in (100000, 400000))
    assert long < short + 16 * MIB


def test_a_rank_that_is_read_ahead_of_one_that_has_paused_keeps_its_messages(any_mpi):
    run = any_mpi.run("bursts.c", ranks=3).run
    for cut in [], ["--from", "200ms"]:
        any_mpi.mpitrace("merge", run.path, "-f", "paraver", *cut)
        tags = re.findall(r"^3:.*:(\d+)$", (run.path / "trace.prv").read_text(), re.M)
        assert tags == [str(tag) for tag in range(10)]


def test_one_time_that_is_years_off_does_not_swell_the_sample_of_orders(synthesize, tmp_path):
    run = synthesize("chain", ranks=4, hosts=4, calls=500000, gap=600000, drift=50e-6, wander=1e-3,
                     linger=1e8)
    assert peak_of_merge(run, "otf2", tmp_path) < 40 * MIB


def test_wall_clocks_that_are_far_off_cost_no_memory(synthesize, tmp_path):
    run = synthesize("ring", hosts=2, calls=600000, skew=100, drift=50e-6)
    assert peak_of_merge(run, "otf2", tmp_path) < 48 * MIB


def on_a_terminal(command):
    pid, terminal = pty.fork()
    if not pid:
        os.execve(command[0], command, clean_environment())
    text = b""
    with open(terminal, "rb", buffering=0) as output, pytest.raises((OSError, EOFError)):
        while piece := output.read(4096):
            text += piece
        raise EOFError
    assert os.waitpid(pid, 0)[1] == 0, text
    return text.decode()


def test_a_terminal_shows_progress_with_the_time_left_and_then_only_the_results(synthesize):
    run = synthesize("ring", hosts=2, calls=3000, chunk=1000)
    text = on_a_terminal([run.mpi.command, "merge", run.path, "--format", ",".join(FORMATS)])
    for task in ["checking files", "aligning clocks", *(f"writing {form}" for form in FORMATS)]:
        percents = [int(done) for done in re.findall(rf"{task}: (\d+)%, \d+:\d\d left", text)]
        assert len(percents) >= 3 and percents == sorted(percents) and percents[-1] >= 75
    # What is written over leaves nothing behind.
    for line in text.split("\r\n")[:-1]:
        *drawn, last = line.split("\r")
        assert "%" not in last and (not drawn or drawn[-1].isspace())


def test_a_pipe_gets_no_progress(synthesize):
    run = synthesize("ring")
    assert "%" not in run.mpi.mpitrace("merge", run.path).stderr
