// Draws a view of the timeline. Where a pixel holds many calls, its height is shared among them as
// its time is; where rows are thinner than that needs, it takes the commonest colour.
"use strict";

const AXIS_HEIGHT = 22;
const EFFICIENCY_HEIGHT = 52;
const LEAST_STACKED = 6; // pixels of a row's height
const LEAST_LABELLED = 13;

// From the bottom of a row to its top.
const STACKED = [WAITING, ...HUES.keys()];

// The style sheet's colour for each hue, for waiting, and for the tints of regions.
const VARIABLES = ["hue-0", "hue-1", "hue-2", "hue-7", "hue-4", "hue-5", "hue-6", "polling", "between-polls", "waiting"];
const variableOf = (kind) => VARIABLES[kind] ?? (kind >= FIRST_TINT ? `region-${kind - FIRST_TINT}` : "idle");

class TimelinePainter {
    // `view` has the stretch of time, the first rank and the number of ranks.
    constructor({ canvas, data, view, layers, intervals }) {
        Object.assign(this, { data, view, layers, intervals, context: freshContext(canvas) });
        this.left = Math.ceil(largest([`rank ${data.ranks}`, "efficiency"].map((text) => this.context.measureText(text).width))) + 10;
        this.width = Math.max(canvas.clientWidth - this.left, 1);
        this.top = TimelinePainter.topFor(intervals);
        this.height = Math.max(canvas.clientHeight - this.top, 1);
        this.rowHeight = this.height / view.rows;
        this.gap = this.rowHeight >= 24 ? 6 : this.rowHeight >= LEAST_STACKED ? 1 : 0;
    }

    static topFor(intervals) {
        return AXIS_HEIGHT + (intervals.length ? EFFICIENCY_HEIGHT : 0);
    }

    xOf(time) {
        return this.left + (time - this.view.from) / (this.view.to - this.view.from) * this.width;
    }

    timeAt(x) {
        return this.view.from + (x - this.left) / this.width * (this.view.to - this.view.from);
    }

    yOf(rank) {
        return this.top + (rank - this.view.top) * this.rowHeight;
    }

    rankAt(y) {
        return this.view.top + (y - this.top) / this.rowHeight;
    }

    shows(rank) {
        return rank >= this.view.top && rank < this.view.top + this.view.rows;
    }

    // A rank's threads get a lane each if there is room, unless bins hold a visible part of its calls.
    isSplit(rank) {
        const { data, view } = this;
        return data.threads[rank] > 1 && (this.rowHeight - this.gap) / data.threads[rank] >= 4 &&
            (!data.bins || view.to - view.from < 8 * data.bins.width);
    }

    // The top and the height of what a thread is drawn in.
    laneOf({ rank, thread }) {
        const lanes = this.isSplit(rank) ? this.data.threads[rank] : 1;
        const height = (this.rowHeight - this.gap) / lanes;
        return [this.yOf(rank) + (lanes > 1 ? thread * height : 0), height];
    }

    // The left edge and the width of a span, cut to the plot.
    extentOf(begin, end) {
        const x = Math.max(this.xOf(begin), this.left - 4);
        return [x, Math.min(this.xOf(end), this.left + this.width + 4) - x];
    }

    paint() {
        const { context, view, data } = this;
        this.paintShares();
        this.paintAxes();
        context.beginPath();
        context.rect(this.left, 0, this.width, this.top + this.height);
        context.clip();
        this.paintEfficiency();
        context.beginPath();
        context.rect(this.left, this.top, this.width, this.height);
        context.clip();
        context.textAlign = "left";
        for (let rank = view.top; this.gap && this.shows(rank); rank++) {
            if (data.threads[rank] === 1 || this.isSplit(rank))
                data.lanes[rank].forEach((lane) => this.paintNames(lane));
        }
    }

    // What is drawn as one: a thread, a rank, or as many ranks as a pixel has.
    *bands() {
        const { view, data } = this;
        const together = Math.ceil(1 / (this.rowHeight * pixelRatio()));
        for (let first = view.top; this.shows(first); first += together) {
            const end = Math.min(first + together, view.top + view.rows);
            if (!this.isSplit(first))
                yield { first, end, top: this.yOf(first), bottom: this.yOf(end) - this.gap };
            for (let thread = 0; this.isSplit(first) && thread < data.threads[first]; thread++) {
                const [top, height] = this.laneOf({ rank: first, thread });
                yield { first, end, thread, top, bottom: top + height - (height > 8) };
            }
        }
    }

    paintShares() {
        const { view, data } = this;
        const ratio = pixelRatio();
        const image = new ImageData(Math.ceil(this.width * ratio), Math.ceil(this.height * ratio));
        const columns = new Columns(image.width, view.from, view.to);
        this.colours = Array.from({ length: KINDS }, (_, kind) => colour(variableOf(kind)));
        this.blank = colour("card");
        for (const band of this.bands()) {
            columns.shares.fill(0);
            const shares = data.shares(band, columns, this.layers);
            const [top, bottom] = [band.top, band.bottom].map((y) => Math.round((y - this.top) * ratio));
            for (let x = 0; x < image.width; x++)
                this.paintColumn(image, x, top, bottom, shares, x * KINDS);
        }
        this.context.putImageData(image, Math.round(this.left * ratio), Math.round(this.top * ratio));
    }

    // Time outside MPI has the tint of the region that most of it is in.
    paintColumn({ data: pixels, width }, x, top, bottom, shares, at) {
        const { colours } = this;
        function cover(from, to, base, over, share) {
            for (let pixel = 4 * (from * width + x); pixel < 4 * to * width; pixel += 4 * width) {
                for (let i = 0; i < 3; i++)
                    pixels[pixel + i] = base[i] + (over[i] - base[i]) * share;
                pixels[pixel + 3] = 255;
            }
        }
        let [tint, tinted] = [FIRST_TINT, 0];
        for (let kind = FIRST_TINT; kind < KINDS; kind++) {
            tinted += shares[at + kind];
            tint = shares[at + kind] > shares[at + tint] ? kind : tint;
        }
        const ground = colours[tinted && 2 * tinted >= shares[at + RECORDED] ? tint : RECORDED];
        cover(top, bottom, this.blank, ground, Math.min(shares[at + RECORDED], 1));
        let [total, commonest] = [0, WAITING];
        for (const kind of STACKED) {
            if (!shares[at + kind])
                continue;
            const lower = bottom - Math.round(total * (bottom - top));
            total = Math.min(total + shares[at + kind], 1);
            if (this.gap)
                cover(bottom - Math.round(total * (bottom - top)), lower, ground, colours[kind], 1);
            else if (shares[at + kind] > shares[at + commonest])
                commonest = kind;
        }
        if (!this.gap && total)
            cover(top, bottom, ground, colours[commonest], total);
    }

    // The first of some texts that fits a width, if any does.
    fitting(texts, width) {
        return width > 20 && texts.find((text) => this.context.measureText(text).width + 8 < width);
    }

    label(text, x, y, ink) {
        this.context.fillStyle = ink;
        this.context.fillText(text, x + 5, y);
    }

    // A call that is wide enough gets an edge and a name, and keeps its hue along the top where it waits.
    paintCall(call, lane, top, height) {
        const { context } = this;
        const [x, width] = this.extentOf(call.begin, call.end);
        if (width < 8)
            return;
        const isPolling = call.flags & IS_POLL_RUN;
        const hue = colour(variableOf(isPolling ? POLL : call.place.hue));
        context.fillStyle = rgb(hue);
        context.fillRect(x, top, width, clamp(Math.round(height / (isPolling ? 4 : 8)), 2, isPolling ? 12 : 4));
        context.fillStyle = paint("card");
        context.fillRect(x + width - 0.5, top, 0.5, height);
        const name = call.place.call.replace("MPI_", "");
        const text = this.fitting(present([isPolling && `${name}, ${counted(call.amount, "poll")}`, name]), width);
        if (!text || height < LEAST_LABELLED || call.flags & UNFINISHED)
            return;
        const start = this.timeAt(x + 15);
        const waits = this.layers.waiting && lane.waits.within(start, start).some((wait) => 2 * wait.time > wait.end - wait.begin);
        const ground = waits ? colour("waiting") : 2 * call.polled < call.end - call.begin ? colour(variableOf(BETWEEN_POLLS)) : hue;
        this.label(text, x, top + height / 2, inkOn(ground));
    }

    // A region is named only where calls leave room for that.
    paintRegion({ begin, end, region }, { rank, thread }, y) {
        const [x, width] = this.extentOf(begin, end);
        const name = this.fitting([region.kind.name], width);
        if (!name)
            return;
        const under = new Columns(1, this.timeAt(x + 4), this.timeAt(x + 6 + this.context.measureText(name).width));
        const shares = this.data.shares({ first: rank, end: rank + 1, thread: this.isSplit(rank) ? thread : undefined }, under, {});
        if (sum(shares.subarray(0, WAITING)) < 0.1)
            this.label(name, x, y, paint("ink"));
    }

    paintNames(lane) {
        const { from, to } = this.view;
        const [top, height] = this.laneOf(lane);
        lane.calls.each(from, to, (call) => this.paintCall(call, lane, top, height));
        if (this.layers.regions && height >= LEAST_LABELLED)
            lane.regions.each(from, to, (piece) => this.paintRegion(piece, lane, top + height / 2));
    }

    paintEfficiency() {
        const { context, data } = this;
        const [bottom, height] = [this.top - 8, EFFICIENCY_HEIGHT - 10];
        for (const { from, to, parallel, load_balance: balance } of this.intervals) {
            const [x, width] = this.extentOf(from * 1e9 - data.origin, to * 1e9 - data.origin);
            if (width <= 0)
                continue;
            const bar = (variable, share, thickness = share * height) => {
                context.fillStyle = paint(variable);
                context.fillRect(Math.round(x), bottom - share * height, Math.round(x + width) - Math.round(x), thickness);
            };
            bar("page", 1);
            bar("efficiency", parallel);
            bar("accent", balance, 1.5);
        }
    }

    paintAxes() {
        const { context, view, data } = this;
        const [from, to] = [view.from + data.origin, view.to + data.origin];
        const step = roundStep((to - from) * 100 / this.width);
        context.fillStyle = paint("faint");
        context.textAlign = "left";
        for (let tick = Math.ceil(from / step); tick * step <= to; tick++) {
            const x = Math.round(this.xOf(tick * step - data.origin));
            const label = asMoment(tick * step, step, to);
            context.fillRect(x, 4, 1, AXIS_HEIGHT - 6);
            if (x + 4 + context.measureText(label).width < this.left + this.width)
                context.fillText(label, x + 4, 10);
        }
        const every = roundStep(15 / this.rowHeight);
        context.textAlign = "right";
        if (this.intervals.length)
            context.fillText("efficiency", this.left - 8, AXIS_HEIGHT + EFFICIENCY_HEIGHT / 2 - 3);
        for (let rank = Math.ceil(view.top / every) * every; this.shows(rank); rank += every) {
            const y = Math.min(this.yOf(rank) + (this.rowHeight - this.gap) / 2, this.top + this.height - 6);
            context.fillText(`rank ${rank}`, this.left - 8, y);
        }
    }
}
