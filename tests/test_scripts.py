"""What scripts read: `dump --csv`, `dump --json`, a run's date and job id, and pandas."""

import csv
import io
import json
import os
import shlex
from datetime import datetime, timezone
from decimal import Decimal

import pytest

from harness import ROOT, execute
from scenarios import line_of

SECRET = "no-run-may-hold-this"


@pytest.fixture(scope="module")
def greeting(any_mpi):
    """The run, and the times before and after it."""
    before = datetime.now(timezone.utc).replace(microsecond=0)
    job = any_mpi.run("greeting.c", env={"PBS_JOBID": "4711[2].head", "PBS_JOBNAME": SECRET})
    return job.run, before, datetime.now(timezone.utc)


def dumped(run, *options):
    """Its calls as JSON and as CSV."""
    def output(form):
        return run.mpi.mpitrace("dump", run.path, form, *options).stdout
    return ([json.loads(line, parse_float=Decimal) for line in output("--json").splitlines()],
            list(csv.DictReader(io.StringIO(output("--csv")), strict=True)))


def test_stats_has_the_date_and_the_job_id_and_the_run_no_other_variable(greeting, synthesize):
    run, before, after = greeting
    assert (run.stats["schema"], run.stats["job_id"]) == (1, "4711[2].head")
    assert before <= datetime.strptime(run.stats["date"], "%Y-%m-%dT%H:%M:%S%z") <= after
    assert [path for path in run.path.rglob("*")
            if path.is_file() and SECRET.encode() in path.read_bytes()] == []
    assert synthesize("ring", calls=1).stats["job_id"] is None


def test_a_call_has_the_fields_that_the_program_gave_it(greeting):
    calls, rows = dumped(greeting[0])
    assert [call["call"] for call in calls] == [row["call"] for row in rows] == [
        f"MPI_{name}" for middle in ("Send", "Recv") for name in ("Init", middle, "Finalize")]
    send = {key: value for key, value in calls[1].items() if key not in ("begin", "duration")}
    assert send == {"rank": 0, "thread": 0, "call": "MPI_Send", "comm": "MPI_COMM_WORLD", "peer": 1,
                    "tag": 7, "bytes": 12, "function": "main",
                    "site": f"greeting.c:{line_of('greeting.c', 'the send')}"}
    assert [rows[4][key] for key in ("peer", "source", "received", "window")] == [
        "MPI_ANY_SOURCE", "0", "12", ""]


@pytest.mark.parametrize("options", [[], ["--all"], ["--ranks", "1", "--from", "20us"]],
                         ids=" ".join)
def test_text_csv_and_json_say_the_same_of_every_kind_of_record(synthesize, options):
    run = synthesize("mixed", ranks=3, calls=90, counters=True, killed=True)
    lines = run.mpi.mpitrace("dump", run.path, *options).stdout.splitlines()
    calls, rows = dumped(run, *options)
    assert len(lines) > 45
    for line, call, row in zip(lines, calls, rows, strict=True):
        words = shlex.split(line)
        text = dict(zip(["rank", "thread", "begin", "duration", "call"], words))
        text |= dict(word.split("=", 1) for word in words[5:])
        for counter in {"steps", "calls"} & set(text):
            text[f"{counter}_begin"], text[f"{counter}_end"] = text.pop(counter).split("..")
        row |= dict(word.split("=", 1) for word in shlex.split(row.pop("other")))
        spelt = {key: (f"{value:f}" if isinstance(value, Decimal) else str(value))
                 .replace("\x1b", r"\x1b") for key, value in call.items()}
        assert {key: value.replace("\x1b", r"\x1b") for key, value in row.items() if value} == spelt
        spelt.pop("region", None)
        assert {key: value for key, value in text.items() if value} == spelt
    assert {"round", "destructor"} <= {call.get("region") for call in calls}


def test_any_name_stays_one_field(any_mpi):
    calls, rows = dumped(any_mpi.run("viewed.c", "marks", ranks=1).run, "--all")
    for lines in calls, rows:
        assert [line["name"] for line in lines if line["call"] == "region_enter"] == [
            '1:2\n\nVALUES\t"\\']


def test_a_dump_with_no_calls_has_its_headings_and_two_forms_are_refused(greeting):
    run = greeting[0]
    done = run.mpi.mpitrace("dump", run.path, "--csv", "--ranks", "1", "--to", "1ns")
    assert done.stdout.startswith("rank,thread,begin,duration,call,")
    assert "choose one" in run.mpi.mpitrace("dump", run.path, "--csv", "--json", status=2).stderr


@pytest.mark.parametrize("form", ["--csv", "--json"])
def test_memory_does_not_grow_with_the_calls(any_mpi, synthesize, form):
    def peak(calls):
        words = ["/usr/bin/time", "-f", "%M", any_mpi.command, "dump", form,
                 synthesize("ring", calls=calls).path]
        return int(execute(["sh", "-c", '"$@" >/dev/null', "sh", *words]).stderr.split()[-1])
    assert peak(60_000) < peak(600) + 4000  # in KiB, of an output of over 12 MB


def test_the_example_loads_a_run_in_pandas(greeting):
    run = greeting[0]
    done = execute(["/usr/bin/python3", ROOT / "examples/load_calls.py", run.path],
                   env={"PATH": f"{run.mpi.prefix}/bin:{os.environ['PATH']}"})
    assert done.stdout.startswith(f"greeting on {run.stats['date']}, job 4711[2].head\n")
    (send,) = [line.split() for line in done.stdout.splitlines() if line.startswith("MPI_Send")]
    assert send[1:3] == [f"greeting.c:{line_of('greeting.c', 'the send')}", "1"]
    assert float(send[3]) == pytest.approx(run.totals("MPI_Send")["seconds"], abs=1e-6)
    core = (ROOT / "docs/scripts.md").read_text().split("```python\n")[1].split("```")[0]
    assert core in (ROOT / "examples/load_calls.py").read_text()
