"""Runs programs/victim.c, and holds a run against the count that the program kept itself."""

import re
import struct
from collections import namedtuple

import psutil

from harness import Run, is_alive, wait_until, with_private_mounts

TAGS = 8191
ROUNDS_A_BUFFER = 14_000  # fill one however short the times in their records are

Count = namedtuple("Count", "sends_begun sends_returned polls_begun polls_returned")
Ledger = namedtuple("Ledger", "pid threads")

SEND = re.compile(r" MPI_Send .*?tag=(\d+)(.*)")


def victim(mpi, **options):
    """The words that start it."""
    return [mpi.compile("victim.c", flags=["-rdynamic"]),
            *(f"{name}={value}" for name, value in options.items())]


# Usage: SIZE FILLED COMMAND... The disk goes with the namespace, so what it holds is copied out.
ON_SMALL_DISK = """mkdir disk && mount -t tmpfs -o size=$1 none disk || exit
head -c $2 /dev/zero >disk/filler
shift 2
"$@"
status=$?
cp -r disk/run run
exit $status"""


def run_on_small_disk(mpi, size, filled=0, ranks=2, status=0, **options):
    """Returns the job and its run."""
    job = mpi.launch([*with_private_mounts(), "sh", "-c", ON_SMALL_DISK, "-", size, filled,
                      *mpi.mpirun(ranks), "env", f"LD_PRELOAD={mpi.library}",
                      "MPITRACE_DIR=disk/run", *victim(mpi, **options)]).wait(status)
    return job, Run(mpi, job.folder / "run")


def ledgers(folder):
    """Each rank's, in order."""
    found = []
    for path in sorted(folder.glob("ledger.*")):
        content = path.read_bytes()
        found.append(Ledger(*struct.unpack_from("q", content),
                            [Count(*four) for four in struct.iter_unpack("4q", content[8:])]))
    return found


def wait_for_ranks_to_die(folder):
    """A launcher may return while its ranks are still being killed."""
    def is_gone(pid):
        try:
            return not is_alive(psutil.Process(pid))
        except psutil.NoSuchProcess:
            return True
    wait_until(lambda: all(is_gone(ledger.pid) for ledger in ledgers(folder)))


def counted(run, name):
    return sum(entry["count"] for entry in run.stats["calls"] if entry["name"] == name)


def assert_totals(run, books):
    """Every call that returned is counted, and none that was not begun."""
    total = Count(*map(sum, zip(*(count for ledger in books for count in ledger.threads))))
    assert total.sends_returned <= counted(run, "MPI_Send") <= total.sends_begun
    assert total.polls_returned <= counted(run, "MPI_Iprobe") <= total.polls_begun


def assert_events(run, books):
    """Likewise, and each thread's sends are events, in order, once each."""
    assert_totals(run, books)
    for rank, ledger in enumerate(books):
        sends = SEND.findall(run.mpi.mpitrace("dump", run.path, "--rank", rank).stdout)
        for thread, count in enumerate(ledger.threads):
            own = [(int(tag) % TAGS, rest) for tag, rest in sends if int(tag) // TAGS == thread]
            assert count.sends_returned <= len(own) <= count.sends_begun
            assert [tag for tag, _ in own] == [i * 4099 % TAGS for i in range(len(own))]
            assert not [rest for _, rest in own[:count.sends_returned] if "unfinished" in rest]


def assert_newest_events(run, books):
    """The totals are right, and each thread's newest sends are events, in order, once each.
    Returns how many those are."""
    assert_totals(run, books)
    kept = 0
    for rank, ledger in enumerate(books):
        sends = SEND.findall(run.mpi.mpitrace("dump", run.path, "--rank", rank).stdout)
        kept += len(sends)
        assert sends or not any(count.sends_returned for count in ledger.threads)
        for thread, count in enumerate(ledger.threads):
            tags = [int(tag) % TAGS for tag, _ in sends if int(tag) // TAGS == thread]
            assert any(tags == [i * 4099 % TAGS for i in range(end - len(tags), end)]
                       for end in (count.sends_returned, count.sends_begun) if end >= len(tags))
    return kept


def size_on_disk(run, rank):
    return sum(path.stat().st_size for path in (run.path / "raw").glob(f"rank-{rank}.*")
               if path.suffix != ".live")


def notes(job):
    """What the library said."""
    return [line for line in job.stderr.splitlines() if line.startswith("mpitrace:")]
