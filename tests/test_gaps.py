"""After calls are lost to damage, those that follow get no partner rather than a wrong one."""

import json
import re
from collections import Counter, defaultdict

import pytest

from harm import ANCHOR, CLOSE, EVENTS, Copy
from viewers import Paraver, Perfetto

SHAPE = {"ranks": 3, "calls": 600, "chunk": 1000}


def flips(copy):
    for chunk in copy.chunks(EVENTS):
        yield copy.flip(chunk.end - 1)


def holes(copy):
    for chunk in copy.chunks(EVENTS):
        yield copy.file.write_bytes(copy.contents[:chunk.start] + bytes(chunk.end - chunk.start) +
                                    copy.contents[chunk.end:])


def cuts(copy):
    for chunk in copy.chunks(EVENTS):
        yield copy.file.write_bytes(copy.contents[:chunk.start])


@pytest.mark.parametrize("harms", [flips, holes, cuts])
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("pattern", ["ring", "chain"])
def test_every_line_is_one_of_the_sound_run(synthesize, tmp_path, pattern, threads, harms):
    copy = Copy(synthesize(pattern, threads=threads, **SHAPE), tmp_path)
    sound = Counter(Paraver(copy.original).lines)
    elsewhere = Counter(line for line in sound if 1 not in (line.sender[0], line.receiver[0]))
    kept = []
    for _ in harms(copy):
        lines = Counter(Paraver(copy, status=1).lines)
        assert elsewhere <= lines <= sound
        assert len(Perfetto(copy, status=1).flows) == lines.total()
        kept.append(lines.total())
    assert len(kept) >= 3 and max(kept) > sound.total() / 2


@pytest.mark.parametrize("pattern, kinds", [
    ("ring", ["MPI_ISEND", "MPI_IRECV"]), ("collectives", ["MPI_COLLECTIVE_END"]),
    ("fences", ["RMA_COLLECTIVE_END"])])
def test_otf2s_records_keep_their_places_in_the_order(synthesize, tmp_path, pattern, kinds):
    def sequences(archive):
        times = defaultdict(list)
        for record in archive.records:
            if record.kind in kinds:
                times[record.location.rank, record.kind].append(record.time)
        return times

    copy = Copy(synthesize(pattern, **SHAPE), tmp_path)
    sound = sequences(copy.original.archive)
    assert len(sound) == 3 * len(kinds)
    for _ in flips(copy):
        harmed = sequences(copy.assert_usable())
        for (rank, kind), times in sound.items():
            kept = harmed[rank, kind]
            assert kept == (times[:len(kept)] if rank == 1 else times)


@pytest.mark.parametrize("pattern", ["ring", "chain", "collectives"])
def test_no_wait_is_invented(synthesize, tmp_path, pattern):
    copy = Copy(synthesize(pattern, **SHAPE), tmp_path)
    sound = copy.original.stats["waits"]
    for _ in flips(copy):
        harmed = json.loads(copy.read("stats", "--json"))["waits"]
        assert all(harmed[kind] <= sound[kind] for kind in sound), (harmed, sound)


def test_each_message_that_is_not_judged_is_counted_once(synthesize, tmp_path):
    copy = Copy(synthesize("ring", **SHAPE), tmp_path)
    for _ in flips(copy):
        (count,) = re.findall(r"waits for (\d+) messages", copy.read("stats", "--json"))
        left_open = 2
        assert 0 <= 600 - len(Paraver(copy, status=1).lines) - int(count) <= left_open


@pytest.fixture
def with_a_helper(any_mpi, tmp_path):
    return Copy(any_mpi.run("helper.c").run, tmp_path)


def test_a_thread_whose_every_call_is_lost_is_still_missed(with_a_helper):
    (only,) = (chunk for chunk in with_a_helper.chunks(EVENTS) if chunk.thread == 1)
    with_a_helper.flip(only.end - 1)
    trace = Paraver(with_a_helper, status=1)
    assert len(trace.calls("MPI_Send")) == 95 and not trace.lines


@pytest.mark.parametrize("kind", [ANCHOR, CLOSE])
def test_damage_that_loses_no_call_loses_no_line(with_a_helper, kind):
    with_a_helper.flip(list(with_a_helper.chunks(kind))[-1].end - 1)
    assert [line.size for line in Paraver(with_a_helper, status=1).lines] == list(range(1, 101))
