"""What `mpitrace run` and the bare library say of wrong settings, and the page that lists them."""

import re

import pytest

from harness import ROOT, execute
from victim import notes


@pytest.mark.parametrize("variable, value, message", [
    ("MPITRACE_MAXSIZE", "1M", "did you mean MPITRACE_MAX_SIZE?"),
    ("MPITRACE_SIZE", "1M", "did you mean MPITRACE_MAX_SIZE?"),
    ("MPITRACE_MDOE", "off", "did you mean MPITRACE_MODE?"),
    ("MPITRACE_CALL", "rma", "did you mean MPITRACE_CALLS?"),
    ("mpitrace_dir", "x", "did you mean MPITRACE_DIR?"),
    ("MPITRACE_XYZZY", "1", "expected one of MPITRACE_DIR, "),
    ("MPITRACE_MODE", "brief", "expected trace, summary or off"),
    ("MPITRACE_MAX_SIZE", "64 furlongs", "such as 64M"),
    ("MPITRACE_CALLS", "rma,-Win_flsh",
     "'Win_flsh' names nothing that is traced (did you mean MPI_Win_flush?)"),
    ("MPITRACE_CALLS", "colective", "did you mean collective?"),
    ("MPITRACE_CALLS", "Foo*", "or a family: other, p2p, collective, rma"),
])
def test_run_refuses_a_wrong_variable_before_the_job_starts(any_mpi, variable, value, message):
    done = any_mpi.mpitrace("run", "--", "echo", "started", env={variable: value}, status=2)
    assert done.stdout == "" and len(done.stderr.splitlines()) == 1
    assert variable in done.stderr and message in done.stderr


@pytest.mark.parametrize("option, value, status", [
    ("--calls", "mpi_PUT, one-sided -Win_flush*;+Barrier", 0), ("--calls", "Putt", 2),
    ("--calls", "-", 2), ("--max-size", " 1.5 GiB ", 0), ("--max-size", "0", 2)])
def test_options_are_checked_like_variables(any_mpi, option, value, status):
    done = any_mpi.mpitrace("run", option, value, "--", "echo", "started", status=status)
    assert done.stdout == ("" if status else "started\n")


def test_the_bare_library_says_each_fault_once_and_goes_on_with_the_defaults(mpi):
    job = mpi.run("medley.c", 1, env={"MPITRACE_CALLS": "rma,Sned", "MPITRACE_MAX_SIZE": "-1",
                                      "MPITRACE_MODUS": "off"})
    lines = sorted(line for line in job.stderr.splitlines() if line.startswith("mpitrace: "))
    assert len(lines) == 3 and all(line.endswith("going on with the default") for line in lines)
    for line, hint in zip(lines, ["MPI_Send?", "such as 64M", "MPITRACE_MODE?"]):
        assert hint in line
    assert job.run.stats["complete"]


def test_settings_mean_the_same_in_a_turkish_locale(any_mpi, tmp_path):
    execute(["localedef", "-i", "tr_TR", "-f", "ISO-8859-9", tmp_path / "tr_TR"])
    job = any_mpi.run("in_locale.c", ranks=1, env={
        "LOCPATH": tmp_path, "LC_ALL": "tr_TR", "MPITRACE_CLOCK": "MONOTONIC",
        "MPITRACE_MAX_SIZE": "1.5 MIB", "MPITRACE_CALLS": "ALL,-IO,-mpi_iprobe"})
    assert job.stdout == "dotless 1,5\n" and not notes(job)
    assert [line.split()[4] for line in job.run.dump if "MPI_" in line.split()[4]] == [
        "MPI_Init", "MPI_Barrier", "MPI_Finalize"]


def test_the_docs_list_every_variable_with_its_option(any_mpi):
    in_code = re.findall(r"^  (--[\w-]+) \S+ +(MPITRACE_\w+)$",
                         any_mpi.mpitrace("run", "--help").stdout, re.M)
    in_docs = re.findall(r"^\| `(MPITRACE_\w+)` \| `(--[\w-]+)` \|",
                         (ROOT / "docs/settings.md").read_text(), re.M)
    assert len(in_code) >= 5
    assert sorted(in_docs) == sorted((variable, option) for option, variable in in_code)
