"""mpif.h, `use mpi` and `use mpi_f08`, against the same calls from C."""

import re

import pytest

from harness import PROGRAMS, execute
from twins import (BINDINGS, PLUG_IN_HOST, assert_mixed, assert_same_calls, compile_fortran,
                   timeless_dump)


@pytest.fixture(scope="module")
def from_c(mpi):
    return mpi.run("bindings.c").run


@pytest.fixture(scope="module", params=BINDINGS)
def program(mpi, request):
    return compile_fortran(mpi, request.param, "bindings.F90")


@pytest.fixture(scope="module")
def job(mpi, program):
    return mpi.run(program)


def test_the_twin_in_c_shows_what_it_did(from_c):
    dump = "\n".join(timeless_dump(from_c))
    for expected in (r'1 MPI_Recv comm="the twins" .* source=0 receive_tag=1 received=12',
                     r"0 MPI_Waitany completed=receive#\d+/peer:1/tag:11/bytes:4",
                     r"0 MPI_Waitsome completed=receive#\d+/peer:1/tag:12/bytes:8",
                     r'0 MPI_Put window="a window" target=1 displacement=2 bytes=12',
                     r'0 MPI_File_delete file="twin data"',
                     r"0 MPI_Barrier comm=MPI_COMM_SELF.*\n0 MPI_Comm_free"):
        assert re.search(expected, dump), expected


def test_each_binding_gives_the_same_calls_as_c(job, from_c):
    assert_same_calls(job.run, from_c)
    assert len(job.run.archive.comms) == 3


def test_each_call_has_the_line_that_made_it(job):
    source = (PROGRAMS / "bindings.F90").read_text().splitlines()
    # gfortran 12 gives some other calls through a generic interface the number of a line nearby.
    exact = {"MPI_Send", "MPI_Recv", "MPI_Put", "MPI_Allreduce", "MPI_File_iread"}
    found = set()
    for line in job.run.dump:
        name, number = re.search(r" (MPI_\w+).* site=\S*bindings\.F90:(\d+)", line).groups()
        if name in exact:
            found.add((name, int(number)))
    assert found == {(name, number) for number, text in enumerate(source, 1)
                     for name in exact if f"call {name}(" in text}


def test_the_program_prints_what_it_prints_untraced(mpi, program, job):
    assert job.stdout.count("indices") == 2
    assert job.stdout == mpi.run(program, trace=None).stdout


@pytest.mark.parametrize("binding", BINDINGS)
def test_c_may_start_mpi_and_hand_fortran_a_request(mpi, binding):
    assert_mixed(mpi.run(compile_fortran(mpi, binding, "mixed.F90", "mixed.c")).run)


def test_fortran_may_be_loaded_late_and_privately(mpi):
    library = compile_fortran(mpi, "mpi", "mixed.F90", "mixed.c", shared=True)
    assert_mixed(mpi.run(*PLUG_IN_HOST, library).run)


def functions_of(*libraries):
    listing = execute(["nm", "--dynamic", "--defined-only", "--portability", *libraries]).stdout
    return set(re.findall(r"^(\w+) [TW]", listing, re.M))


def test_every_procedure_of_a_traced_function_is_wrapped(mpi):
    program = compile_fortran(mpi, "mpi_f08", "bindings.F90")
    theirs = functions_of(*re.findall(r"libmpi\S* => (\S+)", execute(["ldd", program]).stdout))
    ours = set(re.findall(r" [Tt] (\w+)", execute(["nm", mpi.tracer]).stdout))
    traced = {name.removesuffix("_C_Wrapper").lower() for name in ours if "_C_Wrapper" in name}
    wanted = {name for name in theirs if name.endswith("_")
              and re.sub(r"(_(cptr|f08|f08ts|large|c))*_+$", "", name) in traced}
    assert {"mpi_put_", "mpi_win_fence_f08_"} <= wanted
    assert sorted(wanted - ours) == []


def test_a_handle_that_is_polled_stands_for_each_new_request_in_turn(mpi):
    archive = mpi.run(compile_fortran(mpi, "mpi", "polling.f90"), ranks=1).run.archive
    assert [(record.tag, record.length) for record in archive.records
            if record.kind == "MPI_IRECV"] == [(round_, 4 * round_) for round_ in range(1, 21)]
    assert sum(record.kind == "MPI_ISEND_COMPLETE" for record in archive.records) == 20
