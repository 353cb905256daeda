#!/usr/bin/python3
"""Checks that an OTF2 archive makes sense as an MPI run, which otf2-print does not.

Nesting and time; messages matched with equal sizes; requests closed; collectives that agree;
each transfer completed once, in order and by the right call; locks and epochs balanced;
file accesses closed; communicators, windows and files created before use and destroyed at most
once, by all their members.
"""

import argparse
import re
import sys
from collections import defaultdict
from dataclasses import dataclass

from archive import Archive, Record, Unreadable

COMPLETES_REMOTELY = {"MPI_Win_flush", "MPI_Win_flush_all", "MPI_Win_unlock", "MPI_Win_unlock_all",
                      "MPI_Win_fence"}
# Of OpenSHMEM's calls, these complete the transfers of a context, which an archive does not show.
QUIETS = re.compile(
    r"shmem_(ctx_)?(quiet|destroy|barrier.*|clear_lock|finalize|.*alloc|align|free)")
COMPLETES_LOCALLY = {"MPI_Win_flush_local", "MPI_Win_flush_local_all", "MPI_Win_complete"}
COMPLETES_ONE_TARGET = {"MPI_Win_flush", "MPI_Win_flush_local", "MPI_Win_unlock"}
COMPLETES_REQUESTS = ("MPI_Wait", "MPI_Test", "MPI_Request_get_status")
EPOCH_OPENED_BY = {"MPI_Win_complete": "MPI_Win_start", "MPI_Win_wait": "MPI_Win_post",
                   "MPI_Win_test": "MPI_Win_post"}


def call_name(record):
    return record.call.name if record.call else "no call"


class Check:
    """A method `on_kind` sees each record of that kind, in order of time; `finish` comes last."""

    def __init__(self, archive, lenient, faults):
        self.archive, self.lenient, self.faults = archive, lenient, faults

    def fault(self, record, text):
        """Something that no run excuses."""
        where = f"rank {record.location.rank} at {record.time} in {call_name(record)}"
        self.faults.append(f"{where}: {text}")

    def gap(self, record, text):
        """Something that a killed, paused or partly traced run may show."""
        if not self.lenient:
            self.fault(record, text)

    def world_rank(self, record, comm, peer):
        peers = comm.peers(record.location.rank)
        if isinstance(peer, int) and peer < len(peers):
            return peers[peer]
        self.fault(record, f"{comm} has no rank {peer}")
        return None


class Timeline(Check):
    def finish(self):
        (clock,) = self.archive.definitions["CLOCK_PROPERTIES"]
        now = dict.fromkeys(self.archive.locations.values(), clock["global_offset"])
        end = clock["global_offset"] + clock["length"]
        for record in self.archive.records:
            if record.time < now[record.location]:
                self.fault(record, f"time goes back from {now[record.location]}")
            elif record.time > end:
                self.fault(record, f"time is past the archive's end, {end}")
            now[record.location] = record.time
            if record.kind == "BUFFER_FLUSH":
                now[record.location] = record.stop_time
        for call in self.archive.calls():
            if call.leave is None:
                self.fault(call.enter, "never left")

    def on_leave(self, record):
        if record.call is None or record.call.name != record.fields["region"]:
            self.fault(record, f"leaves {record.region}, which is not the innermost region")


class Requests(Check):
    OPENED_BY = {"MPI_ISEND_COMPLETE": ["MPI_ISEND"], "MPI_IRECV": ["MPI_IRECV_REQUEST"],
                 "NON_BLOCKING_COLLECTIVE_COMPLETE": ["NON_BLOCKING_COLLECTIVE_REQUEST"]}

    def __init__(self, *args):
        super().__init__(*args)
        self.open = {}

    def on_mpi_isend(self, record):
        key = record.location.rank, record.request
        if key in self.open:
            self.fault(record, f"request {record.request} starts while it is open")
        self.open[key] = record

    def on_mpi_isend_complete(self, record):
        start = self.open.pop((record.location.rank, record.request), None)
        if start is None:
            self.fault(record, f"request {record.request} ends but is not open")
        elif start.kind not in self.OPENED_BY.get(record.kind, [start.kind]):
            self.fault(record, f"{record.kind} ends a request that {start.kind} opened")

    on_mpi_irecv_request = on_non_blocking_collective_request = on_mpi_isend
    on_mpi_irecv = on_mpi_request_cancelled = on_mpi_isend_complete
    on_non_blocking_collective_complete = on_mpi_isend_complete

    def finish(self):
        for record in self.open.values():
            self.gap(record, f"request {record.request} never ends")


class Messages(Check):
    """Pairs messages as readers do: by communicator, ranks and tag, in the order of posting."""

    def __init__(self, *args):
        super().__init__(*args)
        self.posted = []  # a send or a receive in each place; None until it is known
        self.places = {}

    def on_mpi_send(self, record):
        self.posted.append(record)

    on_mpi_recv = on_mpi_send

    def on_mpi_isend(self, record):
        self.places[record.location.rank, record.request] = len(self.posted)
        self.posted.append(record if record.kind == "MPI_ISEND" else None)

    on_mpi_irecv_request = on_mpi_isend

    def on_mpi_irecv(self, record):
        place = self.places.pop((record.location.rank, record.request), None)
        if place is not None:
            self.posted[place] = record if record.kind == "MPI_IRECV" else None

    on_mpi_request_cancelled = on_mpi_irecv

    def finish(self):
        channels = defaultdict(lambda: ([], []))
        for record in filter(None, self.posted):
            comm, rank = record.communicator, record.location.rank
            if "receiver" in record.fields:
                receiver = self.world_rank(record, comm, record.receiver)
                channels[comm, rank, receiver, record.tag][0].append(record)
            else:
                sender = self.world_rank(record, comm, record.sender)
                channels[comm, sender, rank, record.tag][1].append(record)

        # Threads race, and a matched probe takes its message before the receive is recorded.
        unordered = {rank for rank, threads in self.archive.threads.items() if threads > 1}
        probing = {call.rank for call in self.archive.calls()
                   if call.name in ("MPI_Mprobe", "MPI_Improbe")}
        for (comm, sender, receiver, tag), (sends, receives) in channels.items():
            channel = f"from {sender} to {receiver} with tag {tag} on {comm}"
            if len(sends) != len(receives):
                self.gap((sends + receives)[-1],
                         f"{len(sends)} sends but {len(receives)} receives {channel}")
                continue
            if {sender, receiver} & unordered or receiver in probing:
                sends.sort(key=lambda record: record.length)
                receives.sort(key=lambda record: record.length)
            for send, receive in zip(sends, receives):
                if send.length != receive.length:
                    self.fault(receive, f"{send.length} bytes sent but {receive.length} received "
                               f"{channel}")


class Collectives(Check):
    def __init__(self, *args):
        super().__init__(*args)
        self.begun = {}
        self.started = []  # the end of each collective, in the order of their starts
        self.places = {}
        self.persistent = set()  # ends of those that members may start in different orders

    def on_mpi_collective_begin(self, record):
        if self.begun.setdefault(record.call, record) is not record:
            self.fault(record, "a collective begins inside another")

    def on_mpi_collective_end(self, record):
        begin = self.begun.pop(record.call, None)
        if begin is None or begin.kind[:3] != record.kind[:3]:
            self.fault(record, "a collective ends that did not begin")
        self.started.append(record)

    on_rma_collective_begin = on_mpi_collective_begin
    on_rma_collective_end = on_mpi_collective_end

    def on_non_blocking_collective_request(self, record):
        self.places[record.location.rank, record.request] = len(self.started), record
        self.started.append(None)

    def on_non_blocking_collective_complete(self, record):
        place, start = self.places.pop((record.location.rank, record.request), (None, None))
        if start:
            self.started[place] = record
            if call_name(start).startswith("MPI_Start"):
                self.persistent.add(record)

    def finish(self):
        for record in self.begun.values():
            self.gap(record, "a collective never ends")
        sequences = defaultdict(lambda: defaultdict(list))
        for record in filter(None, self.started):
            window, rank = record.fields.get("window"), record.location.rank
            comm = window.comm if window else record.communicator
            if rank not in comm.everyone(rank):
                self.fault(record, f"not a member of {comm}")
            series = record.operation if record in self.persistent else None
            sequences[window or comm, comm, comm.everyone(rank), series][rank].append(record)
        for (owner, comm, members, _), by_rank in sequences.items():
            counts = [len(by_rank[rank]) for rank in members]
            if len(set(counts)) > 1:
                self.gap(max(by_rank.values(), key=len)[-1],
                         f"the members of {owner} take part in {counts} collectives")
                continue
            for parts in zip(*by_rank.values()):
                self.compare(owner, comm, parts)

    def compare(self, owner, comm, parts):
        operations = {part.operation for part in parts}
        roots = {self.root(part, comm) for part in parts if part.root != "THIS_GROUP"}
        sent, received = sum(part.sent for part in parts), sum(part.received for part in parts)
        if len(operations) > 1:
            self.fault(parts[0], f"the members of {owner} disagree on the operation: {operations}")
        elif len(roots) > 1:
            self.fault(parts[0], f"the members of {owner} disagree on the root: {roots}")
        elif sent != received and not call_name(parts[0]).startswith("shmem_collect"):
            self.fault(parts[0], f"the members of {owner} send {sent} bytes and receive {received}")

    def root(self, record, comm):
        if record.root == "SELF":
            return record.location.rank
        return None if record.root == "NONE" else self.world_rank(record, comm, record.root)


@dataclass
class Transfer:
    start: Record
    target: int
    local: bool = False  # it is complete locally


class Transfers(Check):
    def __init__(self, *args):
        super().__init__(*args)
        self.open = defaultdict(dict)  # (rank, window) -> id -> Transfer
        self.covered = {}  # call -> (window, target): what its records show it to complete

    def on_rma_put(self, record):
        self.world_rank(record, record.window.comm, record.remote)
        pending = self.open[record.location.rank, record.window]
        if record.matching in pending:
            self.fault(record, f"transfer {record.matching} starts while it is open")
        pending[record.matching] = Transfer(record, record.remote)

    on_rma_get = on_rma_atomic = on_rma_put

    def completed(self, record):
        transfer = self.open[record.location.rank, record.window].get(record.matching)
        if transfer is None:
            self.fault(record, f"transfer {record.matching} completes but is not open")
        elif call_name(record) in COMPLETES_REMOTELY or call_name(record) in COMPLETES_LOCALLY:
            self.cover(record, transfer.target)
        elif call_name(transfer.start).startswith("shmem"):
            if record.call is not transfer.start.call and not QUIETS.fullmatch(call_name(record)):
                self.gap(record, f"this call cannot complete {call_name(transfer.start)}")
        elif not (call_name(record).startswith(COMPLETES_REQUESTS)
                  and call_name(transfer.start).startswith("MPI_R")):
            self.gap(record, f"this call cannot complete {call_name(transfer.start)}")
        return transfer

    def cover(self, record, target):
        if not call_name(record).startswith("MPI_"):  # the call was left out
            return
        scope = record.window, target if call_name(record) in COMPLETES_ONE_TARGET else None
        if self.covered.setdefault(record.call, scope) != scope:
            self.fault(record, "completes a transfer of another window or target")

    def on_rma_op_complete_non_blocking(self, record):
        if transfer := self.completed(record):
            if transfer.local:
                self.fault(record, f"transfer {record.matching} completes locally twice")
            transfer.local = True

    on_rma_op_complete_blocking = on_rma_op_complete_non_blocking

    def on_rma_op_complete_remote(self, record):
        if transfer := self.completed(record):
            if not transfer.local:
                self.fault(record, f"transfer {record.matching} completes remotely first")
            name = call_name(record)
            has_fetched = name.startswith("shmem") and transfer.start.fields.get("received")
            if transfer.start.kind != "RMA_GET" and not (
                    name in COMPLETES_REMOTELY or QUIETS.fullmatch(name) or has_fetched):
                self.gap(record, f"transfer {record.matching} cannot complete remotely here")
            del self.open[record.location.rank, record.window][record.matching]

    def on_rma_release_lock(self, record):
        self.cover(record, record.fields.get("remote"))

    def on_rma_collective_end(self, record):
        if call_name(record) in ("MPI_Win_fence", "MPI_Win_complete"):
            self.cover(record, None)

    on_rma_group_sync = on_rma_collective_end

    def on_leave(self, record):
        if record.call not in self.covered:
            return
        window, target = self.covered.pop(record.call)
        rank, name = record.location.rank, record.call.name
        pending = self.open[rank, window]
        for number, transfer in list(pending.items()):
            if target is not None and transfer.target != target:
                continue
            due = name in COMPLETES_REMOTELY or transfer.start.kind == "RMA_GET"
            # Another thread may have started it meanwhile, or be about to complete it.
            if (due or not transfer.local) and self.archive.threads[rank] == 1:
                self.gap(record, f"leaves transfer {number} incomplete")
            if name == "MPI_Win_complete":
                del pending[number]

    def finish(self):
        for pending in self.open.values():
            for number, transfer in pending.items():
                self.gap(transfer.start, f"transfer {number} never completes")


class Epochs(Check):
    def __init__(self, *args):
        super().__init__(*args)
        self.open = {}
        self.unnamed = defaultdict(list)  # epochs whose opening call is not in the trace

    def begin(self, record, what):
        if self.open.setdefault((record.location.rank, record.window, what), record) is not record:
            self.gap(record, f"{what} on {record.window} is already open")

    def end(self, record, what):
        begin = self.open.pop((record.location.rank, record.window, what), None)
        if begin is None:
            self.gap(record, f"{what} on {record.window} is not open")
        elif begin.fields.get("group") != record.fields.get("group"):
            self.fault(record, f"{what} on {record.window} had another group")

    def on_rma_request_lock(self, record):
        self.begin(record, self.lock_of(record))

    on_rma_acquire_lock = on_rma_request_lock

    def on_rma_release_lock(self, record):
        self.end(record, self.lock_of(record))

    @staticmethod
    def lock_of(record):
        name = f"lock {record.lock}" if record.lock else "lock"
        return f"the {name} of {'all' if record.remote is None else record.remote}"

    def on_rma_group_sync(self, record):
        name = call_name(record)
        place = record.location.rank, record.window
        if not name.startswith("MPI_"):
            self.unnamed[place].append(record)
        elif name not in EPOCH_OPENED_BY:
            self.begin(record, f"the epoch of {name}")
        elif record.level_of_synchronicity != "NONE":
            what = f"the epoch of {EPOCH_OPENED_BY[name]}"
            alike = [begin for begin in self.unnamed[place] if begin.group == record.group]
            if (*place, what) not in self.open and alike:
                self.unnamed[place].remove(alike[0])
            else:
                self.end(record, what)

    def finish(self):
        for (_, window, what), record in self.open.items():
            self.gap(record, f"{what} on {window} is never closed")


class FileAccesses(Check):
    def __init__(self, *args):
        super().__init__(*args)
        self.open = {}

    def on_io_operation_begin(self, record):
        if self.open.setdefault((record.location.rank, record.matching_id), record) is not record:
            self.fault(record, f"file access {record.matching_id} begins while it is open")

    def on_io_operation_cancelled(self, record):
        begin = self.open.pop((record.location.rank, record.matching_id), None)
        if begin is None or begin.handle is not record.handle:
            self.fault(record, f"file access {record.matching_id} is not open on {record.handle}")
        elif (record.fields.get("bytes_result") or 0) > begin.bytes_request:
            self.fault(record, f"file access {record.matching_id} moves more than it was asked to")

    on_io_operation_complete = on_io_operation_cancelled

    def finish(self):
        for record in self.open.values():
            self.gap(record, f"file access {record.matching_id} never ends")


class Lifetimes(Check):
    """A program may leave a communicator, window or file to MPI_Finalize, if all members do."""

    def __init__(self, *args):
        super().__init__(*args)
        self.created, self.destroyed = defaultdict(dict), defaultdict(dict)

    @staticmethod
    def subject(record):
        return record.fields.get("window") or record.fields.get("handle") or record.communicator

    def on_comm_create(self, record):
        subject = self.subject(record)
        if self.created[subject].setdefault(record.location.rank, record) is not record:
            self.fault(record, f"{subject} is created twice")

    def on_comm_destroy(self, record):
        self.on_rma_put(record)
        self.destroyed[self.subject(record)][record.location.rank] = record

    def on_rma_put(self, record):
        subject, rank = self.subject(record), record.location.rank
        if rank in self.destroyed[subject]:
            self.fault(record, f"{subject} is used after it was destroyed")
        elif subject.has_events and rank not in self.created[subject]:
            self.gap(record, f"{subject} is used before it is created")

    def on_mpi_collective_end(self, record):
        if not record.operation.startswith("DESTROY_HANDLE"):
            self.on_rma_put(record)

    on_rma_win_create, on_rma_win_destroy = on_comm_create, on_comm_destroy
    on_io_create_handle, on_io_destroy_handle = on_comm_create, on_comm_destroy
    on_io_operation_begin = on_io_seek = on_rma_put
    on_rma_get = on_rma_atomic = on_rma_request_lock = on_rma_group_sync = on_rma_put
    on_mpi_send = on_mpi_isend = on_mpi_recv = on_rma_put
    on_rma_collective_end = on_mpi_collective_end

    def finish(self):
        for verb, table in (("created", self.created), ("destroyed", self.destroyed)):
            for subject, by_rank in table.items():
                comm = getattr(subject, "comm", subject)
                if by_rank and comm and comm.members and set(by_rank) != set(comm.everyone(None)):
                    self.gap(next(iter(by_rank.values())),
                             f"{subject} is {verb} by ranks {sorted(by_rank)} only")


def find_faults(archive, lenient=False):
    """One line for each fault. `lenient` excuses what a killed or partly traced run lacks."""
    faults = []
    checks = [kind(archive, lenient, faults) for kind in
              (Timeline, Requests, Messages, Collectives, Transfers, Epochs, FileAccesses,
               Lifetimes)]
    handlers = defaultdict(list)
    for check in checks:
        for name in dir(check):
            if name.startswith("on_"):
                handlers[name[3:].upper()].append(getattr(check, name))
    for record in archive.records:
        for handler in handlers[record.kind]:
            handler(record)
    for check in checks:
        check.finish()
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", help="an anchor file, its folder, or a merged run")
    parser.add_argument("--lenient", action="store_true",
                        help="excuse what a killed or partly traced run lacks")
    options = parser.parse_args()
    try:
        archive = Archive.open(options.archive)
    except Unreadable as error:
        sys.exit(f"checker: {error}")
    faults = find_faults(archive, options.lenient)
    for fault in faults:
        print(fault)
    print(f"{len(archive.records)} records, {len(faults)} faults")
    sys.exit(1 if faults else 0)


if __name__ == "__main__":
    main()
