"""OTF2, Paraver, Perfetto and the statistics tell one story, and the text formats fail alike."""

import os
import resource
from collections import Counter
from functools import cache

import pytest

from viewers import Paraver, Perfetto

JOBS = {"messages.c": 2, "one_sided.c": 2, "collectives.c": 3, "recording.c": 1, "viewed.c": 3}
SYNTHETIC = {
    "every record": dict(ranks=4, hosts=2, calls=200, counters=True),
    "threads and write-outs": dict(ranks=3, threads=3, calls=1500, chunk=512),
    "killed": dict(ranks=4, calls=200, killed=True),
    "partial": dict(ranks=4, calls=200),
}
OTF2_TRANSFERS = ("RMA_PUT", "RMA_GET", "RMA_ATOMIC")
FILES = {"paraver": ["trace.pcf", "trace.prv", "trace.row"], "perfetto": ["trace.json"]}


@pytest.fixture(scope="module", params=[*JOBS, *SYNTHETIC])
def run(request, any_mpi, synthesize):
    if request.param in JOBS:
        return any_mpi.run(request.param, ranks=JOBS[request.param]).run
    run = synthesize("mixed", **SYNTHETIC[request.param])
    for path in (run.path / "raw").glob("rank-1.*") if request.param == "partial" else []:
        path.unlink()
    return run


paraver, perfetto = cache(Paraver), cache(Perfetto)


def summed(pairs):
    sums = Counter()
    for key, amount in pairs:
        sums[key] += amount
    return +sums


def perfetto_calls(run):
    return [call for call in perfetto(run).slices if call.name.startswith("MPI_")]


def otf2_calls(run):
    return [call for call in run.unchecked_archive.calls() if call.name.startswith("MPI_")]


def stated(run, key):
    """Local queries are only counted, so they are on no timeline."""
    shown = {line.name for line in otf2_calls(run)}
    return summed((row["name"], row[key]) for row in run.stats["calls"] if row["name"] in shown)


def test_all_count_the_same_calls(run):
    counts = stated(run, "count")
    assert counts and counts == summed((call.name, call.count) for call in paraver(run).visits)
    assert counts == summed((call.name, call.args.get("failed_polls", 1))
                            for call in perfetto_calls(run))
    assert counts == summed((call.name, call.attributes.get("Count", 1))
                            for call in otf2_calls(run))


def test_all_place_each_call_at_the_same_nanoseconds(run):
    calls = sorted((call.rank, call.enter.time, call.leave.time, call.name)
                   for call in otf2_calls(run))
    assert calls == sorted((call.row[0], call.begin, call.end, call.name)
                           for call in paraver(run).visits)
    assert calls == sorted((call.rank, call.begin, call.end, call.name)
                           for call in perfetto_calls(run))


def test_all_give_each_call_the_same_time(run):
    times = {name: round(seconds * 1e9) for name, seconds in stated(run, "seconds").items()}
    assert times == summed((call.name, call.time) for call in paraver(run).visits)
    assert times == summed((call.name, call.own) for call in perfetto_calls(run))


def test_paraver_and_otf2_have_the_bytes_of_the_statistics(run):
    total = sum(row["bytes_sent"] + row["bytes_received"] for row in run.stats["calls"])
    assert total == sum(sum(paraver(run).series(number)) for number in (
        50900011, 50900012, 50100001, 50100002, 50001000, 50000110))
    assert total == sum(record.fields.get(key) or 0 for record in run.unchecked_archive.records
                        for key in ("length", "bytes", "sent", "received", "bytes_result"))


def test_perfetto_has_the_bytes_of_the_statistics_in_its_arguments(run):
    for name, key in [("MPI_Put", "bytes_sent"), ("MPI_Get", "bytes_received"),
                      ("MPI_Isend", "bytes_sent"), ("MPI_Bcast", "bytes_sent")]:
        assert stated(run, key)[name] == sum(
            call.args["bytes"] for call in perfetto(run).calls(name)
            if "error" not in call.args and "MPI_PROC_NULL" not in call.args.values())


def test_all_draw_the_same_arrows(run):
    lines = Counter((line.tag < 0, line.sender[0], line.receiver[0], line.size)
                    for line in paraver(run).lines)
    assert lines == Counter(
        (flow.name == "transfer", flow.source.rank, flow.target.rank, flow.args["bytes"])
        for flow in perfetto(run).flows)

    traced = {call.rank for call in otf2_calls(run)}
    received, transfers = Counter(), 0
    for record in run.unchecked_archive.records:
        transfers += record.kind in OTF2_TRANSFERS
        if record.kind in ("MPI_RECV", "MPI_IRECV"):
            rank = record.location.rank
            sender = record.communicator.peers(rank)[record.sender]
            received[False, sender, rank, record.length] += sender in traced
    assert +received == {key: count for key, count in lines.items() if not key[0]}
    assert transfers == sum(count for key, count in lines.items() if key[0])


def test_both_have_the_counters_of_the_statistics(synthesize):
    run = synthesize("rma", calls=200, counters=True)
    assert run.stats["counters"]
    for counter in run.stats["counters"]:
        total = counter["inside_mpi"] + counter["outside_mpi"]
        assert total == sum(paraver(run).series(paraver(run).type_named(counter["name"]))) > 0
        series = [[event["args"]["value"] for event in perfetto(run).phases["C"]
                   if (event["name"], event["pid"]) == (counter["name"], pid)] for pid in (1, 2)]
        assert total == sum(values[-1] - values[0] for values in series)


@pytest.mark.parametrize("form", FILES)
@pytest.mark.parametrize("limit", [0, 1_500_000])
def test_a_write_that_fails_keeps_the_earlier_output(synthesize, form, limit):
    run = synthesize("ring", calls=9000)
    run.mpi.mpitrace("merge", run.path, "-f", form)
    before = [(run.path / name).read_bytes() for name in FILES[form]]
    done = run.mpi.mpitrace(
        "merge", run.path, "-f", form, status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    (line,) = done.stderr.splitlines()
    assert "cannot write" in line and "too large" in line and not done.stdout
    assert set(os.listdir(run.path)) - {"kept"} == {"raw", *FILES[form]}
    assert [(run.path / name).read_bytes() for name in FILES[form]] == before


@pytest.mark.parametrize("form, name", [(form, name) for form in FILES for name in FILES[form]])
def test_a_merge_replaces_its_own_files_and_no_other_tools(synthesize, form, name):
    run = synthesize("ring", calls=3)
    for _ in range(2):
        run.mpi.mpitrace("merge", run.path, "-f", form)
    (run.path / name).write_text("#Paraver, from elsewhere\n" * 9)
    assert "did not write" in run.mpi.mpitrace("merge", run.path, "-f", form, status=1).stderr
    assert (run.path / name).read_text().startswith("#Paraver, from elsewhere")


def test_a_cut_shows_the_same_calls_and_arrows_in_both(synthesize):
    run = synthesize("mixed", ranks=4, threads=2, calls=400)
    options = ["--from", "100us", "--to", "200us", "--ranks", "0-2"]
    prv, json = Paraver(run, *options), Perfetto(run, *options)
    assert prv.end == 100_000 and {call.row[0] for call in prv.visits} == {0, 1, 2}
    assert sorted((call.row[0], call.begin + 100_000, call.end + 100_000, call.name)
                  for call in prv.visits) == sorted(
        (call.rank, call.begin, call.end, call.name)
        for call in json.slices if call.name.startswith("MPI_"))
    assert prv.lines and len(prv.lines) == len(json.flows)
