// Says what is under a point of the timeline.
"use strict";

const MOST_IN_A_TIP = 3;

const kindName = (kind) => kind.replaceAll("_", " ");
const placeWords = ({ call, site, owner }) => [callAt(call, site), owner && [" in ", code(owner)]];
const threadName = (data, { rank, thread }) => `rank ${rank}${data.threads[rank] > 1 ? `, thread ${thread}` : ""}`;

// What follows "waited 5 ms".
function causeWords(data, { kind, cause }) {
    if (kind === "empty_flush")
        return " in a flush that was not needed";
    return [` for ${threadName(data, cause)}`, kind === "wait_for_progress" ? " to return to MPI, in " : " to reach ",
        callAt(cause.place.call, cause.place.site)];
}

function stretchWords(data, { begin, end }) {
    const moment = (time) => asMoment(data.origin + time, Math.max(end - begin, 1) / 100, data.origin + end);
    return `${moment(begin)} to ${moment(end)}`;
}

const waitLine = (data, wait) => element("div", swatch("waiting"), `Waited ${asNanos(wait.time)}`, causeWords(data, wait),
    element("span.note", ` (${kindName(wait.kind)})`));

function callLines(data, call) {
    const { place, amount, peer, source, flags } = call;
    const role = place.hue === COLLECTIVE ? "root:" : place.hue === MESSAGE ? "to" : "target:";
    const facts = [flags & IS_POLL_RUN ? `${counted(amount, "failed poll")}, ${asNanos(call.polled)} inside them` : amount && asBytes(amount),
        peer >= 0 && `${role} rank ${peer}`, source >= 0 && `from rank ${source}`, place.window && `window ${place.window}`];
    const waits = data.lane(call).waits.within(call.begin, call.end).filter((wait) => wait.begin < call.end && wait.end > call.begin);
    return [element("div", swatch(variableOf(flags & IS_POLL_RUN ? POLL : place.hue)), placeWords(place)),
        element("div", flags & UNFINISHED
            ? [`From ${asMoment(data.origin + call.begin, data.span / 1e5)}; `, element("b", "never returned")]
            : `${asNanos(call.end - call.begin)}, from ${stretchWords(data, call)}`),
        present(facts).length > 0 && element("div", present(facts).join(" · ")),
        waits.sort((a, b) => b.time - a.time).slice(0, MOST_IN_A_TIP).map((wait) => waitLine(data, wait))];
}

function shareLines(data, rank, time, pixel) {
    const width = Math.max(pixel, data.bins?.width ?? 0);
    const from = Math.floor(time / width) * width;
    const shares = data.shares({ first: rank, end: rank + 1 }, new Columns(1, from, from + width), { waiting: true });
    const inside = sum(shares.subarray(0, WAITING + 1));
    const outside = data.rowOf(rank).partial ? "Outside MPI, or not recorded" : "Outside MPI";
    const line = (variable, name, share) => share >= 0.002 && element("div", swatch(variable), `${asPercent(Math.min(share, 1))} ${name}`);
    return inside < 0.002 ? element("div", outside) : [note(`Over ${asNanos(width)}:`),
        STACKED.map((kind) => line(variableOf(kind), HUES[kind] ?? "Waiting", shares[kind])), line("idle", outside, 1 - inside)];
}

function intervalLines({ data, intervals }, time) {
    const row = intervals.find(({ from, to }) => from * 1e9 <= data.origin + time && data.origin + time < to * 1e9);
    const line = (name, share) => share !== null && element("div", `${name} ${FORMATS.share(share)}`);
    return row && [element("b", `From ${row.from} s to ${row.to} s`), line("Parallel efficiency", row.parallel),
        line("Load balance", row.load_balance), line("Communication efficiency", row.communication)];
}

// The threads that are drawn at a height.
function lanesAt(painter, y) {
    const rank = Math.floor(painter.rankAt(y));
    return present(painter.shows(rank) ? painter.data.lanes[rank] : []).filter((lane) => {
        const [top, height] = painter.laneOf(lane);
        return !painter.isSplit(rank) || (y >= top && y < top + height);
    });
}

function timelineTip(painter, x, y) {
    const { data, view } = painter;
    const [rank, time, pixel] = [Math.floor(painter.rankAt(y)), painter.timeAt(x), (view.to - view.from) / painter.width];
    if (x < painter.left || y < AXIS_HEIGHT)
        return null;
    if (y < painter.top)
        return intervalLines(painter, time);
    if (!painter.shows(rank))
        return null;
    const row = data.rowOf(rank);
    const lanes = lanesAt(painter, y);
    const title = element("b", `Rank ${rank} at ${asMoment(data.origin + time, pixel)}`);
    const lines = lanes.map((lane) => {
        const hung = data.hung.filter((call) => data.lane(call) === lane && call.begin <= time && time <= call.drawnEnd + 4 * pixel);
        const calls = hung.length ? hung : lane.calls.within(time, time);
        const found = calls.length ? calls.map((call) => callLines(data, call))
            : lane.waits.within(time, time).map((wait) => [element("div", placeWords(wait.place)), waitLine(data, wait)]);
        return found.length > 0 && [data.threads[rank] > 1 && note(`thread ${lane.thread}`), found.slice(0, MOST_IN_A_TIP)];
    }).filter((found) => found).slice(0, MOST_IN_A_TIP);
    if (!lines.length && (time < row.begin || time > row.end))
        return [title, element("div", row.state === "missing" ? "Not in the run" : "No record here")];
    const regions = lanes.map((lane) => data.regionsAt(lane, time)).find((names) => names.length);
    return [title, lines.length ? lines : shareLines(data, rank, time, pixel),
        regions && element("div", "In region ", code(regions.join(" › "))),
        data.path.within(time, time).some((segment) => segment.rank === rank) && element("div", "On the critical path"),
        lanes.some((lane) => lane.waits.within(time, time).length) && note("Click to follow the wait to its cause.")];
}
