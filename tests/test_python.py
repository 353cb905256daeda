"""Under mpi4py, sites and stacks are the script's files, lines and functions.

Debian's interpreters are tested, and any others with mpi4py that are named by `--python`."""

import json
import os
import re
from pathlib import Path

import pytest

from harness import PROGRAMS, execute, wait_until

PYTHON = Path("/usr/bin/python3")
DEPTH = 6


def pytest_generate_tests(metafunc):
    if "python" in metafunc.fixturenames:
        others = metafunc.config.getoption("python")
        metafunc.parametrize("python", map(Path, [PYTHON, f"{PYTHON}-dbg", *others]), ids=str)


def at(source, mark):
    lines = (PROGRAMS / source).read_text().splitlines()
    marked = rf"(#|/\*) {mark}( \*/)?$"
    (number,) = [i for i, line in enumerate(lines, 1) if re.search(marked, line)]
    return f"{source}:{number}"


def shown(stack):
    """The frames that are not the interpreter's own scaffolding, as (function, label)."""
    return [(function, os.fsencode(f"{os.path.basename(file)}:{line}").decode(errors="replace"))
            for function, file, line in stack
            if not re.match(r"<frozen |.*/(threading|runpy)\.py$", file)]


def sends(job):
    """The dump's line of each send, and the stack that the script printed for it."""
    dumped = {int(re.search(r" tag=(\d+)", line)[1]): line
              for line in job.run.dump if " MPI_Send " in line}
    printed = dict(map(json.loads, job.stdout.splitlines()))
    assert sorted(dumped) == sorted(printed) and len(printed) > 200
    return [(dumped[tag], shown(stack)) for tag, stack in printed.items()]


def test_each_call_has_the_line_that_the_interpreter_gives(debian_openmpi, python):
    job = debian_openmpi.run(python, PROGRAMS / "script_lines.py", ranks=1)
    for line, stack in sends(job):
        assert re.search(r' site="?([^ "]+)', line)[1] == stack[0][1]


def test_each_call_has_the_stack_that_the_interpreter_gives(debian_openmpi, python):
    job = debian_openmpi.run(python, "-m", "mpi4py", PROGRAMS / "script_lines.py", ranks=1,
                             env={"MPITRACE_CALLERS": DEPTH})
    for line, stack in sends(job):
        stack = [frame for frame in stack if not re.match(r"(__main__|run)\.py:", frame[1])]
        text = " < ".join(f"{function} ({label})" for function, label in stack[:DEPTH])
        assert f'stack="{text}"' in line if len(stack) > 1 else " stack=" not in line


def test_findings_and_stacks_by_time_name_the_script(debian_openmpi, python):
    job = debian_openmpi.run(python, PROGRAMS / "script_waits.py")
    late, step, the_sum = (at("script_waits.py", mark) for mark in ("late", "the step", "the sum"))
    screen = " ".join(job.mpi.mpitrace("stats", job.run.path, "--findings").stdout.split())
    assert re.search(f"rank 0 in MPI_Allreduce [^.]*{late}", screen)
    stack = f'stack="total ({the_sum}) < pressure ({late}) < <module> ({step})"'
    assert any(stack in line for line in job.run.dump)


def test_a_run_is_named_after_its_script_and_not_after_what_that_imports(debian_openmpi, tmp_path):
    (tmp_path / "helper.py").write_text("from mpi4py import MPI\nMPI.COMM_WORLD.Barrier()\n")
    runs = []
    for name, options in ("tide.py", []), ("wind.py", ["-m", "mpi4py"]):
        (tmp_path / name).write_text("import helper\nhelper.MPI.COMM_WORLD.Barrier()\n")
        runs.append(debian_openmpi.run(PYTHON, *options, tmp_path / name, ranks=1,
                                       env={"PYTHONPATH": tmp_path}).run)
        assert runs[-1].stats["program"] == name
    said = debian_openmpi.mpitrace("compare", *(run.path for run in runs)).stdout
    assert "wind.py, not tide.py" in " ".join(said.split())


def test_a_hang_and_a_kill_show_the_line_of_the_script(debian_openmpi, python):
    def sites():
        done = job.runs and job.mpi.mpitrace("status", job.run.path, "--json", status=None)
        ranks = json.loads(done.stdout)["ranks"] if done and not done.returncode else []
        return [thread["site"] for rank in ranks for thread in rank["threads"]
                if thread.get("call") == "MPI_Recv"]

    with debian_openmpi.start(python, PROGRAMS / "script_waits.py", "hang") as job:
        wait_until(lambda: len(sites()) == 2 or job.process.poll() is not None)
    assert sites() == 2 * [at("script_waits.py", "hangs")]


def run_embedded(mpi, env):
    """Returns the lines of the dump that have the script's three calls."""
    library = execute([f"{PYTHON}-dbg", "-c",
                       "import sysconfig; print(sysconfig.get_config_var('INSTSONAME'))"]).stdout
    program = mpi.compile("embeds_python.c", flags=["-rdynamic", f"-l:{library.strip()}"])
    job = mpi.run(program, PROGRAMS / "script_calls_c.py", ranks=1, env=env)
    return [line for line in job.run.dump if re.search(" MPI_(Bcast|Barrier) ", line)]


def test_a_call_from_c_keeps_its_site_and_has_the_script_above_it(debian_openmpi):
    mpi4py, ctypes, c = run_embedded(debian_openmpi, {"MPITRACE_CALLERS": DEPTH})
    assert f"site={at('script_calls_c.py', 'through mpi4py')}" in mpi4py
    assert f"site={at('script_calls_c.py', 'through ctypes')}" in ctypes
    assert (f'stack="synchronize ({at("embeds_python.c", "in C")}) < '
            f'<module> ({at("script_calls_c.py", "through C")})"') in c


@pytest.mark.parametrize("version", ["3.99.0 (main)", "3.11.0rc1 (main)", "3.9.0 (not its layout)"])
def test_an_unknown_interpreter_has_the_sites_of_its_native_code(debian_openmpi, version):
    lines = run_embedded(debian_openmpi, {"VERSION": version})
    assert len(lines) == 3 and all(" site=" in line and ".py:" not in line for line in lines)
