"""`mpitrace pack`: one file that every command reads as it reads the run."""

import json
import os
import random
import re
import shutil
import signal
import struct

import pytest

from harness import Run, execute, wait_until
from test_keep_last import start as start_keeping_last
from victim import victim

LABEL = re.compile(rb"\x50\x2a\x4d\x18(....)MPTp", re.S)
SYNTHETIC = {
    "long records": dict(ranks=3, calls=60_000, hosts=2),
    "short chunks": dict(ranks=2, calls=2000, chunk=300, threads=3, counters=True),
    "killed": dict(ranks=3, calls=3000, threads=2, chunk=5000, killed=True),
    "deadlocked": dict(ranks=3, calls=10, deadlocked=True),
    "many ranks": dict(ranks=450, calls=10),
}


def pack(*runs, output, **options):
    runs[0].mpi.mpitrace("pack", *(run.path for run in runs), "-o", output, **options)
    return Run(runs[0].mpi, output)


def shown(run, *command, status=0):
    """What a command prints, but for the run's path."""
    done = run.mpi.mpitrace(command[0], run.path, *command[1:], status=status)
    notes = done.stderr if command[0] == "stats" else ""
    return (done.stdout + notes).replace(str(run.path), "RUN")


def assert_reads_alike(packed, run, status=0):
    for command in ["stats", "--json", "--all"], ["status", "--json"], ["dump", "--all"]:
        assert shown(packed, *command, status=status) == shown(run, *command, status=status)


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes()
            for path in folder.rglob("*") if path.is_file()}


def part_of(run, folder, *ranks):
    """What a node with these ranks has on its own disk."""
    (folder / "raw").mkdir(parents=True)
    for path in (run.path / "raw").iterdir():
        if path.name.startswith(("job-", *(f"rank-{rank}." for rank in ranks))):
            shutil.copy(path, folder / "raw")
    return Run(run.mpi, folder)


@pytest.mark.parametrize("shape", SYNTHETIC)
def test_a_pack_reads_as_its_run_does_and_tar_unpacks_it(synthesize, shape, tmp_path):
    run = synthesize("mixed", **SYNTHETIC[shape])
    before = files_in(run.path)
    packed = pack(run, output=tmp_path / "a b.tar.zst")
    assert files_in(run.path) == before
    assert_reads_alike(packed, run)
    assert list(tmp_path.iterdir()) == [packed.path]
    assert execute(["tar", "--zstd", "-xf", packed.path], cwd=tmp_path).stderr == ""
    assert files_in(tmp_path / "run/raw") == {
        path: content for path, content in files_in(run.path / "raw").items()
        if not path.name.startswith(".")}


def test_a_pack_has_the_names_of_a_program_that_is_gone(mpi, tmp_path):
    program = shutil.copy(mpi.compile("ring.c"), tmp_path / "app")
    run = mpi.run(program).run
    assert mpi.mpitrace("pack", f"{run.path}/").stdout == f"{run.path}.tar.zst\n"
    packed = Run(mpi, shutil.move(f"{run.path}.tar.zst", tmp_path / "sent"))
    shutil.rmtree(run.path)
    os.remove(program)
    sites = mpi.mpitrace("stats", packed.path, "--by", "site")
    assert "ring.c:" in sites.stdout and sites.stderr == ""
    assert mpi.mpitrace("report", packed.path).stdout == f"{packed.path}.out/report.html\n"
    mpi.mpitrace("merge", packed.path, "--format", "otf2,paraver,perfetto")
    assert len(Run(mpi, f"{packed.path}.out").archive.calls("MPI_Sendrecv_replace")) == 2
    mpi.launch([*mpi.mpirun(2), mpi.prefix / "bin/mpitrace-merge", packed.path, "--stats", "-o",
                tmp_path / "together"]).wait()
    assert "ring.c:" in (tmp_path / "together/report.html").read_text()


@pytest.mark.parametrize("is_killed", [False, True], ids=["finished", "killed"])
def test_a_pack_holds_a_run_that_kept_only_its_newest_events(any_mpi, is_killed, tmp_path):
    with start_keeping_last(any_mpi, 10**9 if is_killed else 2500, "ring", "skewed",
                            env={"MPITRACE_SAMPLING": 5000}) as job:
        if is_killed:
            wait_until(lambda: len(list(job.folder.glob("*/raw/rank-*.part*"))) > 7)
            job.kill(signal.SIGKILL)
        else:
            job.wait()
    assert_reads_alike(pack(job.run, output=tmp_path / "pack"), job.run)


def test_a_pack_holds_samples_and_the_names_of_their_functions(any_mpi, tmp_path):
    program = shutil.copy(victim(any_mpi)[0], tmp_path / "app")
    run = any_mpi.run(program, "rounds=100000", ranks=1, env={"MPITRACE_SAMPLING": 5000}).run
    packed = pack(run, output=tmp_path / "pack")
    if not run.stats["functions"]:
        pytest.skip("this machine gives no samples")
    os.remove(program)
    assert shown(packed, "stats", "--json", "--all") == shown(run, "stats", "--json", "--all")


def test_the_analysis_that_a_run_keeps_goes_into_its_pack(synthesize, tmp_path):
    run = synthesize("mixed", hosts=2)
    assert run.stats
    packed = pack(run, output=tmp_path / "pack")
    (tmp_path / "pack.out").mkdir()  # An analysis that was made anew would be kept here.
    assert packed.stats == run.stats and not list((tmp_path / "pack.out").rglob("analysis"))


def test_parts_make_the_whole_run_and_bring_their_own_names(any_mpi, tmp_path):
    program = shutil.copy(any_mpi.compile("stalls.c"), tmp_path / "app")
    with any_mpi.start(program, "deadlock", ranks=3) as job:
        job.wait_for_output("ready", 3)
        wait_until(lambda: shown(job.run, "status").count("Deadlock"))
        assert "is still running" in any_mpi.mpitrace("pack", job.run.path, status=1).stderr
    parts = [part_of(job.run, tmp_path / f"node{rank}", rank) for rank in range(3)]
    assert "holds 1 of the run's 3 ranks" in any_mpi.mpitrace("pack", parts[2].path).stderr
    packs = [pack(part, output=f"{part.path}.tar.zst") for part in parts]
    mixed = pack(parts[2], packs[0], parts[1], parts[0], output=tmp_path / "mixed")
    assert_reads_alike(mixed, job.run)
    os.remove(program)
    assert_reads_alike(pack(*packs[::-1], output=tmp_path / "whole"), job.run)


@pytest.mark.parametrize("other, ranks, reason", [
    (dict(job=2), [1], "they come from different jobs"),
    (dict(ranks=3), [1], "their jobs differ in size"),
    (dict(calls=2000), [0, 1], "each has its own rank-0.events")])
def test_parts_of_different_runs_are_refused(synthesize, other, ranks, reason, tmp_path):
    one = part_of(synthesize("ring"), tmp_path / "one", 0)
    two = part_of(synthesize("ring", **other), tmp_path / "two", *ranks)
    done = one.mpi.mpitrace("pack", "one", "two", "-o", "whole", cwd=tmp_path, status=1)
    assert done.stderr == f"mpitrace: 'one' and 'two' are not parts of one run: {reason}\n"
    assert sorted(tmp_path.iterdir()) == [one.path, two.path]


def test_a_damaged_run_is_packed_as_it_is(synthesize, tmp_path):
    run = synthesize("ring", calls=20_000, chunk=8000)
    with open(run.path / "raw/rank-1.events", "r+b") as file:
        file.seek(-20_000, os.SEEK_END)
        file.write(b"damage")
    assert_reads_alike(pack(run, output=tmp_path / "pack", status=1), run, status=1)


@pytest.fixture(scope="module")
def sound(synthesize, tmp_path_factory):
    run = synthesize("ring", ranks=3, calls=10_000, chunk=5000)
    return pack(run, output=tmp_path_factory.mktemp("sound") / "pack")


def calls_by_rank(mpi, content, path, status=1):
    path.write_bytes(content)
    done = mpi.mpitrace("stats", path, "--json", status=status)
    assert (str(path) in done.stderr) == bool(status)
    return [rank["count"] for rank in json.loads(done.stdout)["by_rank"]]


def labels_of(content):
    return [range(found.start(), found.start() + 8 + struct.unpack("<I", found[1])[0])
            for found in LABEL.finditer(content)]


def flipped(content, place):
    return content[:place] + bytes([content[place] ^ 4]) + content[place + 1:]


def test_a_damaged_label_is_reported_and_costs_nothing(sound, tmp_path):
    content, generator = sound.path.read_bytes(), random.Random(1)
    whole = calls_by_rank(sound.mpi, content, tmp_path / "pack", status=0)
    for label in labels_of(content):
        harmed = flipped(content, generator.choice(label))
        assert calls_by_rank(sound.mpi, harmed, tmp_path / "pack") == whole


def test_a_damaged_frame_costs_only_its_own_calls(sound, tmp_path):
    content, generator = sound.path.read_bytes(), random.Random(1)
    whole = calls_by_rank(sound.mpi, content, tmp_path / "pack", status=0)
    before, after = [label for label in labels_of(content)
                     if b"rank-1.events" in content[label.start:label.stop]]
    for _ in range(10):
        place = generator.randrange((before.stop + after.start) // 2, after.start)
        calls = calls_by_rank(sound.mpi, flipped(content, place), tmp_path / "pack")
        assert calls[::2] == whole[::2] and 0 <= whole[1] - calls[1] <= 5000
    again = pack(Run(sound.mpi, tmp_path / "pack"), output=tmp_path / "again", status=1)
    assert calls_by_rank(sound.mpi, again.path.read_bytes(), again.path) == calls

    calls = calls_by_rank(sound.mpi, content[:place], tmp_path / "pack")
    assert calls[0] == whole[0] and 0 < calls[1] <= whole[1] and not any(calls[2:])
    calls = calls_by_rank(sound.mpi, content[:place] + content[after.stop:], tmp_path / "pack")
    assert calls[::2] == whole[::2]
    assert calls_by_rank(sound.mpi, content + b"more", tmp_path / "pack") == whole


def test_a_failed_write_leaves_the_earlier_pack(sound, tmp_path):
    (tmp_path / "pack").write_text("earlier")
    done = execute(["prlimit", "--fsize=1000", sound.mpi.command, "pack", sound.path, "-o",
                    tmp_path / "pack"], status=1)
    assert "File too large" in done.stderr
    assert list(files_in(tmp_path).values()) == [b"earlier"]


def test_a_file_of_the_users_is_not_replaced_unasked(synthesize):
    run = synthesize("ring")
    (run.path.parent / "run.tar.zst").write_text("mine")
    assert "is not a pack" in run.mpi.mpitrace("pack", ".", cwd=run.path, status=1).stderr
    assert "is not a run" in run.mpi.mpitrace("stats", f"{run.path}.tar.zst", status=1).stderr


@pytest.mark.parametrize("words, saying", [
    ([], "needs the folder of a run"), (["a", "b"], "name the new pack with -o FILE"),
    (["a", "-o", "."], "-o needs the name of a file")])
def test_wrong_usage_is_refused(any_mpi, words, saying):
    assert saying in any_mpi.mpitrace("pack", *words, status=2).stderr
