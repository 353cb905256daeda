#!/usr/bin/python3
"""Turns a raw run of at most four ranks into one input for the fuzzer; see unpack.h.

Usage: to_input.py RUN >INPUT
"""

import re
import sys
from pathlib import Path

PIECE_MARK = b"\xf5PC\xf5"
# A live file is mostly zeros. Its last byte gives it its size.
STRETCH = re.compile(rb"[^\0](?:\0{0,200}[^\0])*\0{0,200}|\0\Z")


def pieces(path):
    contents, number = path.read_bytes(), 2 * int(path.stem.removeprefix("rank-"))
    if path.suffix == ".events":
        return [(number, 0, contents)]
    return [(number + 1, found.start(), found[0]) for found in STRETCH.finditer(contents)]


for path in sorted(Path(sys.argv[1]).glob("raw/rank-*")):
    for number, offset, contents in pieces(path):
        sys.stdout.buffer.write(
            PIECE_MARK + bytes([number]) + offset.to_bytes(3, "little") + contents)
