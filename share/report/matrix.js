// Who sends to whom: a square with a row for each sender or origin, and a column for each receiver
// or target.
"use strict";

const MOST_CELLS = 128; // along one side
const FEWEST_CELLS = 4;
const MATRIX_MARGIN = 56;
const FLOWS = {
    "Two-sided": { Bytes: "message_bytes", Count: "messages" },
    "One-sided": { Bytes: "transfer_bytes", Count: "transfers" },
};

class Matrix extends Chart {
    // One `from` or `to` of a pair stands for `block` ranks, and is the first of them.
    constructor(pairs, ranks, block) {
        super("Who sends to whom. Plus and minus zoom, the arrow keys move from pair to pair, and 0 shows all.");
        Object.assign(this, { pairs, ranks, block, measure: "Bytes", cursor: [0, 0] });
        const total = (key) => sum(pairs.map((pair) => pair[key]));
        const flows = Object.keys(FLOWS).filter((flow) => total(FLOWS[flow].Count));
        this.flow = heaviest(flows, (flow) => total(FLOWS[flow].Bytes)) ?? "Two-sided";
        if (!total(FLOWS[this.flow].Bytes))
            this.measure = "Count";
        this.keys = {
            0: () => this.show(0, 0, ranks), Escape: () => {},
            ArrowLeft: () => this.moveCursor(-1, 0), ArrowRight: () => this.moveCursor(1, 0),
            ArrowUp: () => this.moveCursor(0, -1), ArrowDown: () => this.moveCursor(0, 1),
        };
        this.scale = element("div.legend");
        this.binned = note();
        const set = (key) => (name) => {
            this[key] = name;
            this.draw();
        };
        const zoom = (factor) => () => this.zoomAt(factor, ...Array(2).fill((MATRIX_MARGIN + this.canvas.clientWidth) / 2));
        this.element = element("div.matrix",
            element("div.tools", choice("Kind of traffic", Object.keys(FLOWS), set("flow"), this.flow),
                choice("Measure", ["Bytes", "Count"], set("measure"), this.measure),
                ranks > FEWEST_CELLS * block && group("Zoom", button("+", zoom(0.5), "Zoom in"), button("−", zoom(2), "Zoom out"),
                    button("All", this.keys[0], "Show all"))),
            this.canvas, this.scale, this.binned);
        this.show(0, 0, ranks);
        onAnnounced("rankchosen", (rank) => this.show(rank - 16 * block, rank - 16 * block, 32 * block));
    }

    // Shows about `width` receivers from `left` on, and as many senders from `top` on.
    show(left, top, width) {
        const { ranks, block } = this;
        width = Math.min(Math.max(width, FEWEST_CELLS * block), ranks);
        const size = block * Math.ceil(width / block / MOST_CELLS); // ranks in a cell
        const side = Math.ceil(width / size);
        const corner = (rank) => clamp(Math.round(rank / size), 0, Math.ceil(ranks / size) - side) * size;
        this.view = { left: corner(left), top: corner(top), size, side };
        this.cursor = this.cursor.map((at) => Math.min(at, side - 1));
        this.sums = {};
        this.binned.textContent = size > 1 ? `Binned: each cell sums ${size} by ${size} ranks.` : "";
        this.drawSoon();
    }

    cells(key) {
        const { left, top, size, side } = this.view;
        if (!this.sums[key]) {
            this.sums[key] = new Float64Array(side ** 2);
            for (const pair of this.pairs) {
                const [row, column] = [Math.floor((pair.from - top) / size), Math.floor((pair.to - left) / size)];
                if (row >= 0 && row < side && column >= 0 && column < side)
                    this.sums[key][row * side + column] += pair[key];
            }
        }
        return this.sums[key];
    }

    get cellSize() {
        return (this.canvas.clientWidth - MATRIX_MARGIN) / this.view.side;
    }

    draw() {
        const context = freshContext(this.canvas);
        const { side } = this.view;
        const cells = this.cells(FLOWS[this.flow][this.measure]);
        const most = largest(cells);
        const least = cells.reduce((a, b) => (b && b < a ? b : a), most);
        const logarithmic = most > 100 * least;
        const strength = (value) => (logarithmic ? Math.log(value / least) / Math.log(most / least) : value / most);
        const shade = (share) => mix(colour("idle"), colour("accent"), 0.15 + 0.85 * share);
        const format = this.measure === "Bytes" ? asBytes : asCount;
        const size = this.cellSize;
        const gap = size >= 8 ? 1 : 0;
        const edge = (index) => Math.round(MATRIX_MARGIN + index * size);
        context.textAlign = "center";
        cells.forEach((value, index) => {
            const [row, column] = [Math.floor(index / side), index % side];
            const [x, y] = [edge(column), edge(row)];
            const ground = value ? shade(strength(value)) : colour("idle");
            context.fillStyle = rgb(ground);
            context.fillRect(x, y, edge(column + 1) - x - gap, edge(row + 1) - y - gap);
            if (value && size >= 64) {
                context.fillStyle = inkOn(ground);
                context.fillText(format(value), x + size / 2, y + size / 2);
            }
        });
        this.drawAxes(context);
        const ramp = element("span.scale");
        ramp.style.background = `linear-gradient(to right, ${rgb(shade(0))}, ${rgb(shade(1))})`;
        fill(this.scale, isPrinting() && `${this.flow}: `,
            most ? [format(logarithmic ? least : 0), ramp, format(most), logarithmic && " (logarithmic)"] : "None");
    }

    drawAxes(context) {
        const { left, top, size, side } = this.view;
        const middle = MATRIX_MARGIN + this.cellSize * side / 2;
        const [from, to] = this.flow === "One-sided" ? ["origin", "target"] : ["sender", "receiver"];
        const every = roundStep(44 * size / this.cellSize);
        const ticks = (first, draw) => {
            for (let rank = Math.ceil(first / every) * every; rank < Math.min(first + side * size, this.ranks); rank += every) {
                const at = MATRIX_MARGIN + (rank + 0.5 - first) / size * this.cellSize;
                if (at + 4 * String(rank).length < this.canvas.clientWidth)
                    draw(rank, at);
            }
        };
        context.fillStyle = paint("faint");
        context.textAlign = "right";
        ticks(top, (rank, y) => context.fillText(rank, MATRIX_MARGIN - 4, y));
        context.textAlign = "center";
        ticks(left, (rank, x) => context.fillText(rank, x, MATRIX_MARGIN - 10));
        context.fillText(to, middle, 24);
        context.rotate(-Math.PI / 2);
        context.fillText(from, -middle, 6);
    }

    zoomAt(factor, x, y) {
        const { left, top, size, side } = this.view;
        const width = clamp(Math[factor < 1 ? "floor" : "ceil"](side * size * factor), FEWEST_CELLS * this.block, this.ranks);
        const shift = (at) => (at - MATRIX_MARGIN) / this.cellSize / side * (side * size - width);
        this.show(left + shift(x), top + shift(y), width);
    }

    drag({ left, top, size, side }, across, down) {
        this.show(left - across / this.cellSize * size, top - down / this.cellSize * size, side * size);
    }

    // At the edge of the view, the view moves.
    moveCursor(...by) {
        const moved = this.cursor.map((at, i) => at + by[i]);
        this.cursor = moved.map((at) => clamp(at, 0, this.view.side - 1));
        this.drag(this.view, ...moved.map((at, i) => (this.cursor[i] - at) * this.cellSize));
    }

    cursorPoint() {
        return this.cursor.map((at) => MATRIX_MARGIN + (at + 0.5) * this.cellSize);
    }

    choose() {
        return false;
    }

    describe(x, y) {
        const { left, top, size, side } = this.view;
        const [row, column] = [y, x].map((at) => Math.floor((at - MATRIX_MARGIN) / this.cellSize));
        if (Math.min(row, column) < 0 || Math.max(row, column) >= side)
            return null;
        const name = (cell) => groupName(cell, size, this.ranks);
        const value = (key) => this.cells(key)[row * side + column];
        return [element("b", `${capital(name(top / size + row))} to ${name(left / size + column)}`),
            element("div", `${counted(value("messages"), "message")}, ${asBytes(value("message_bytes"))}`),
            element("div", `${counted(value("transfers"), "one-sided transfer")}, ${asBytes(value("transfer_bytes"))}`)];
    }
}
