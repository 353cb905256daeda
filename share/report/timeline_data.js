// Unpacks what src/stats/report/timeline_json.c wrote, and answers what a rank did at a time. Times are
// nanoseconds from the timeline's origin.
"use strict";

// In the order of enum hue.
const HUES = ["Point to point", "Collective", "Put, get, atomic", "Lock, flush",
    "Fence, post/start, window setup", "File I/O", "Other MPI", "Polling", "Between polls"];
const [MESSAGE, COLLECTIVE, , , ACTIVE, , , POLL, BETWEEN_POLLS] = HUES.keys();
const STATES = ["missing", "running", "finished", "dead"];
const [UNFINISHED, IS_POLL_RUN, HAS_PEERS, FETCHES] = [1, 2, 4, 1];

// Beside the hues, time is summed as these kinds.
const TINTS = 7; // the heaviest regions have one each, and all others the last
const WAITING = HUES.length;
const BINNED_WAITING = WAITING + 1;
const BINNED_ROOM = WAITING + 2; // the time in MPI that exact waits leave in those bins
const RECORDED = WAITING + 3;
const FIRST_TINT = WAITING + 4;
const KINDS = FIRST_TINT + TINTS;

// The first index from which a test holds, or `length`.
function firstWhere(length, test) {
    let low = 0;
    for (let high = length; low < high;) {
        const middle = (low + high) >> 1;
        if (test(middle))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

// Things with a begin and an end, which may overlap.
class Spans {
    constructor(list = []) {
        this.list = list;
    }

    index() {
        let reach = -Infinity;
        this.list.sort((a, b) => a.begin - b.begin || b.end - a.end);
        this.reach = this.list.map((span) => (reach = Math.max(reach, span.end)));
    }

    // Visits those that touch a stretch of time.
    each(from, to, visit) {
        if (!this.reach)
            this.index();
        const { list, reach } = this;
        for (let i = firstWhere(list.length, (at) => reach[at] >= from); i < list.length && list[i].begin <= to; i++) {
            if (list[i].end >= from)
                visit(list[i]);
        }
    }

    // The last to begin of those that have ended by a time, and pass a test.
    lastBy(time, test) {
        if (!this.reach)
            this.index();
        const { list } = this;
        let i = firstWhere(list.length, (at) => list[at].begin > time) - 1;
        while (i >= 0 && (list[i].end > time || !test(list[i])))
            i--;
        return list[i];
    }

    within(from, to) {
        const found = [];
        this.each(from, to, (span) => found.push(span));
        return found;
    }
}

// Time spread over equal columns, for each kind. Until it is settled, a column holds its difference
// from the one before, so that a long span is added as quickly as a short one.
class Columns {
    constructor(count, from, to) {
        Object.assign(this, { count, from, to, scale: count / (to - from), shares: new Float64Array((count + 1) * KINDS) });
    }

    step(kind, time, by) {
        const x = Math.max((time - this.from) * this.scale, 0);
        if (x >= this.count)
            return;
        const column = Math.floor(x);
        this.shares[column * KINDS + kind] += by * (column + 1 - x);
        this.shares[(column + 1) * KINDS + kind] += by * (x - column);
    }

    add(kind, begin, end, share) {
        this.step(kind, begin, share);
        this.step(kind, end, -share);
    }

    // A wait is taken out of its call's hue as it is added. This takes the rest out of all hues
    // alike: the binned waits, and those whose calls are drawn as polls or are spread over a bin.
    settle() {
        const shares = this.shares.subarray(0, this.count * KINDS);
        for (let at = KINDS; at < shares.length; at++) {
            const share = shares[at] + shares[at - KINDS];
            shares[at] = Math.abs(share) < 1e-12 ? 0 : share;
        }
        for (let at = 0; at < shares.length; at += KINDS) {
            let left = 0;
            let positive = 0;
            for (let hue = at; hue < at + WAITING; hue++) {
                left += shares[hue];
                positive += shares[hue] = Math.max(shares[hue], 0);
            }
            const binned = Math.max(left, 0) * Math.min(shares[at + BINNED_WAITING] / shares[at + BINNED_ROOM] || 0, 1);
            shares[at + WAITING] += binned;
            for (let hue = at; positive && hue < at + WAITING; hue++)
                shares[hue] *= Math.max(left - binned, 0) / positive;
        }
        return shares;
    }
}

// Cuts nested regions into pieces that each lie in one innermost region.
function flatten(regions) {
    const pieces = [];
    let [open, now] = [null, 0];
    function advance(time) {
        for (; open; open = open.parent) {
            const end = Math.min(open.end, time);
            if (end > now)
                pieces.push({ begin: now, end: now = end, region: open });
            if (open.end > time)
                break;
        }
        now = time;
    }
    regions.index();
    for (const region of regions.list) {
        advance(region.begin);
        region.parent = open;
        open = region;
    }
    advance(Infinity);
    return new Spans(pieces);
}

class TimelineData {
    constructor({ timeline: packed, wait_kinds: waitKinds, analysis: { ranks } }) {
        Object.assign(this, { packed, ranks, origin: packed.origin, span: packed.span, ranksPerRow: packed.ranks_per_row });
        this.hues = new Set();
        this.lanes = Array.from({ length: ranks }, () => []);
        this.rows = [];
        for (const input = new Unpacker(packed.rows); input.more;) {
            const [begin, end, flags] = [input.number(), input.number(), input.number()];
            this.rows.push({ begin, end, state: STATES[flags >> 1], partial: flags & 1 });
        }
        this.threads = new Uint16Array(ranks);
        for (let input = new Unpacker(packed.threads), rank = 0; input.more;) {
            const count = input.number();
            this.threads.fill(Math.max(input.number(), 1), rank, rank += count);
        }
        this.unpackCalls(packed.calls);
        this.waits = [packed.waits, packed.examples].flatMap((layer) => this.unpackWaits(layer, waitKinds));
        this.unpackRegions(packed.regions);
        this.arrows = new Spans([packed.messages, packed.transfers].flatMap((layer) => this.unpackArrows(layer)));
        this.path = new Spans(this.unpack(packed.path, () => {}));
        this.bins = this.unpackBins(packed.bins);
        this.bins?.strips.forEach((strips) => strips.forEach((_, hue) => this.hues.add(hue)));
        this.waitBins = this.withRoom(this.unpackBins(packed.wait_bins));
        // A call that hangs as the records end needs room to be seen.
        this.end = this.span * (this.hung.some((call) => call.begin > 0.96 * this.span) ? 1.05 : 1);
        this.hung.forEach((call) => { call.drawnEnd = this.rowOf(call.rank).state === "finished" ? call.end : this.end; });
    }

    rowOf(rank) {
        return this.rows[Math.floor(rank / this.ranksPerRow)];
    }

    lane({ rank, thread }) {
        return this.lanes[rank][thread] ??= { rank, thread, calls: new Spans(), waits: new Spans(), regions: new Spans() };
    }

    // `readRest` reads what a record has beyond its span.
    unpack(layer, readRest) {
        const spans = [];
        for (const input = new Unpacker(layer.packed); input.more;) {
            const rank = input.number();
            for (let left = input.number(), end = 0; left--;) {
                const head = input.number();
                const begin = end + input.signed();
                end = begin + input.number();
                const span = { rank, thread: head >> 4, flags: head & 15, begin, end };
                readRest(span, input);
                spans.push(span);
            }
        }
        return spans;
    }

    static placesOf(layer) {
        return layer.names.map(([hue, call, site, owner, window]) => ({ hue, call, site, owner, window }));
    }

    unpackCalls(layer) {
        const places = TimelineData.placesOf(layer);
        const calls = this.unpack(layer, (call, input) => {
            call.place = places[input.number()];
            call.amount = input.number();
            if (call.flags & IS_POLL_RUN) {
                call.polled = input.number();
                this.hues.add(POLL).add(BETWEEN_POLLS);
            } else {
                this.hues.add(call.place.hue);
            }
            if (call.flags & HAS_PEERS)
                [call.peer, call.source] = [input.number() - 1, input.number() - 1];
            this.lane(call).calls.list.push(call);
        });
        this.callCount = calls.length;
        this.hung = calls.filter((call) => call.flags & UNFINISHED);
    }

    // The examples of hot spots are in the bins too.
    unpackWaits(layer, kinds) {
        const places = TimelineData.placesOf(layer);
        return this.unpack(layer, (wait, input) => {
            wait.kind = kinds[wait.flags];
            wait.isBinned = layer === this.packed.examples;
            wait.place = places[input.number()];
            const place = places[input.number()];
            wait.time = wait.end - wait.begin - input.number();
            wait.cause = { place, rank: wait.rank + input.signed(), thread: input.number(), time: wait.end + input.signed() };
            this.lane(wait).waits.list.push(wait);
        });
    }

    unpackRegions(layer) {
        const kinds = layer.names.map((name) => ({ name, time: 0 }));
        this.unpack(layer, (region, input) => {
            region.kind = kinds[input.number()];
            this.lane(region).regions.list.push(region);
        });
        for (const lane of this.lanes.flat()) {
            lane.regions = flatten(lane.regions);
            lane.regions.list.forEach(({ begin, end, region }) => { region.kind.time += end - begin; });
        }
        this.regions = kinds.sort((a, b) => b.time - a.time);
        this.regions.forEach((kind, i) => { kind.tint = Math.min(i, TINTS - 1); });
    }

    // A message is kept with its receiver, and a transfer with its origin.
    unpackArrows(layer) {
        return this.unpack(layer, (arrow, input) => {
            const ends = [{ rank: arrow.rank, thread: arrow.thread }, { rank: arrow.rank + input.signed(), thread: input.number() }];
            arrow.isTransfer = layer === this.packed.transfers;
            [arrow.from, arrow.to] = arrow.isTransfer && !(arrow.flags & FETCHES) ? ends : ends.reverse();
        });
    }

    // Each row gets a strip of shares, out of 255, for each kind that it has.
    unpackBins(layer) {
        if (!layer)
            return null;
        const { count, width } = layer;
        const input = new Unpacker(layer.packed);
        const strips = this.rows.map(() => {
            const row = [];
            for (let bin = 0; bin < count;) {
                const mask = input.number();
                const repeats = mask >> HUES.length ? input.number() : 0;
                if (repeats)
                    row.forEach((strip) => strip.fill(strip[bin - 1], bin, bin + repeats));
                for (let kind = 0; !repeats && mask >> kind; kind++) {
                    if (mask >> kind & 1)
                        (row[kind] ??= new Uint8Array(count))[bin] = input.byte();
                }
                bin += repeats || 1;
            }
            return row;
        });
        return { count, width, strips };
    }

    // Binned waits are drawn inside the calls of their bin, and not spread over all of it.
    withRoom(bins) {
        bins?.strips.forEach((strips, row) => {
            const first = row * this.ranksPerRow;
            const ranks = { first, end: Math.min(first + this.ranksPerRow, this.ranks) };
            const shares = this.shares(ranks, new Columns(bins.count, 0, bins.count * bins.width), { waiting: true });
            strips[BINNED_ROOM - BINNED_WAITING] = new Float32Array(bins.count).map((_, bin) =>
                255 * sum(shares.subarray(bin * KINDS, bin * KINDS + WAITING)));
        });
        return bins;
    }

    addLane(lane, columns, weight, layers) {
        const { from, to } = columns;
        lane.calls.each(from, to, ({ begin, end, place, polled }) => {
            const share = polled === undefined ? 1 : polled / Math.max(end - begin, 1);
            columns.add(polled === undefined ? place.hue : POLL, begin, end, weight * share);
            if (share < 1)
                columns.add(BETWEEN_POLLS, begin, end, weight * (1 - share));
        });
        if (layers.waiting) {
            lane.waits.each(from, to, ({ begin, end, time, place, isBinned }) => {
                const share = isBinned ? 0 : weight * time / Math.max(end - begin, 1);
                columns.add(WAITING, begin, end, share);
                columns.add(place.hue, begin, end, -share);
            });
        }
        if (layers.regions)
            lane.regions.each(from, to, ({ begin, end, region }) => columns.add(FIRST_TINT + region.kind.tint, begin, end, weight));
    }

    static addBins({ count, width, strips }, row, columns, weight, firstKind) {
        const end = Math.min(count, Math.ceil(columns.to / width));
        strips[row].forEach((strip, kind) => {
            for (let bin = Math.max(0, Math.floor(columns.from / width)); bin < end; bin++) {
                if (strip[bin])
                    columns.add(firstKind + kind, bin * width, (bin + 1) * width, weight * strip[bin] / 255);
            }
        });
    }

    // Fills the columns with the mean of the ranks from `first` up to `end`, or with one `thread` of
    // one rank. Bins do not tell threads apart, and so are left out of that.
    shares({ first, end, thread }, columns, layers) {
        for (let rank = first; rank < end; rank++) {
            this.lanes[rank].forEach((lane) => {
                if (thread === undefined || thread === lane.thread)
                    this.addLane(lane, columns, thread === undefined ? 1 / (end - first) / this.threads[rank] : 1, layers);
            });
        }
        const size = this.ranksPerRow;
        for (let row = Math.floor(first / size); row * size < end; row++) {
            const weight = (Math.min(end, (row + 1) * size) - Math.max(first, row * size)) / (end - first);
            columns.add(RECORDED, this.rows[row].begin, this.rows[row].end, weight);
            if (this.bins && thread === undefined)
                TimelineData.addBins(this.bins, row, columns, weight, 0);
            if (this.waitBins && layers.waiting)
                TimelineData.addBins(this.waitBins, row, columns, weight, BINNED_WAITING);
        }
        return columns.settle();
    }

    // The regions that a thread was in, from the outermost.
    regionsAt(point, time) {
        const names = [];
        for (let region = this.lane(point).regions.within(time, time).at(-1)?.region; region; region = region.parent)
            names.unshift(region.kind.name);
        return names;
    }

    // The call that a wait is a part of, if that is kept.
    callOf(wait) {
        return this.lane(wait).calls.within(wait.begin, wait.end).find((call) => call.end > wait.begin);
    }
}
