"""`merge --from --to --ranks`: a valid archive of a part of a run."""

import random
import re
from collections import Counter

import pytest

from archive import Archive
from checker import find_faults
from viewers import Paraver, Perfetto

# A cut epoch begins or ends outside any call, where the checker cannot tell its kind.
AT_THE_EDGE = re.compile("the epoch of")


@pytest.fixture(scope="module")
def run(any_mpi):
    return any_mpi.run("medley.c", 4).run


def cut(run, folder, *options):
    done = run.mpi.mpitrace("merge", run.path, "-o", folder, *options)
    archive = Archive.open(folder)
    assert [fault for fault in find_faults(archive) if not AT_THE_EDGE.search(fault)] == []
    return archive, done.stderr


def spans(archive, rank=None):
    return [(call.rank, call.name, call.enter.time, call.leave.time)
            for call in archive.calls(rank=rank)]


def messages(archive):
    """For each size, which only one exchange has, the times of all the calls that took part."""
    times = {}
    for record in archive.records:
        if record.kind in ("MPI_SEND", "MPI_RECV") and record.call.name != "MPI_Mrecv":
            call = record.call
            times.setdefault(record.length, []).extend([call.enter.time, call.leave.time])
    return times


@pytest.mark.parametrize("seed", range(12))
def test_a_span_has_the_calls_that_touch_it_clipped_and_only_whole_messages(run, tmp_path, seed):
    whole = run.archive
    start, end = sorted(record.time + 1 for record in random.Random(seed).sample(
        [record for record in whole.records if record.kind == "ENTER"], 2))
    end += 1
    archive, notes = cut(run, tmp_path, "--from", f"{start}ns", "--to", f"{end / 1000} us")
    assert spans(archive) == [(rank, name, max(enter, start), min(leave, end))
                              for rank, name, enter, leave in spans(whole)
                              if leave >= start and enter <= end]
    kept = messages(archive)
    for size, times in messages(whole).items():
        if start <= min(times) and max(times) <= end and len(times) > 2:
            assert kept[size] == times
    kinds = Counter(record.kind for record in archive.records)
    assert kinds["RMA_REQUEST_LOCK"] == kinds["RMA_RELEASE_LOCK"]
    assert f"cut to the time from {start / 1e9:.6f} s" in notes
    assert archive.definitions["CLOCK_PROPERTIES"][0]["global_offset"] == start


@pytest.fixture(scope="module")
def listener(any_mpi):
    return any_mpi.run("listener.c", 1500).run


def test_a_send_that_stays_open_behind_many_others_gets_its_arrow(listener):
    sizes = Counter(line.size for line in Paraver(listener).lines if line.tag != 2)
    assert sizes == Counter(range(1, 1502))
    assert sizes == Counter(flow.args["bytes"] for flow in Perfetto(listener).flows
                            if flow.args["tag"] != 2)


@pytest.mark.parametrize("first, last", [(0, 1300), (150, 1499), (250, 260)])
def test_a_span_has_both_halves_of_a_buffered_message_or_neither(listener, tmp_path, first, last):
    """Each span begins inside one send and ends with a receive, while one message stays open."""
    sends, receives = (listener.archive.calls(name) for name in ("MPI_Bsend", "MPI_Recv"))
    start, end = sends[first].enter.time + 1, receives[last].leave.time
    archive, _ = cut(listener, tmp_path, f"--from={start}ns", f"--to={end}ns")
    inside = [2 + round for round, calls in enumerate(zip(sends, receives))
              if all(start <= call.enter.time and call.leave.time <= end for call in calls)]
    for kinds in ("MPI_SEND", "MPI_ISEND"), ("MPI_RECV", "MPI_IRECV"):
        assert inside == [record.length for record in archive.records
                          if record.kind in kinds and record.tag != 2]


def test_a_lock_that_is_held_throughout_is_shown_from_edge_to_edge(run, tmp_path):
    get = run.archive.calls("MPI_Rget", rank=0)[0]
    archive, _ = cut(run, tmp_path, f"--from={get.enter.time}ns", f"--to={get.leave.time}ns",
                     "--ranks=0")
    assert [(record.kind, record.time) for record in archive.records if "LOCK" in record.kind] == [
        ("RMA_REQUEST_LOCK", get.enter.time), ("RMA_RELEASE_LOCK", get.leave.time)]


def test_chosen_ranks_keep_their_calls_and_transfers_but_no_message_to_the_others(run, tmp_path):
    archive, notes = cut(run, tmp_path, "--ranks", " 1 ")
    assert spans(archive) == spans(run.archive, rank=1)
    kinds = Counter(record.kind for record in archive.records)
    assert kinds["RMA_PUT"] == len(run.archive.calls("MPI_Put", rank=1))
    assert kinds["MPI_SEND"] == kinds["MPI_RECV"] == kinds["MPI_COLLECTIVE_END"] == 0
    assert "rank 0: cut out" in notes


@pytest.mark.parametrize("ranks", ["0-1", "1,0", "0 - 0, 1,", "0 1"])
def test_a_cut_that_holds_everything_loses_no_communication(run, tmp_path, ranks):
    def kinds(archive):
        return Counter(record.kind for record in archive.records
                       if not re.search("CREATE|DESTROY", record.kind))

    archive, notes = cut(run, tmp_path, "--from", "0", "--to", "2M", "--ranks", ranks)
    assert (kinds(archive), notes) == (kinds(run.archive), "")


def test_regions_and_a_pause_that_cross_an_edge_are_clipped(any_mpi, tmp_path):
    program = any_mpi.compile("marks.c", flags=[f"-I{any_mpi.prefix}/include"])
    run = any_mpi.run(program, ranks=1).run
    time = run.archive.calls("into the pause")[0].leave.time + 1
    archive, _ = cut(run, tmp_path, f"--from={time}ns", f"--to={time + 1}ns")
    assert spans(archive) == [(0, "main", time, time + 1)]
    assert {record.mode for record in archive.records if "ON_OFF" in record.kind} == {"OFF"}


@pytest.mark.parametrize("options, message", [
    (["--from", "soon"], "such as 1.5s, 200ms or 2m"),
    (["--to", "-1s"], "expected a time"),
    (["--to", "nan"], "expected a time"),
    (["--from", ""], "expected a time"),
    (["--from", "2s", "--to", "200ms"], "--to 200ms is not after --from 2s"),
    (["--from", "5h"], "past the end: the run lasts"),
    (["--ranks", "3-1"], "such as 0-3,8"),
    (["--ranks", ","], "such as 0-3,8"),
    (["--ranks", "0-2000000000"], "the run has ranks 0 to 1"),
])
def test_a_wrong_cut_is_refused_with_its_cause(run, tmp_path, options, message):
    assert message in run.mpi.mpitrace("merge", run.path, "-o", tmp_path, *options, status=2).stderr
    assert list(tmp_path.iterdir()) == []
