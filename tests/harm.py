"""Damages a copy of a run."""

import json
import shutil
import struct
from collections import namedtuple

from checker import Timeline
from harness import Run

Chunk = namedtuple("Chunk", "start end type thread")
PROCESS, FUNCTIONS, WORLD, ANCHOR, OBJECT, CLOSE, EVENTS = 0, 1, 2, 3, 8, 11, 12
HEADER_SIZE = 40


class Copy:
    """A copy of a run, in which a file of rank 1 is to be harmed."""

    def __init__(self, original, folder, name="rank-1.events"):
        self.original, self.mpi = original, original.mpi
        self.path = shutil.copytree(original.path, folder / "copy",
                                    ignore=shutil.ignore_patterns("otf2"))
        self.file = self.path / "raw" / name
        self.contents = self.file.read_bytes()

    def chunks(self, wanted=None):
        """Fails if there is none, since a test that loops over them would then check nothing."""
        start, found = 0, False
        while start < len(self.contents):
            kind, thread, size = struct.unpack_from("<HII", self.contents, start + 6)
            if wanted in (None, kind):
                found = True
                yield Chunk(start, start + HEADER_SIZE + size, kind, thread)
            start += HEADER_SIZE + size
        assert found, f"{self.file} has no chunk of type {wanted}"

    def flip(self, offset, bit=0):
        harmed = bytearray(self.contents)
        harmed[offset] ^= 1 << bit
        self.file.write_bytes(harmed)

    def read(self, command, *options, status=1, saying=""):
        """Runs a command that must name the file, and no other, in few lines."""
        done = self.mpi.mpitrace(command, self.path, *options, status=status)
        named = [line for line in done.stderr.splitlines() if "raw/rank-" in line]
        assert any(self.file.name in line and saying in line for line in named), done.stderr
        assert all("raw/rank-1." in line for line in named) and done.stderr.count("\n") <= 5
        return done.stdout

    def surviving_calls(self, **expected):
        """Rank 1's calls that returned, once the other ranks have been found whole."""
        lines = self.read("dump", **expected).splitlines()
        for rank in 0, 2:
            assert calls_of(lines, rank) == calls_of(self.original.dump, rank)
        return calls_of(lines, 1)

    def assert_usable(self, **expected):
        stats = json.loads(self.read("stats", "--json", **expected))
        assert (stats["ranks"], stats["complete"]) == (3, False)
        self.read("merge", **expected)
        archive = Run(self.mpi, self.path).unchecked_archive
        assert archive.properties["OTF2::MPI_COMMUNICATION_COMPLETE"] == "false"
        faults = []
        Timeline(archive, True, faults).finish()
        assert not faults
        return archive


def calls_of(dump, rank):
    """The begin and name of each call that returned."""
    return [(words[2], words[4]) for words in map(str.split, dump)
            if words[0] == str(rank) and "unfinished=1" not in words]
