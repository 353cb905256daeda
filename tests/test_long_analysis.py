"""`mpitrace run` does not hold up the end of a job for a long analysis. Here the analysis only
seems long; see programs/pretended_time.c."""

import os
import re
import shlex

import pytest

from victim import victim

TOO_SLOW = "the analysis would hold up the job for over a minute"


def slowly(mpi, program, seconds_a_byte, *options, ranks=2, before=(), status=0):
    clock = mpi.compile("pretended_time.c", shared=True)
    return mpi.launch(
        [*before, mpi.command, "run", *options, "--", *mpi.mpirun(ranks), *program],
        env={"LD_PRELOAD": clock, "SECONDS_A_BYTE": seconds_a_byte}).wait(status)


def kept(mpi, *words):
    return [mpi.compile("kept.c", flags=[f"-I{mpi.prefix}/include"]), *words]


def totals_in(text):
    """The first line, and the count and seconds of each call."""
    return (re.search(r"\d+ ranks? of .*", text)[0],
            {name: (int(count.replace(",", "")), float(seconds)) for name, count, seconds
             in re.findall(r"^(MPI_\w+) +([\d,]+) +([\d.]+)", text, re.M)})


def advised(job):
    return shlex.split(re.search(r"the report, run: (.*)", job.stderr)[1])


@pytest.mark.parametrize("options", [[], ["--keep-last=96K"], ["--calls=-Isend"]], ids=str)
def test_a_long_analysis_gives_way_to_exact_totals(any_mpi, options):
    program = kept(any_mpi, 5000, "ring", "wildcards", "cancels", "matched", "collectives")
    job = slowly(any_mpi, program, "1e-3 0", *options)
    assert TOO_SLOW in job.stderr and "estimated" not in job.stderr
    assert not {"report.html", "otf2"} & {path.name for path in job.run.path.iterdir()}
    heading, calls = totals_in(job.stderr)
    assert heading == totals_in(any_mpi.mpitrace("stats", job.run.path).stdout)[0]
    assert len(calls) >= 5
    for name, (count, seconds) in calls.items():
        assert count == job.run.totals(name)["count"]
        assert seconds == pytest.approx(job.run.totals(name)["seconds"], abs=1e-3)


def test_totals_that_would_take_long_are_estimated(any_mpi):
    job = slowly(any_mpi, victim(any_mpi, rounds=500_000), "1e-4 5e-6", ranks=1)
    assert "Counts and times are estimated from" in job.stderr
    assert totals_in(job.stderr)[1]["MPI_Send"][0] == pytest.approx(500_000, rel=0.3)
    assert advised(job) == ["mpitrace", "report", job.run.path.name]


def test_the_advice_is_an_mpi_job_if_that_has_more_cores_and_it_works(mpi):
    job = slowly(mpi, [mpi.compile("ring.c")], "1 0", "--format=otf2",
                 before=["taskset", "--cpu-list", min(os.sched_getaffinity(0))])
    assert job.stderr.index("2 ranks of ring") < job.stderr.index("traces.otf2")
    assert len(job.run.archive.calls("MPI_Sendrecv_replace")) == 2
    launcher, *words = advised(job)
    assert (launcher, words[:3]) == (mpi.launcher[0], ["-n", "2", "mpitrace-merge"])
    mpi.launch([*mpi.mpirun(2), mpi.prefix / "bin/mpitrace-merge", *words[3:]],
               folder=job.folder).wait()
    assert (job.run.path / "report.html").exists()


def test_an_analysis_within_the_minute_is_made_and_comes_before_any_trace(any_mpi):
    job = slowly(any_mpi, victim(any_mpi, rounds=100_000), "1e-5", ranks=1)
    assert TOO_SLOW not in job.stderr
    places = [job.stderr.index(text) for text in ("1 rank of victim", "report.html", "traces.otf2")]
    assert places == sorted(places)
