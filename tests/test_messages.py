"""Point-to-point calls and their requests, from programs/messages.c."""

import shutil

import pytest

from harness import Run
from scenarios import assert_story, named, scenario, story

FORMS = ["Wait", "Waitall", "Waitany", "Waitsome", "Test", "Testall", "Testany", "Testsome"] * 2


@pytest.fixture(scope="module")
def run(mpi):
    return mpi.run("messages.c").run


@pytest.fixture
def calls(run):
    return lambda name, rank: scenario(run.archive, name, rank)


def test_every_send_mode_is_a_message(calls):
    assert_story(calls("send_modes", 0), """
        Send: to 1 tag 0, 1 B
        Bsend: to 1 tag 1, 2 B
        Ssend: to 1 tag 2, 3 B
        Rsend: to 1 tag 3, 4 B
        Isend: #1 to 1 tag 4, 5 B
        Ibsend: #2 to 1 tag 5, 6 B
        Issend: #3 to 1 tag 6, 7 B
        Irsend: #4 to 1 tag 7, 8 B
        Waitall: #1 sent; #2 sent; #3 sent; #4 sent""")
    assert story(calls("send_modes", 1)) == [f"Irecv: #{i + 1}" for i in range(8)] + [
        "Waitall: " + "; ".join(f"#{i + 1} from 0 tag {i}, {i + 1} B" for i in range(8))]


def test_wildcards_are_resolved_even_when_the_status_is_ignored(calls):
    assert_story(calls("wildcards", 1), """
        Recv: from 0 tag 11, 3 B
        Recv: from 0 tag 12, 0 B
        Irecv: #1
        Wait: #1 from 0 tag 13, 5 B""")


def test_bytes_are_exact_for_a_partly_filled_type_that_was_freed(calls):
    assert story(calls("derived_types", 0)) == ["Isend: #1 to 1 tag 0, 12 B", "Wait: #1 sent"]
    assert story(calls("derived_types", 1)) == ["Irecv: #1", "Wait: #1 from 0 tag 0, 12 B"]


def test_sendrecv_has_both_halves_unless_one_is_null(calls):
    assert_story(calls("exchanges", 0), """
        Sendrecv: to 1 tag 20, 2 B; from 1 tag 21, 3 B
        Sendrecv_replace: to 1 tag 22, 8 B; from 1 tag 22, 8 B
        Sendrecv: to 1 tag 23, 4 B
        Sendrecv: to 0 tag 24, 5 B; from 0 tag 24, 5 B""")
    assert story(calls("exchanges", 1))[2] == "Sendrecv: from 0 tag 23, 4 B"
    assert calls("exchanges", 1)[-1].records[0].communicator.name == "MPI_COMM_SELF"


def test_each_wait_and_test_form_completes_a_request(calls):
    assert story(calls("completions", 0)) == [
        line for i, form in enumerate(FORMS, 1)
        for line in (f"Isend: #{i} to 1 tag {i - 1}, {i} B", f"{form}: #{i} sent")]
    assert story(calls("completions", 1)) == [
        line for i, form in enumerate(FORMS, 1)
        for line in (f"Irecv: #{i}", f"{form}: #{i} from 0 tag {i - 1}, {i} B")]


@pytest.mark.parametrize("rank, init, start, end", [
    (0, "Send_init", " to 1 tag 30, 6 B", "sent"), (1, "Recv_init", "", "from 0 tag 30, 6 B")])
def test_each_form_completes_a_persistent_request_but_no_inactive_one(
        calls, rank, init, start, end):
    rounds = [line for i, form in enumerate(FORMS, 1)
              for line in (f"Start: #{i}{start}", f"{form}: #{i} {end}")]
    assert story(calls("persistent_completions", rank)) == [
        "Recv_init", init, *rounds, "Wait", "Request_free", "Request_free"]


def test_startall_starts_every_persistent_mode(calls):
    assert story(calls("persistent_modes", 0))[:5] == [
        "Bsend_init", "Ssend_init", "Rsend_init",
        "Startall: #1 to 1 tag 0, 1 B; #2 to 1 tag 1, 2 B; #3 to 1 tag 2, 3 B",
        "Waitall: #1 sent; #2 sent; #3 sent"]
    assert story(calls("persistent_modes", 1))[3:5] == [
        "Startall: #1; #2; #3",
        "Waitall: #1 from 0 tag 0, 1 B; #2 from 0 tag 1, 2 B; #3 from 0 tag 2, 3 B"]


def test_only_the_requests_that_finished_are_completed(calls):
    assert_story(calls("partial_completions", 1), """
        Irecv: #1
        Irecv: #2
        Irecv: #3
        Waitsome: #2 from 0 tag 1, 2 B; #3 from 0 tag 2, 3 B
        Waitany: #1 from 0 tag 0, 1 B
        Waitany""")


def test_request_get_status_completes_a_request_once(calls):
    assert_story(calls("peeked", 1), """
        Irecv: #1
        Request_get_status: #1 from 0 tag 1, 4 B
        Wait""")


def test_a_cancel_counts_only_if_it_succeeds(calls):
    assert_story(calls("cancelled", 1), """
        Irecv: #1
        Cancel
        Wait: #1 cancelled
        Probe
        Irecv: #2
        Cancel
        Wait: #2 from 0 tag 2, 4 B""")


def test_freeing_an_active_send_closes_its_request(calls):
    assert story(calls("freed", 0)) == ["Issend: #1 to 1 tag 1, 4 B", "Request_free: #1 sent"]


def test_a_matched_receive_has_the_envelope_of_its_probe(calls):
    receives = calls("matched_probes", 1)
    assert_story(receives, """
        Mprobe
        Imrecv: #1
        Mrecv: from 0 tag 1, 3 B
        Wait: #1 from 0 tag 2, 5 B""")
    assert {call.records[0].communicator.name for call in named(receives, "MPI_Mrecv", "MPI_Wait")
            } == {"scenario matched_probes"}


def test_requests_that_share_a_handle_are_told_apart(calls):
    assert_story(calls("shared_handles", 0), """
        Isend
        Isend: #1 to 1 tag 0, 1 B
        Isend: #2 to 1 tag 1, 2 B
        Isend: #3 to 1 tag 2, 3 B
        Wait: #2 sent
        Wait
        Wait: #3 sent
        Wait: #1 sent""")


def test_a_recycled_handle_is_a_new_request(calls):
    assert story(calls("recycled_handles", 0)) == [line for i in range(50) for line in (
        (f"Irecv: #{i + 1}", f"Wait: #{i + 1} from 1 tag {i}, {i} B") if i % 2 else
        (f"Issend: #{i + 1} to 1 tag {i}, {i} B", f"Wait: #{i + 1} sent"))]


def test_a_null_peer_gives_calls_without_messages(calls):
    assert story(calls("null_peers", 0)) == (
        "Send Recv Isend Irecv Recv_init Start Waitall Request_free Mprobe Mrecv".split())


def test_a_failed_call_has_its_error_and_no_message(calls):
    failed = named(calls("failures", 0), "MPI_Send", "MPI_Isend", "MPI_Recv", "MPI_Bcast")
    assert [(call.attributes["Error"], call.records) for call in failed] == [
        (f"MPI_ERR_{name}", []) for name in ("RANK", "TYPE", "COUNT", "ROOT")]


def test_bytes_are_charged_to_the_call_that_started_the_operation(run):
    traffic = {entry["name"]: (entry["bytes_sent"], entry["bytes_received"])
               for entry in run.stats["calls"] if entry["bytes_sent"] or entry["bytes_received"]}
    assert traffic == {
        "MPI_Send": (1 + 8 + 6 + 4 + 4 + 8, 0),
        "MPI_Bsend": (2, 0),
        "MPI_Ssend": (3, 0),
        "MPI_Rsend": (4, 0),
        "MPI_Isend": (5 + 12 + sum(range(17)) + 6, 0),
        "MPI_Ibsend": (6, 0),
        "MPI_Issend": (7 + 4 + sum(range(50)), 0),
        "MPI_Irsend": (8, 0),
        "MPI_Recv": (0, 3 + 4 + 6),
        "MPI_Irecv": (0, 36 + 5 + 12 + sum(range(17)) + 6 + 4 + 4 + sum(range(50))),
        "MPI_Sendrecv": (19, 19),
        "MPI_Sendrecv_replace": (16, 16),
        "MPI_Start": (16 * 6, 16 * 6),
        "MPI_Startall": (6, 6),
        "MPI_Mrecv": (0, 3),
        "MPI_Imrecv": (0, 5),
    }


def test_a_run_reads_the_same_with_the_build_for_another_mpi(mpi, mpis, run, tmp_path):
    others = [other for other in mpis.values() if other is not mpi]
    if not others:
        pytest.skip("needs builds for two MPIs")
    assert run.archive.calls("MPI_Send")
    ignored = shutil.ignore_patterns("otf2")
    moved = Run(others[0], shutil.copytree(run.path, tmp_path / "moved", ignore=ignored))
    assert moved.dump == run.dump
    assert moved.stats["calls"] == run.stats["calls"]
    assert [(record.time, repr(record)) for record in moved.archive.records] == [
        (record.time, repr(record)) for record in run.archive.records]
