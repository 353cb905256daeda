"""What MPI 4 added, from programs/mpi4.c; and huge messages and spawning, which all have."""

import pytest

from scenarios import assert_story, scenario, story

mpi4 = pytest.mark.only_where(holds=lambda mpi: mpi.version >= (4, 0))


@pytest.fixture(scope="module")
def run(mpi):
    return mpi.run("mpi4.c").run


def test_a_message_may_have_over_4_gib(mpi):
    run, size = mpi.run("huge_message.c").run, 4097 << 20
    assert [record.length for record in run.archive.records if "length" in record.fields] == [
        size, size]
    assert [sum(entry[way] for entry in run.stats["calls"])
            for way in ("bytes_sent", "bytes_received")] == [size, size]


@mpi4
def test_large_counts_are_read_in_full(run):
    calls = scenario(run.archive, "large_counts", rank=1)[1:]
    assert [(call.name, call.records[-1].sent, call.records[-1].received)
            for call in calls[:2]] == [
        ("MPI_Bcast_c", 5 << 30, 5 << 30), ("MPI_Alltoallv_c", 16, 12)]
    assert story(calls[2:]) == ["Sendrecv_c: to 0 tag 1, 12 B; from 0 tag 1, 12 B"]


@mpi4
def test_each_start_of_a_persistent_collective_is_one_operation(run):
    assert_story(scenario(run.archive, "persistent_collectives"), """
        Allreduce_init
        Bcast_init
        Start: #1
        Wait: #1 ALLREDUCE
        Start: #2
        Start: #3
        Waitall: #2 BCAST; #3 ALLREDUCE
        Request_free
        Request_free""")


@mpi4
def test_each_round_of_a_partitioned_transfer_is_one_message(run):
    sender, receiver = (story(scenario(run.archive, "partitioned", rank)) for rank in (0, 1))
    assert sender[5:9] == ["Start: #2 to 1 tag 7, 48 B", "Pready", "Pready_range", "Wait: #2 sent"]
    assert receiver[3:5] == ["Start: #2", "Wait: #2 from 0 tag 7, 48 B"]


@mpi4
def test_isendrecv_is_a_send_and_a_receive_under_one_request(run):
    assert_story(scenario(run.archive, "exchanges"), """
        Isendrecv: #1 to 1 tag 4, 8 B; #2
        Wait: #1 sent; #2 from 1 tag 5, 12 B
        Isendrecv_replace: #3 to 1 tag 6, 20 B; #4
        Wait: #3 sent; #4 from 1 tag 6, 20 B""")


@mpi4
def test_a_session_needs_no_mpi_init(mpi):
    run = mpi.run("mpi4.c", "session").run
    assert (run.stats["ranks"], run.stats["complete"]) == (2, True)
    calls = run.archive.calls(rank=1)
    assert [call.name[4:] for call in calls] == [
        "Session_init", "Comm_create_from_group", "Sendrecv", "Barrier", "Comm_free",
        "Session_finalize"]
    assert story(calls[2:3]) == ["Sendrecv: to 0 tag 2, 8 B; from 0 tag 2, 4 B"]


def spawn(mpi, trace, **options):
    loopback = {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
    return mpi.run("spawn.c", ranks=1, trace=trace, env=loopback, **options)


def spawns_untraced(mpi):
    try:
        return spawn(mpi, None, timeout=30).stdout == "spawned\n"
    except TimeoutError:
        return False


def cannot_spawn(mpi):
    return mpi.name == "mpich"  # Debian's, over UCX


@pytest.mark.only_where(holds=cannot_spawn)
def test_a_spawn_that_fails_untraced_fails_alike_and_is_recorded(mpi):
    job = spawn(mpi, "run")
    assert job.stdout == spawn(mpi, None).stdout == "cannot spawn\n"
    assert [line for line in job.run.dump if "MPI_Comm_spawn" in line and " error=" in line]


@pytest.mark.only_where(holds=lambda mpi: not cannot_spawn(mpi))
def test_a_spawned_job_gets_a_run_of_its_own(mpi):
    if mpi.name == "custom" and not spawns_untraced(mpi):
        pytest.skip("this MPI cannot spawn, even untraced")
    job = spawn(mpi, "run")
    assert job.stdout == "spawned\n"
    parent, children = sorted(job.runs, key=lambda run: run.stats["ranks"])
    assert [(run.stats["ranks"], run.stats["complete"], run.totals("MPI_Allreduce")["count"])
            for run in (parent, children)] == [(1, True, 1), (2, True, 2)]
    assert parent.totals("MPI_Recv")["bytes_received"] == 8
    assert sum("source=foreign" in line for line in parent.dump) == 2
    assert len(parent.archive.calls("MPI_Comm_spawn")) == 1
    assert story(children.archive.calls("MPI_Sendrecv_replace", rank=0)) == [
        "Sendrecv_replace: to 1 tag 2, 4 B; from 1 tag 2, 4 B"]
    assert job.stderr.count("traces.otf2") == 2
