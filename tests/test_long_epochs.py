"""Epochs with more transfers than a merge keeps in memory, from programs/long_epoch.c."""

import json
import re
from collections import Counter

import pytest

from viewers import Paraver, Perfetto

THIRD = 1500
ROUNDS = 3 * THIRD
CALLS = ["MPI_Win_flush_local_all", "MPI_Win_flush", "MPI_Win_unlock_all"]


@pytest.fixture(scope="module")
def run(any_mpi):
    return any_mpi.run("long_epoch.c", ROUNDS).run


def expected_transfers():
    """For rank 0, in order: (from, to, bytes, the call that ends it)."""
    for round_ in range(ROUNDS):
        yield 0, 1, 1 + round_ % 4, CALLS[max(round_ // THIRD, 1)]
        yield 0, 0, 1 + round_ % 4, CALLS[2]
        yield 1, 0, 1, CALLS[round_ // THIRD]


def test_otf2_completes_each_transfer_in_the_call_that_did(run):
    started = [record.matching for call in run.archive.calls(rank=0) for record in call.records
               if record.kind in ("RMA_PUT", "RMA_GET")]
    ended = {record.matching: name for name in CALLS
             for record in run.archive.calls(name, rank=0)[0].records
             if record.kind == "RMA_OP_COMPLETE_REMOTE"}
    assert [ended[number] for number in started] == [name for *_, name in expected_transfers()]


def test_paraver_draws_each_line_from_its_call_to_its_completion(run):
    trace = Paraver(run)
    issues = [call.begin for call in trace.visits
              if call.row[0] == 0 and call.name in ("MPI_Put", "MPI_Get")]
    ends = {name: trace.calls(name, 0)[0].end for name in CALLS}
    lines = Counter((line.sent, line.sender[0], line.receiver[0], line.size, line.arrived)
                    for line in trace.lines)
    assert lines.total() == 2 * 3 * ROUNDS
    assert lines >= Counter((time, *transfer, ends[name]) for time, (*transfer, name)
                            in zip(issues, expected_transfers(), strict=True))


def test_perfetto_ends_each_get_in_the_call_that_completed_it(run):
    flows = Perfetto(run).flows
    assert Counter((flow.source.name, flow.target.name) for flow in flows) == {
        ("MPI_Put", "data in"): 2 * 2 * ROUNDS, **{("data out", name): 2 * THIRD for name in CALLS}}


def test_a_cut_keeps_the_transfers_that_it_holds_whole(run):
    whole = Paraver(run)
    begin, end = (whole.calls(name, 0)[0].end for name in CALLS[:2])
    cut = Paraver(run, "--from", f"{begin}ns", "--to", f"{end}ns", "--ranks", "0")
    assert Counter((line.sender[0], line.receiver[0]) for line in cut.lines) == {
        (0, 1): THIRD, (1, 0): THIRD}


def test_a_dump_lists_all_that_a_call_completed(run):
    counts = [[sum(text.count("#") for text in re.findall(rf" {key}=(\S+)", line))
               for key in ("completed", "remote")]
              for line in run.dump if line.split()[0] == "0" and line.split()[4] in CALLS]
    lock = 1
    assert counts == [[3 * THIRD, THIRD], [2 * THIRD, 3 * THIRD], [4 * THIRD + lock, 5 * THIRD]]


def test_the_statistics_count_all_that_was_flushed(run):
    (window,) = json.loads(run.mpi.mpitrace("stats", run.path, "--all", "--json").stdout)["windows"]
    assert (window["flushes"], window["transfers_per_flush"]) == (2 * 2, 3 * THIRD)


def test_a_rank_that_is_killed_leaves_them_all_open(synthesize):
    run = synthesize("one-epoch", calls=8001, threads=2, killed=True)
    status = json.loads(run.mpi.mpitrace("status", run.path, "--json").stdout)
    rounds = 2000
    assert [rank["open_transfers"] for rank in status["ranks"]] == [3 * rounds] * 2


def test_no_room_for_a_temporary_file_changes_nothing(run, tmp_path):
    for name, folder in ("with", tmp_path), ("without", tmp_path / "missing"):
        run.mpi.mpitrace("merge", run.path, "-f", "paraver", "-o", tmp_path / name,
                         env={"TMPDIR": str(folder)})
    assert sorted(path.name for path in tmp_path.iterdir()) == ["with", "without"]
    assert (tmp_path / "with/trace.prv").read_text() == (tmp_path / "without/trace.prv").read_text()
