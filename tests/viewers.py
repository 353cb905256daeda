"""Reads Paraver and Perfetto traces, and asserts on the way what their viewers need of them."""

import json
import re
from collections import defaultdict, namedtuple
from dataclasses import dataclass, field
from decimal import Decimal

CALL_TYPES = range(50000001, 50000006)
CALL_COUNT = 50900001
HEADER = re.compile(r"#Paraver \(\d\d/\d\d/\d{4} at \d\d:\d\d\):(\d+)_ns:(\d+)\(([\d,]+)\)"
                    r":1:(\d+)\(([\d:,]+)\),(\d+)")

# A row is (rank, thread), both from 0.
State = namedtuple("State", "row begin end state")
Event = namedtuple("Event", "row time pairs")
Line = namedtuple("Line", "sender sent receiver called arrived size tag")


@dataclass
class Visit:
    """A call in a Paraver trace. `time` lacks what interrupted it."""

    name: str
    row: tuple
    begin: int
    pairs: dict
    end: int = None
    time: int = 0

    @property
    def count(self):
        return self.pairs.get(CALL_COUNT, 1)


class Paraver:
    def __init__(self, run, *options, status=0):
        path = run.path / "trace.prv"
        done = run.mpi.mpitrace("merge", run.path, "-f", "paraver", *options, status=status)
        assert done.stdout == f"{path}\n"
        self.states, self.events, self.lines = [], [], []
        self._read_labels(path.with_suffix(".pcf").read_text())
        self._read_names(path.with_suffix(".row").read_text())
        with open(path) as file:
            self._read_header(file)
            self._read_records(file)
        self._check_states()
        self._find_calls()

    def _read_labels(self, text):
        self.types, self.values, self.state_names = {}, {}, {}
        for heading, *lines in (block.split("\n") for block in text.strip().split("\n\n")):
            if heading == "STATES":
                self.state_names = {int(line.split()[0]): line.split(" ", 1)[1] for line in lines}
            if heading != "EVENT_TYPE":
                continue
            split = lines.index("VALUES") if "VALUES" in lines else len(lines)
            values = {int(line.split()[0]): line.split(" ", 1)[1] for line in lines[split + 1:]}
            for _, number, name in (line.split(" ", 2) for line in lines[:split]):
                assert int(number) not in self.types
                self.types[int(number)], self.values[int(number)] = name, values

    def _read_names(self, text):
        self.names = {}
        for heading, *names in (block.split("\n") for block in text.strip().split("\n\n")[1:]):
            _, level, _, size = heading.split()
            assert len(names) == int(size)
            self.names[level] = names

    def _read_header(self, file):
        end, nodes, cpus, ranks, tasks, comms = HEADER.fullmatch(next(file).rstrip()).groups()
        cpus = [int(count) for count in cpus.split(",")]
        tasks = [tuple(map(int, task.split(":"))) for task in tasks.split(",")]
        assert len(cpus) == int(nodes) == len(self.names["NODE"]) and len(tasks) == int(ranks)
        self.end = int(end)
        self.hosts = [self.names["NODE"][node - 1] for _, node in tasks]
        self._cpus = {(rank, thread): range(sum(cpus[:node - 1]) + 1, sum(cpus[:node]) + 1)
                      for rank, (threads, node) in enumerate(tasks) for thread in range(threads)}
        assert len(self._cpus) == len(self.names["THREAD"])
        self.comms = {}
        for _ in range(int(comms)):
            kind, _, number, size, *members = next(file).split(":")
            assert kind == "c" and len(members) == int(size) and int(number) not in self.comms
            self.comms[int(number)] = [int(task) - 1 for task in members]

    def _row(self, cpu, application, task, thread):
        assert application == 1 and cpu in self._cpus[task - 1, thread - 1]
        return task - 1, thread - 1

    def _read_records(self, file):
        latest = 0
        for line in file:
            if line.startswith("#"):
                continue
            kind, *fields = map(int, line.split(":"))
            row, time, rest = self._row(*fields[:4]), fields[4], fields[5:]
            assert latest <= time <= self.end, f"out of order: {line}"
            latest = time
            if kind == 1:
                self.states.append(State(row, time, *rest))
            elif kind == 2:
                self.events.append(Event(row, time, list(zip(rest[::2], rest[1::2], strict=True))))
                for number, value in self.events[-1].pairs:
                    assert number in self.types, line
                    assert not self.values[number] or value in self.values[number], line
            else:
                self.lines.append(Line(row, time, self._row(*rest[1:5]), *rest[5:]))
                assert kind == 3 and time == rest[0] <= self.lines[-1].arrived <= self.end, line

    def _check_states(self):
        reached = dict.fromkeys(self._cpus, 0)
        for state in self.states:
            assert reached[state.row] == state.begin < state.end <= self.end, state
            assert state.state in self.state_names
            reached[state.row] = state.end

    def _find_calls(self):
        self.visits, inside, waiting = [], {}, defaultdict(list)
        for event in self.events:
            for place, (number, value) in enumerate(event.pairs):
                if number not in CALL_TYPES:
                    continue
                if not value:
                    visit, opened, since = inside.pop(event.row)
                    assert opened == number
                    visit.end, visit.time = event.time, visit.time + event.time - since
                    waiting[event.row].append(visit)
                    continue
                assert event.row not in inside
                name, pairs = self.values[number][value], dict(event.pairs[place:])
                earlier = (visit for visit in reversed(waiting[event.row]) if visit.name == name)
                visit = next(earlier, None) if pairs.get(CALL_COUNT) == 0 else None
                if not visit:
                    self.visits.append(visit := Visit(name, event.row, event.time, pairs))
                inside[event.row] = visit, number, event.time
        assert not inside

    def calls(self, name, rank=None):
        return [visit for visit in self.visits
                if visit.name == name and rank in (None, visit.row[0])]

    def series(self, number, rank=None):
        """The values of one type, by their labels if they have any."""
        return [self.values[number].get(value, value) for event in self.events
                for found, value in event.pairs if found == number and rank in (None, event.row[0])]

    def type_named(self, name):
        (number,) = [number for number, label in self.types.items() if label == name]
        return number


@dataclass
class Slice:
    """`own` is the time outside the calls and write-outs within it."""

    name: str
    category: str
    rank: int
    track: str
    begin: int
    end: int
    args: dict
    own: int = 0
    parent: "Slice" = field(default=None, repr=False)


Flow = namedtuple("Flow", "name source target args")


def call_around(end):
    """Of an arrow's own empty slice, if there is one."""
    outer = end
    while outer and outer.category == "arrow":
        outer = outer.parent
    return outer if outer and outer.name.startswith("MPI_") else end


def not_json(word):
    raise ValueError(f"{word} is not JSON")


class Perfetto:
    def __init__(self, run, *options, status=0):
        path = run.path / "trace.json"
        done = run.mpi.mpitrace("merge", run.path, "-f", "perfetto", *options, status=status)
        assert done.stdout == f"{path}\n"
        self.json = json.loads(path.read_text(), parse_float=Decimal, parse_constant=not_json)
        self.phases = defaultdict(list)
        path_pid = next((event["pid"] for event in self.json["traceEvents"]
                         if event.get("args") == {"name": "critical path"}), None)
        for event in self.json["traceEvents"]:
            event["ts"] = int(event["ts"] * 1000)
            self.phases[event["ph"] if event["pid"] != path_pid else "path"].append(event)
        self.path = [(int(event["name"].removeprefix("rank ")), event["ts"],
                      event["ts"] + int(event["dur"] * 1000))
                     for event in self.phases["path"] if event["ph"] == "X"]
        self.processes = {event["pid"] - 1: event["args"]["name"] for event in self.phases["M"]
                          if event["name"] == "process_name"}
        self.tracks = {(event["pid"], event["tid"]): event["args"]["name"]
                       for event in self.phases["M"] if event["name"] == "thread_name"}
        assert len({tid for _, tid in self.tracks} - {0}) == len(self.tracks)
        self.samples = [event for event in self.phases["i"] if event.get("cat") == "sample"]
        self.phases["i"] = [event for event in self.phases["i"] if event.get("cat") != "sample"]
        assert path_pid not in {tid for _, tid in self.tracks}
        self._find_slices()
        self._find_flows()
        self._find_epochs()

    def _slice(self, event, end, args):
        assert event["pid"] - 1 in self.processes and end >= event["ts"]
        return Slice(event["name"], event["cat"], event["pid"] - 1,
                     self.tracks[event["pid"], event["tid"]], event["ts"], end, args)

    def _find_slices(self):
        """Binds each end of a flow to the innermost slice around it."""
        self.slices, stacks = [], defaultdict(list)
        events = self.phases["X"] + self.phases["s"] + self.phases["f"]
        for event in sorted(events, key=lambda event: (event["ts"], -event.get("dur", -1))):
            stack, time = stacks[event["tid"]], event["ts"]
            while stack and stack[-1].end < time + bool(event.get("dur")):
                stack.pop()
            if event["ph"] != "X":
                event["slice"] = stack[-1]
                continue
            new = self._slice(event, time + int(event["dur"] * 1000), event.get("args", {}))
            assert not stack or new.end <= stack[-1].end, f"{new} overlaps {stack[-1]}"
            new.own, new.parent = new.end - new.begin, stack[-1] if stack else None
            calls = [outer for outer in stack if outer.category != "region"]
            if calls and new.category != "region":
                calls[-1].own -= new.own
            stack.append(new)
            self.slices.append(new)

    def _find_flows(self):
        starts = {event["id"]: event for event in self.phases["s"]}
        assert len(starts) == len(self.phases["s"]) == len(self.phases["f"])
        self.flows = []
        for end in self.phases["f"]:
            start = starts.pop(end["id"])
            assert (start["name"], start["cat"], "e") == (end["name"], end["cat"], end["bp"])
            assert start["ts"] <= end["ts"]
            assert start["slice"].begin <= end["slice"].begin, "Perfetto would turn it round"
            self.flows.append(Flow(start["name"], start["slice"], call_around(end["slice"]),
                                   start["args"]))

    def _find_epochs(self):
        ends = {(event["pid"], event["id2"]["local"]): event for event in self.phases["e"]}
        assert len(ends) == len(self.phases["e"]) == len(self.phases["b"])
        self.epochs = []
        for begin in self.phases["b"]:
            end = ends.pop((begin["pid"], begin["id2"]["local"]))
            assert begin["name"] == end["name"]
            self.epochs.append(self._slice(begin, end["ts"], begin["args"] | end.get("args", {})))

    def calls(self, name, rank=None):
        return [call for call in self.slices if call.name == name and rank in (None, call.rank)]
