// Follows one wait back, through the waits that made its partner late, to a thread that was not waiting.
"use strict";

const LONGEST_CHAIN = 64;
const MOST_TRIED = 200; // waits, in search of one that leads to a cause

const isSameThread = (a, b) => a.rank === b.rank && a.thread === b.thread;

// Names lose their middles at different lengths in the timeline and in the tables.
const isSameName = (a, b) => a === b || (a.includes("…") && a.slice(0, 80) === b?.slice(0, 80));

// When the two threads of a wait were last in step: at a wait of one for the other, at a collective,
// or in the loop's round before. A lock's holder, and a rank outside MPI, count during the wait only.
function lastInStep(data, wait) {
    if (["lock_contention", "wait_for_progress"].includes(wait.kind))
        return wait.begin;
    const before = Math.min(data.callOf(wait)?.begin ?? Infinity, wait.begin - 1);
    const last = (spans, test) => spans.within(-Infinity, before).findLast((span) => span.end <= before && test(span))?.end ?? 0;
    const own = data.lane(wait);
    return Math.max(last(own.calls, ({ place }) => place.hue === COLLECTIVE || place.call === "MPI_Win_fence"),
        last(own.waits, (other) => isSameThread(other.cause, wait.cause) && other.end < wait.begin - wait.time / 100),
        last(data.lane(wait.cause).waits, (other) => isSameThread(other.cause, wait)));
}

// Returns the waits, and the time from which the last one's partner fell behind. A partner's own
// waiting is followed if it had more of that than the waiter, by half of the wait or more.
function chainFrom(data, first) {
    const waits = [first];
    for (;;) {
        const wait = waits.at(-1);
        const since = Math.min(lastInStep(data, wait), wait.cause.time);
        const waitsOf = (point, until) => data.lane(point).waits.within(since, until)
            .filter((other) => other.end > since && other.end <= until && other.kind !== "empty_flush" && !waits.includes(other));
        const [late, own] = [waitsOf(wait.cause, wait.cause.time), waitsOf(wait, wait.begin)];
        const timeOf = (list) => sum(list.map((other) => other.time));
        if (wait.kind === "empty_flush" || !late.length || 2 * (timeOf(late) - timeOf(own)) < wait.time)
            return { waits, since };
        if (waits.length === LONGEST_CHAIN)
            return { waits, since, goesOn: true };
        waits.push(heaviest(late, (other) => other.time));
    }
}

// Waits that lead to a cause of the analysis: first those that are long, and come a long way.
function waitsBehind(data, cause) {
    const longest = [...data.waits].sort((a, b) => b.time - a.time);
    const tried = new Set([...longest.slice(0, MOST_TRIED), ...longest.filter((wait) => wait.cause.rank === cause.rank).slice(0, MOST_TRIED)]);
    const chains = [...tried].map((wait) => chainFrom(data, wait).waits).filter((waits) => waits.at(-1).cause.rank === cause.rank);
    const fits = (waits) => Number(isSameName(waits.at(-1).cause.place.site, cause.before));
    return chains.sort((a, b) => fits(b) - fits(a) || b.length * b[0].time - a.length * a[0].time).map(([wait]) => wait);
}

function waitsAt(data, spot, region) {
    const isInRegion = (wait) => Number(data.regionsAt(wait, wait.begin).includes(region));
    return data.waits.filter(({ kind, place }) => kind === spot.kind && place.call === spot.call && isSameName(place.site, spot.site))
        .sort((a, b) => (region ? isInRegion(b) - isInRegion(a) : 0) || b.time - a.time);
}

// What the thread at the end of a chain did instead of coming.
function rootWords(data, { waits, since, goesOn }, causes) {
    const { cause: root, kind } = waits.at(-1);
    const who = rankLink(root.rank, capital(threadName(data, root)));
    if (goesOn)
        return [who, " had been waiting too. Choose its wait to go further back."];
    if (kind === "empty_flush" || since >= root.time)
        return null;
    const band = { first: root.rank, end: root.rank + 1, thread: data.bins ? undefined : root.thread };
    const shares = data.shares(band, new Columns(1, since, root.time), { waiting: true });
    const outside = Math.max(1 - sum(shares.subarray(0, WAITING + 1)) + shares[BETWEEN_POLLS], 0);
    const regions = new Map();
    data.lane(root).regions.each(since, root.time, ({ begin, end, region: { kind: { name } } }) =>
        regions.set(name, (regions.get(name) ?? 0) + Math.min(end, root.time) - Math.max(begin, since)));
    const longest = [...regions].sort((a, b) => b[1] - a[1]).slice(0, 3).filter(([, time]) => time > (root.time - since) / 20);
    const cause = causes.find((row) => row.rank === root.rank);
    return [element("b", who), ` spent the ${asNanos(root.time - since)} before that ${asPercent(outside)} outside MPI`,
        shares[WAITING] >= 0.01 && ` and ${asPercent(shares[WAITING])} waiting`,
        longest.map(([name, time], i) => [i ? ", " : ": ", `${asNanos(time)} in `, code(name)]), ".",
        cause && note("Over the whole run: ", prose(cause.text))];
}

function chainElement(data, chain, causes, goTo) {
    const step = (wait) => element("li", rankLink(wait.rank, capital(threadName(data, wait))), ` waited ${asNanos(wait.time)} in `,
        placeWords(wait.place), causeWords(data, wait), ". ", button(stretchWords(data, wait), () => goTo(wait)));
    const root = rootWords(data, chain, causes);
    return [element("ol", chain.waits.map(step)), root && element("div.root", root)];
}
