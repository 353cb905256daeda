// The timeline's controls: zooming, panning, tooltips, and the marks of a finding.
"use strict";

const TALLEST_ROW = 64;
const TALLEST_PLOT = 512;
const FEWEST_ROWS = 16;

class Timeline {
    constructor(data) {
        this.data = data;
        const rows = data.rows.length;
        this.view = { from: 0, to: data.span, top: 0, rows, marked: null };
        this.cursor = 0; // the row that the keyboard is on
        this.canvas = chart("Timeline. Plus and minus zoom, the arrow keys move, and 0 shows all.", () => this.draw());
        this.canvas.style.height = `${AXIS_HEIGHT + Math.min(rows * TALLEST_ROW, TALLEST_PLOT)}px`;
        this.range = element("span.note.range");
        this.marks = element("p.legend.marks");
        this.marks.hidden = true;
        this.listen();
        this.element = element("div.card", this.tools(), this.canvas, this.legend(), this.marks, this.notes());
    }

    tools() {
        return element("div.tools",
            group("Time", element("span.note", "Time"),
                button("+", () => this.zoom(0.5), "Zoom in"), button("−", () => this.zoom(2), "Zoom out"),
                button("←", () => this.pan(-0.25), "Earlier"), button("→", () => this.pan(0.25), "Later")),
            this.data.rows.length > FEWEST_ROWS && group("Ranks", element("span.note", "Ranks"),
                button("+", () => this.zoomRows(0.5), "Fewer ranks"), button("−", () => this.zoomRows(2), "More ranks"),
                button("↑", () => this.panRows(-0.5), "Lower ranks"), button("↓", () => this.panRows(0.5), "Higher ranks")),
            button("Show all", () => this.reset()), this.range);
    }

    legend() {
        const { hues, rows } = this.data;
        const item = (variable, text) => element("span", swatch(variable), text);
        return element("div.legend",
            HUES.map((name, hue) => hues.has(hue) && item(`hue-${hue}`, name)),
            item("idle", rows.some((row) => row.partial) ? "Outside MPI, or not recorded" : "Outside MPI"),
            rows.some((row) => row.state === "dead") && item("ink", "Last record of a dead rank"));
    }

    notes() {
        const { data } = this;
        return note(
            data.binWidth
                ? `Binned: calls under ${asNanos(data.shortest)} are spread over bins of ${asNanos(data.binWidth)}. ` +
                  (data.callCount ? `The other ${asCount(data.callCount)} are exact. ` : "")
                : `All ${counted(data.callCount, "recorded call")} are exact. `,
            data.ranksPerRow > 1 && `Each row averages ${data.ranksPerRow} ranks. `,
            data.ranksPerRow === 1 && data.rows.some((row) => row.threads > 1) && "A row averages its rank's threads, until you zoom in. ",
            "Drag to pan; double-click to zoom.");
    }

    draw() {
        this.painter = new TimelinePainter(this.canvas, this.data, this.view);
        this.painter.paint();
    }

    // However fast the input comes, there is one drawing a frame.
    show(change) {
        const { data } = this;
        const view = Object.assign(this.view, change);
        const width = view.to - view.from;
        view.from = clamp(view.from, 0, data.span - width);
        view.to = view.from + width;
        view.top = clamp(Math.round(view.top), 0, data.rows.length - view.rows);
        this.cursor = clamp(this.cursor, view.top, view.top + view.rows - 1);
        this.range.textContent = width < data.span
            ? `${asNanos(width)} from ${asMoment(data.origin + view.from, width / 100)}` : "";
        cancelAnimationFrame(this.frame);
        this.frame = requestAnimationFrame(() => this.draw());
    }

    reset() {
        this.show({ from: 0, to: this.data.span, top: 0, rows: this.data.rows.length });
    }

    zoom(factor, at = (this.view.from + this.view.to) / 2) {
        const { view, data } = this;
        const least = Math.max(100, Math.min(8 * (data.binWidth ?? 0), 20 * data.shortest));
        const width = Math.min(Math.max((view.to - view.from) * factor, least), data.span);
        const from = at - (at - view.from) * width / (view.to - view.from);
        this.show({ from, to: from + width });
    }

    zoomRows(factor, at = this.view.top + this.view.rows / 2) {
        const { view, data } = this;
        const rows = Math.min(Math.max(Math.round(view.rows * factor), FEWEST_ROWS), data.rows.length);
        this.show({ rows, top: at - (at - view.top) * rows / view.rows });
    }

    pan(share) {
        const { from, to } = this.view;
        this.show({ from: from + share * (to - from), to: to + share * (to - from) });
    }

    panRows(share) {
        this.show({ top: this.view.top + share * this.view.rows });
    }

    moveCursor(by) {
        const { top, rows } = this.view;
        this.cursor = clamp(this.cursor + by, 0, this.data.rows.length - 1);
        this.show({ top: clamp(top, this.cursor - rows + 1, this.cursor) });
    }

    // Marks the calls of one function at one site, or none.
    mark(spot) {
        const { data } = this;
        const marked = spot && new Set(data.places.filter((p) => p.call === spot.call && p.site === spot.site));
        this.show({ marked });
        this.marks.hidden = !spot;
        if (!spot)
            return;
        const calls = data.rows.flatMap((row) => row.lanes).flatMap((lane) => lane.calls)
            .filter((call) => marked.has(call.place));
        const longest = calls.reduce((a, b) => (b.end - b.begin > a.end - a.begin ? b : a), calls[0]);
        this.marks.replaceChildren(...present([
            element("span", swatch("ink"), `Underlined: ${counted(calls.length, "call")} of `, callAt(spot.call, spot.site),
                data.shortest > 0 && `; those under ${asNanos(data.shortest)} are not`),
            longest && button("Go to the longest", () => this.goTo(longest))]));
    }

    goTo(call) {
        const { data } = this;
        const width = Math.min(Math.max(3 * (call.end - call.begin), 100), data.span);
        const from = (call.begin + call.end - width) / 2;
        const rows = Math.min(FEWEST_ROWS, data.rows.length);
        this.cursor = data.rows.findIndex((row) => row.lanes.some((lane) => lane.calls.includes(call)));
        this.show({ from, to: from + width, rows, top: this.cursor - rows / 2 });
    }

    callLines(call) {
        const { place, amount, peer } = call;
        const facts = [asNanos(call.end - call.begin), call.unfinished && "never returned",
            amount && (call.polls ? `${counted(amount, "failed poll")}, drawn together` : asBytes(amount)),
            peer >= 0 && `with rank ${peer}`];
        return [element("div", swatch(`hue-${place.hue}`), callAt(place.call, place.site)),
            element("div", present(facts).join(" · ")),
            place.window && element("div", "window ", code(place.window))];
    }

    // What is under a point: the calls there, and the shares where those do not tell all.
    describe(x, y) {
        const { data, painter, view } = this;
        const index = Math.floor(painter.rowAt(y));
        if (x < painter.left || index < view.top || index >= view.top + view.rows)
            return [];
        const row = data.rows[index];
        const time = painter.timeAt(x);
        const pixel = (view.to - view.from) / painter.width;
        const title = element("b", `${capital(row.name)} at ${asMoment(data.origin + time, pixel)}`);
        if (time < row.begin || time > row.end)
            return [title, element("div", row.state === "missing" ? "Not in the run" : "No record here")];
        const lines = [];
        for (const lane of row.lanes) {
            data.eachCall(lane, time, time, (call) => lines.push([
                row.threads > 1 && note(`rank ${lane.rank}, thread ${lane.thread}`), this.callLines(call)]));
        }
        if (lines.length)
            return [title, lines.slice(0, 4)];
        const width = Math.max(pixel, data.binWidth ?? 0);
        const from = Math.floor(time / width) * width;
        const shares = data.shares([row], from, from + width);
        const line = (variable, name, share) =>
            share >= 0.002 && element("div", swatch(variable), `${asPercent(share)} ${name}`);
        return [title, note(`Over ${asNanos(width)}:`), shares.map((share, hue) => line(`hue-${hue}`, HUES[hue], share)),
            line("idle", row.partial ? "Outside MPI, or not recorded" : "Outside MPI", 1 - sum(shares))];
    }

    onKey(event) {
        const zoom = (factor) => () => this.zoom(factor);
        const action = {
            "+": zoom(0.5), "=": zoom(0.5), "-": zoom(2), "0": () => this.reset(),
            ArrowLeft: () => this.pan(-0.1), ArrowRight: () => this.pan(0.1),
            ArrowUp: () => this.moveCursor(-1), ArrowDown: () => this.moveCursor(1),
        }[event.key];
        if (event.key === "Escape")
            hideTip();
        if (!action || event.ctrlKey || event.metaKey || event.altKey)
            return;
        event.preventDefault();
        action();
        const { painter } = this;
        const [x, y] = [painter.left + painter.width / 2, painter.yOf(this.cursor + 0.5)];
        showTip(this.canvas, x, y, this.describe(x, y));
    }

    // Until the timeline is clicked, the wheel is the page's.
    onWheel(event) {
        if (!event.ctrlKey && document.activeElement !== this.canvas)
            return;
        event.preventDefault();
        const factor = 2 ** clamp((event.deltaY || event.deltaX) / (event.deltaMode ? 6 : 200), -1, 1);
        if (event.shiftKey)
            this.zoomRows(factor, this.painter.rowAt(event.offsetY));
        else if (Math.abs(event.deltaX) > Math.abs(event.deltaY))
            this.pan(event.deltaX / this.painter.width);
        else
            this.zoom(factor, this.painter.timeAt(event.offsetX));
        hideTip();
    }

    onMove(event) {
        const { drag, painter } = this;
        if (!drag || !event.buttons) {
            showTip(this.canvas, event.offsetX, event.offsetY, this.describe(event.offsetX, event.offsetY));
            return;
        }
        const by = (drag.x - event.offsetX) / painter.width * (drag.to - drag.from);
        hideTip();
        this.show({
            from: drag.from + by, to: drag.to + by,
            top: drag.top + (drag.y - event.offsetY) / painter.rowHeight,
        });
    }

    listen() {
        const on = (name, handle) => this.canvas.addEventListener(name, handle, { passive: false });
        on("keydown", (event) => this.onKey(event));
        on("wheel", (event) => this.onWheel(event));
        on("pointermove", (event) => this.onMove(event));
        on("dblclick", (event) => this.zoom(event.shiftKey ? 4 : 0.25, this.painter.timeAt(event.offsetX)));
        on("pointerdown", (event) => {
            this.drag = { ...this.view, x: event.offsetX, y: event.offsetY };
            this.canvas.setPointerCapture(event.pointerId);
        });
        on("lostpointercapture", () => { this.drag = null; });
    }
}
