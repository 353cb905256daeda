"""Builds the programs that exist in several languages, and compares their runs."""

import re
import sys
from pathlib import Path

from scenarios import story

BINDINGS = {"mpif.h": [], "mpi": ["-DMODULE"], "mpi_f08": ["-DF08"]}
POLLS = ("MPI_Test", "MPI_Testany", "MPI_Testsome")

PYTHON = Path(sys.executable)
# Has no MPI of its own, and runs the main() of the library that is named next.
PLUG_IN_HOST = [PYTHON, "-c",
                "import ctypes as c, sys; c.CDLL(sys.argv[1], c.RTLD_LOCAL).main(0, None)"]


def compile_fortran(mpi, binding, *sources, flags=(), **options):
    # mpif.h declares no interfaces, so gfortran compares one call's buffer with another's.
    return mpi.compile(*sources, flags=[*BINDINGS[binding], "-fallow-argument-mismatch", *flags],
                       **options)


def timeless_dump(run):
    """Without times, sites, stacks and failed polls."""
    lines = [line.split(maxsplit=4) for line in run.dump if "failed_polls=" not in line]
    return [f"{rank} " + re.sub(r' (site|stack)=("[^"]*"|\S+)', "", call)
            for rank, *_, call in lines]


def timeless_totals(run):
    return {entry["name"]: (entry["count"], entry["bytes_sent"], entry["bytes_received"])
            for entry in run.stats["calls"] if entry["name"] not in POLLS}


def assert_same_calls(run, expected):
    assert timeless_dump(run) == timeless_dump(expected) != []
    assert timeless_totals(run) == timeless_totals(expected) != {}


def assert_mixed(run):
    """That the run is one of mixed.c and mixed.F90."""
    assert story(run.archive.calls(rank=0)[1:-1]) == [
        "Issend: #1 to 1 tag 5, 12 B", "Recv: from 1 tag 5, 16 B", "Wait: #1 sent",
        "Allreduce: begin; ALLREDUCE"]
    assert run.totals("MPI_Allreduce")["bytes_sent"] == 2 * 12  # in place, none goes to oneself
