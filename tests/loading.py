"""Jobs that are put together from libraries while they run."""

import re

from victim import notes

JOB = ["MPI_Init", "MPI_Allreduce", "MPI_Barrier", "MPI_Finalize"]


def host(mpi, *flags):
    return mpi.compile("loading_host.c", flags=["-Wl,--as-needed", "-ldl", *flags])


def parts(mpi, *flags):
    return mpi.compile("loaded_parts.c", shared=True, flags=flags)


def printed(job, word):
    return sorted(re.findall(rf"^{word} (\S+)", job.stdout, re.MULTILINE))


def assert_traced(job, calls=JOB):
    assert set(printed(job, "sum")) == {"2"}
    assert (notes(job), job.run.stats["complete"]) == ([], True)
    assert [line.split()[4] for line in job.run.dump if line.split()[0] == "1"] == calls


def assert_untraced(job, cause):
    """That `mpitrace run` ends with this cause and no other. Returns what the library said."""
    note, conclusion = notes(job)
    assert conclusion == f"mpitrace: nothing was traced: {cause}"
    assert list(job.folder.iterdir()) == []
    return note
