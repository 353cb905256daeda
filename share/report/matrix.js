// Who sends to whom: a square with a row for each sender or origin, and a column for each receiver
// or target.
"use strict";

const MOST_CELLS = 128; // along one side
const MATRIX_MARGIN = 52;
const FLOWS = {
    "Two-sided": { Bytes: "message_bytes", Count: "messages" },
    "One-sided": { Bytes: "transfer_bytes", Count: "transfers" },
};

const flowColumns = () => [
    countColumn("Messages", "messages"), byteColumn("Bytes sent", "message_bytes"),
    countColumn("Transfers", "transfers"), byteColumn("One-sided bytes", "transfer_bytes")];

class Matrix {
    // One `from` or `to` of a pair stands for `block` ranks, and is the first of them.
    constructor(pairs, ranks, block) {
        Object.assign(this, { pairs, ranks, block, measure: "Bytes", cursor: [0, 0] });
        this.size = block * Math.ceil(ranks / block / MOST_CELLS); // ranks in a cell
        this.side = Math.ceil(ranks / this.size);
        const total = (key) => sum(pairs.map((pair) => pair[key]));
        const flows = Object.keys(FLOWS).filter((flow) => total(FLOWS[flow].Count));
        this.flow = flows.reduce((a, b) => (total(FLOWS[b].Bytes) > total(FLOWS[a].Bytes) ? b : a), flows[0] ?? "Two-sided");
        if (!total(FLOWS[this.flow].Bytes))
            this.measure = "Count";

        this.canvas = chart("Who sends to whom. The arrow keys move from pair to pair.", () => this.draw());
        this.canvas.addEventListener("pointermove", (event) => this.point(event.offsetX, event.offsetY));
        this.canvas.addEventListener("keydown", (event) => this.onKey(event));
        this.scale = element("div.legend");
        const set = (key) => (name) => {
            this[key] = name;
            this.draw();
        };
        this.element = element("div.matrix",
            element("div.tools", choice("Kind of traffic", Object.keys(FLOWS), set("flow"), this.flow),
                choice("Measure", ["Bytes", "Count"], set("measure"), this.measure)),
            this.canvas, this.scale,
            this.size > 1 && note(`Binned: each cell sums ${this.size} by ${this.size} ranks.`));
    }

    cells(key) {
        const cells = new Float64Array(this.side ** 2);
        for (const pair of this.pairs)
            cells[Math.floor(pair.from / this.size) * this.side + Math.floor(pair.to / this.size)] += pair[key];
        return cells;
    }

    get cellSize() {
        return (this.canvas.clientWidth - MATRIX_MARGIN) / this.side;
    }

    draw() {
        const context = freshContext(this.canvas);
        const cells = this.cells(FLOWS[this.flow][this.measure]);
        const most = largest(cells);
        const least = cells.reduce((a, b) => (b && b < a ? b : a), most);
        const logarithmic = most > 100 * least;
        const strength = (value) => (logarithmic ? Math.log(value / least) / Math.log(most / least) : value / most);
        const [idle, full, ink, card] = ["idle", "accent", "ink", "card"].map(colour);
        const shade = (share) => rgb(mix(idle, full, 0.15 + 0.85 * share));
        const format = this.measure === "Bytes" ? asBytes : asCount;
        const size = this.cellSize;
        const gap = size >= 8 ? 1 : 0;
        const edge = (index) => Math.round(MATRIX_MARGIN + index * size);
        context.textAlign = "center";
        cells.forEach((value, index) => {
            const [row, column] = [Math.floor(index / this.side), index % this.side];
            const [x, y] = [edge(column), edge(row)];
            context.fillStyle = value ? shade(strength(value)) : rgb(idle);
            context.fillRect(x, y, edge(column + 1) - x - gap, edge(row + 1) - y - gap);
            if (value && size >= 64) {
                context.fillStyle = rgb(strength(value) > 0.6 ? card : ink);
                context.fillText(format(value), x + size / 2, y + size / 2);
            }
        });
        this.drawAxes(context);
        const ramp = element("span.scale");
        ramp.style.background = `linear-gradient(to right, ${shade(0)}, ${shade(1)})`;
        this.scale.replaceChildren(...present(most
            ? [format(logarithmic ? least : 0), ramp, format(most), logarithmic && " (logarithmic)"]
            : ["None"]));
    }

    drawAxes(context) {
        const size = this.cellSize;
        const middle = MATRIX_MARGIN + size * this.side / 2;
        const every = roundStep(40 / size);
        const [from, to] = this.flow === "One-sided" ? ["origin", "target"] : ["sender", "receiver"];
        context.fillStyle = rgb(colour("faint"));
        for (let cell = 0; cell < this.side && (this.side - cell) * size > 16; cell += every) {
            const at = MATRIX_MARGIN + (cell + 0.5) * size;
            context.textAlign = "center";
            context.fillText(cell * this.size, at, MATRIX_MARGIN - 10);
            context.textAlign = "right";
            context.fillText(cell * this.size, MATRIX_MARGIN - 4, at);
        }
        context.textAlign = "center";
        context.fillText(to, middle, 20);
        context.rotate(-Math.PI / 2);
        context.fillText(from, -middle, 6);
    }

    point(x, y) {
        const [row, column] = [y, x].map((at) => Math.floor((at - MATRIX_MARGIN) / this.cellSize));
        if (Math.min(row, column) < 0 || Math.max(row, column) >= this.side) {
            hideTip();
            return;
        }
        const name = (cell) => groupName(cell, this.size, this.ranks);
        const value = (key) => this.cells(key)[row * this.side + column];
        showTip(this.canvas, x, y, [element("b", `${capital(name(row))} to ${name(column)}`),
            element("div", `${counted(value("messages"), "message")}, ${asBytes(value("message_bytes"))}`),
            element("div", `${counted(value("transfers"), "one-sided transfer")}, ${asBytes(value("transfer_bytes"))}`)]);
    }

    onKey(event) {
        const move = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
        if (event.key === "Escape")
            hideTip();
        if (!move || event.altKey)
            return;
        event.preventDefault();
        this.cursor = this.cursor.map((at, i) => clamp(at + move[i], 0, this.side - 1));
        this.point(...this.cursor.map((at) => MATRIX_MARGIN + (at + 0.5) * this.cellSize));
    }
}

function trafficSection(analysis, pairs) {
    if (!pairs?.length)
        return null;
    const block = analysis.peer_block ?? 1;
    const matrix = new Matrix(pairs, analysis.ranks, block);
    const ranks = (rank) => groupName(Math.floor(rank / block), block, analysis.ranks).replace(/^\S+ /, "");
    const round = (bytes) => asBytes(bytes).replace(/\.0+/, "");
    const range = (low, row) => (row.max_bytes > low ? `${round(low)} to under ${round(row.max_bytes + 1)}` : round(low));
    const heaviest = matrix.flow === "One-sided" ? "One-sided bytes" : "Bytes sent";
    return element("div.card.beside", matrix.element, tabs("Tables of traffic", {
        Sizes: tableOf(analysis, "sizes", [rankColumn("Size", "min_bytes", range), flowColumns()]),
        Pairs: () => table(pairs, [rankColumn("From", "from", ranks),
            rankColumn("To", "to", ranks), ...flowColumns()], heaviest),
        Locality: tableOf(analysis, "locality", [column("Where", "name"), flowColumns()]),
    }), notesOf(analysis, "peers"));
}
