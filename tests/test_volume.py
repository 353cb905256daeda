"""Summary mode, the filter, the size limit and pauses: less is written, and totals stay exact."""

import json

import pytest

from checker import find_faults

ROUNDS = 12
# How often the first fails depends on timing, and the second makes the pauses.
VARYING = {"MPI_Request_get_status", "MPI_Pcontrol"}


def totals(run):
    return {call["name"]: (call["count"], call["bytes_sent"], call["bytes_received"])
            for call in run.stats["calls"] if call["name"] not in VARYING}


def totals_by_site(run):
    text = run.mpi.mpitrace("stats", run.path, "--by", "site", "--json").stdout
    sites = json.loads(text)["sites"]
    keys = "call", "site", "function", "file", "line", "count", "bytes_sent", "bytes_received"
    return sorted([site[key] for key in keys] for site in sites if site["call"] not in VARYING)


def recorded(run):
    return {line.split()[4] for line in run.dump}


def size(run):
    return max(path.stat().st_size for path in run.path.glob("raw/*.events"))


def endless(mpi, *arguments, status=0, **settings):
    program = mpi.compile("endless.c", flags=[f"-I{mpi.prefix}/include"])
    env = {f"MPITRACE_{name.upper()}": value for name, value in settings.items()}
    return mpi.run(program, *arguments, ranks=1, env=env, status=status).run


@pytest.fixture(scope="module")
def full(mpi):
    run = mpi.run("medley.c", ROUNDS).run
    assert run.stats["complete"] and run.stats["left_out"] == [] and run.archive
    return run


def assert_exact_and_told(run, full, reason):
    assert totals(run) == totals(full)
    assert totals_by_site(run) == totals_by_site(full)
    assert not run.stats["complete"]
    assert any(reason in line for line in run.stats["left_out"])
    for command in ("stats", "dump", "merge"):
        assert reason in run.mpi.mpitrace(command, run.path).stderr
    assert reason.encode() in (run.path / "otf2/traces.otf2").read_bytes()
    assert run.partial_archive.properties["OTF2::MPI_COMMUNICATION_COMPLETE"] == "false"


def test_summary_mode_has_no_events_and_the_totals_of_a_full_trace(mpi, full):
    run = mpi.run("medley.c", ROUNDS, env={"MPITRACE_MODE": "summary"}).run
    assert_exact_and_told(run, full, "summary mode")
    assert run.dump == []


def test_pauses_keep_the_totals_of_a_full_trace(mpi, full):
    assert_exact_and_told(mpi.run("medley.c", ROUNDS, 3).run, full, "during a pause")


def test_a_size_limit_keeps_the_totals_of_a_full_trace(mpi, full):
    run = mpi.run("medley.c", ROUNDS, env={"MPITRACE_MAX_SIZE": "9K"}).run
    assert_exact_and_told(run, full, "size limit")
    assert "9.0 KiB a rank" in run.stats["left_out"][0]
    assert 0 < len(run.dump) < len(full.dump)


FILTERS = {
    "RMA, barrier -win_flush*": lambda name, family:
        (family == "rma" or name == "MPI_Barrier") and name != "MPI_Win_flush",
    "-MPI_Wait*,-*_init,-mprobe,-Win_unlock,-*_end": lambda name, family:
        not name.startswith("MPI_Wait") and not name.endswith(("_init", "_end"))
        and name not in ("MPI_Mprobe", "MPI_Win_unlock"),
    "Put,Wait*,Irecv,Mprobe,Send_init": lambda name, family:
        name in ("MPI_Put", "MPI_Wait", "MPI_Waitall", "MPI_Irecv", "MPI_Mprobe", "MPI_Send_init"),
    "-Isend": lambda name, family: name != "MPI_Isend",
}


@pytest.mark.parametrize("selection", FILTERS)
def test_a_filter_records_what_it_names_and_leaves_nothing_open(mpi, full, selection):
    run = mpi.run("medley.c", ROUNDS, env={"MPITRACE_CALLS": selection}).run
    assert_exact_and_told(run, full, "filter")
    assert recorded(run) == {name for name in recorded(full)
                             if FILTERS[selection](name, full.totals(name)["family"])}
    assert "left_open" not in mpi.mpitrace("dump", "--all", run.path).stdout


def test_a_filter_and_pauses_together_still_pair_messages(any_mpi):
    run = any_mpi.run("medley.c", ROUNDS, 4, env={"MPITRACE_CALLS": "p2p,collective"}).run
    assert find_faults(run.unchecked_archive) == []
    assert sum(record.kind == "MPI_IRECV" for record in run.archive.records) > 8


@pytest.mark.parametrize("threads", [1, 4])
def test_the_file_stays_near_the_size_limit(any_mpi, threads):
    limit, rounds = 400 << 10, 40000 // threads
    run = endless(any_mpi, rounds, "messages", threads, max_size="400 KiB")
    assert 0.9 * limit < size(run) < 1.1 * limit
    assert totals(run)["MPI_Irecv"] == (40000, 0, 320000)
    assert totals(run)["MPI_Isend"] == (40000, 320000, 0)
    assert "unbalanced" not in any_mpi.mpitrace("stats", run.path).stderr


@pytest.mark.parametrize("settings", [{"mode": "summary"}, {"max_size": "8K"},
                                      {"max_size": "8K", "calls": "Barrier"}], ids=str)
def test_definitions_stop_growing_when_events_do(any_mpi, settings):
    run = endless(any_mpi, 3000, "objects", **settings)
    assert size(run) < 64 << 10
    assert run.totals("MPI_Comm_dup")["count"] == run.totals("MPI_Comm_free")["count"] == 3000


def test_a_pause_takes_no_space_however_long_it_is(mpi):
    short, long = (endless(mpi, rounds, "paused") for rounds in (1, 5000))
    assert size(long) < size(short) + 500
    assert totals(long)["MPI_Put"] == (5000, 20000, 0)


def test_threads_that_pause_each_other_keep_exact_totals_and_a_valid_archive(any_mpi):
    run = endless(any_mpi, 2500, "flickering", 4)
    assert [totals(run)[name] for name in ("MPI_Irecv", "MPI_Isend", "MPI_Waitall")] == [
        (10000, 0, 80000), (10000, 80000, 0), (10000, 0, 0)]
    assert 0 < len(run.partial_archive.calls("MPI_Isend")) < 10000


@pytest.mark.parametrize("settings", [{"mode": "summary"}, {"max_size": "4K"}, {"calls": "Isend"}],
                         ids=str)
def test_totals_survive_a_kill(any_mpi, settings):
    run = endless(any_mpi, 2000, "killed", status=None, **settings)
    assert [totals(run)[name] for name in ("MPI_Irecv", "MPI_Isend", "MPI_Waitall")] == [
        (2000, 0, 16000), (2000, 16000, 0), (2000, 0, 0)]
    assert run.stats["mpi_seconds"] <= run.stats["seconds"]
