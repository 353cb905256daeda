"""Finds the scenarios of programs/scenario.h in an archive, and tells each as a short story.

A story has a line for each call, with its records after the colon. Operations are numbered in the
order of their starts; L1 and R1 are the local and the remote completion of transfer #1.
"""

import inspect
import re

from harness import PROGRAMS

WORDS = {
    "MPI_SEND": "to {receiver} tag {tag}, {length} B",
    "MPI_RECV": "from {sender} tag {tag}, {length} B",
    "MPI_ISEND": "#{number} to {receiver} tag {tag}, {length} B",
    "MPI_IRECV_REQUEST": "#{number}",
    "NON_BLOCKING_COLLECTIVE_REQUEST": "#{number}",
    "MPI_COLLECTIVE_BEGIN": "begin",
    "MPI_COLLECTIVE_END": "{operation}",
    "RMA_COLLECTIVE_BEGIN": "begin",
    "RMA_COLLECTIVE_END": "{operation} {level}",
    "RMA_PUT": "#{number} to {remote}, {bytes} B",
    "RMA_GET": "#{number} from {remote}, {bytes} B",
    "RMA_ATOMIC": "#{number} {type} at {remote}, {sent} B out, {received} B back",
    "RMA_REQUEST_LOCK": "lock {remote} {type}",
    "RMA_RELEASE_LOCK": "unlock {remote}",
    "RMA_GROUP_SYNC": "{level} with {group}",
    "RMA_SYNC": "{sync_type} at {remote}",
    "IO_CREATE_HANDLE": "{handle.name} {access_mode}",
    "IO_DESTROY_HANDLE": "{handle.name}",
    "IO_DELETE_FILE": "{file}",
    "IO_SEEK": "{offset_request} {whence} is {offset_result}",
    "IO_OPERATION_BEGIN": "#{number} {mode} {bytes_request} B",
}
COMPLETION_WORDS = {
    "MPI_ISEND_COMPLETE": "#{number} sent",
    "MPI_IRECV": "#{number} from {sender} tag {tag}, {length} B",
    "MPI_REQUEST_CANCELLED": "#{number} cancelled",
    "NON_BLOCKING_COLLECTIVE_COMPLETE": "#{number} {operation}",
    "RMA_OP_COMPLETE_NON_BLOCKING": "L{number}",
    "RMA_OP_COMPLETE_REMOTE": "R{number}",
    "IO_OPERATION_ISSUED": "#{number} issued",
    "IO_OPERATION_COMPLETE": "#{number} did {bytes_result} B",
    "IO_OPERATION_CANCELLED": "#{number} cancelled",
}
SETTING_UP = re.compile(r"MPI_(Type|Group|Comm|Error|Win_(allocate|create|free|set))")
POLL = re.compile(r"MPI_(Test|Request_get_status|I.?probe)")


def scenario(archive, name, rank=0):
    """The MPI calls of one rank in one scenario."""
    comm = archive.comm(f"scenario {name}")
    calls = [call for call in archive.calls(rank=rank) if call.name.startswith("MPI_")]
    first, last = [index for index, call in enumerate(calls)
                   for record in call.of("COMM_CREATE", "COMM_DESTROY")
                   if record.communicator is comm]
    return calls[first + 1:last]


def named(calls, *names):
    return [call for call in calls if call.name in names]


def story(calls):
    """Leaves out set-up, and polls without records: how many there are is a matter of timing."""
    numbers, lines, starts = {}, [], 0
    for call in calls:
        if SETTING_UP.match(call.name) or POLL.match(call.name) and not call.records:
            continue
        parts = []
        for record in call.records:
            fields = dict(record.fields)
            key = fields.get("request", fields.get("matching", fields.get("matching_id")))
            completes = record.kind in COMPLETION_WORDS
            if key is not None and not completes:
                numbers[key] = starts = starts + 1
            level = fields.get("level_of_synchronicity", "NONE")
            fields.update(
                number=numbers.get(key), group=list(fields.get("group", [])),
                remote="all" if fields.get("remote") is None else fields["remote"],
                level=level if level == "NONE" else "+".join(sorted(level, reverse=True)))
            words = (COMPLETION_WORDS if completes else WORDS)[record.kind].format(**fields)
            parts.append((numbers[key] if completes else None, words))
        # The order among the completions of different operations means nothing.
        ordered = iter(sorted(part for part in parts if part[0]))
        words = [next(ordered)[1] if number else words for number, words in parts]
        lines.append(f"{call.name[4:]}: {'; '.join(words)}".rstrip(": "))
    return lines


def assert_story(calls, expected):
    assert story(calls) == inspect.cleandoc(expected).splitlines()


def line_of(source, text):
    """The number of the one line of a program that holds `text`."""
    lines = (PROGRAMS / source).read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if text in line]
    return number
