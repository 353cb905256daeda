"""Runs whose files are missing, cut, corrupted or not their own."""

import json
import os
import random
import shutil
import struct
from collections import Counter

import pytest

from checker import find_faults
from harm import EVENTS, FUNCTIONS, HEADER_SIZE, PROCESS, WORLD, Copy, calls_of
from harness import Run, execute
from victim import victim

LIVE_EVENTS_SIZE, LIVE_PENDING_END, LIVE_RECORDS, LIVE_PENDING = 56, 3120, 106496, 245760
SHAPE = {"ranks": 3, "calls": 200, "chunk": 300}


@pytest.fixture(scope="module")
def sound(synthesize):
    return synthesize("mixed", **SHAPE)


@pytest.fixture(scope="module")
def killed(synthesize):
    return synthesize("mixed", killed=True, **SHAPE)


def names(calls):
    return [name for _, name in calls]


@pytest.fixture
def copy(sound, tmp_path):
    return Copy(sound, tmp_path)


def test_a_missing_file_is_named_and_the_other_ranks_are_read(copy):
    """It cannot be told from a rank that was not traced, which is no failure."""
    copy.file.unlink()
    assert copy.surviving_calls(status=0) == []
    assert not find_faults(copy.assert_usable(status=0), lenient=True)


@pytest.mark.parametrize("saying, replace", [
    ("is empty", lambda path: path.touch()),
    ("no events file", lambda path: path.write_bytes(random.Random(1).randbytes(100_000))),
    ("Is a directory", lambda path: path.mkdir()),
    ("cannot be read", os.mkfifo),
    ("cannot be read", lambda path: path.symlink_to("/dev/zero")),
    ("cannot be read", lambda path: path.symlink_to(path.name)),
], ids=["empty", "noise", "folder", "pipe", "device", "loop"])
def test_something_else_in_a_files_place_loses_only_that_rank(copy, saying, replace):
    copy.file.unlink()
    replace(copy.file)
    assert copy.surviving_calls(saying=saying) == []
    copy.assert_usable(saying=saying)


def test_a_file_cut_anywhere_keeps_the_calls_before_the_cut(copy):
    chunks, whole = list(copy.chunks()), calls_of(copy.original.dump, 1)
    cuts = {*random.Random(2).sample(range(1, len(copy.contents)), 40), len(copy.contents) - 1,
            *(chunk.start for chunk in chunks[1:5] + chunks[-4:])}
    kept = []
    for cut in sorted(cuts):
        copy.file.write_bytes(copy.contents[:cut])
        calls = copy.surviving_calls(saying="cut short")
        assert calls == whole[:len(calls)], cut
        kept.append(len(calls))
    assert kept == sorted(kept) and (kept[0], kept[-1]) == (0, len(whole))
    copy.file.write_bytes(copy.contents[:len(copy.contents) // 2])
    assert not find_faults(copy.assert_usable(), lenient=True)


def test_every_flipped_bit_is_noticed_and_invents_no_call(copy):
    whole, chance = Counter(names(calls_of(copy.original.dump, 1))), random.Random(3)
    offsets = [*range(0, HEADER_SIZE, 2), *chance.sample(range(len(copy.contents)), 60)]
    for number, offset in enumerate(offsets):
        copy.flip(offset, chance.randrange(8))
        calls = Counter(names(copy.surviving_calls()))
        assert calls <= whole and calls.total() > whole.total() * 0.8, offset
        if number % 16 == 0:
            copy.assert_usable()


def test_a_damaged_chunk_of_events_costs_only_its_own_calls(copy):
    whole, lost = calls_of(copy.original.dump, 1), Counter()
    for chunk in copy.chunks(EVENTS):
        copy.flip(chunk.end - 1)
        calls = copy.surviving_calls(saying=f"{chunk.end - chunk.start} bytes from offset "
                                            f"{chunk.start}")
        lost.update(set(whole) - set(calls))
    assert set(lost) == set(whole) and max(lost.values()) <= 2  # a call may span two chunks


@pytest.mark.parametrize("kind", [PROCESS, FUNCTIONS, WORLD])
def test_the_other_ranks_make_up_for_a_lost_introduction(copy, kind):
    copy.flip(next(copy.chunks(kind)).end - 1)
    assert names(copy.surviving_calls()) == names(calls_of(copy.original.dump, 1))
    assert not find_faults(copy.assert_usable())


def test_a_chunk_that_is_gone_or_doubled_is_noticed(copy):
    _, first, second, *_ = copy.chunks(EVENTS)
    contents, whole = copy.contents, calls_of(copy.original.dump, 1)
    copy.file.write_bytes(contents[:first.start] + contents[first.end:])
    assert set(copy.surviving_calls(saying="lacks whole chunks")) < set(whole)
    copy.file.write_bytes(contents[:second.end] + contents[first.start:first.end] +
                          contents[second.end:])
    assert copy.surviving_calls(saying="left out") == whole


def test_false_headers_take_neither_long_nor_much_memory(copy):
    header = struct.pack("<4sHHII24x", b"MPTr", 1, EVENTS, 0, 4 << 20)
    copy.file.write_bytes(copy.contents + header * 300_000)
    assert copy.surviving_calls() == calls_of(copy.original.dump, 1)


@pytest.mark.parametrize("ranks", [2, 3, 5])
def test_a_file_from_another_run_is_left_out(copy, synthesize, ranks):
    other = synthesize("ring", ranks=ranks, job=2)
    shutil.copy(other.path / "raw/rank-1.events", copy.file)
    assert copy.surviving_calls(saying="belongs to another run") == []
    copy.assert_usable()


def test_the_folders_own_job_counts_even_when_outnumbered(copy, synthesize):
    for path in synthesize("ring", ranks=9, job=2).path.glob("raw/rank-[3-8].events"):
        shutil.copy(path, copy.file.parent)
    done = copy.mpi.mpitrace("stats", copy.path, "--json", status=1)
    assert json.loads(done.stdout)["calls"] == copy.original.stats["calls"]
    assert done.stderr.count("belongs to another run") == 6


def test_a_file_under_another_ranks_name_is_not_counted_twice(copy):
    shutil.copy(copy.path / "raw/rank-0.events", copy.file)
    assert copy.surviving_calls(saying="second file of rank 0") == []


def as_version_99(copy):
    harmed = bytearray(copy.contents)
    for chunk in copy.chunks():
        harmed[chunk.start + 4] = 99
    copy.file.write_bytes(harmed)


def test_a_file_of_a_newer_format_asks_for_a_newer_mpitrace(copy):
    as_version_99(copy)
    assert copy.surviving_calls(saying="has format version 99") == []
    copy.assert_usable(saying="use a newer one")


@pytest.mark.parametrize("harm, saying", [
    (as_version_99, "has format version 99"),
    (lambda copy: copy.file.write_bytes(b""), "rank-0.events is empty"),
    (lambda copy: copy.file.unlink(), "has no raw/rank-N.events")])
def test_a_run_with_nothing_sound_gets_one_line(synthesize, tmp_path, harm, saying):
    copy = Copy(synthesize("ring", ranks=1), tmp_path, "rank-0.events")
    harm(copy)
    for command in "merge", "stats", "dump":
        done = copy.mpi.mpitrace(command, copy.path, status=1)
        assert saying in done.stderr and done.stderr.count("\n") == 1 and not done.stdout
    assert os.listdir(copy.path) == ["raw"]


def test_a_killed_run_is_not_damaged_even_in_the_midst_of_a_write(killed, tmp_path):
    copy = Copy(killed, tmp_path)
    last = list(copy.chunks(EVENTS))[-1]
    copy.file.write_bytes(copy.contents + copy.contents[last.start:last.end - 10])
    assert Run(copy.mpi, copy.path).dump == killed.dump


def test_the_live_file_shows_that_a_killed_ranks_events_were_cut(killed, tmp_path):
    copy = Copy(killed, tmp_path)
    copy.file.write_bytes(copy.contents[:list(copy.chunks(EVENTS))[-1].start])
    calls, whole = copy.surviving_calls(saying="cut short"), calls_of(killed.dump, 1)
    assert set(calls) < set(whole) and calls[-1] == whole[-1]
    copy.file.unlink()
    assert copy.surviving_calls(saying="is gone") == []


def test_a_lost_live_file_costs_only_the_last_buffer(killed, synthesize, tmp_path):
    copy, whole = Copy(killed, tmp_path, "rank-1.live"), calls_of(killed.dump, 1)
    foreign = synthesize("ring", job=2, killed=True).path / "raw/rank-1.live"
    for contents, saying in [
        (b"", "is empty"), (copy.contents[:100], "cut short"),
        (copy.contents[:LIVE_RECORDS], "cut short"), (bytes(len(copy.contents)), "is damaged"),
        (foreign.read_bytes(), "another run"),
        ((killed.path / "raw/rank-0.live").read_bytes(), "another run or rank"),
    ]:
        copy.file.write_bytes(contents)
        calls = copy.surviving_calls(saying=saying)
        assert set(calls) < set(whole) and len(calls) > len(whole) * 0.8
    copy.assert_usable()
    copy.file.unlink()
    assert "or its live file is gone" in copy.mpi.mpitrace("stats", copy.path, status=1).stderr


def test_a_flipped_bit_in_a_pending_definition_is_noticed(any_mpi, tmp_path):
    job = any_mpi.run(*victim(any_mpi, rounds=5, end="_exit"), ranks=1, status=None)
    copy = Copy(job.run, tmp_path, "rank-0.live")
    events_size, = struct.unpack_from("Q", copy.contents, LIVE_EVENTS_SIZE)
    pending_end, = struct.unpack_from("Q", copy.contents, LIVE_PENDING_END)
    for offset in 0, HEADER_SIZE, pending_end - events_size - 1:
        copy.flip(LIVE_PENDING + offset)
        done = any_mpi.mpitrace("dump", copy.path, status=1)
        assert "rank-0.live is damaged" in done.stderr and done.stdout.count(" MPI_Send ") == 5


def test_no_flipped_bit_in_a_live_file_makes_a_run_complete(synthesize, tmp_path):
    """It has no checksum, so some go unnoticed."""
    copy = Copy(synthesize("mixed", ranks=1, calls=1, killed=True), tmp_path, "rank-0.live")
    chance = random.Random(4)
    offsets = [*range(0, 88, 4), *chance.sample(range(LIVE_RECORDS, LIVE_RECORDS + 400), 30)]
    for offset in offsets:
        copy.flip(offset, 0 if offset < LIVE_RECORDS else chance.randrange(8))
        done = copy.mpi.mpitrace("stats", copy.path, "--json", status=None)
        assert done.returncode in (0, 1) and not json.loads(done.stdout)["complete"], offset


def test_a_run_that_was_packed_and_unpacked_elsewhere_merges(any_mpi, tmp_path):
    program = shutil.copy(any_mpi.compile("greeting.c"), tmp_path / "greeting")
    run = any_mpi.run(program).run
    before = run.stats["calls"]
    execute(["tar", "-czf", tmp_path / "run.tgz", "-C", run.path, "."])
    shutil.rmtree(run.path)
    os.remove(program)
    moved = Run(any_mpi, tmp_path / "new name")
    moved.path.mkdir()
    execute(["tar", "-xzf", tmp_path / "run.tgz", "-C", moved.path])
    assert moved.stats["complete"] and moved.stats["calls"] == before
    (send,) = moved.archive.calls("MPI_Send")
    assert send.attributes["SOURCE_CODE_LOCATION"].rpartition("/")[2].startswith("greeting.c:")


def test_lost_calls_are_not_blamed_as_absence_and_the_efficiency_says_so(synthesize, tmp_path):
    sound = synthesize("rma", ranks=3, calls=2000, chunk=300, step=10_000_000)
    copy = Copy(sound, tmp_path)
    copy.flip(list(copy.chunks(EVENTS))[5].start + HEADER_SIZE)
    harmed = json.loads(copy.read("stats", "--json"))

    def blamed(stats):
        return {finding["caused_by"] for finding in stats["findings"]
                if finding["kind"] == "wait_for_progress"}

    assert blamed(sound.stats) == {0, 1, 2} and blamed(harmed) == {0, 2}
    assert sound.stats["efficiency"]["notes"] == []
    assert any("1 damaged rank" in note for note in harmed["efficiency"]["notes"])


def test_many_damaged_files_are_counted_and_not_all_listed(synthesize, tmp_path):
    run = synthesize("ring", ranks=50, calls=30)
    shutil.copytree(run.path / "raw", tmp_path / "raw")
    for rank in range(10, 50):
        with open(tmp_path / f"raw/rank-{rank}.events", "r+b") as file:
            file.seek(-1, os.SEEK_END)
            last = file.read(1)[0]
            file.seek(-1, os.SEEK_END)
            file.write(bytes([last ^ 1]))
    said = run.mpi.mpitrace("stats", tmp_path, status=1).stderr
    assert said.count(".events") == 20 and "the first 20 of 40 damaged files" in said
    assert "ranks 10-49: damaged" in said
