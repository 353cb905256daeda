"""Under mpi4py, sites and stacks are the script's files, lines and functions.

Debian's interpreters are tested, and any others with mpi4py that are named by `--python`."""

import json
import os
import re
import shutil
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
    (number,) = [i for i, line in enumerate(lines, 1) if re.search(rf"(#|/\*) {mark}( \*/)?$", line)]
    return f"{source}:{number}"


def profile(job, by):
    return json.loads(job.mpi.mpitrace("stats", job.run.path, "--json", "--by", by).stdout)[by + "s"]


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
