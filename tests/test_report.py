"""`mpitrace report`: the file, and the page as headless Chromium shows it."""

import os
import re
import resource
import shutil
from pathlib import Path

import pytest

from browser import Browser
from harness import execute
from simulation import MILLISECOND, Simulation

NAMES = ["</script><script>alert(1)</script>", "<img src=x onerror=alert(1)>", "<!--<script>",
         "\"quoted\" 'too' \\ &amp; @DATA@ ${x}", "größe 名前"]
INVALID = os.fsdecode(b"bad\xff\xfebytes")
LONG = "<" * 5000
HOSTILE_SITE = "<img src=x onerror=alert(1)>.c:100"
LIMIT = 5_000_000
CANVAS = "#timeline canvas"


def report_of(run):
    return Path(run.mpi.mpitrace("report", run.path).stdout.rstrip("\n"))


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not shutil.which("chromium"):
        pytest.skip("needs chromium: run scripts/install-packages test")
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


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


def cells(page, section, title):
    """A column of the table that a section shows."""
    index = page.each(f"{section} th").index(title) + 1
    return [text.replace("\N{NO-BREAK SPACE}", " ")
            for text in page.each(f"{section} td:nth-child({index})")]


def view(page):
    """The first moment that the timeline shows, and how much time."""
    return page.value("[timeline.view.from, timeline.view.to - timeline.view.from]")


def tip_at(page, selector, across, down):
    box = page.box(selector)
    page.mouse("Moved", box["x"] + across * box["width"], box["y"] + down * box["height"])
    return page.text("#tip")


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
    assert "Late sender" in spot and "Try: Send earlier" in spot
    assert f"Rank 0 in MPI_Recv at {HOSTILE_SITE} waited for rank 1" in spot
    assert "never freed" in page.text("#findings .alarm")
    assert re.search(r"Load balance\s+\d+%", page.text("#verdict"))


def test_the_verdict_splits_the_time_in_mpi(page, job):
    time = job.run.stats["time_in_mpi"]
    shown = [float(text.rstrip("%")) for text in page.each("#verdict .split b")]
    assert shown == pytest.approx([100 * time[f"{part}_seconds"] / time["base_seconds"]
                                   for part in ("waiting", "not_waiting", "not_judged")], abs=0.51)
    assert re.search(r"late sender [\d.]+%", page.text("#verdict .split"))


def test_names_stay_text(page):
    page.press("#profile", "Regions")
    for section, title in ("#profile", "Region"), ("#windows", "Window"):
        names = cells(page, section, title)
        assert set(NAMES) <= set(names)
        assert any(re.fullmatch("bad.+bytes", name) for name in names)
        assert any(name.startswith(LONG[:60]) for name in names)
    assert page.each("img, script", "it.tagName") == ["SCRIPT", "SCRIPT"]


def test_tables_sort_by_value_in_both_directions(page):
    page.press("#profile", "Sent")
    assert cells(page, "#profile", "Call")[:2] == ["MPI_Send", "MPI_Put"]
    assert cells(page, "#profile", "Sent")[:2] == ["2.93 KiB", "56 B"]
    page.press("#profile thead", "Calls")
    assert cells(page, "#profile", "Calls")[:2] == ["28", "14"]
    page.press("#profile thead", "Calls")
    assert cells(page, "#profile", "Calls")[0] == "1"
    assert page.each("#profile [aria-sort=ascending]") == ["Calls"]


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


def test_a_finding_leads_to_its_exact_call_in_the_timeline(page):
    page.each(".spot", "it.textContent.includes('sender.c:200') && it.lastChild.click()")
    page.press("#timeline", "Go to the longest")
    assert "1 call of MPI_Recv" in page.text(".marks")
    tip = tip_at(page, CANVAS, 0.5, 0.35)
    assert f"MPI_Recv at {HOSTILE_SITE}" in tip and "2.93 KiB · with rank 1" in tip


def test_the_matrix_tells_two_sided_from_one_sided(page):
    assert re.fullmatch(r"Rank 0 to rank 1\s+1 message, 0 B\s+7 one-sided transfers, 56 B",
                        tip_at(page, ".matrix canvas", 0.8, 0.3))
    assert "2.93 KiB" in page.text(".matrix .legend")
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
    assert browser.each("#verdict p")[:2] == [cause["text"] for cause in run.stats["causes"]]


def test_every_table_opens_for_a_run_that_lacks_a_rank(browser, synthesize):
    run = synthesize("mixed", ranks=3, calls=90, counters=True, killed=True)
    for path in (run.path / "raw").glob("rank-1.*"):
        path.unlink()
    browser.open(report_of(run))
    assert "rank 1" in browser.text("#verdict").lower()
    assert "Not in the run" in tip_at(browser, CANVAS, 0.5, 0.55)
    for section, count in ("#traffic", 3), ("#profile", 10), ("#windows", 5):
        tabs = browser.each(f"{section} div:not(.matrix) > .tools button")
        assert len(tabs) == count
        for tab in tabs:
            browser.press(section, tab)
            assert browser.each(f"{section} td")
            assert not re.search(r"NaN|undefined|null|\[object", browser.text("body"))
    assert not browser.troubles


def test_a_long_table_is_cut_and_says_so(browser, synthesize):
    browser.open(report_of(synthesize("objects", calls=10_000)))
    assert "the first 1000 of" in browser.text("#windows")
    browser.press("#windows", "Show all 1,000")
    assert len(browser.each("#windows tbody tr")) == 1000


def test_a_run_of_totals_has_a_profile_and_no_timeline(browser, any_mpi):
    job = any_mpi.run("greeting.c", trace="run", options=["--mode", "summary"])
    browser.open(job.run.path / "report.html")
    assert "MPI_Send" in cells(browser, "#profile", "Call")
    assert "no recorded calls" in browser.text("#timeline")
    assert "No wait stands out" not in browser.text("#verdict")


def test_bins_and_exact_calls_both_add_up_to_the_time_in_mpi(browser, synthesize):
    for calls, words in (3000, "recorded calls are exact"), (300_000, "Binned"):
        run = synthesize("collectives", calls=calls, threads=2)
        browser.open(report_of(run))
        assert words in browser.text("#timeline")
        drawn = browser.value("""sum(recorded.rows.map(row =>
            recorded.shares([row], 0, 1e12)[1] * row.threads * 1e12))""")
        expected = sum(run.totals(name)["seconds"]
                       for name in ("MPI_Allreduce", "MPI_Bcast", "MPI_Barrier"))
        assert drawn / 1e9 == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("ranks, rows", [(4096, 4096), (8196, 2732)])
def test_a_wide_run_stays_under_five_megabytes_and_says_what_is_binned(
        browser, synthesize, ranks, rows):
    path = report_of(synthesize("mixed", ranks=ranks, calls=90))
    assert path.stat().st_size < LIMIT
    browser.open(path)
    assert browser.value("timeline.view.rows") == rows
    assert "Binned" in browser.text("#timeline") and "Binned" in browser.text(".matrix")
    assert ("Each row averages 3 ranks" in browser.text("#timeline")) == (rows < ranks)
    browser.press("#timeline", "Fewer ranks")
    assert browser.value("timeline.view.rows") == rows / 2 and not browser.troubles


def test_a_report_of_a_part_says_so_and_draws_only_that(browser, synthesize):
    run = synthesize("mixed", ranks=3, calls=400, step=10**5)
    run.mpi.mpitrace("report", run.path, "--from", "10ms", "--to", "25ms")
    browser.open(run.path / "report.html")
    assert "only the part of the run from 0.01 s to 0.025 s" in browser.text(".verdict")
    assert browser.value("[recorded.origin, recorded.span]") == [10**7, 15 * 10**6]
    ends = browser.value("recorded.rows[0].lanes[0].calls.map((call) => call.end)")
    assert ends and max(ends) <= 15 * 10**6
    browser.press("#profile", "Over time")
    assert cells(browser, "#profile", "From")[0].startswith("10")
    assert not browser.troubles
