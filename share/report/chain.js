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
    const last = (spans, test) => spans.lastBy(before, test)?.end ?? 0;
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

// The longest piece on which a chain's last thread fell behind: a call, without its waiting, or a
// stretch between two. Where calls are binned, no stretch is known but by the call that it came late to.
function slowPiece(data, { waits, since }) {
    const { cause: root } = waits.at(-1);
    const lane = data.lane(root);
    const calls = lane.calls.within(since - 1, root.time + 1);
    const inside = ({ begin, end }) => Math.max(Math.min(end, root.time) - Math.max(begin, since), 0);
    const working = (call) => inside(call) - sum(lane.waits.within(call.begin + 1, call.end - 1).map(inside));
    const pieces = calls.flatMap((call, i) => present([{ before: call.place, time: working(call), isCall: true },
        i && !data.bins && { after: calls[i - 1].place, before: call.place, time: call.begin - calls[i - 1].end }]));
    const longest = heaviest(pieces, (piece) => piece.time);
    const isMost = 2 * longest?.time > root.time - since;
    return isMost || longest?.after ? { ...longest, isMost } : { before: root.place };
}

// In how many of its two ends that piece is the one of a cause of the analysis.
const likeness = ({ after, before, isCall }, cause) =>
    isSameName(before.site, cause.before) + Boolean(isCall ? !cause.after : after && isSameName(after.site, cause.after));

// Waits that lead to a cause: first those that are long, and come a long way. If none that is kept
// leads to the rank that caused most, the cause's other ranks are known by their site.
function waitsBehind(data, cause) {
    const longest = data.waits.toSorted((a, b) => b.time - a.time);
    const isOfSite = (wait) => [wait.place, wait.cause.place].some(({ site }) => isSameName(site, cause.before));
    const tried = new Set([() => true, (wait) => wait.cause.rank === cause.rank, isOfSite].flatMap((test) => longest.filter(test).slice(0, MOST_TRIED)));
    const found = [...tried].map((wait) => {
        const chain = chainFrom(data, wait);
        const last = chain.waits.at(-1);
        const fit = 3 * (last.cause.rank === cause.rank) + Math.max(likeness(slowPiece(data, chain), cause), last.kind === "empty_flush" && isOfSite(last));
        return { wait, fit, weight: chain.waits.length * wait.time };
    });
    const best = Math.max(largest(found.map(({ fit }) => fit)), 1);
    return found.filter(({ fit }) => fit === best).sort((a, b) => b.weight - a.weight).map(({ wait }) => wait);
}

function waitsAt(data, spot, region) {
    const isInRegion = (wait) => Number(data.regionsAt(wait, wait.begin).includes(region));
    return data.waits.filter(({ kind, place }) => kind === spot.kind && place.call === spot.call && isSameName(place.site, spot.site))
        .sort((a, b) => (region ? isInRegion(b) - isInRegion(a) : 0) || b.time - a.time);
}

// What the thread at the end of a chain did instead of coming.
function rootWords(data, chain, causes) {
    const { waits, since, goesOn } = chain;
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
    const piece = slowPiece(data, chain);
    const cause = heaviest(causes.filter((row) => row.rank === root.rank), (row) => likeness(piece, row));
    const ofTime = (share) => `${asPercent(share)} of the ${asNanos(root.time - since)} before that`;
    return [element("b", who), piece.isCall
        ? [" was in ", callAt(piece.before.call, piece.before.site), `, and not known to wait, for ${ofTime(piece.time / (root.time - since))}`]
        : [` was outside MPI for ${ofTime(outside)}`, piece.isMost && [", mostly between ", code(piece.after.site), " and ", code(piece.before.site)]],
        shares[WAITING] >= 0.01 && `; it waited for ${asPercent(shares[WAITING])}`, ". ",
        longest.length > 0 && [longest.map(([name, time], i) => [i ? ", " : "It spent ", `${asNanos(time)} in `, code(name)]), "."],
        cause && note("Over the whole run: ", prose(cause.text))];
}

function chainElement(data, chain, causes, goTo) {
    const step = (wait) => element("li", rankLink(wait.rank, capital(threadName(data, wait))), ` waited ${asNanos(wait.time)} in `,
        placeWords(wait.place), causeWords(data, wait), ". ", button(stretchWords(data, wait), () => goTo(wait)));
    const root = rootWords(data, chain, causes);
    return [element("ol", chain.waits.map(step)), root && element("div.root", root)];
}
