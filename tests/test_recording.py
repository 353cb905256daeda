"""What is folded, left out and added on the way into the trace, and what a long run costs."""

import pytest

from scenarios import line_of, named, scenario

POLLS = [("MPI_Iprobe", 50000), ("MPI_Test", 300), ("MPI_Testall", 40), ("MPI_Testany", 30),
         ("MPI_Testsome", 20), ("MPI_Improbe", 10), ("MPI_Test", 7)]


@pytest.fixture(scope="module")
def run(mpi):
    return mpi.run("recording.c", ranks=1).run


def duration(call):
    return call.leave.time - call.enter.time


def test_failed_polls_fold_into_one_record_with_their_count(run):
    *folded, success = [call for call in scenario(run.archive, "failed_polls")
                        if call.name in dict(POLLS)]
    assert [(call.name, call.attributes["Count"]) for call in folded] == POLLS
    assert (success.name, success.attributes.get("Count")) == ("MPI_Test", None)


def test_folded_polls_keep_their_count_and_time_in_the_totals(run):
    assert run.totals("MPI_Test")["count"] == 300 + 7 + 1
    totals, (folded,) = run.totals("MPI_Iprobe"), run.archive.calls("MPI_Iprobe")
    assert totals["count"] == 50000
    assert totals["seconds"] == pytest.approx(duration(folded) / 1e9, rel=1e-3)
    assert duration(folded) > 50000  # no call takes less than a nanosecond


def test_local_queries_are_in_the_totals_but_not_in_the_trace(run):
    for name in "MPI_Comm_size", "MPI_Type_size":
        assert run.totals(name)["count"] == 1234
        assert not run.archive.calls(name)
        assert not [line for line in run.dump if name in line]


def test_a_call_has_the_line_that_made_it(run):
    barriers = named(scenario(run.archive, "sites"), "MPI_Barrier")
    sites = [f"recording.c:{line_of('recording.c', f'{which} site')}"
             for which in ("first", "second")]
    found = [call.attributes["SOURCE_CODE_LOCATION"] for call in barriers]
    assert [site.split("/")[-1] for site in found] == 2 * sites


def test_sizes_have_64_bits(run):
    (call,) = run.archive.calls("MPI_Bcast")
    assert (call.records[-1].sent, run.totals("MPI_Bcast")["bytes_received"]) == (6 << 30, 6 << 30)


def test_memory_stays_fixed_and_no_call_is_lost_over_a_long_run(mpi):
    rounds = 500_000
    job = mpi.run("long_run.c", rounds, ranks=1)
    early, late = map(int, job.stdout.split())
    assert late - early < 1024  # KiB, while the events alone take over ten times that
    assert job.run.stats["complete"]
    assert job.run.totals("MPI_Waitall")["count"] == rounds
    assert job.run.totals("MPI_Irecv")["bytes_received"] == sum(i % 64 for i in range(rounds))


def test_a_write_out_is_shown_as_such_and_is_in_no_call(any_mpi):
    rounds = 20_000
    archive = any_mpi.run("long_run.c", rounds, ranks=1).run.archive
    write_outs = [record for record in archive.records if record.kind == "BUFFER_FLUSH"]
    assert write_outs
    for record in write_outs:
        assert record.stop_time > record.time
        assert record.call is None
    sends = [call.records[0] for call in archive.calls("MPI_Isend")]
    assert [(send.tag, send.length) for send in sends] == [
        (i * 7919 % 32749, i % 64) for i in range(rounds)]
