"""`mpitrace report`: the file, and the page as headless Chromium shows it."""

import os
import re
import resource
import shutil

import pytest

from harness import execute
from pages import CANVAS, cells, enter, plain, report_of, shown_table, tip_at
from simulation import MILLISECOND, Simulation

NAMES = ["</script><script>alert(1)</script>", "<img src=x onerror=alert(1)>", "<!--<script>",
         "\"quoted\" 'too' \\ &amp; @DATA@ ${x}", "größe 名前"]
INVALID = os.fsdecode(b"bad\xff\xfebytes")
LONG = "<" * 5000
HOSTILE_SITE = "<img src=x onerror=alert(1)>.c:100"
LIMIT = 5_000_000


@pytest.fixture(scope="module")
def job(any_mpi):
    program = any_mpi.compile("reported.c", flags=[f"-I{any_mpi.prefix}/include"])
    return any_mpi.run(program, *NAMES, INVALID, LONG, trace="run")


@pytest.fixture
def page(browser, job):
    """The report that `mpitrace run` wrote."""
    browser.open(job.run.path / "report.html")
    yield browser
    assert not browser.troubles


@pytest.fixture
def small(synthesize):
    return synthesize("ring", calls=30)


def view(page):
    """The first moment that the timeline shows, and how much time."""
    return page.value("[timeline.view.from, timeline.view.to - timeline.view.from]")


def test_run_writes_the_same_report_as_a_lone_copy_of_the_command(job, tmp_path):
    assert "report.html" in job.stderr
    lone = shutil.copy(job.mpi.command, tmp_path)
    again = tmp_path / "new folder/again.html"
    assert execute([lone, "report", job.run.path, "-o", again]).stdout == f"{again}\n"
    assert again.read_text() == (job.run.path / "report.html").read_text()


def test_a_report_goes_to_a_folder_a_link_or_standard_output(small, tmp_path):
    text = report_of(small).read_text()
    (tmp_path / "target").write_text("old")
    (tmp_path / "link").symlink_to("target")
    for output, written in (tmp_path, "report.html"), (tmp_path / "link", "target"):
        small.mpi.mpitrace("report", small.path, "-o", output)
        assert (tmp_path / written).read_text() == text
    for output in "-", "/dev/stdout":
        assert small.mpi.mpitrace("report", small.path, "-o", output).stdout == text


def test_a_failed_write_leaves_the_earlier_report_and_nothing_else(small):
    path = report_of(small)
    text = path.read_text()
    done = small.mpi.mpitrace("report", small.path, status=1, preexec_fn=lambda: resource.setrlimit(
        resource.RLIMIT_FSIZE, (1000, 1000)))
    assert f"cannot write {path}: File too large" in done.stderr
    assert path.read_text() == text
    assert sorted(os.listdir(small.path)) == ["kept", "raw", "report.html"]


def test_another_file_of_the_default_name_is_left_alone(small):
    (small.path / "report.html").write_text("mine")
    assert "not a report" in small.mpi.mpitrace("report", small.path, status=1).stderr
    assert (small.path / "report.html").read_text() == "mine"


def test_the_page_loads_nothing_and_its_policy_refuses_other_files_and_scripts(page, job):
    assert page.requests == [(job.run.path / "report.html").as_uri()]
    assert page.value("""new Promise(done => {
        addEventListener("securitypolicyviolation", event => done(event.effectiveDirective));
        new Image().src = "beside.png"; })""") == "img-src"
    assert not page.value("""document.body.append(element("script", "self.ran = 1")), self.ran""")
    page.events = []


def test_a_finding_names_both_ranks_both_lines_and_what_to_try(page):
    (spot,) = [text for text in page.each(".spot") if "sender.c:200" in text]
    assert "Late senders" in spot and "Try: send earlier" in spot
    assert f"rank 0 in MPI_Recv at {HOSTILE_SITE} waited for rank 1" in spot
    assert "Misuse: 2 calls returned MPI_ERR_RANK" in page.text("#findings .warnings")
    assert re.search(r"Load balance\s+\d+%", page.text("#verdict"))


def test_names_stay_text(page):
    page.press("#profile", "Regions")
    for section, title in ("#profile", "region"), ("#windows", "window"):
        names = cells(page, section, title)
        assert set(NAMES) <= set(names)
        assert any(re.fullmatch("bad.+bytes", name) for name in names)
        assert any(name.startswith(LONG[:60]) for name in names)
    assert set(NAMES) & set(page.each("#timeline .legend code"))
    assert page.each("img, script", "it.tagName") == ["SCRIPT", "SCRIPT"]


def test_tables_sort_by_value_in_both_directions(page):
    page.press("#profile", "sent")
    assert cells(page, "#profile", "call")[:2] == ["MPI_Send", "MPI_Put"]
    assert cells(page, "#profile", "sent")[:2] == ["2.9 KiB", "56 B"]
    page.press("#profile", "count")
    assert cells(page, "#profile", "count")[:2] == ["28", "14"]
    page.press("#profile", "count")
    assert cells(page, "#profile", "count")[0] == "1"
    assert page.each("#profile [aria-sort=ascending]") == ["count"]


def test_the_call_tree_folds_and_filters(page):
    names = "function, and where it is called"
    page.press("#profile", "Call tree")
    assert f"MPI_Recv at {HOSTILE_SITE}" in cells(page, "#profile", names)
    page.press("#profile", "Calls of main")
    assert not any("MPI_" in name for name in cells(page, "#profile", names))
    enter(page, shown_table("#profile") + " input", "mpi_SEND")
    assert cells(page, "#profile", names) == ["main", "MPI_Send at sender.c:200"]


def test_the_timeline_zooms_and_pans_by_key_wheel_and_drag(page):
    _, span = view(page)
    box = page.box(CANVAS)
    x, y = box["x"] + box["width"] / 2, box["y"] + 40
    whole = page.each(CANVAS, "it.toDataURL()")
    page.each(CANVAS, "it.focus()")
    page.keys("+", "+", "ArrowRight")
    assert view(page) == pytest.approx([0.4 * span, span / 4])
    assert page.each(CANVAS, "it.toDataURL()") != whole and "Rank 0 at" in page.text("#tip")
    page.mouse("Wheel", x, y, deltaX=0, deltaY=-200)
    start, width = view(page)
    assert width == pytest.approx(span / 8)
    page.mouse("Pressed", x, y, button="left", buttons=1, clickCount=1)
    page.mouse("Moved", x - 100, y, button="left", buttons=1)
    page.mouse("Released", x - 100, y, button="left")
    assert view(page)[0] - start == pytest.approx(width * 100 / box["width"], rel=0.1)
    page.keys("0")
    assert page.each(CANVAS, "it.toDataURL()") == whole


def test_a_finding_leads_to_its_wait_from_any_view(page):
    page.each(CANVAS, "it.focus()")
    page.keys(*"+" * 12, *["ArrowRight"] * 3)
    page.each(".spot", "it.textContent.includes('sender.c:200') && it.lastChild.click()")
    tip = tip_at(page, CANVAS, 0.5, 0.5)
    assert f"MPI_Recv at {HOSTILE_SITE} in main" in tip and "2.9 KiB · from rank 1" in tip
    assert "for rank 1 to reach MPI_Send at sender.c:200" in page.text(".chain")


def test_the_matrix_tells_two_sided_from_one_sided(page):
    assert re.fullmatch(r"Rank 0 to rank 1\s+1 message, 0 B\s+7 one-sided transfers, 56 B",
                        tip_at(page, ".matrix canvas", 0.8, 0.3))
    assert "2.9 KiB" in page.text(".matrix .legend")
    page.press(".matrix", "One-sided")
    page.press(".matrix", "Count")
    assert page.text(".matrix .legend").split() == ["0", "7"]


def test_the_page_fits_a_narrow_window_and_follows_the_dark_scheme(page, job):
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.value(background)
    page.open(job.run.path / "report.html", width=360, scheme="dark")
    page.press("#profile", "Regions")
    assert page.value("document.documentElement.scrollWidth") <= 360
    assert page.value(background) != light
    page.press("nav", "Light / dark")
    assert page.value(background) == light


def test_a_killed_run_says_who_waited_for_whom(browser, synthesize):
    run = synthesize("ring", ranks=3, deadlocked=True)
    browser.open(report_of(run))
    status = run.mpi.mpitrace("status", run.path).stdout
    (headline,) = browser.each("#status .alarm h3")
    assert "deadlock" in headline.lower() and headline in status
    assert "in MPI_Recv" in browser.text("#status .fold")
    assert "never returned" in browser.text("#findings")
    assert "Efficiency is not known" in browser.text("#verdict")
    assert "Load balance" not in browser.text("#verdict")


def test_the_page_leads_with_the_causes_in_the_words_of_stats(browser, synthesize, tmp_path):
    job = Simulation(4)
    for _ in range(10):
        for slow, name in (3, "Barrier"), (1, "Allreduce"):
            job.work(slow, slow * 5 * MILLISECOND)
            job.collective(name)
    run = job.run(synthesize, tmp_path)
    browser.open(report_of(run))
    assert [cause["rank"] for cause in run.stats["causes"]] == [3, 1]
    assert [plain(text) for text in browser.each("#verdict p")[:2]] == [
        cause["text"] for cause in run.stats["causes"]]


def test_every_table_opens_for_a_run_that_lacks_a_rank(browser, synthesize):
    run = synthesize("mixed", ranks=3, calls=90, counters=True, killed=True)
    for path in (run.path / "raw").glob("rank-1.*"):
        path.unlink()
    browser.open(report_of(run))
    assert "rank 1" in browser.text("#verdict").lower()
    assert "Not in the run" in tip_at(browser, CANVAS, 0.5, 0.65)
    for section, count in ("#findings", 5), ("#traffic", 3), ("#profile", 10), ("#windows", 5):
        tabs = browser.each(f"{section} .tabs > .tools button")
        assert len(tabs) == count
        for tab in tabs:
            browser.press(section, tab)
            assert browser.each(f"{shown_table(section)} :is(td, p)")
            assert not re.search(r"NaN|undefined|null|\[object", browser.text("body"))
    assert not browser.troubles


def test_a_long_table_is_cut_and_shows_a_page_at_a_time_under_its_headings(browser, synthesize):
    browser.open(report_of(synthesize("objects", calls=10_000)))
    assert "the first 1000 of" in browser.text("#windows")
    browser.press("#windows", "Show more")
    first = cells(browser, "#windows", "window")
    browser.press("#windows", "Next")
    assert "Rows 101 to 200 of 1,000" in browser.text("#windows")
    assert len({*first, *cells(browser, "#windows", "window")}) == 200
    assert browser.each("#windows .scroll", "(it.scrollTop = 900, it.scrollTop)") == [900]
    assert browser.box("#windows .scroll")["y"] == pytest.approx(
        browser.each("#windows th", "it.getBoundingClientRect().y")[0], abs=1)


def test_a_run_of_totals_has_a_profile_and_no_timeline(browser, any_mpi):
    job = any_mpi.run("greeting.c", trace="run", options=["--mode", "summary"])
    browser.open(job.run.path / "report.html")
    assert "MPI_Send" in cells(browser, "#profile", "call")
    assert "no recorded calls" in browser.text("#timeline")
    assert "(totals only)" in browser.text("#about")
    assert "run again with --mode trace" in browser.text("#findings")
    browser.press("#profile", "Efficiency over time")
    assert "Summary mode does not record when" in browser.text("#profile")


def test_bins_and_exact_calls_both_add_up_to_the_time_in_mpi(browser, synthesize):
    for calls, words in (3000, "recorded calls are exact"), (300_000, "Binned"):
        run = synthesize("collectives", calls=calls, threads=2)
        browser.open(report_of(run))
        assert words in browser.text("#timeline")
        drawn = browser.value("""recorded.shares({ first: 0, end: 2 }, new Columns(1, 0, 1e10),
            {})[COLLECTIVE] * sum(recorded.threads) * 1e10""")
        expected = sum(run.totals(name)["seconds"]
                       for name in ("MPI_Allreduce", "MPI_Bcast", "MPI_Barrier"))
        assert drawn / 1e9 == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("ranks, together", [(1024, 1), (16384, 4)])
def test_a_wide_run_stays_under_five_megabytes_and_each_rank_can_be_read(
        browser, synthesize, ranks, together):
    rounds = 100_000 // ranks
    path = report_of(synthesize("ring", ranks=ranks, calls=3 * rounds))
    assert path.stat().st_size < LIMIT
    browser.open(path)
    assert browser.value("[timeline.view.rows, recorded.ranksPerRow]") == [ranks, together]
    assert "Binned" in browser.text("#timeline") and "Binned" in browser.text(".matrix")

    rank = ranks - 23
    enter(browser, "#rank input", f" Rank {rank:,} ")
    figures = plain(browser.text(".figures-of-rank"))
    assert figures.startswith(f"Rank {rank} on node0") and f"sent {8 * rounds} B" in figures
    assert [text.split()[:3] for text in browser.each(".partners tbody tr", "it.innerText")] == [
        [str(sender), str(sender + 1), str(rounds)] for sender in (rank - 1, rank)]
    assert f"Rank {rank} at" in tip_at(browser, CANVAS, 0.5, 0.59)
    assert f"Rank {rank} to rank {rank + 1} {rounds} messages" in tip_at(
        browser, ".matrix canvas", 0.603, 0.575)

    browser.press("#profile", "Ranks")
    enter(browser, shown_table("#profile") + " input", f"{rank}-{rank + 1}")
    assert cells(browser, "#profile", "rank") == [str(rank), str(rank + 1)]
    enter(browser, "#rank input", str(ranks))
    assert f"this run has ranks 0 to {ranks - 1}" in browser.text("#rank")
    assert not browser.troubles


def test_the_matrix_zooms_from_blocks_to_single_ranks(browser, synthesize):
    browser.open(report_of(synthesize("ring", ranks=512, calls=3)))
    assert "Ranks 0-3 to ranks 0-3 3 messages" in tip_at(browser, ".matrix canvas", 0.123, 0.123)
    browser.each(".matrix canvas", "it.focus()")
    browser.keys("+", "+", "+", "ArrowRight")
    assert re.match(r"Rank \d to rank \d\s+1 message", browser.text("#tip"))
    assert "Binned" not in browser.text(".matrix")
    browser.press(".matrix", "Show all")
    assert "each cell sums 4 by 4 ranks" in browser.text(".matrix")


def test_a_report_of_a_part_says_so_and_draws_only_that(browser, synthesize):
    run = synthesize("mixed", ranks=3, calls=400, step=10**5)
    run.mpi.mpitrace("report", run.path, "--from", "10ms", "--to", "25ms")
    browser.open(run.path / "report.html")
    assert "only the part of the run from 0.01 s to 0.025 s" in browser.text(".verdict")
    assert browser.value("[recorded.origin, recorded.span]") == [10**7, 15 * 10**6]
    ends = browser.value("recorded.lanes[0][0].calls.list.map((call) => call.end)")
    assert ends and max(ends) <= 15 * 10**6
    browser.press("#profile", "Efficiency over time")
    assert cells(browser, "#profile", "from")[0] == "0.010000"
    assert not browser.troubles
