// Draws a view of the timeline. Where a pixel holds many calls, its height is shared among them as
// its time is; where rows are thinner than that needs, it takes the commonest hue.
"use strict";

const AXIS_HEIGHT = 22;
const MARK_HEIGHT = 6;

// Steps of 1, 2 or 5 times a power of ten.
function roundStep(least) {
    const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
    return [1, 2, 5, 10].map((n) => n * power).find((step) => step >= least);
}

// A moment, with enough digits to tell it from one that is `step` later.
function asMoment(time, step, latest = time) {
    const power = clamp(Math.floor(Math.log10(Math.max(latest, 1)) / 3), 0, 3);
    const digits = clamp(Math.ceil(3 * power - Math.log10(step) - 1e-9), 0, 3 * power);
    return `${(time / 1000 ** power).toFixed(digits)} ${["ns", "µs", "ms", "s"][power]}`;
}

// Time spread over columns of pixels, for each of some kinds.
class Columns {
    constructor(count, kinds, from, to) {
        Object.assign(this, { count, kinds, from, scale: count / (to - from) });
        this.shares = new Float32Array(count * kinds);
    }

    add(kind, begin, end, share) {
        const right = Math.min((end - this.from) * this.scale, this.count);
        for (let x = Math.max((begin - this.from) * this.scale, 0); x < right;) {
            const column = Math.floor(x);
            const next = Math.min(column + 1, right);
            this.shares[column * this.kinds + kind] += share * (next - x);
            x = next;
        }
    }
}

class TimelinePainter {
    // `view` has the stretch of time, the first row and the number of rows, and what is marked.
    constructor(canvas, data, view) {
        Object.assign(this, { data, view, context: freshContext(canvas) });
        this.colours = Object.fromEntries(["card", "idle", "ink", "faint", "line"].map((n) => [n, colour(n)]));
        this.hues = HUES.map((_, hue) => colour(`hue-${hue}`));
        const widest = `rank ${data.rows.length * data.ranksPerRow}`;
        this.left = Math.ceil(this.context.measureText(widest).width) + 10;
        this.width = Math.max(canvas.clientWidth - this.left, 1);
        this.height = canvas.clientHeight - AXIS_HEIGHT;
        this.rowHeight = this.height / view.rows;
        this.gap = this.rowHeight >= 24 ? MARK_HEIGHT + 2 : this.rowHeight >= 6 ? 1 : 0;
    }

    xOf(time) {
        return this.left + (time - this.view.from) / (this.view.to - this.view.from) * this.width;
    }

    timeAt(x) {
        return this.view.from + (x - this.left) / this.width * (this.view.to - this.view.from);
    }

    yOf(row) {
        return AXIS_HEIGHT + (row - this.view.top) * this.rowHeight;
    }

    rowAt(y) {
        return this.view.top + (y - AXIS_HEIGHT) / this.rowHeight;
    }

    // Rows of many threads have room for single calls only when they are tall.
    laneHeight(row) {
        return (this.rowHeight - this.gap) / row.threads;
    }

    paint() {
        this.paintShares();
        this.paintAxes();
        const { context, view } = this;
        context.beginPath();
        context.rect(this.left, AXIS_HEIGHT, this.width, this.height);
        context.clip();
        if (this.rowHeight >= 6)
            this.eachRow((row, y) => this.paintCalls(row, y));
        if (view.marked)
            this.eachRow((row, y) => this.paintMarks(row, y));
        this.eachRow((row, y) => this.paintEnd(row, y));
    }

    eachRow(visit) {
        for (let index = this.view.top; index < this.view.top + this.view.rows; index++)
            visit(this.data.rows[index], this.yOf(index));
    }

    paintShares() {
        const { view, data } = this;
        const ratio = devicePixelRatio;
        const image = new ImageData(Math.ceil(this.width * ratio), Math.ceil(this.height * ratio));
        const together = Math.ceil(1 / (this.rowHeight * ratio));
        const lived = HUES.length;
        for (let first = 0; first < view.rows; first += together) {
            const rows = data.rows.slice(view.top + first, view.top + Math.min(first + together, view.rows));
            const columns = new Columns(image.width, lived + 1, view.from, view.to);
            for (const row of rows) {
                columns.add(lived, row.begin, row.end, 1 / rows.length);
                data.eachPiece(row, view.from, view.to,
                    (hue, begin, end, share) => columns.add(hue, begin, end, share / rows.length));
            }
            const top = Math.round(first * this.rowHeight * ratio);
            const bottom = Math.round(((first + rows.length) * this.rowHeight - this.gap) * ratio);
            for (let x = 0; x < image.width; x++)
                this.paintColumn(image, x, top, bottom, columns.shares, x * columns.kinds);
        }
        this.context.putImageData(image, Math.round(this.left * ratio), Math.round(AXIS_HEIGHT * ratio));
    }

    paintColumn({ data: pixels, width }, x, top, bottom, shares, at) {
        const fill = (from, to, base, over, share) => {
            for (let y = from; y < to; y++) {
                const pixel = 4 * (y * width + x);
                for (let i = 0; i < 3; i++)
                    pixels[pixel + i] = base[i] + (over[i] - base[i]) * share;
                pixels[pixel + 3] = 255;
            }
        };
        const { idle, card } = this.colours;
        fill(top, bottom, card, idle, shares[at + HUES.length]);
        let total = 0;
        let commonest = 0;
        for (let hue = 0; hue < HUES.length; hue++) {
            const lower = bottom - Math.round(total * (bottom - top));
            total = Math.min(total + shares[at + hue], 1);
            if (this.gap)
                fill(bottom - Math.round(total * (bottom - top)), lower, idle, this.hues[hue], 1);
            else if (shares[at + hue] > shares[at + commonest])
                commonest = hue;
        }
        if (!this.gap && total)
            fill(top, bottom, idle, this.hues[commonest], total);
    }

    // Calls that are wide enough get their exact ends, and their names. Threads get a lane each.
    paintCalls(row, top) {
        const { context, view } = this;
        const height = this.laneHeight(row);
        const lanesOnly = row.threads > 1 && view.to - view.from < (row.bins ? 8 * this.data.binWidth : this.data.span / 20);
        if (height < 3 || (row.threads > 1 && !lanesOnly))
            return;
        if (lanesOnly) {
            context.fillStyle = rgb(this.colours.idle);
            context.fillRect(this.xOf(row.begin), top, this.xOf(row.end) - this.xOf(row.begin), height * row.threads);
        }
        context.textAlign = "left";
        for (const lane of row.lanes) {
            const y = top + lane.index * height;
            this.data.eachCall(lane, view.from, view.to, ({ begin, end, place }) => {
                const x = Math.max(this.xOf(begin), this.left - 1);
                const width = Math.min(this.xOf(end), this.left + this.width + 1) - x;
                if (width < 4 && !lanesOnly)
                    return;
                const hue = this.hues[place.hue];
                context.fillStyle = rgb(hue);
                context.fillRect(x, y, width, height);
                if (width < 4)
                    return;
                context.fillStyle = rgb(this.colours.card);
                context.fillRect(x + width - 0.5, y, 0.5, height);
                const name = place.call.replace("MPI_", "");
                if (height >= 13 && width > 24 && context.measureText(name).width + 8 < width) {
                    context.fillStyle = 0.3 * hue[0] + 0.6 * hue[1] + 0.1 * hue[2] < 112 ? "#fff" : "#000";
                    context.fillText(name, x + 5, y + height / 2);
                }
            });
        }
    }

    // A bar under each call of the chosen finding.
    paintMarks(row, top) {
        const { context, view } = this;
        const columns = new Columns(this.width, 1, view.from, view.to);
        for (const lane of row.lanes) {
            this.data.eachCall(lane, view.from, view.to, (call) => {
                if (view.marked.has(call.place))
                    columns.add(0, call.begin, call.end, 1);
            });
        }
        const height = Math.min(MARK_HEIGHT - 1, this.rowHeight >= 6 ? this.rowHeight / 3 : this.rowHeight);
        const y = top + this.rowHeight - height - (this.gap > 1 ? 2 : 0);
        context.fillStyle = rgb(this.colours.ink);
        columns.shares.forEach((share, x) => {
            if (share) {
                context.globalAlpha = clamp(Math.sqrt(share), 0.2, 1);
                context.fillRect(this.left + x, y, 1, height);
            }
        });
        context.globalAlpha = 1;
    }

    paintEnd(row, top) {
        const { context } = this;
        const height = this.rowHeight - this.gap;
        context.fillStyle = rgb(this.colours.ink);
        context.textAlign = "left";
        if (row.state === "dead")
            context.fillRect(this.xOf(row.end) - 3, top, 3, height);
        if (row.state === "missing" && height >= 12)
            context.fillText("not in the run", this.left + 5, top + height / 2);
    }

    paintAxes() {
        const { context, view, data } = this;
        const [from, to] = [view.from + data.origin, view.to + data.origin];
        const step = roundStep((to - from) * 100 / this.width);
        context.fillStyle = rgb(this.colours.faint);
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
        for (let row = Math.ceil(view.top / every) * every; row < view.top + view.rows; row += every) {
            const y = Math.min(this.yOf(row) + (this.rowHeight - this.gap) / 2, AXIS_HEIGHT + this.height - 6);
            context.fillText(`rank ${row * data.ranksPerRow}`, this.left - 8, y);
        }
    }
}
