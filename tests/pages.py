"""Makes reports, and reads what their pages show in a Browser."""

import json
from pathlib import Path

CANVAS = "#timeline canvas"


def report_of(run, *options):
    return Path(run.mpi.mpitrace("report", run.path, *options).stdout.rstrip("\n"))


def plain(text):
    return " ".join(text.split())


def shown_table(section):
    return f"{section} .panel:not([hidden])"


def cells(page, section, title):
    """A column of the table that a section shows."""
    index = page.each(f"{shown_table(section)} th").index(title) + 1
    return [plain(text) for text in page.each(f"{shown_table(section)} td:nth-child({index})")]


def enter(page, selector, text):
    """Types into a field, and presses Enter."""
    page.each(selector, "(it.focus(), it.select())")
    page.send("Input.insertText", text=text)
    page.keys("Enter")


def tip_at(page, selector, across, down):
    box = page.box(selector)
    page.mouse("Moved", box["x"] + across * box["width"], box["y"] + down * box["height"])
    return plain(page.text("#tip"))


def longest_call(page, rank, name):
    """Its begin and end on the timeline."""
    return page.value(f"""(({{ begin, end }}) => [begin, end])(heaviest(
        recorded.lanes[{rank}][0].calls.list.filter(call => call.place.call === {json.dumps(name)}),
        call => call.end - call.begin))""")


def place_of(page, rank, time, down):
    """On the timeline's canvas; `down` is a part of the row's height."""
    return page.value(f"""[timeline.painter.xOf({time}),
        timeline.painter.middleOf({{ rank: {rank}, thread: 0 }}, {down})]""")


def point_at(page, rank, time):
    """Moves the mouse there, and returns where it is in the window."""
    box = page.box(CANVAS)
    x, y = place_of(page, rank, time, 0.5)
    page.mouse("Moved", box["x"] + x, box["y"] + y)
    return box["x"] + x, box["y"] + y


def tip_of(page, rank, time):
    point_at(page, rank, time)
    return plain(page.text("#tip"))


def colours_at(page, x, y):
    """The variables of the style sheet that have the colour of a pixel of the timeline."""
    return page.value(f"""(copy => {{
        copy.drawImage(timeline.canvas, -Math.floor({x}), -Math.floor({y}));
        const pixel = String(copy.getImageData(0, 0, 1, 1).data.slice(0, 3));
        return [...colours.keys()].filter(name => String(colour(name)) === pixel);
    }})(element("canvas").getContext("2d"))""")


def colours_of(page, rank, time, down=0.7):
    return colours_at(page, *place_of(page, rank, time, down))
