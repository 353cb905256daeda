// Unpacks what src/stats/report/timeline_json.c wrote, and answers what a rank did at a time. Times are
// nanoseconds from the timeline's origin.
"use strict";

// In the order of enum hue.
const HUES = ["Point to point", "Collective", "Put, get, atomic", "Lock, flush",
    "Fence, post/start, window setup", "File I/O", "Other MPI"];
const STATES = ["missing", "running", "finished", "dead"];

class TimelineData {
    constructor(packed, ranks) {
        this.origin = packed.origin;
        this.span = packed.span;
        this.shortest = packed.shortest;
        this.ranksPerRow = packed.ranks_per_row;
        this.places = packed.calls.places.map(([hue, call, site, window]) => ({ hue, call, site, window }));
        this.hues = new Set(this.places.map((place) => place.hue));
        this.callCount = 0;
        this.rows = [];
        for (const input = new Unpacker(packed.rows); input.more;) {
            const [begin, end, threads, flags] = [0, 0, 0, 0].map(() => input.number());
            this.rows.push({
                name: groupName(this.rows.length, this.ranksPerRow, ranks),
                begin, end, threads, state: STATES[flags >> 1], partial: flags & 1, lanes: [],
            });
        }
        for (const input = new Unpacker(packed.calls.packed); input.more;)
            this.unpackLane(input);
        if (packed.bins) {
            this.binWidth = packed.bins.width;
            this.binCount = packed.bins.count;
            const input = new Unpacker(packed.bins.packed);
            this.rows.forEach((row) => this.unpackBins(input, row));
        }
    }

    unpackLane(input) {
        const [rank, thread, index, count] = [0, 0, 0, 0].map(() => input.number());
        const calls = [];
        for (let end = 0; calls.length < count;) {
            const head = input.number();
            const begin = end + input.number();
            end = begin + input.number();
            calls.push({
                place: this.places[head >> 2], polls: head & 2, unfinished: head & 1, begin, end,
                amount: input.number(), peer: input.number() - 1,
            });
        }
        this.rows[Math.floor(rank / this.ranksPerRow)].lanes.push({ rank, thread, index, calls });
        this.callCount += count;
    }

    unpackBins(input, row) {
        const n = HUES.length;
        row.bins = new Uint8Array(this.binCount * n);
        for (let at = 0; at < row.bins.length;) {
            const mask = input.byte();
            if (mask >> n) {
                for (let left = input.number(); left--; at += n)
                    row.bins.copyWithin(at, at - n, at);
                continue;
            }
            for (let hue = 0; hue < n; hue++, at++) {
                if (mask >> hue & 1) {
                    row.bins[at] = input.byte();
                    this.hues.add(hue);
                }
            }
        }
    }

    // Visits a lane's calls that touch a stretch of time.
    eachCall({ calls }, from, to, visit) {
        let low = 0;
        for (let high = calls.length; low < high;) {
            const middle = (low + high) >> 1;
            if (calls[middle].end < from)
                low = middle + 1;
            else
                high = middle;
        }
        for (; low < calls.length && calls[low].begin <= to; low++)
            visit(calls[low]);
    }

    // Calls add(hue, begin, end, share) for what a row did in a stretch of time.
    eachPiece(row, from, to, add) {
        for (const lane of row.lanes)
            this.eachCall(lane, from, to, (c) => add(c.place.hue, c.begin, c.end, 1 / row.threads));
        if (!row.bins)
            return;
        const width = this.binWidth;
        for (let bin = Math.max(0, Math.floor(from / width)); bin < this.binCount && bin * width < to; bin++) {
            for (let hue = 0; hue < HUES.length; hue++) {
                const share = row.bins[bin * HUES.length + hue];
                if (share)
                    add(hue, bin * width, (bin + 1) * width, share / 255);
            }
        }
    }

    // The share of each hue in a stretch of some rows' time.
    shares(rows, from, to) {
        const shares = HUES.map(() => 0);
        for (const row of rows) {
            this.eachPiece(row, from, to, (hue, begin, end, share) => {
                shares[hue] += share * (Math.min(end, to) - Math.max(begin, from)) / (to - from) / rows.length;
            });
        }
        return shares;
    }
}
