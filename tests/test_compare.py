"""`mpitrace compare`: before and after, scaling series, the limit for CI, and the page."""

import json
import re
import shutil

import pytest

from simulation import MILLISECOND, Simulation

STEPS = 10
SIZES = 2, 4, 16
REGION = "<b>solve</b> & 'été'"
# The time of a step on a rank, in milliseconds, of programs that divide 160 among their ranks.
FLAWS = {
    None: lambda rank, ranks: 160 / ranks,
    "load_balance": lambda rank, ranks: 160 / ranks + (10 if rank == 0 else 0),
    "computation_scalability": lambda rank, ranks: 160 / ranks + 10,
    "serialization": lambda rank, ranks: 160 / ranks,
    "transfer": lambda rank, ranks: 160 / ranks,
}


def near(value):
    return pytest.approx(value, rel=2e-3, abs=2e-4)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It holds all runs, under the names that the tests use."""
    return tmp_path_factory.mktemp("compare")


@pytest.fixture(scope="module")
def compare(any_mpi, folder):
    return lambda *words, **options: any_mpi.mpitrace("compare", *words, cwd=folder, **options)


@pytest.fixture(scope="module")
def figures(compare):
    return lambda *words: json.loads(compare(*words, "--json").stdout)


@pytest.fixture(scope="module")
def play(synthesize, folder):
    """Writes a run of steps that each end in a sum, and returns its name."""
    def write(name, ranks, work, latency=0, turn=0, killed=False):
        if not (folder / name).exists():
            program = Simulation(ranks, latency=1000 + int(latency * MILLISECOND))
            for _ in range(STEPS):
                for rank in program.ranks:
                    program.work(rank, (work(rank, ranks) - turn) * MILLISECOND)
                for rank in program.ranks if turn else []:
                    program.work(rank, turn * MILLISECOND)
                    program.collective("Barrier")
                program.collective("Allreduce")
            program.run(synthesize, folder, killed).path.rename(folder / name)
        return name
    return write


@pytest.fixture(scope="module")
def pair(play):
    """Rank 0 of 4 has 40 ms more a step, which all ranks then share: 0.6 s, and 0.3 s."""
    return (play("slow", 4, lambda rank, _: 60 if rank == 0 else 20),
            play("fixed", 4, lambda *_: 30))


@pytest.fixture(scope="module")
def series(play):
    def write(flaw):
        return [play(f"{flaw}-{ranks}", ranks, FLAWS[flaw], latency=ranks * (flaw == "transfer"),
                     turn=flaw == "serialization") for ranks in SIZES]
    return write


@pytest.fixture(scope="module")
def jobs(any_mpi, folder):
    """Real ones. Each has the longest of its ranks' times in all, and in the region."""
    def run(name, *flags, **env):
        program = any_mpi.compile("improved.c", flags=[f"-I{any_mpi.prefix}/include", *flags])
        job = any_mpi.run(program, REGION, env=env)
        job.run.path.rename(folder / name)
        return [max(map(float, times)) for times in zip(*map(str.split, job.stdout.splitlines()))]
    return {"before": run("before"), "after": run("after", "-DIMPROVED"),
            "totals": run("totals", "-DIMPROVED", MPITRACE_MODE="summary")}


def words(done):
    return " ".join(done.stdout.split())


def test_two_runs_have_their_change_in_time_and_efficiency(figures, pair):
    found = figures(*pair)
    slow, fixed = found["runs"]
    assert (found["schema"], found["scaling"], found["warnings"]) == (1, None, [])
    assert (found["change"], fixed["speedup"]) == (near(-0.5), near(2))
    for key, values in {"run_seconds": (0.6, 0.3), "useful_seconds": (0.3, 0.3),
                        "waiting_seconds": (0.3, 0), "load_balance": (0.5, 1),
                        "parallel": (0.5, 1), "computation_scalability": (1, 1)}.items():
        assert (slow[key], fixed[key]) == near(values), key
    for table in "causes", "waits", "sites":
        assert found[table][0]["mean_seconds"] == near([0.3, 0])
        assert found[table][0]["change_seconds"] == near(-0.3)
    assert [site["call"] for site in found["sites"]] == ["MPI_Allreduce", "MPI_Win_allocate"]


def test_the_text_names_the_cause_that_went_and_what_was_predicted(compare, pair):
    done = compare(*pair)
    text = words(done)
    assert text.startswith("fixed takes 0.3000 s, 50.0% less than the 0.6000 s of slow: a speed-up "
                           "of 2.00. On a mean rank, waiting fell by 0.3000 s.")
    assert re.search(r"caused by rank 0 .* predicted for it was 0.4000 s; with that work shared by "
                     r"all ranks, 0.3000 s", text)
    assert "Load balance 50.0% 100.0% +50.0" in text
    assert not re.search(r" $|\x1b", done.stdout, re.M) and done.stderr == ""
    assert "100.0% more than" in words(compare(*reversed(pair)))
    assert "about the same" in words(compare("slow", "slow"))


def test_figures_are_those_of_stats(figures, jobs, any_mpi, folder):
    stats = json.loads(
        any_mpi.mpitrace("stats", folder / "before", "--json", "--by", "site").stdout)
    found = figures("before", "after")
    for key in "parallel", "load_balance", "communication", "serialization", "transfer":
        assert found["runs"][0][key] == stats["efficiency"][key]
    for table, rows in {"causes": stats["causes"], "functions": stats["functions"], "sites": [
            site for site in stats["sites"] if site["call"] not in ("MPI_Init", "MPI_Finalize")
    ]}.items():
        assert 2 * sum(row["mean_seconds"][0] for row in found[table]) == pytest.approx(
            sum(row["seconds"] for row in rows))
        changes = [abs(row["change_seconds"]) for row in found[table]]
        assert changes == sorted(changes, reverse=True)


def test_sites_and_causes_are_matched_though_every_line_has_moved(figures, jobs):
    found = figures("before", "after")
    sites = {(site["call"], site["function"]): site for site in found["sites"]}
    assert set(sites) - {("MPI_Comm_rank", "main"), ("MPI_Comm_size", "main")} == {
        ("MPI_Allreduce", "residual"), ("MPI_Barrier", "exchange")}
    assert all(min(site["mean_seconds"]) > 0 for site in sites.values())
    assert re.fullmatch(r"MPI_Barrier in exchange at improved.c:5\d\d, and 1 like it",
                        sites["MPI_Barrier", "exchange"]["text"])
    (cause,) = [cause for cause in found["causes"]
                if (cause["after_function"], cause["before_function"]) == ("exchange", "residual")]
    assert (cause["after_call"], cause["before_call"], cause["region"]) == (
        "MPI_Barrier", "MPI_Allreduce", REGION)
    assert cause["mean_seconds"][0] > 0


def test_functions_are_compared_by_their_samples(figures, jobs):
    found = figures("before", "after")
    if found["functions"] is None:
        pytest.skip("the kernel refused to sample")
    assert found["functions"][0]["name"] == "chemistry"
    assert not found["functions"][0]["within_sampling_error"]
    assert all(row["within_sampling_error"] for row in figures("after", "after")["functions"])
    assert found["functions"][0]["mean_seconds"] == pytest.approx([0.225, 0.05], abs=0.06)


def test_a_region_is_compared_alone_on_request(figures, jobs, compare, pair):
    whole, part = figures("before", "after"), figures("before", "after", "--region", REGION.upper())
    for place, (name, work) in enumerate({"before": 0.4, "after": 0.05}.items()):
        outside, inside = (found["runs"][place]["run_seconds"] for found in (whole, part))
        assert outside > 0.99 * jobs[name][0] and 0.99 * work < inside < 1.01 * jobs[name][1]
    assert [row["name"] for row in whole["regions"]] == [REGION]
    assert whole["part"] is None and REGION in part["part"] and REGION in part["verdict"][0]
    refusal = compare("before", "slow", "--region", REGION, status=2)
    assert refusal.stdout == "" and "slow: --region: the run has no regions" in refusal.stderr


def test_a_pack_compares_like_its_folder(figures, jobs, any_mpi, folder):
    any_mpi.mpitrace("pack", "after", "-o", "after.tar.zst", cwd=folder)
    packed, plain = figures("before", "after.tar.zst"), figures("before", "after")
    assert packed["runs"][1] == plain["runs"][1] | {"path": "after.tar.zst"}
    assert all(packed[key] == plain[key] for key in ("causes", "sites", "functions", "regions"))


@pytest.mark.parametrize("flaw, step, phrase", [
    (None, lambda ranks: 160 / ranks, "It scales: "),
    ("load_balance", lambda ranks: 160 / ranks + 10, "stops scaling is load balance.* rank 0 "),
    ("computation_scalability", lambda ranks: 160 / ranks + 10, "stops scaling is computation"),
    ("serialization", lambda ranks: 160 / ranks + ranks - 1, "stops scaling is serialisation"),
    ("transfer", lambda ranks: 160 / ranks + ranks, "stops scaling is transfer.* MPI_Allreduce")],
    ids=lambda value: value if value in FLAWS else "")
def test_a_series_names_what_stops_scaling(figures, series, flaw, step, phrase):
    found = figures(*sorted(series(flaw)))  # as a shell would: 16, 2, 4
    assert (found["scaling"], found["limit"]) == ("strong", flaw)
    assert re.search(phrase, " ".join(found["verdict"]))
    for run, ranks in zip(found["runs"], SIZES, strict=True):
        work = [sum(FLAWS[flaw](rank, size) for rank in range(size)) for size in (2, ranks)]
        assert (run["ranks"], run["ideal_speedup"]) == (ranks, ranks / 2)
        assert run["speedup"] == near(step(2) / step(ranks))
        assert run["computation_scalability"] == near(work[0] / work[1])
        assert run["global"] == near(work[0] / ranks / step(ranks))
        assert run["global"] == near(run["load_balance"] * run["serialization"] * run["transfer"]
                                     * run["computation_scalability"])


def test_the_losses_of_the_sites_are_held_against_perfect_scaling(figures, series, compare):
    site = figures(*series("transfer"))["sites"][0]
    assert site["mean_seconds"] == near([0.02, 0.04, 0.16])
    assert site["change_seconds"] == near(0.16 - 0.02 / 8)
    text = words(compare(*series("transfer")))
    assert "2 ranks 4 ranks 16 ranks lost" in text and "under 80% from 16 ranks on" in text


def test_a_loss_in_computing_is_put_in_a_region_without_its_time_in_mpi(figures, synthesize):
    found = figures(*(synthesize("mixed", calls=90, gap=gap, step=step).path
                      for gap, step in [(1000, 1000), (100_000, 20_000)]))
    before, after = (run["useful_seconds"] for run in found["runs"])
    loss = re.search(r"loss in computing, (\S+) s a rank, is in the region round",
                     found["verdict"][-1])
    assert (after - before) / 2 < float(loss[1]) < after - before


def test_weak_scaling_keeps_the_work_of_a_rank(figures, play, series):
    runs = [play(f"weak-{ranks}", ranks, lambda _, ranks: 48 + ranks) for ranks in SIZES]
    found = figures(*runs, "--weak")
    assert (found["scaling"], found["limit"]) == ("weak", "computation_scalability")
    assert [run["global"] for run in found["runs"]] == near([1, 50 / 52, 50 / 64])
    assert "weak scaling efficiency of 78%" in found["verdict"][0]
    assert "--weak" not in " ".join(found["verdict"] + figures(*series(None))["verdict"])
    assert "add --weak" in figures(*runs)["verdict"][-1]
    assert "leave out --weak" in figures(*series(None), "--weak")["verdict"][-1]


@pytest.mark.parametrize("runs, limit, status", [
    ("fixed slow", "10%", 3), ("fixed slow", " 99.5 % ", 3), ("fixed slow", "101", 0),
    ("slow fixed", "0%", 0), ("slow slow", "0", 0), ("fixed slow fixed", "10%", 3),
    ("slow killed", "10%", 1), ("killed slow", "10%", 1), ("fixed killed", "10%", 3)])
def test_the_limit_fails_a_run_that_is_slower_or_proves_nothing(compare, pair, play, runs, limit,
                                                                status):
    play("killed", 4, lambda *_: 40, killed=True)
    done = compare(*runs.split(), "--fail-above", limit, "--json", status=status)
    assert len(json.loads(done.stdout)["runs"]) == len(runs.split())
    assert ("slower than fixed" in done.stderr) == (status == 3)
    assert ("cannot judge killed" in done.stderr) == (status == 1)


def test_a_run_that_is_incomplete_or_of_another_program_is_said_to_be(compare, pair, play, jobs):
    text = words(compare("slow", play("killed", 4, lambda *_: 40, killed=True)))
    assert "Warning: killed is incomplete: ranks 0-3" in text
    assert text.startswith("The run times cannot be compared, since killed did not finish.")
    assert "is of another program than after: " in words(compare("after", "slow"))
    assert "another program" not in words(compare("before", "after"))


def test_what_a_run_did_not_record_is_not_taken_for_a_gain(compare, figures, jobs):
    found = figures("before", "totals")
    assert [found[key] for key in ("causes", "waits", "regions")] == [None] * 3
    assert found["runs"][1]["waiting_seconds"] is None and found["sites"]
    assert "Waiting by cause is not compared, since totals " in words(compare("before", "totals"))
    assert figures("before", "totals", "after")["regions"][0]["mean_seconds"][1] is None


@pytest.mark.parametrize("arguments, status, message", [
    ("slow", 2, "two or more runs"), ("slow absent", 1, "absent"),
    ("slow fixed --fail-above ten", 2, "such as 10%"), ("slow fixed --fail-above=-5%", 2, "10%"),
    ("slow fixed --top 0", 2, "number of rows"), ("--html slow fixed", 2, "name of a file"),
    ("slow fixed --json -o -", 2, "both print"), ("slow fixed -o script/x", 1, "cannot write")])
def test_a_mistake_is_named(compare, pair, arguments, status, message):
    assert message in compare(*arguments.split(), status=status).stderr


def test_the_page_says_what_the_text_does_and_keeps_names_as_text(compare, jobs, folder, browser):
    shutil.copytree(folder / "after", folder / "<i>a&b")
    text = words(compare("before", "<i>a&b", "--html", "pages/change.html", "--top", "3"))
    page = folder / "pages/change.html"
    assert compare("before", "<i>a&b", "-o", "-", "--top", "3").stdout == page.read_text()
    browser.open(page)
    assert browser.requests == [page.as_uri()] and browser.each("b, i, script") == []
    assert browser.text("h1") == "<i>a&b against before"
    assert browser.each("#regions td.name") == [REGION]
    lines = browser.each(".sentence, tbody tr", "it.innerText")
    assert len(lines) > 15 and [line for line in lines if " ".join(line.split()) not in text] == []
    assert set(re.findall(r"var\((--[\w-]+)\)", page.read_text())) <= set(
        re.findall(r"(--[\w-]+):", page.read_text()))


def test_the_plots_are_to_scale(compare, pair, series, folder, browser):
    compare(*pair, "-o", "pair.html")
    browser.open(folder / "pair.html", width=400)
    assert browser.value("document.documentElement.scrollWidth") <= 400
    slow, fixed = browser.each("rect.computing", "it.getBBox().width")
    assert [fixed, browser.each("rect.waiting", "it.getBBox().width")[0]] == near([slow, slow])

    compare(*series("transfer"), "-o", "series.html")
    browser.open(folder / "series.html")
    top, bottom = browser.each("#efficiency line.grid", "it.y1.baseVal.value")[::-5]
    assert [(bottom - y) / (bottom - top) for y in browser.each(
        "#efficiency .moving circle", "it.cy.baseVal.value")] == near([80 / 82, 40 / 44, 10 / 26])
    assert browser.each("#time .ideal title") == ["ideal: 1", "ideal: 2", "ideal: 8"]
