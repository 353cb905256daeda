"""Reads an OTF2 archive through `otf2-print -Werror`, the format's own reader.

OTF2's Python binding would be slower, and fails on intercommunicators. Records keep otf2-print's
names: `RMA_PUT ... Window: "w" <0>, Remote: 1 (...), Bytes: 8` has the kind "RMA_PUT" and the
members `window` (a Window), `remote` (1) and `bytes` (8). UNDEFINED becomes None.
"""

import gc
import re
import subprocess
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

# A value is a reference by name and id, a set of flags, or a word or number with its explanation.
VALUE = r'"(?P<name>.*?)" <(?P<id>\d+)>|\{(?P<set>[^}]*)\}|(?P<word>[^\s,)]+)'
FIELD = re.compile(rf'(?P<key>[A-Za-z#][\w #./]*): (?:{VALUE})(?: \((?:.*?" <\d+>|INVALID)\))?',
                   re.S)
ATTRIBUTE = re.compile(rf'\("(?P<key>[^"]*)" <\d+>; (?P<type>\w+); (?:{VALUE})\)', re.S)
DEFINITION = re.compile(r"^([A-Z_]{4,}) {2,}(\d*)  (.*?)(?=^[A-Z_]{4,} {2,}|\Z)", re.S | re.M)
PROPERTY = re.compile(r"^Property name +(.*)\nProperty value +(.*)", re.M)
EVENT = re.compile(r"([A-Z_]+) +(\d+) +(\d+) {0,2}")
ATTRIBUTES_START = " " * 40


class Unreadable(Exception):
    """otf2-print failed or warned."""


@dataclass(eq=False)
class Comm:
    id: int
    name: str
    members: tuple  # world ranks; empty for MPI_COMM_SELF
    other: tuple | None  # the second side of an intercommunicator
    parent: "Comm | None"
    has_events: bool  # it is created and destroyed by records

    def everyone(self, rank):
        """The world ranks that share this communicator with `rank`."""
        return self.members + (self.other or ()) or (rank,)

    def peers(self, rank):
        """The world ranks that the ranks in a record of `rank` count through."""
        if self.other is None:
            return self.everyone(rank)
        return self.other if rank in self.members else self.members

    def __repr__(self):
        return f"communicator {self.id} {self.name!r}"


@dataclass(eq=False)
class Window:
    id: int
    name: str
    comm: Comm
    has_events: bool

    def __repr__(self):
        return f"window {self.id} {self.name!r}"


@dataclass(eq=False)
class File:
    """One opening of a file: OTF2's I/O handle."""

    id: int
    name: str
    comm: Comm | None
    has_events: bool  # it is not there from the start

    def __repr__(self):
        return f"file {self.id} {self.name!r}"


@dataclass(eq=False)
class Location:
    id: int
    rank: int
    thread: int


class Record:
    """One event. `call` is the innermost open region, which for ENTER and LEAVE is their own."""

    __slots__ = ("kind", "location", "time", "fields", "attributes", "call")

    def __init__(self, kind, location, time, fields, call):
        self.kind = kind
        self.location = location
        self.time = time
        self.fields = fields
        self.attributes = {}
        self.call = call

    def __getattr__(self, name):
        try:
            return self.fields[name]
        except KeyError:
            raise AttributeError(f"{self.kind} has no {name}: {self.fields}") from None

    def __repr__(self):
        return f"{self.kind}{self.fields}"


class Call:
    """One visit to a region. `records` are those directly inside it; `leave` may be None."""

    __slots__ = ("name", "parent", "enter", "leave", "records")

    def __init__(self, name, parent):
        self.name = name
        self.parent = parent
        self.enter = self.leave = None
        self.records = []

    @property
    def rank(self):
        return self.enter.location.rank

    @property
    def attributes(self):
        """Those of its enter, its records and its leave, together."""
        merged = dict(self.enter.attributes)
        for record in self.records + [self.leave or self.enter]:
            merged.update(record.attributes)
        return merged

    def of(self, *kinds):
        return [record for record in self.records if record.kind in kinds]

    def __repr__(self):
        return f"{self.name}{self.records}"


def plain_value(match):
    if match["id"] is not None:
        return match["name"]
    if match["set"] is not None:
        return frozenset(match["set"].split(", "))
    word = match["word"]
    if word.lstrip("-").isdigit():
        return int(word)
    return None if word == "UNDEFINED" else word


class Archive:
    """The definitions and events in the lines that `otf2-print --show-all` gives."""

    def __init__(self, lines):
        self.definitions = defaultdict(list)  # kind -> fields, with "id"
        self.groups, self.comms, self.windows, self.locations, self.hosts = {}, {}, {}, {}, {}
        self.files = {}
        self.threads = Counter()  # of each rank
        self.records = []  # of all locations, by time
        self.samples = []  # these fall at random, so they are not among the records
        self._calls = defaultdict(list)  # by rank
        self._tables = {
            "communicator": self.comms, "COMM": self.comms, "window": self.windows,
            "RMA_WIN": self.windows, "group": self.groups, "GROUP": self.groups,
            "handle": self.files}

        lines = iter(lines)
        head = "".join(takewhile(lambda line: not line.startswith("=== Events"), lines))
        self.properties = dict(PROPERTY.findall(head))
        self._read_definitions(head)
        gc.disable()  # millions of objects and no garbage: collections would double the time
        try:
            self._read_events(lines)
        finally:
            gc.enable()

    @classmethod
    def open(cls, path):
        """`path` is an anchor file, its folder, or a merged run."""
        command = ["otf2-print", "-Werror", "--show-all", "--", str(find_anchor(path))]
        with tempfile.TemporaryFile("w+") as errors:
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors,
                                  encoding="utf-8", errors="replace") as printer:
                archive = cls(printer.stdout)
            errors.seek(0)
            complaint = errors.read(2000)
        if printer.returncode or complaint:
            raise Unreadable(f"otf2-print exited with {printer.returncode}: {complaint}")
        return archive

    def calling_threads(self):
        """Their number on each rank. `threads` also has those in which a sample chanced to fall."""
        locations = {call.enter.location for call in self.calls()}
        return Counter(location.rank for location in locations)

    def calls(self, name=None, rank=None):
        """In order of entry, rank after rank."""
        ranks = sorted(self._calls) if rank is None else [rank]
        return [call for r in ranks for call in self._calls[r] if name in (None, call.name)]

    def comm(self, name):
        (comm,) = [comm for comm in self.comms.values() if comm.name == name]
        return comm

    def window(self, name):
        (window,) = [window for window in self.windows.values() if window.name == name]
        return window

    def _value(self, match, table):
        if match["id"] is not None and table in self._tables:
            return self._tables[table].get(int(match["id"]), match["name"])
        return plain_value(match)

    def _fields(self, text):
        fields = {}
        for match in FIELD.finditer(text):
            key = match["key"].lower().replace(" ", "_")
            fields[key] = self._value(match, key)
        return fields

    def _read_definitions(self, head):
        for kind, number, text in DEFINITION.findall(head):
            if kind == "STRING":
                continue
            matches = {m["key"].lower().replace(" ", "_"): m for m in FIELD.finditer(text)}
            fields = {key: plain_value(match) for key, match in matches.items()}
            fields["id"] = int(number) if number else None
            self.definitions[kind].append(fields)
            ids = {key: int(match["id"]) for key, match in matches.items() if match["id"]}
            self._define(kind, fields, ids, text)

    def _define(self, kind, fields, ids, text):
        number, name, flags = fields["id"], fields.get("name"), fields.get("flags") or ()
        has_events = "CREATE_DESTROY_EVENTS" in flags
        if kind == "LOCATION_GROUP":
            self.hosts[number] = fields["parent"].partition("::")[2]
        elif kind == "LOCATION":
            rank = ids["group"]
            self.locations[number] = Location(number, rank, self.threads[rank])
            self.threads[rank] += 1
        elif kind == "GROUP":
            self.groups[number] = tuple(int(m) for m in re.findall(r'[:,] (\d+) \(', text))
        elif kind == "COMM":
            self.comms[number] = Comm(number, name, self.groups[ids["group"]], None,
                                      self.comms.get(ids.get("parent")), has_events)
        elif kind == "INTER_COMM":
            self.comms[number] = Comm(number, name, self.groups[ids["group_a"]],
                                      self.groups[ids["group_b"]],
                                      self.comms.get(ids.get("common_communicator")), has_events)
        elif kind == "RMA_WIN":
            self.windows[number] = Window(number, name, self.comms[ids["communicator"]], has_events)
        elif kind == "IO_HANDLE":
            self.files[number] = File(number, name, self.comms.get(ids.get("communicator")),
                                      "PRE_CREATED" not in text)

    def _read_events(self, lines):
        known_fields, known_attributes = {}, {}  # most texts repeat, so each is parsed once
        innermost = dict.fromkeys(self.locations)
        record = None
        for head, text in entries(lines):
            if head is None:
                if text not in known_attributes:
                    known_attributes[text] = {match["key"]: self._value(match, match["type"])
                                              for match in ATTRIBUTE.finditer(text)}
                record.attributes = known_attributes[text]
                continue
            kind, number, time = head.groups()
            if text not in known_fields:
                known_fields[text] = self._fields(text)
            location = self.locations[int(number)]
            call = innermost[location.id]
            record = Record(kind, location, int(time), known_fields[text], call)
            if kind == "CALLING_CONTEXT_SAMPLE":
                self.samples.append(record)
                continue
            self.records.append(record)
            if kind == "ENTER":
                call = record.call = innermost[location.id] = Call(record.fields["region"], call)
                call.enter = record
                self._calls[location.rank].append(call)
            elif call and kind == "LEAVE":
                call.leave = record
                innermost[location.id] = call.parent
            elif call:
                call.records.append(record)


def entries(lines):
    """Yields (match of EVENT, the rest) for an event, and (None, text) for its attributes."""
    head = text = None
    for line in lines:
        match = EVENT.match(line)
        if match or line.startswith(ATTRIBUTES_START):
            if text is not None:
                yield head, text
            head, text = match, line[match.end() if match else 0:].rstrip("\n")
        elif text is not None:  # a name with a line break in it
            text += "\n" + line.rstrip("\n")
    if text is not None:
        yield head, text


def find_anchor(path):
    path = Path(path)
    if not path.is_dir():
        return path
    anchors = [anchor for pattern in ("*.otf2", "otf2/*.otf2") for anchor in path.glob(pattern)]
    if len(anchors) != 1:
        raise Unreadable(f"{path} holds {len(anchors)} OTF2 archives")
    return anchors[0]
