"""What the reader makes of threads, hosts, callbacks, marks, live ranks and binaries."""

import resource
import shutil

import pytest

from harness import PROGRAMS, Run, execute, wait_until
from scenarios import line_of


def without_times(dump):
    return [line.split(maxsplit=4)[4] for line in dump]


@pytest.fixture(scope="module")
def mixed(synthesize):
    return synthesize("mixed", ranks=4, calls=3 * 45, counters=True)


def test_every_kind_of_call_is_matched_and_closed(mixed):
    assert mixed.stats["complete"]
    assert len(mixed.archive.comms) == 2 + 3 * 3 and len(mixed.archive.windows) == 1 + 3 * 2
    for name, expected in {
        "MPI_Test": (4, 0, 0), "MPI_Comm_rank": (1, 0, 0), "MPI_Start": (1, 8, 0),
        "MPI_Mrecv": (1, 0, 8), "MPI_Send": (1, 0, 0), "MPI_File_iwrite_at": (1, 8, 0),
        "MPI_File_read_at": (1, 0, 8),
    }.items():
        totals = mixed.totals(name)
        assert [totals[key] for key in ("count", "bytes_sent", "bytes_received")] == [
            4 * 3 * value for value in expected], name


def test_calls_and_regions_in_a_callback_nest_in_its_call(mixed):
    barriers = mixed.archive.calls("MPI_Ibarrier")
    assert len(barriers) == 4 * 3
    for barrier in barriers:
        region = barrier.parent
        assert (region.name, region.parent.name, region.parent.parent.name) == (
            "destructor", "MPI_Comm_free", "round")
        assert region.parent.of("COMM_DESTROY") and region.leave.attributes


def test_where_buffers_end_changes_no_call(synthesize):
    small, large = (synthesize("mixed", calls=200, chunk=size) for size in (1, 100_000))
    assert small.dump == large.dump
    write_outs = [record for record in small.archive.records if record.kind == "BUFFER_FLUSH"]
    assert {record.call.name for record in write_outs if record.call} == {
        "round", "MPI_Comm_free", "destructor"}


def test_threads_share_their_ranks_requests_and_windows(synthesize):
    one, three = (synthesize("mixed", calls=200, threads=count) for count in (1, 3))
    assert without_times(three.dump) == without_times(one.dump)
    assert three.archive.threads == {0: 3, 1: 3}


def test_hosts_with_different_counters_are_on_one_clock(synthesize):
    one, four = (synthesize("ring", ranks=4, calls=30, gap=10**11, hosts=n) for n in (1, 4))
    assert len(set(four.archive.hosts.values())) == 4
    assert [record.time for record in four.archive.records] == pytest.approx(
        [record.time for record in one.archive.records], abs=1000)  # the length of a call


def test_a_killed_rank_keeps_its_open_call_its_polls_and_its_totals(synthesize):
    run = synthesize("mixed", calls=1, killed=True)
    assert not run.stats["complete"]
    assert run.totals("MPI_Test")["count"] == 2 * 4 + 5
    assert run.totals("MPI_Comm_rank")["count"] == 2
    last = run.partial_archive.calls(rank=0)[-1]
    assert (last.name, last.attributes["Peer"], last.attributes["Unfinished"]) == ("MPI_Recv", 1, 1)


def test_more_ranks_than_descriptors_merge(synthesize):
    run = synthesize("collectives", ranks=300, calls=3)
    run.mpi.mpitrace("merge", run.path,
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40)))
    assert len(run.archive.calls("MPI_Barrier")) == 300


@pytest.mark.parametrize("mode", ["trace", "summary"])
def test_a_job_reads_the_same_while_it_hangs_and_once_it_is_killed(any_mpi, mode):
    def look():
        done = any_mpi.mpitrace("dump", job.run.path)
        return without_times(done.stdout.splitlines()), done.stderr

    with any_mpi.start("greeting.c", "hang", env={"MPITRACE_MODE": mode}) as job:
        job.wait_for_output("polled")
        wait_until(lambda: any("tag=8 unfinished=1" in line for line in look()[0]))
        running, notes = look()
        assert "ranks 0-1: still running" in notes
    dead, notes = look()
    assert dead == running and "ranks 0-1: ended without finalizing" in notes
    run = Run(any_mpi, job.run.path)
    assert (run.totals("MPI_Iprobe")["count"], run.totals("MPI_Recv")["count"]) == (100, 2)


def test_a_line_comes_only_from_the_binary_that_ran(any_mpi, tmp_path):
    def site():
        for own_copy in "kept", "raw/binaries":
            shutil.rmtree(run.path / own_copy, ignore_errors=True)
        (line,) = [line for line in Run(any_mpi, run.path).dump if "MPI_Send" in line]
        return line.rpartition("site=")[2]

    original = any_mpi.compile("greeting.c")
    program, debug = tmp_path / "greeting", tmp_path / "greeting.debug"
    shutil.copy(original, program)
    run = any_mpi.run(program).run
    right = f"greeting.c:{line_of('greeting.c', 'the send')}"
    assert site() == right

    execute(["objcopy", "--only-keep-debug", original, debug])
    execute(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program])
    assert site() == right
    debug.unlink()
    offset = site()
    assert offset.startswith("greeting+0x")

    execute([*any_mpi.cc, "-g", "-x", "c", "-", "-o", program],
            input="\n\n" + (PROGRAMS / "greeting.c").read_text())
    assert site() == offset
