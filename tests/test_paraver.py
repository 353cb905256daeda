"""Paraver traces: their records, numbers and labels. viewers.Paraver checks their form."""

import re

import pytest

from harness import ROOT
from scenarios import line_of
from viewers import Paraver

WINDOW = 'a:"b"\\\\nEVENT_TYPE é'
WINDOW_TYPE, WORLD_TARGET, LOCK_TYPE = 50900021, 50900022, 50900023
EPOCH, EPOCH_WINDOW, EPOCH_TARGET, EXPOSED = range(50900031, 50900035)


@pytest.fixture(scope="module")
def trace(any_mpi):
    return Paraver(any_mpi.run("viewed.c", ranks=3, env={"MPITRACE_CALLERS": 2}).run)


@pytest.fixture(scope="module")
def mixed(synthesize):
    return Paraver(synthesize("mixed", ranks=4, hosts=2, calls=80, counters=True))


def only(items):
    (item,) = items
    return item


def line_of_size(trace, size):
    return only(line for line in trace.lines if line.size == size)


def state_during(trace, call):
    return only(state.state for state in trace.states
                if state.row == call.row and state.begin <= call.begin < state.end)


@pytest.mark.parametrize("name, number, value, state", [
    ("MPI_Send", 50000001, 1, 4), ("MPI_Recv", 50000001, 2, 3), ("MPI_Bcast", 50000002, 7, 13),
    ("MPI_Barrier", 50000002, 8, 5), ("MPI_Init_thread", 50000003, 31, 15),
    ("MPI_Put", 50000004, 65, 17), ("MPI_Fetch_and_op", 50000004, 184, 17),
    ("MPI_Win_allocate", 50000004, 305, 15), ("MPI_Win_lock_all", 50000004, 320, 15)])
def test_a_call_has_its_fixed_number_and_state(trace, name, number, value, state):
    call = trace.calls(name)[0]
    assert call.pairs[number] == value and state_during(trace, call) == state


def numbered_calls():
    source = (ROOT / "src/merger/paraver_numbers.c").read_text()
    return [(name, int(first) + place)
            for first, text in re.findall(r'\{(\d+), TYPE_\w+,((?:\s*"[^"]*")+)\}', source)
            for place, name in enumerate(re.sub(r'"\s*"|"', "", text).split())]


def test_only_the_two_ways_to_initialize_share_a_number():
    calls = numbered_calls()
    assert len(dict(calls)) == len(calls) == len({value for _, value in calls}) + 1
    assert dict(calls)["Init"] == dict(calls)["Init_thread"]
    assert [dict(calls)[name] for name in ("Win_start", "Iexscan")] == [69, 215]


def test_every_function_of_the_mpi_has_a_number_in_the_table(mpi):
    wrapped = re.findall(rb"\0MPI_(\w+?)(?:_c|_Timed)?_C_Wrapper\0", mpi.tracer.read_bytes())
    assert b"Win_sync" in wrapped
    assert {name.decode() for name in wrapped} - set(dict(numbered_calls())) == set()


def test_a_message_goes_from_its_send_to_the_return_of_the_thread_that_received_it(trace):
    send, receive = only(trace.calls("MPI_Send")), only(trace.calls("MPI_Recv"))
    assert line_of_size(trace, 400) == (
        (0, 0), send.begin, (1, 1), receive.begin, receive.end, 400, 7)
    assert trace.names["THREAD"] == ["rank 0", "rank 1", "rank 1 thread 1", "rank 2"]


def test_a_transfer_goes_the_way_of_its_data_from_issue_to_completion(trace):
    of_get, of_put = trace.calls("MPI_Win_unlock")
    expected = {
        100: (0, trace.calls("MPI_Put", 0)[0].begin, 2, of_put.end),
        200: (1, trace.calls("MPI_Get")[0].begin, 0, of_get.end),
        8: (0, trace.calls("MPI_Fetch_and_op")[0].begin, 1,
            trace.calls("MPI_Win_unlock_all")[0].end),
        300: (1, trace.calls("MPI_Put", 1)[0].begin, 0, trace.calls("MPI_Win_fence", 1)[1].end)}
    transfers = [line for line in trace.lines if line.tag < 0]
    assert len(transfers) == 4 and expected == {
        line.size: (line.sender[0], line.sent, line.receiver[0], line.arrived)
        for line in transfers}
    assert {trace.values[WINDOW_TYPE][-line.tag] for line in transfers} == {WINDOW}


def test_a_one_sided_call_names_its_window_its_target_in_both_numberings_and_its_lock(trace):
    put = trace.calls("MPI_Put", 0)[0].pairs
    assert (put[50001000], put[50001001]) == (100, 0)
    assert trace.values[WORLD_TARGET][put[WORLD_TARGET]] == "rank 2"
    assert trace.values[WINDOW_TYPE][put[WINDOW_TYPE]] == WINDOW
    assert trace.series(LOCK_TYPE)[:2] == ["exclusive", "shared"]


def test_a_row_shows_the_latest_of_its_open_epochs(trace):
    assert list(zip(trace.series(EPOCH, 0), trace.series(EPOCH_TARGET, 0))) == [
        ("exclusive lock", "rank 2"), ("shared lock", "rank 1"), ("exclusive lock", "rank 2"),
        ("None", "None"), ("lock of all", "all"), ("None", "None"), ("fence epoch", "None"),
        ("None", "None")]
    assert trace.series(EPOCH_WINDOW, 2) == [WINDOW, "None"]


def test_an_exposure_epoch_is_shown_beside_an_access_epoch(mixed):
    assert mixed.series(EXPOSED, 0) == ["Win 0", "None"] * 2
    assert mixed.series(EPOCH, 0).count("access epoch") == 2


def test_a_collective_names_its_communicator_and_root(trace):
    calls = [only(trace.calls("MPI_Bcast", rank)).pairs for rank in range(3)]
    assert [call.get(50100003) for call in calls] == [None, None, 1]
    comm = only({call[50100004] for call in calls})
    assert trace.values[50100004][comm] == "scenario message_to_a_thread"
    assert trace.comms[comm] == trace.comms[1] == [0, 1, 2] and [2, 1, 0] in trace.comms.values()
    assert trace.comms[trace.calls("MPI_Barrier", 2)[-1].pairs[50100004]] == [2]


def test_a_call_goes_on_after_the_one_inside_it(trace):
    outer, inner = trace.calls("MPI_Comm_free", 0)[-1], trace.calls("MPI_Barrier", 0)[-1]
    assert outer.begin < inner.begin < inner.end < outer.end
    assert outer.time == outer.end - outer.begin - inner.time


def test_callers_have_their_functions_and_lines(trace):
    send = only(trace.calls("MPI_Send")).pairs
    assert [trace.values[number][send[number]] for number in (70000001, 70000002, 80000001)] == [
        "message_to_a_thread", "play", f"viewed.c:{line_of('viewed.c', 'MPI_Send(')}"]


def test_an_outer_region_is_shown_again_after_an_inner_one(mixed):
    assert mixed.series(60000019, 0) == ["round", "End", "destructor", "End", "round", "End"] * 2


def test_values_are_given_rounded_and_in_millionths(mixed):
    assert mixed.series(mixed.type_named("residual"), 0) == [1, 1]
    assert mixed.series(mixed.type_named("residual, in millionths"), 0) == [1000000, 500000]


def test_any_name_or_value_stays_one_label_or_number_and_a_pause_is_a_state(any_mpi):
    trace = Paraver(any_mpi.run("viewed.c", "marks", ranks=1).run)
    assert trace.series(60000019) == ['1:2\\n\\nVALUES\\t"\\', "End"]
    assert trace.series(trace.type_named('" "')) == [-3, 9 * 10**18]
    switches = [event.time for event in trace.events if 40000012 in dict(event.pairs)]
    assert [[state.begin, state.end] for state in trace.states if state.state == 14] == [switches]
    assert trace.series(40000012) == ["Paused", "Resumed"] and not trace.calls("MPI_Barrier")


def test_failed_polls_and_errors_are_marked(mixed):
    polls = mixed.calls("MPI_Test", 0)[0]
    assert (polls.count, polls.pairs[50000304], polls.pairs[50000305]) == (3, 3, polls.time)
    assert mixed.series(50900003, 0) == ["MPI_ERR_RANK"] * 2


def test_ranks_stand_on_their_hosts(mixed):
    assert len(set(mixed.hosts)) == 2 and mixed.hosts.count(mixed.hosts[0]) == 2


def test_lines_stay_sorted_and_whole_when_they_outlast_what_is_held_in_memory(any_mpi):
    puts = 70_000
    trace = Paraver(any_mpi.run("viewed.c", puts, ranks=3).run)
    message = line_of_size(trace, 11)
    assert message.sent == only(trace.calls("MPI_Isend")).begin
    assert message.arrived == only(trace.calls("MPI_Recv")).end
    unlocked = only(trace.calls("MPI_Win_unlock")).end
    assert [line.arrived for line in trace.lines if line.tag < 0] == [unlocked] * puts
    assert trace.series(40000003, 0)[:2] == ["Begin", "End"]


def test_a_killed_and_partial_run_shows_open_calls_and_only_messages_that_arrived(synthesize):
    run = synthesize("ring", ranks=4, calls=30, killed=True)
    for path in (run.path / "raw").glob("rank-3.*"):
        path.unlink()
    trace = Paraver(run)
    assert sorted(call.row[0] for call in trace.visits if 50900002 in call.pairs) == [0, 2]
    assert sorted(line.sender[0] for line in trace.lines) == [0] * 10 + [1] * 10
    assert trace.hosts[3] == "not traced"
    assert "# Missing: rank 3: " in (run.path / "trace.prv").read_text()
    assert [state[1:] for state in trace.states if state.row == (3, 0)] == [(0, trace.end, 2)]


def test_the_installed_views_select_only_types_that_traces_have(any_mpi, trace):
    views = {path.stem: path.read_text()
             for path in (any_mpi.prefix / "share/mpitrace/paraver").glob("*.cfg")}
    assert set(views) == {path.stem for path in (ROOT / "share/paraver").glob("*.cfg")}
    selected = re.findall(r"^window_filter_module evt_type \d (.*)", "".join(views.values()), re.M)
    assert selected and set(map(int, " ".join(selected).split())) <= set(trace.types)
    assert "Analyzer2D.Maximum: 2000\n" in views["mpi_profile"]
    assert "Analyzer2D.Maximum: 100000\n" in views["openshmem_profile"]


@pytest.mark.parametrize("path", sorted((ROOT / "share/paraver").glob("*.cfg")),
                         ids=lambda path: path.stem)
def test_a_view_opens_with_labelled_tables_and_with_its_calls_in_sight(path):
    head, *parts = path.read_text().split("\n< NEW ")
    tables = [part for part in parts if part.startswith("ANALYZER2D")]
    timelines = [dict(line.split(" ", 1) for line in part.splitlines()[1:])
                 for part in parts if part not in tables]
    assert f"NumWindows: {len(timelines)}\n" in head
    assert all("Analyzer2D.Zoom: Disabled\n" in table for table in tables)
    assert timelines[0]["window_comm_lines_enabled"] == "false"
    assert len(timelines) == 1 or {one["window_synchronize"] for one in timelines} == {"1"}
    # Paraver draws a larger value as nothing, and a lock's target may be any of 65,535 rows.
    assert all(int(one["window_maximum_y"]) > 65_536 for one in timelines)
