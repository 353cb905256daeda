"""Investigating in the report: its timeline, its agreement with `stats`, source lines and paper."""

import json
import os
import re
import shutil

import pytest

from firefox import Firefox
from harness import PROGRAMS, execute
from pages import (CANVAS, colours_at, colours_of, longest_call, place_of, plain, point_at,
                   report_of, tip_at, tip_of)
from simulation import MICROSECOND, MILLISECOND, Simulation


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return tmp_path_factory.mktemp("source") / "investigated.c"


@pytest.fixture(scope="module")
def run(any_mpi, source):
    shutil.copy(PROGRAMS / source.name, source)
    program = any_mpi.compile(source, flags=[f"-I{any_mpi.prefix}/include"])
    return any_mpi.run(program, ranks=3, trace="run").run


@pytest.fixture
def page(browser, run):
    browser.open(run.path / "report.html")
    yield browser
    assert not browser.troubles


@pytest.fixture(scope="module")
def relayed(synthesize, tmp_path_factory):
    """In each round of 40 ms, rank 3 works 30 ms longer, and a message goes from it down to 0."""
    job = Simulation(4)
    for _ in range(5):
        for rank in job.ranks:
            job.work(rank, (40 if rank == 3 else 10) * MILLISECOND)
        for rank in 3, 2, 1:
            job.late_sender(rank, rank - 1)
        job.collective("Barrier")
    return job.run(synthesize, tmp_path_factory.mktemp("relayed"))


def middle_of(page, rank, name):
    return sum(longest_call(page, rank, name)) / 2


def steps(page):
    """Who waited for whom, along the chain."""
    return [tuple(map(int, re.findall(r"[Rr]ank (\d+)", text))) for text in page.each(".chain li")]


def is_in_view(page, rank, time):
    x, y = place_of(page, rank, time, 0.5)
    return page.value(f"""(({{ left, top, width, height }}) =>
        {x} > left && {x} < left + width && {y} > top && {y} < top + height)(timeline.painter)""")


def test_a_tooltip_names_the_function_and_the_rank_that_was_waited_for(page):
    tip = tip_of(page, 2, middle_of(page, 2, "MPI_Sendrecv"))
    assert re.search(r"MPI_Sendrecv at investigated.c:\d+ in exchange", tip)
    assert "to rank 0 · from rank 1" in tip and "for rank 1 to reach MPI_Sendrecv" in tip
    tip = tip_of(page, 0, middle_of(page, 0, "MPI_Wait"))
    assert " in relay" in tip and "from rank 2" in tip and "for rank 2 to reach MPI_Send" in tip


def test_a_tooltip_gives_the_start_and_the_end_of_its_call(browser, relayed):
    browser.open(report_of(relayed))
    for time in 15, 35:
        tip = tip_of(browser, 2, time * MILLISECOND)
        assert "30.0 ms, from 10.0 ms to 40.0 ms" in tip and "Waited 30.0 ms for rank 3" in tip


def test_waiting_regions_and_the_critical_path_are_drawn_and_can_be_turned_off(page):
    time = middle_of(page, 2, "MPI_Sendrecv")
    tints = page.value("Object.fromEntries(recorded.regions.map(it => [it.name, it.tint]))")
    assert "waiting" in colours_of(page, 2, time)
    assert f"region-{tints['work']}" in colours_of(page, 1, time)
    assert "In region step › work On the critical path" in tip_of(page, 1, time)
    assert "ink" in colours_of(page, 1, time, 0.85) and "ink" not in colours_of(page, 2, time, 0.85)
    for layer in "Waiting", "Regions", "Critical path":
        page.press("#timeline", layer)
    assert "hue-0" in colours_of(page, 2, time) and "idle" in colours_of(page, 1, time, 0.85)


def test_polling_is_drawn_as_polling(page):
    time = middle_of(page, 1, "MPI_Iprobe")
    assert re.search(r"MPI_Iprobe .* \d+ failed polls", tip_of(page, 1, time))
    assert "polling" in colours_of(page, 1, time, 0.1)
    page.press("#timeline", "Waiting")
    assert {"polling", "between-polls"} & set(colours_of(page, 1, time))


def test_efficiency_is_drawn_over_time(browser, relayed):
    browser.open(report_of(relayed))
    for time, share, high in (5, "100.0%", "efficiency"), (25, "25.0%", "page"):
        x, _ = place_of(browser, 0, time * MILLISECOND + MILLISECOND, 0)
        assert high in colours_at(browser, x, 35) and "efficiency" in colours_at(browser, x, 62)
        box = browser.box(CANVAS)
        assert f"Parallel efficiency {share}" in tip_at(browser, CANVAS, x / box["width"], 0.15)


def test_a_click_on_a_wait_shows_the_chain_back_to_its_cause(browser, relayed):
    browser.open(report_of(relayed))
    x, y = point_at(browser, 0, 105 * MILLISECOND)
    for kind in "Pressed", "Released":
        browser.mouse(kind, x, y, button="left", clickCount=1)
    assert steps(browser) == [(0, 1), (1, 2), (2, 3)]
    assert "Rank 3 was outside MPI for 100% of the 40.0 ms before that" in browser.text(".root")
    assert re.search(r"mostly between \S+ and \S+\.\s+Over the whole run: Rank 3 caused",
                     browser.text(".root"))
    assert is_in_view(browser, 3, 81 * MILLISECOND) and not is_in_view(browser, 3, 60 * MILLISECOND)
    browser.keys("Escape")
    assert browser.each(".chain", "it.hidden") == [True]
    browser.press("#verdict", "Show in timeline")
    assert steps(browser) == [(0, 1), (1, 2), (2, 3)]


def test_a_chain_ends_at_a_rank_that_waited_no_more_than_the_others(browser, synthesize, tmp_path):
    job = Simulation(3)
    job.work(2, 50 * MILLISECOND)
    job.late_sender(2, 1)
    job.late_sender(2, 0)
    job.work(1, 20 * MILLISECOND)
    job.late_sender(1, 0)
    browser.open(report_of(job.run(synthesize, tmp_path)))
    browser.value(f"timeline.follow([recorded.lanes[0][0].waits.within({60 * MILLISECOND}, "
                  "Infinity)[0]])")
    assert steps(browser) == [(0, 1)]


def test_a_chain_can_end_in_a_slow_call(browser, synthesize, tmp_path):
    job = Simulation(3)
    job.latency, usual = 30 * MILLISECOND, job.latency
    job.call(1, "Send", 2)
    job.latency = usual
    job.call(2, "Recv", 1)
    job.late_sender(1, 0)
    browser.open(report_of(job.run(synthesize, tmp_path)))
    browser.press("#verdict", "Show in timeline")
    assert re.match(r"Rank 1 was in MPI_Send at .* for 100% of the 30.0 ms", browser.text(".root"))


def test_a_hot_spot_of_waits_too_short_to_keep_still_leads_to_one(browser, synthesize, tmp_path):
    """There are too many longer ones of another kind. All are drawn, in bins."""
    job = Simulation(2)
    for _ in range(33_000):
        job.work(1, 200 * MICROSECOND)
        job.late_sender(1, 0)
    for _ in range(2000):
        job.work(0, 50 * MICROSECOND)
        job.collective("Barrier")
    browser.open(report_of(job.run(synthesize, tmp_path)))
    assert "Waits under" in browser.text("#timeline")
    drawn = browser.value("""2 * recorded.span * sum(recorded.shares({ first: 0, end: 2 },
        new Columns(500, 0, recorded.span), { waiting: true }).filter(
            (_, i) => i % KINDS === WAITING)) / 500""")
    assert drawn == pytest.approx(job.waited, rel=0.02)
    browser.each(".spot", "it.textContent.includes('MPI_Barrier') && it.lastChild.click()")
    assert steps(browser)[0] == (1, 0) and "MPI_Barrier" in browser.text(".chain li")
    time = browser.value("timeline.chosen.chain.waits[0].begin") + 25 * MICROSECOND
    assert is_in_view(browser, 1, time)
    assert "Waited 50.0 µs for rank 0 to reach MPI_Barrier" in tip_of(browser, 1, time)


def test_messages_and_transfers_appear_on_zooming_in(browser, synthesize):
    browser.open(report_of(synthesize("mixed", ranks=3, calls=4500)))
    assert "appear as you zoom in" in browser.text("#timeline")
    kinds = browser.value("""recorded.arrows.list.map(
        it => `${it.isTransfer} ${(it.to.rank - it.from.rank + 3) % 3}`)""")
    assert {"false 1", "true 1", "true 2"} <= set(kinds) and "false 2" not in kinds
    browser.each(CANVAS, "it.focus()")
    browser.keys(*"+" * 6)
    assert "appear as you zoom in" not in browser.text("#timeline")
    drawn = browser.each(CANVAS, "it.toDataURL()")
    browser.press("#timeline", "Messages")
    assert browser.each(CANVAS, "it.toDataURL()") != drawn


def test_a_hung_call_is_seen_though_nothing_was_recorded_after_it(browser, synthesize):
    browser.open(report_of(synthesize("ring", ranks=3, deadlocked=True)))
    time = browser.value("1.03 * recorded.span")
    for rank in range(3):
        assert {"hung", "waiting"} & set(colours_of(browser, rank, time, 0.2))
        assert re.search(r"MPI_Recv .* never returned from rank \d", tip_of(browser, rank, time))


def test_the_page_says_all_that_stats_says(page, run):
    """Every sentence, every note, and every cell of every table."""
    said = run.mpi.mpitrace("stats", run.path, "--all", "--top", "1000")
    verdict, *tables = re.split(r"\n\n(?=Calls\n)", said.stdout)
    page.value("dispatchEvent(new Event('beforeprint'))")
    shown = plain(page.text("body")).lower()
    assert "paused" in said.stdout + said.stderr and "'unended'" in said.stderr
    for line in verdict.splitlines() + said.stderr.replace("mpitrace: ", "").splitlines():
        assert plain(line).lower() in shown
    panels = dict(page.each(".panel", "[it.firstChild.textContent, it.innerText]"))
    for title, _, *lines in map(str.splitlines, tables[0].split("\n\n")):
        rows = [sorted(row.split()) for row in panels[title].splitlines()]
        for line in lines if title != "Call tree" else []:
            assert sorted(line.split()) in rows or plain(line) in plain(panels[title])
    assert "123456789" in panels["Values"].split() and "1.25e-07" in panels["Values"].split()


def test_halves_are_rounded_as_c_rounds_them(page):
    values = [count / 16 for count in range(200)] + [0.15, 2.675, 1e15 + 0.5]
    for digits in range(4):
        assert page.value(f"{json.dumps(values)}.map(value => fixed(value, {digits}))") == [
            f"{value:.{digits}f}" for value in values]


def test_source_lines_are_there_only_if_asked_for_and_unchanged(browser, run, source, tmp_path):
    assert "MPI_STATUS_IGNORE" not in (run.path / "report.html").read_text()
    browser.open(report_of(run, "--source", "-o", tmp_path))
    lines = source.read_text().splitlines()
    marked = [text.split(maxsplit=1) for text in browser.each(".source mark")]
    assert all(lines[int(number) - 1].strip() == text.strip() for number, text in marked)
    assert any(text.startswith("MPI_Wait(") for _, text in marked)
    for change, reason in (os.utime, "has changed since the run"), (os.unlink, "is not at hand"):
        change(source)
        browser.open(report_of(run, "--source", "-o", tmp_path))
        assert not browser.each(".source") and f"its file {reason}" in browser.text("#findings")


def check_paper(pdf, folder):
    """It is light, and has every table with its last column."""
    (folder / "page.pdf").write_bytes(pdf)
    text = plain(execute(["pdftotext", "-layout", folder / "page.pdf", "-"]).stdout)
    for words in ("Critical path by rank", "Call tree", "123456789", "Message sizes",
                  "Heaviest partners"):
        assert words in text
    assert re.search(r"Regions, as marked .*? work 2( [\d.%]+){12} ", text)
    execute(["pdftoppm", "-gray", "-r", "20", folder / "page.pdf", folder / "sheet"])
    for sheet in folder.glob("sheet*.pgm"):
        pixels = sheet.read_bytes()
        assert sum(grey < 64 for grey in pixels) < 0.005 * len(pixels)


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs poppler-utils")
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_page_prints_whole_on_a4_and_is_then_as_before(browser, run, scheme, tmp_path):
    browser.open(run.path / "report.html", scheme=scheme)
    state = f"[document.body.innerText, document.querySelector('{CANVAS}').toDataURL()]"
    before = browser.value(state)
    check_paper(browser.pdf(), tmp_path)
    browser.box(CANVAS)
    assert browser.value(state) == before
    browser.value("dispatchEvent(new Event('beforeprint'))")
    assert not any(browser.each(".scroll", "it.scrollWidth > it.clientWidth"))
    assert browser.value("document.body.scrollWidth") <= 186 / 25.4 * 96


@pytest.mark.skipif(not shutil.which("firefox-esr") or not shutil.which("pdftotext"),
                    reason="needs firefox-esr and poppler-utils")
def test_firefox_shows_and_prints_the_same(page, run, tmp_path):
    script = """(() => {
        [...document.querySelectorAll("#findings button, .tabs button, nav button")].forEach(
            it => it.click());
        return document.querySelector("main").textContent.replace(/Messages and .*? in. /, "");
    })()"""
    with Firefox(tmp_path) as firefox:
        firefox.open(run.path / "report.html")
        assert firefox.value(script) == page.value(script)
        assert firefox.value(f"""(canvas => new Set(new Uint32Array(canvas.getContext("2d")
            .getImageData(0, 0, canvas.width, canvas.height).data.buffer)).size)(
            document.querySelector("{CANVAS}"))""") > 10
        check_paper(firefox.pdf(), tmp_path)
