"""Trace Event JSON: tracks, arguments, flows, epochs and counters. viewers.Perfetto checks form."""

import pytest

from scenarios import line_of
from viewers import Perfetto

WINDOW = 'a:"b"\\\nEVENT_TYPE é'


@pytest.fixture(scope="module")
def trace(any_mpi):
    return Perfetto(any_mpi.run("viewed.c", ranks=3, env={"MPITRACE_CALLERS": 2}).run)


@pytest.fixture(scope="module")
def mixed(synthesize):
    return Perfetto(synthesize("mixed", ranks=2, threads=2, calls=80, counters=True))


def test_each_rank_is_a_process_and_each_thread_a_track(trace):
    assert [name.split(" (")[0] for name in trace.processes.values()] == [
        "rank 0", "rank 1", "rank 2"]
    assert [(call.rank, call.track) for call in trace.calls("MPI_Recv")] == [(1, "thread 1")]
    assert trace.json["metadata"]["missing"] == ""


def test_a_call_has_its_arguments_with_the_users_text_unchanged(trace):
    arguments = dict(trace.calls("MPI_Put", 0)[0].args)
    site = f"viewed.c:{line_of('viewed.c', 'MPI_Put(data, 100')}"
    assert arguments.pop("stack").startswith(f"transfers ({site}) < play")
    assert arguments == {
        "site": site, "window": WINDOW, "target": 2, "displacement": 0, "bytes": 100}


def test_flows_join_the_calls_and_targets_of_messages_and_transfers(trace):
    assert sorted((flow.args["bytes"], flow.source.rank, flow.source.name, flow.target.rank,
                   flow.target.name) for flow in trace.flows) == [
        (8, 0, "MPI_Fetch_and_op", 1, "data in"), (100, 0, "MPI_Put", 2, "data in"),
        (200, 1, "data out", 0, "MPI_Win_unlock"), (300, 1, "MPI_Put", 0, "data in"),
        (400, 0, "MPI_Send", 1, "MPI_Recv")]


def test_a_late_senders_flow_ends_on_a_slice_that_begins_after_the_send(any_mpi):
    late = [flow for flow in Perfetto(any_mpi.run("planted.c", ranks=3).run).flows
            if flow.target.begin < flow.source.begin]
    assert {"MPI_Recv", "MPI_Waitall"} <= {flow.target.name for flow in late}


def test_a_put_arrives_on_the_targets_own_track_when_it_is_complete_there(trace):
    (arrival,) = trace.calls("data in", 2)
    assert (arrival.track, arrival.begin) == ("as target", trace.calls("MPI_Win_unlock")[1].end)
    assert arrival.args == {"bytes": 100, "window": WINDOW, "peer": 0, "call": "MPI_Put"}


def test_epochs_may_overlap_and_name_their_window_and_target(trace):
    locks, unlocks = trace.calls("MPI_Win_lock"), trace.calls("MPI_Win_unlock")
    fences = trace.calls("MPI_Win_fence", 0)
    assert {epoch.args["window"] for epoch in trace.epochs} == {WINDOW}
    assert [(epoch.name, epoch.args.get("target"), epoch.begin, epoch.end)
            for epoch in trace.epochs if epoch.rank == 0] == [
        ("exclusive lock", 2, locks[0].begin, unlocks[1].end),
        ("shared lock", 1, locks[1].begin, unlocks[0].end),
        ("lock of all", None, trace.calls("MPI_Win_lock_all")[0].begin,
         trace.calls("MPI_Win_unlock_all")[0].end),
        ("fence epoch", None, fences[0].end, fences[1].end)]


def test_calls_and_regions_nest(mixed):
    inner = mixed.calls("MPI_Ibarrier")[0]
    names = []
    while inner := inner.parent:
        names.append(inner.name)
    assert names == ["destructor", "MPI_Comm_free", "round"]


def test_each_thread_has_its_own_series_of_a_value(mixed):
    assert [(event.get("id"), event["args"]["value"]) for event in mixed.phases["C"]
            if event["name"] == "residual" and event["pid"] == 1] == [(None, 1), ("thread 1", 0.5)]


def test_any_name_or_value_stays_json_and_a_pause_is_marked(any_mpi):
    trace = Perfetto(any_mpi.run("viewed.c", "marks", ranks=1).run)
    assert [mark.name for mark in trace.slices if mark.category == "region"] == [
        '1:2\n\nVALUES\t"\\']
    assert [(event["name"], event.get("args", {}).get("value"))
            for event in trace.phases["C"] + trace.phases["i"]] == [
        (" ", -2.5), (" ", "inf"), (" ", "nan"), ("pause", None), ("resume", None)]


def test_a_killed_and_partial_run_says_what_it_lacks(synthesize):
    run = synthesize("rma", ranks=3, calls=21, killed=True)
    for path in (run.path / "raw").glob("rank-2.*"):
        path.unlink()
    trace = Perfetto(run)
    assert [call.name for call in trace.slices if "unfinished" in call.args] == ["MPI_Recv"]
    assert "rank 2: not traced" in trace.json["metadata"]["missing"]
    assert trace.processes[2] == "rank 2 (not traced)" and len(trace.calls("data in", 2)) == 4
