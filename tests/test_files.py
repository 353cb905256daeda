"""MPI-IO, from programs/files.c."""

import pytest

from scenarios import assert_story, named, scenario


@pytest.fixture(scope="module")
def run(mpi):
    return mpi.run("files.c").run


def test_a_blocking_access_tells_what_was_asked_and_what_was_done(run):
    assert_story(scenario(run.archive, "blocking"), """
        File_open: a "quoted" name READ_WRITE
        File_write_at: #1 WRITE 20 B; #1 did 20 B
        File_sync: #2 FLUSH 0 B; #2 did 0 B
        Barrier: begin; BARRIER
        File_read_at_all: #3 READ 8 B; #3 did 8 B
        File_seek: -12 FROM_END is 28
        File_read: #4 READ 64 B; #4 did 12 B
        File_write: #5 WRITE 0 B; #5 did 0 B
        File_close: a "quoted" name""")


def test_nonblocking_and_split_accesses_end_in_the_call_that_completes_them(run):
    assert_story(scenario(run.archive, "nonblocking"), """
        File_open: nonblocking READ_WRITE
        File_iwrite_at: #1 WRITE 12 B; #1 issued
        File_iwrite_at: #2 WRITE 16 B; #2 issued
        Waitall: #1 did 12 B; #2 did 16 B
        File_iread_at_all: #3 READ 8 B; #3 issued
        Wait: #3 did 8 B
        File_write_at_all_begin: #4 WRITE 20 B; #4 issued
        Barrier: begin; BARRIER
        File_write_at_all_end: #4 did 20 B
        File_close: nonblocking""")


def test_an_access_has_its_offset_and_its_kind(run):
    calls = named(scenario(run.archive, "nonblocking", rank=1),
                  "MPI_File_iwrite_at", "MPI_File_iread_at_all")
    begins = [call.records[0] for call in calls]
    assert [(begin.attributes["Offset"], begin.operation_flags) for begin in begins] == [
        (32, {"NON_BLOCKING"}), (48, {"NON_BLOCKING"}), (32, {"NON_BLOCKING", "COLLECTIVE"})]


def test_a_call_that_fails_moves_creates_and_deletes_nothing(run):
    assert_story(scenario(run.archive, "failures"), """
        File_open
        File_open: shared READ_ONLY
        File_write_at
        File_close: shared
        Barrier: begin; BARRIER
        File_delete: file://shared
        File_delete""")


def test_each_opening_is_one_handle_for_all_ranks_and_each_path_one_file(run):
    assert [(file.name, file.comm.name[9:]) for file in run.archive.files.values()] == [
        ('a "quoted" name', "blocking"), ("nonblocking", "nonblocking"),
        ("shared", "views_and_shared_pointers"), ("shared", "failures")]
    assert len(run.archive.definitions["IO_REGULAR_FILE"]) == 3


def test_the_totals_have_the_bytes_that_moved(run):
    assert run.totals("MPI_File_read")["bytes_received"] == 2 * 12
    assert run.totals("MPI_File_iwrite_at")["bytes_sent"] == 2 * (12 + 16)
    assert run.totals("MPI_File_write_at")["bytes_sent"] == 2 * 20


def assert_only_the_programs_calls(run):
    assert [call.name for call in run.archive.calls() if call.parent] == []
    assert {entry["name"][4:] for entry in run.stats["calls"]
            if not entry["name"].startswith("MPI_File_")} <= {
        "Init", "Finalize", "Comm_rank", "Comm_dup", "Comm_set_name", "Comm_free", "Barrier",
        "Wait", "Waitall", "Type_vector", "Type_commit", "Type_free"}


def test_the_calls_that_mpi_makes_for_itself_are_not_shown(run):
    assert_only_the_programs_calls(run)


@pytest.mark.only_where(holds=lambda mpi: mpi.flavour == "openmpi")
def test_nor_are_those_of_romio_as_a_plug_in(mpi):
    run = mpi.run("files.c", "blocking", env={"OMPI_MCA_io": "^ompio"}).run
    assert run.totals("MPI_File_write_all")["bytes_sent"] == 2 * 16
    assert_only_the_programs_calls(run)
