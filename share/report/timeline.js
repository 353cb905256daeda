// The timeline's controls: zooming, panning, its layers, and the chosen waits.
"use strict";

const TALLEST_ROW = 56;
const TALLEST_PLOT = 448;
const FEWEST_ROWS = 16;

class Timeline extends Chart {
    constructor(data, sheets) {
        super("Timeline. Plus and minus zoom, the arrow keys move, Enter follows a wait, and 0 shows all.");
        this.data = data;
        this.causes = sheets.causes.rows;
        this.intervals = sheets.intervals.rows.filter((row) => row.parallel !== null);
        this.view = { from: 0, to: data.end, top: 0, rows: data.ranks };
        this.layers = { waiting: true, regions: true, path: true, arrows: true };
        this.chosen = { marked: null, chain: null, rank: null };
        this.cursor = 0; // the rank that the keyboard is on
        this.keys = {
            0: () => this.reset(), Escape: () => this.follow([]),
            ArrowLeft: () => this.pan(-0.1), ArrowRight: () => this.pan(0.1),
            ArrowUp: () => this.moveCursor(-1), ArrowDown: () => this.moveCursor(1),
        };
        this.canvas.style.height = `${TimelinePainter.topFor(this.intervals) + Math.min(data.ranks * TALLEST_ROW, TALLEST_PLOT)}px`;
        this.range = element("span.note.range");
        this.hint = element("span");
        this.chain = withAttributes(element("div.chain"), { hidden: "", "aria-live": "polite" });
        this.element = element("div.card", this.tools(), this.canvas, this.chain, this.legend(), this.notes());
        onAnnounced("rankchosen", (rank) => this.showRank(rank));
    }

    tools() {
        const { data } = this;
        const layer = (name, key) => toggle(name, (isOn) => {
            this.layers[key] = isOn;
            this.drawSoon();
        });
        return element("div.tools",
            group("Time", element("span.note", "Time"),
                button("+", () => this.zoom(0.5), "Zoom in"), button("−", () => this.zoom(2), "Zoom out"),
                button("←", () => this.pan(-0.25), "Earlier"), button("→", () => this.pan(0.25), "Later")),
            data.ranks > FEWEST_ROWS && group("Ranks", element("span.note", "Ranks"),
                button("+", () => this.zoomRows(0.5), "Fewer ranks"), button("−", () => this.zoomRows(2), "More ranks"),
                button("↑", () => this.panRows(-0.5), "Lower ranks"), button("↓", () => this.panRows(0.5), "Higher ranks")),
            button("Show all", () => this.reset()), this.range,
            element("span.layers", group("Layers", data.waits.length > 0 && layer("Waiting", "waiting"),
                data.regions.length > 0 && layer("Regions", "regions"), data.path.list.length > 0 && layer("Critical path", "path"),
                data.arrows.list.length > 0 && layer("Messages", "arrows"))));
    }

    legend() {
        const { hues, rows, regions, waits, waitBins, hung, path, arrows } = this.data;
        const item = (variable, text) => element("span", swatch(variable), text);
        const line = (style, text) => element("span", element(`span.stroke.${style}`), text);
        return element("div.legend",
            (waits.length > 0 || waitBins) && item("waiting", "Waiting"),
            HUES.map((name, hue) => hues.has(hue) && item(variableOf(hue), name)),
            hung.length > 0 && element("span", element("span.swatch.hatched"), "Never returned"),
            item("idle", rows.some((row) => row.partial) ? "Outside MPI, or not recorded" : "Outside MPI"),
            regions.slice(0, TINTS).map(({ name, tint }) =>
                item(`region-${tint}`, tint === TINTS - 1 && regions.length > TINTS ? "Other regions" : code(name))),
            path.list.length > 0 && line("path", "Critical path"),
            arrows.list.some((arrow) => !arrow.isTransfer) && line("message", "Message"),
            arrows.list.some((arrow) => arrow.isTransfer) && line("transfer", "Transfer"),
            this.intervals.length > 0 && [item("efficiency", "Parallel efficiency"), line("balance", "Load balance")],
            rows.some((row) => row.state === "dead") && item("ink", "Last record of a dead rank"));
    }

    notes() {
        const { bins, waitBins, packed, callCount, ranksPerRow, threads } = this.data;
        const lacking = present([[packed.regions, "regions"], [packed.path, "stays of the critical path"],
            [packed.messages, "messages whose calls are"], [packed.transfers, "transfers whose calls are"]]
            .map(([layer, what]) => layer.least > 0 && `${what} under ${asNanos(layer.least)}`));
        return note(
            bins
                ? `Binned: calls under ${asNanos(packed.calls.least)} are spread over bins of ${asNanos(bins.width)}. ` +
                  (callCount ? `The other ${asCount(callCount)} are exact. ` : "")
                : `All ${counted(callCount, "recorded call")} are exact. `,
            waitBins && `Waits under ${asNanos(packed.waits.least)} are spread over the calls in bins of ${asNanos(waitBins.width)}. `,
            ranksPerRow > 1 && `A bin is the mean of ${ranksPerRow} ranks. `,
            bins && threads.some((count) => count > 1) && "A row is the mean of its rank's threads, until you zoom in. ",
            lacking.length > 0 && `Not drawn: ${lacking.join("; ")}. `,
            element("span.screen", this.hint, "Drag to pan, double-click to zoom, and click a wait to follow it."));
    }

    draw() {
        this.painter = new MarkPainter(this);
        this.painter.paint();
        this.painter.paintMarks(this.chosen);
        this.hint.textContent = this.painter.arrowsAreHidden ? "Messages and transfers appear as you zoom in. " : "";
    }

    show(change) {
        const { data } = this;
        const view = Object.assign(this.view, change);
        const width = Math.min(view.to - view.from, data.end);
        view.from = clamp(view.from, 0, Math.min(data.end - 0.97 * width, 2 * (data.end - width))); // the end gets a margin
        view.to = view.from + width;
        view.top = clamp(Math.round(view.top), 0, data.ranks - view.rows);
        this.cursor = clamp(this.cursor, view.top, view.top + view.rows - 1);
        this.range.textContent = width < data.end ? `${asNanos(width)} from ${asMoment(data.origin + view.from, width / 100)}` : "";
        this.drawSoon();
    }

    reset() {
        this.show({ from: 0, to: this.data.end, top: 0, rows: this.data.ranks });
    }

    zoom(factor, at = (this.view.from + this.view.to) / 2) {
        const { view, data } = this;
        const width = Math.min(Math.max((view.to - view.from) * factor, 100), data.end);
        const from = at - (at - view.from) * width / (view.to - view.from);
        this.show({ from, to: from + width });
    }

    zoomRows(factor, at = this.view.top + this.view.rows / 2) {
        const { view, data } = this;
        const rows = Math.min(Math.max(Math.round(view.rows * factor), FEWEST_ROWS), data.ranks);
        this.show({ rows, top: at - (at - view.top) * rows / view.rows });
    }

    zoomAt(factor, x, y, isShifted) {
        if (isShifted)
            this.zoomRows(factor, this.painter.rankAt(y));
        else
            this.zoom(factor, this.painter.timeAt(x));
    }

    pan(share) {
        this.drag(this.view, -share * this.painter.width, 0);
    }

    panRows(share) {
        this.show({ top: this.view.top + share * this.view.rows });
    }

    drag({ from, to, top }, across, down) {
        const by = across / this.painter.width * (to - from);
        this.show({ from: from - by, to: to - by, top: top - down / this.painter.rowHeight });
    }

    moveCursor(by) {
        const { top, rows } = this.view;
        this.cursor = clamp(this.cursor + by, 0, this.data.ranks - 1);
        this.show({ top: clamp(top, this.cursor - rows + 1, this.cursor) });
    }

    cursorPoint() {
        const { painter } = this;
        return [painter.left + painter.width / 2, painter.middleOf({ rank: this.cursor, thread: 0 })];
    }

    describe(x, y) {
        return timelineTip(this.painter, x, y);
    }

    choose(x, y) {
        const { painter } = this;
        const rank = Math.floor(painter.rankAt(y));
        if (x < painter.left && painter.shows(rank)) {
            rankLink(rank).click();
            return true;
        }
        const near = (pixels) => lanesAt(painter, y).flatMap((lane) => lane.waits.within(painter.timeAt(x - pixels), painter.timeAt(x + pixels)));
        const wait = near(0)[0] ?? heaviest(near(2), (it) => it.time);
        if (wait)
            this.follow([wait]);
        return Boolean(wait);
    }

    // Shows a stretch of time with a margin, and some ranks with their neighbours.
    goTo(begin, end, ranks) {
        const [low, high] = [Math.min(...ranks), Math.max(...ranks)];
        const rows = Math.min(Math.max(Math.ceil((high - low + 1) * 1.2), FEWEST_ROWS), this.data.ranks);
        const margin = Math.max((end - begin) / 4, 50);
        [this.cursor] = ranks;
        this.show({ from: begin - margin, to: end + margin, rows, top: (low + high + 1 - rows) / 2 });
    }

    showRank(rank) {
        const rows = Math.min(FEWEST_ROWS, this.data.ranks);
        this.chosen.rank = this.cursor = rank;
        this.show({ rows, top: rank - rows / 2 });
    }

    // Goes to one of some waits, and shows the chain back to its cause. With a title, all are marked.
    follow(waits, title, index = 0) {
        const { data } = this;
        const chain = waits.length ? chainFrom(data, waits[index]) : null;
        Object.assign(this.chosen, { chain, marked: title && waits });
        this.chain.hidden = !chain;
        hideTip();
        this.drawSoon();
        if (!chain)
            return;
        const turn = (text, by) => waits.length > 1 && button(text, () => {
            this.follow(waits, title, (index + by + waits.length) % waits.length);
            [...this.chain.querySelectorAll("button")].find((it) => it.textContent === text).focus();
        });
        fill(this.chain, element("div.heading", element("h3", title ?? "The way back to the cause"),
            waits.length > 1 && element("span.note", swatch("mark"), `wait ${asCount(index + 1)} of the ${asCount(waits.length)} marked`),
            group("Chosen wait", turn("Previous", -1), turn("Next", 1), button("Close", () => this.follow([])))),
        chainElement(data, chain, this.causes, (wait) => this.goTo(wait.begin, wait.end, [wait.rank])));
        const [begin, { end }] = [Math.min(...chain.waits.map((wait) => wait.begin)), waits[index]];
        this.goTo(clamp(chain.since, begin - 3 * (end - begin), begin), end, chain.waits.flatMap((wait) => [wait.rank, wait.cause.rank]));
    }
}
