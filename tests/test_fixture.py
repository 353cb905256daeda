"""Stored runs open in every later release: never change an archive in fixtures/, but add one with
fixtures/record.

Each holds two runs of fixtures/exchange.c on Open MPI, `whole` and `killed` (by SIGKILL, once it
hung), and the programs' debug information. From format 2 on, it has runs of the others too."""

import json
import re
from collections import Counter

import pytest

from harness import TESTS, Run, execute
from manual import commands_of
from viewers import Paraver, Perfetto

ARCHIVES = sorted((TESTS / "fixtures").glob("format-*.tar.gz"))
STEPS = 3
CALLS = {"MPI_Init": 2, "MPI_Win_allocate": 2, "MPI_Win_set_name": 2, "MPI_Send": STEPS,
         "MPI_Recv": STEPS} | dict.fromkeys(["MPI_Win_lock", "MPI_Put", "MPI_Win_flush", "MPI_Get",
                                             "MPI_Win_unlock", "MPI_Allreduce"], 2 * STEPS)
ENDINGS = {"whole": {"MPI_Win_free": 2, "MPI_Finalize": 2},
           "killed": {"MPI_Win_lock": 2, "MPI_Recv": 2}}


def unpack(archive, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    execute(["tar", "-xf", archive, "-C", folder])
    return folder


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda path: path.name.split(".")[0])
def stored(request, tmp_path_factory):
    return unpack(request.param, tmp_path_factory)


@pytest.fixture(scope="module", params=list(ENDINGS))
def run(request, any_mpi, stored):
    return Run(any_mpi, stored / request.param)


@pytest.fixture(scope="module", params=ARCHIVES[1:], ids=lambda path: path.name.split(".")[0])
def later(request, tmp_path_factory, any_mpi):
    """Gives a run by its name, of each format but the first."""
    folder = unpack(request.param, tmp_path_factory)
    return lambda name: Run(any_mpi, folder / name)


def calls_of(run):
    return Counter(CALLS) + Counter(ENDINGS[run.path.name])


def output(run, command, *options):
    return run.mpi.mpitrace(command, run.path, "--binaries", run.path.parent / "debug",
                            *options).stdout


def test_runs_of_every_format_are_stored(any_mpi):
    version = re.search(r"Raw format: +(\d+)", any_mpi.mpitrace("info").stdout)[1]
    assert {path.name for path in ARCHIVES} == {f"format-{number + 1}.tar.gz"
                                                for number in range(int(version))}


def test_every_command_opens_it_and_meets_no_damage(run):
    for command in set(commands_of(run.mpi)) - {"run", "info"}:
        runs = [run.path] * (2 if command == "compare" else 1)
        done = run.mpi.mpitrace(command, *runs, "--binaries", run.path.parent / "debug")
        assert "damage" not in done.stderr
    page = (run.path / "report.html").read_text()
    assert all(word in page for word in ["MPI_Win_flush", "halo", "step", "exchange.c"])


def test_stats_has_what_the_program_did(run):
    stats = run.stats
    assert (stats["program"], stats["ranks"]) == ("exchange", 2)
    assert stats["complete"] == (run.path.name == "whole")
    assert {call["name"]: call["count"] for call in stats["calls"]} == (
        calls_of(run) + Counter(MPI_Comm_rank=2))
    assert run.totals("MPI_Send")["bytes_sent"] == STEPS * 5 * 8
    assert run.totals("MPI_Recv")["bytes_received"] == STEPS * 5 * 8
    assert run.totals("MPI_Put")["bytes_sent"] == 2 * STEPS * 4 * 8
    assert run.totals("MPI_Get")["bytes_received"] == 2 * STEPS * 2 * 8
    assert [(row["name"], row["visits"]) for row in stats["regions"]] == [("step", 2 * STEPS)]


def test_dump_has_each_call_with_its_arguments_and_line(run):
    lines = [line.split() for line in output(run, "dump").splitlines()]
    assert Counter(words[4] for words in lines) == calls_of(run)
    for rank, name, arguments in [
            ("0", "MPI_Send", "comm=MPI_COMM_WORLD peer=1 tag=7 bytes=40 site=exchange.c:21"),
            ("0", "MPI_Put", "window=halo target=1 displacement=2 bytes=32 site=exchange.c:25"),
            ("1", "MPI_Get", "window=halo target=0 displacement=8 site=exchange.c:27")]:
        assert [set(arguments.split()) - set(words) for words in lines
                if (words[0], words[4]) == (rank, name)] == [set()] * STEPS


def test_status_knows_how_it_ended(run):
    status = json.loads(output(run, "status", "--json"))
    ranks = [(rank["state"], rank["call"], rank["site"]) for rank in status["ranks"]]
    findings = [(finding["kind"], finding["ranks"]) for finding in status["findings"]]
    if run.path.name == "whole":
        assert (ranks, findings) == ([("finished", None, None)] * 2, [])
    else:
        assert ranks == [("dead", "MPI_Recv", "exchange.c:47")] * 2
        assert findings == [("deadlock", [0, 1])]


def test_every_viewers_trace_has_each_call(run):
    archive = run.archive if run.path.name == "whole" else run.partial_archive
    for trace in archive, Paraver(run), Perfetto(run):
        assert {name: len(trace.calls(name)) for name in calls_of(run)} == calls_of(run)
    assert [call.records[0].tag for call in archive.calls("MPI_Send")] == [7] * STEPS


def test_the_parallel_merger_opens_it(run, tmp_path):
    run.mpi.launch([*run.mpi.mpirun(2), run.mpi.prefix / "bin/mpitrace-merge", run.path,
                    "--output", tmp_path]).wait()
    assert len(Run(run.mpi, tmp_path).unchecked_archive.calls("MPI_Put")) == 2 * STEPS


@pytest.mark.parametrize("name", ["end", "end.tar.zst"])
def test_the_kept_end_of_a_run_has_its_totals_stacks_and_samples(later, name):
    run = later(name)
    stats = json.loads(output(run, "stats", "--json"))
    counts = {call["name"]: call["count"] for call in stats["calls"]}
    assert (counts["MPI_Allreduce"], counts["MPI_Iprobe"]) == (2 * 50_001, 2 * 100_000)
    assert 1000 < output(run, "dump").count(" MPI_Allreduce ") < 50_000
    cause = stats["causes"][0]
    assert (cause["rank"], cause["function"], cause["before"]) == (1, "radiation", "marathon.c:34")


def test_a_run_of_openshmem_has_its_addresses(later):
    dump = output(later("openshmem"), "dump")
    for target in 0, 1:
        assert dump.count(f"shmem_long_put target={target} address=table offset=16 bytes=32 ") == 1
    assert dump.count("shmem_long_atomic_fetch_inc target=0 address=counter offset=0 ") == 2


def test_a_run_of_python_has_the_lines_of_its_script(later):
    dump = output(later("python"), "dump")
    assert dump.count("MPI_Barrier comm=MPI_COMM_WORLD site=script.py:7 ") == 2
