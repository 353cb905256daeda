// Draws what lies over the timeline's rows: the critical path, messages, hung calls, and the chosen
// waits.
"use strict";

const PIXELS_AN_ARROW = 24; // in each row, at least; denser arrows would hide the calls
const MOST_ARROWS = 1500;

class MarkPainter extends TimelinePainter {
    paintMarks({ marked, chain, rank }) {
        this.context.globalAlpha = chain ? 0.35 : 1;
        this.arrowsAreHidden = this.layers.arrows && !this.paintArrows();
        if (this.layers.path)
            this.paintPath();
        this.context.globalAlpha = 1;
        this.paintEnds();
        this.data.hung.forEach((call) => this.paintHung(call));
        marked?.forEach((wait) => this.underline(wait));
        if (rank !== null && this.view.rows > 1)
            this.outline(this.view.from, this.view.to, { rank, thread: 0 }, "accent", this.rowHeight - this.gap);
        chain?.waits.forEach((wait) => this.paintLink(wait));
        chain?.waits.forEach((wait, i) => this.paintNumber(wait, i + 1));
    }

    middleOf(point, share = 0.5) {
        const [top, height] = this.laneOf(point);
        return top + height * share;
    }

    arrow(x, y, toX, toY, head) {
        const { context } = this;
        const angle = Math.atan2(toY - y, toX - x);
        // A line that begins very far outside the canvas would not be drawn true.
        const [from, to] = [clamp(x, -1e4, 1e4), clamp(toX, -1e4, 1e4)];
        const yAt = (at, end) => (x === toX ? end : y + (toY - y) * (at - x) / (toX - x));
        context.beginPath();
        context.moveTo(from, yAt(from, y));
        context.lineTo(to, yAt(to, toY));
        context.stroke();
        context.beginPath();
        context.moveTo(toX, toY);
        for (const turn of [-0.4, 0.4])
            context.lineTo(toX - head * Math.cos(angle + turn), toY - head * Math.sin(angle + turn));
        context.fill();
    }

    // Returns false if there are too many to draw.
    paintArrows() {
        const { context, view } = this;
        const arrows = this.data.arrows.within(view.from, view.to).filter(({ from, to }) => this.shows(from.rank) || this.shows(to.rank));
        if (arrows.length > (this.gap && Math.min(MOST_ARROWS, view.rows * this.width / PIXELS_AN_ARROW)))
            return false;
        context.strokeStyle = context.fillStyle = paint("faint");
        context.lineWidth = 1;
        for (const { begin, end, from, to, isTransfer } of arrows) {
            const lean = 0.2 * Math.sign(to.rank - from.rank);
            context.setLineDash(isTransfer ? [4, 3] : []);
            this.arrow(this.xOf(begin), this.middleOf(from, 0.5 + lean), this.xOf(end), this.middleOf(to, 0.5 - lean), 7);
        }
        context.setLineDash([]);
        return true;
    }

    // Its steps from rank to rank are drawn only where they are few.
    paintPath() {
        const { context, view } = this;
        const segments = this.data.path.within(view.from, view.to);
        const isSparse = segments.length < this.width / 12;
        context.fillStyle = paint("ink");
        segments.forEach((segment, i) => {
            const [x, width] = this.extentOf(segment.begin, segment.end);
            const y = this.middleOf(segment, 0.85);
            context.fillRect(x, y - 1, width, 2);
            const next = segments[i + 1];
            if (isSparse && next && this.xOf(next.begin) - x - width < 2)
                context.fillRect(x + width - 0.5, y, 1, this.middleOf(next, 0.85) - y);
        });
    }

    paintEnds() {
        const { context, view, data } = this;
        const height = this.rowHeight - this.gap;
        context.fillStyle = paint("ink");
        for (let rank = view.top; this.shows(rank); rank++) {
            const { state, end } = data.rowOf(rank);
            if (state === "dead")
                context.fillRect(this.xOf(end) - 3, this.yOf(rank), 3, height);
            if (state === "missing" && height >= LEAST_LABELLED)
                context.fillText("not in the run", this.left + 5, this.yOf(rank) + height / 2);
        }
    }

    hatching() {
        const tile = Object.assign(element("canvas"), { width: 8, height: 8 }).getContext("2d");
        tile.fillStyle = paint("hung");
        tile.fillRect(0, 0, 8, 8);
        tile.fillStyle = paint("waiting");
        for (let y = 0; y < 8; y++)
            [6 - y, 14 - y].forEach((x) => tile.fillRect(x, y, 3, 1));
        return this.context.createPattern(tile.canvas, "repeat");
    }

    paintHung(call) {
        const [x, width] = this.extentOf(call.begin, call.drawnEnd);
        if (!this.shows(call.rank) || width < 0)
            return;
        const { context } = this;
        const [top, height] = this.laneOf(call);
        context.fillStyle = this.hatched ??= this.hatching();
        context.fillRect(x, top, Math.max(width, 4), Math.max(height, 2));
        const name = call.place.call.replace("MPI_", "");
        const text = this.fitting([`${name} never returned`, name], width);
        if (text && height >= LEAST_LABELLED) {
            context.fillStyle = paint("hung");
            context.fillRect(x + 2, top + height / 2 - 7, context.measureText(text).width + 6, 14);
            this.label(text, x, top + height / 2, inkOn(colour("hung")));
        }
    }

    underline(wait) {
        const [x, width] = this.extentOf(wait.begin, wait.end);
        if (!this.shows(wait.rank) || width < 0)
            return;
        const thickness = this.gap > 1 ? 3 : 2;
        this.context.fillStyle = paint("mark");
        this.context.fillRect(x, this.yOf(wait.rank + 1) - thickness - (this.gap > 1 ? 2 : 0), Math.max(width, 1), thickness);
    }

    // It stays in sight however thin or short it is.
    outline(begin, end, point, variable, height = this.laneOf(point)[1]) {
        const [x, width] = this.extentOf(begin, end);
        const [wide, tall] = [Math.max(width, 4), Math.max(height, 4)];
        this.context.strokeStyle = paint(variable);
        this.context.lineWidth = 2;
        if (width >= 0)
            this.context.strokeRect(x - (wide - width) / 2, this.laneOf(point)[0] - (tall - height) / 2, wide, tall);
    }

    paintLink(wait) {
        const { context } = this;
        this.outline(wait.begin, wait.end, wait, "ink");
        if (wait.cause.rank === wait.rank && wait.cause.thread === wait.thread)
            return;
        const [x, y] = [this.xOf(wait.cause.time), this.middleOf(wait.cause)];
        context.fillStyle = paint("ink");
        this.arrow(x, y, this.xOf(wait.end), this.middleOf(wait), 11);
        context.beginPath();
        context.arc(x, y, 4, 0, 2 * Math.PI);
        context.fill();
    }

    paintNumber(wait, number) {
        const { context } = this;
        const [x, y] = [this.xOf(wait.begin) - 13, clamp(this.middleOf(wait), this.top + 9, this.top + this.height - 9)];
        if (!this.shows(wait.rank))
            return;
        context.fillStyle = paint("ink");
        context.beginPath();
        context.arc(x, y, 9, 0, 2 * Math.PI);
        context.fill();
        context.fillStyle = paint("card");
        context.textAlign = "center";
        context.fillText(number, x, y + 1);
    }
}
