"""However a process comes by its MPI, it keeps that MPI, and its calls are traced."""

import re
import shutil
from dataclasses import replace

import pytest

from harness import execute
from loading import JOB, assert_traced, assert_untraced, host, parts, printed
from twins import PYTHON
from victim import notes


def mpi_libraries(binary):
    """The paths by soname."""
    return dict(re.findall(r"(libmpi\S+) => (\S+)", execute(["ldd", binary]).stdout))


def test_a_library_gets_the_mpi_and_the_bindings_that_its_runpath_names(mpi, tmp_path):
    flags = [f"-Wl,-rpath,{tmp_path}", "-Wl,--enable-new-dtags"]
    own = parts(mpi, *flags)
    fortran = mpi.compile("loaded_part.f90", shared=True, flags=flags)
    for soname, path in mpi_libraries(fortran).items():
        shutil.copy(path, tmp_path / soname)
    if "not found" in execute(["env", "LD_LIBRARY_PATH=", "ldd", own]).stdout:
        pytest.skip("this MPI's libraries do not work outside their folder")
    job = mpi.run(host(mpi), own, "start", "sum", fortran, "sum_in_place", own, "finish",
                  env={"LD_LIBRARY_PATH": ""})
    assert set(printed(job, "loaded")) == set(map(str, tmp_path.iterdir()))
    assert_traced(job, [*JOB[:3], "MPI_Allreduce", "MPI_Finalize"])


@pytest.mark.parametrize("how", [["lazy"], ["deep", "now"], ["deep", "lazy"]], ids=" ".join)
def test_a_library_that_brings_mpi_is_traced(mpi, how):
    assert_traced(mpi.run(host(mpi), *how, parts(mpi), "start", "sum", "finish"))


def test_a_library_that_is_bound_deeply_into_a_running_job_is_traced(mpi):
    assert_traced(mpi.run(host(mpi, "-DSTARTS_MPI"), "deep", parts(mpi), "sum", "close"))


@pytest.mark.parametrize("flags", [["-Wl,-z,now,-z,relro", "-fno-plt"], ["-Wl,--hash-style=sysv"]],
                         ids=["read-only", "sysv"])
def test_a_constructor_may_start_mpi(mpi, flags):
    library = parts(mpi, "-DAT_LOAD", *flags)
    assert_traced(mpi.run(host(mpi), library, "sum", "finish"))
    assert_traced(mpi.run(host(mpi, "-Wl,--no-as-needed", library), library, "sum", "finish"))


def test_a_layer_with_the_older_hash_table_is_forwarded_to(mpi):
    layer = mpi.compile("offload_layer.c", shared=True, flags=["-Wl,--hash-style=sysv"])
    job = mpi.run("layered.c", "messages", preload=[mpi.library, layer])
    assert job.stdout.count("the layer handled 8 calls") == 2
    assert job.run.totals("MPI_Wait")["count"] == 8


def test_a_host_that_is_built_for_gprof_is_traced_and_profiled(mpi):
    job = mpi.run(host(mpi, "-pg"), parts(mpi), "start", "sum", "finish")
    assert_traced(job)
    assert (job.folder / "gmon.out").exists()


def test_fortran_may_be_loaded_and_unloaded_in_a_running_job(mpi):
    visit = [mpi.compile("loaded_part.f90", shared=True), "sum_in_place", "close"]
    job = mpi.run(host(mpi, "-DSTARTS_MPI"), *visit, *visit)
    assert_traced(job, ["MPI_Init", "MPI_Allreduce", "MPI_Allreduce", "MPI_Finalize"])


def test_functions_that_only_have_the_names_of_mpi_are_left_alone(mpi):
    stubs = mpi.compile("serial_stubs.c", shared=True, flags=["-Wl,--as-needed"])
    job = mpi.run(host(mpi), "deep", stubs, parts(mpi), "start", "sum", "finish", stubs,
                  "use_stubs")
    assert (printed(job, "stub"), printed(job, "number")) == (["7", "7"], ["eight", "eight"])
    assert_traced(job)


def test_ctypes_on_the_mpi_library_itself_is_traced(mpi):
    script = ("import ctypes, sys; mpi = ctypes.CDLL(sys.argv[1]); "
              "mpi.MPI_Init(None, None); mpi.MPI_Finalize()")
    run = mpi.run(PYTHON, "-c", script, mpi.shared_library).run
    assert run.stats["complete"]
    assert [call.name for call in run.archive.calls()] == 2 * ["MPI_Init", "MPI_Finalize"]


def test_marks_that_come_before_mpi_is_loaded_are_kept(any_mpi):
    script = """if True:
        import ctypes, sys, mpitrace
        with mpitrace.region("whole"):
            mpitrace.value("size", 5)
            mpitrace.pause()
            library = ctypes.CDLL(sys.argv[1])
            library.start(), library.sum(), mpitrace.resume(), library.sum(), library.finish()"""
    run = any_mpi.run(PYTHON, "-B", "-c", script, parts(any_mpi), ranks=1,
                      env={"PYTHONPATH": any_mpi.prefix / "share/mpitrace/python"}).run
    assert [region["name"] for region in run.stats["regions"]] == ["whole"]
    assert [(value["name"], value["last"]) for value in run.stats["values"]] == [("size", 5)]
    assert (len(run.archive.calls("MPI_Barrier")), run.totals("MPI_Barrier")["count"]) == (1, 2)


def test_a_process_without_mpi_finds_no_mpi_function_and_loads_no_mpi(mpi):
    script = ("import ctypes; print([name for name in ('MPI_Init', 'mpi_init_', 'PMPI_Init') "
              "if hasattr(ctypes.CDLL(None), name)], '/libmpi.' in open('/proc/self/maps').read())")
    done = execute([PYTHON, "-c", script], env={"LD_PRELOAD": str(mpi.library)})
    assert (done.stdout, done.stderr) == ("[] False\n", "")


def test_the_preload_may_be_a_relative_path_or_a_link(any_mpi, tmp_path):
    (tmp_path / "link.so").symlink_to(any_mpi.library)
    script = ("import ctypes, os, sys; os.mkdir('away'); os.chdir('away'); "
              "library = ctypes.CDLL(sys.argv[1]); library.start(); library.finish()")
    for name in "./link.so", tmp_path / "link.so":
        any_mpi.run(PYTHON, "-c", script, parts(any_mpi), ranks=1, preload=[name], folder=tmp_path)
        assert len(list(tmp_path.glob("away/mpitrace-*"))) == 1
        shutil.rmtree(tmp_path / "away")


def test_a_copy_of_the_library_alone_says_what_it_lacks(any_mpi, tmp_path):
    job = any_mpi.run("ring.c", preload=[shutil.copy(any_mpi.library, tmp_path)])
    (note,) = notes(job)
    assert "runs untraced" in note and f"{tmp_path}/mpitrace" in note


def test_a_program_that_starts_mpi_past_the_tracer_is_told_so(mpi):
    job = mpi.run(host(mpi), parts(mpi), "start_past_the_tracer", "sum", "finish", trace="run")
    note = assert_untraced(job, "loading_host started MPI past MPI_Init")
    assert "PMPI_Init" in note and "--below" in note


def test_a_program_that_ends_before_mpi_init_is_named_only_by_run(mpi):
    assert not notes(mpi.run(host(mpi), parts(mpi)))
    assert notes(mpi.run(host(mpi), parts(mpi), trace="run")) == [
        "mpitrace: nothing was traced: loading_host ended without calling MPI_Init"]


def sanitized(mpi, compiler, *flags):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    if "-shared-libasan" in flags:
        runtime = execute([compiler, "-print-runtime-dir"]).stdout.strip()
        flags = (*flags, f"-Wl,-rpath,{runtime}")
    words = ["env", f"OMPI_CC={compiler}", f"MPICH_CC={compiler}", *mpi.cc]
    return replace(mpi, cc=words).compile("sanitized.c", flags=flags)


# The MPIs leak, and race, by the sanitizers' lights. UCX patches functions that they intercept, and
# PMIx asks for addresses that they have taken.
SANITIZER_SETTINGS = {"ASAN_OPTIONS": "detect_leaks=0", "TSAN_OPTIONS": "report_bugs=0",
                      "UCX_MEM_EVENTS": "no", "PMIX_MCA_gds": "hash"}


@pytest.mark.parametrize("trace, build", [
    ("run", "gcc -fsanitize=address"),
    ("preload", "gcc -fsanitize=address,undefined"),
    ("run", "gcc -fsanitize=thread"),
    ("preload", "clang -fsanitize=address"),
    ("run", "clang -fsanitize=address -shared-libasan"),
    ("preload", "clang -fsanitize=thread,undefined")])
def test_a_program_that_is_built_with_sanitizers_is_traced(mpi, trace, build):
    program = sanitized(mpi, *build.split())
    if mpi.name == "custom" and mpi.run(program, trace=None, status=None,
                                        env=SANITIZER_SETTINGS).status:
        pytest.skip("the sanitizer finds a fault in this MPI, even untraced")
    job = mpi.run(program, trace=trace, env=SANITIZER_SETTINGS)
    assert job.stdout.count("ASAN_OPTIONS=detect_leaks=0\n") == 2
    assert job.run.stats["complete"] and job.run.totals("MPI_Barrier")["count"] == 2
    assert any("MPI_Barrier" in line and "sanitized.c:" in line for line in job.run.dump)


def test_address_sanitizer_keeps_the_programs_options_and_finds_its_faults(mpi):
    program = sanitized(mpi, "gcc", "-fsanitize=address", "-DOWN_OPTIONS")
    job = mpi.run(program, "overflow", ranks=1, status=42, env=SANITIZER_SETTINGS)
    assert "heap-buffer-overflow" in job.stderr
    assert job.run.totals("MPI_Barrier")["count"] == 1
