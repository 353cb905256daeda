"""What samples cost, against a trace without them: start and end, run time, and bytes."""

import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from features import given
from footprint import start_and_end
from jobs import BENCH, BUILD, MPIRUN, OURS, Options, Tool, output_of, recorded, scratch_folder
from programs import lammps, nwchem
from tables import at_most, print_table

UNSAMPLED = given(OURS, "MPITRACE_SAMPLING=off")
CHUNK_HEADER = struct.Struct("<6xH4xI24x")  # its type and its size; see docs/format.md
CHUNKS_OF_SAMPLER = (20, 21, 22)


def compute(tool: Tool, options: Options) -> list[float]:
    with scratch_folder(options) as folder:
        output = output_of([*MPIRUN, "-n", "1", *tool.prefix, BUILD / "computing"], folder)
        return [float(word) for word in output.split()]


def run_time(options: Options) -> tuple[float, float]:
    """The percentages that the kernel and the library's thread take. The first is too small to
    see, so it is measured at 100 times the rate."""
    output_of(["mpicc.openmpi", "-O2", BENCH / "computing.c", "-o", "computing"], BUILD)
    tools = UNSAMPLED, OURS, given(OURS, "MPITRACE_SAMPLING=10000")
    off, usual, dense = zip(*([compute(tool, options) for tool in tools]
                              for _ in range(options.rounds)))
    return (min(job[0] for job in dense) / min(job[0] for job in off) - 1,
            100 * (median(job[1] for job in usual) - median(job[1] for job in off)))


def sampler_bytes(file: Path) -> int:
    data, offset, total = file.read_bytes(), 0, 0
    while offset < len(data):
        kind, size = CHUNK_HEADER.unpack_from(data, offset)
        offset += CHUNK_HEADER.size + size
        total += (CHUNK_HEADER.size + size) * (kind in CHUNKS_OF_SAMPLER)
    return total


def bytes_a_call(prepare: Callable[[Path], list[str]], options: Options) -> float:
    with scratch_folder(options) as folder:
        output_of([*MPIRUN, "-n", "2", *OURS.prefix, *prepare(folder)], folder)
        calls: int = sum(call["count"] for call in recorded(folder).values())
        return sum(map(sampler_bytes, folder.glob("run/raw/*.events"))) / calls


def rows(options: Options) -> Iterator[list[str]]:
    yield ["Cost of samples", "Measured"]
    added = median(start_and_end(options) - start_and_end(options, UNSAMPLED)
                   for _ in range(options.rounds))
    yield ["Added to MPI_Init and MPI_Finalize, ms", at_most(added, 5)]
    kernel, thread = run_time(options)
    yield [f"Run time, %: {kernel:.2f} in the kernel, {thread:.2f} in the library's thread",
           at_most(kernel + thread, 0.5)]
    yield ["Bytes a call, NWChem", at_most(bytes_a_call(nwchem, options), 0.5)]
    yield ["Bytes a call, LAMMPS", at_most(bytes_a_call(lammps, options), 2)]


def report(options: Options) -> None:
    print_table(rows(options))
