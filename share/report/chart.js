// What the timeline and the matrix share: colours, a canvas, its tooltip, and the pointer's gestures.
"use strict";

const colours = new Map();
onAnnounced("themechange", () => colours.clear());

// A colour of the style sheet as [red, green, blue].
function colour(variable) {
    if (!colours.has(variable)) {
        const probe = document.body.appendChild(swatch(variable));
        colours.set(variable, getComputedStyle(probe).backgroundColor.match(/[\d.]+/g).slice(0, 3).map(Number));
        probe.remove();
    }
    return colours.get(variable);
}

const mix = (from, to, share) => from.map((channel, i) => channel + (to[i] - channel) * share);
const rgb = (channels) => `rgb(${channels.join(" ")})`;
const paint = (variable) => rgb(colour(variable));
const inkOn = ([red, green, blue]) => (0.3 * red + 0.6 * green + 0.1 * blue < 125 ? "#fff" : "#000");
const pixelRatio = () => (isPrinting() ? 2 : devicePixelRatio);

// Steps of 1, 2 or 5 times a power of ten.
function roundStep(least) {
    const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
    return [1, 2, 5, 10].map((n) => n * power).find((step) => step >= least);
}

// Clears a canvas, and returns a context that draws in CSS pixels and is sharp on any screen.
function freshContext(canvas) {
    canvas.width = Math.max(1, Math.round(canvas.clientWidth * pixelRatio()));
    canvas.height = Math.max(1, Math.round(canvas.clientHeight * pixelRatio()));
    const context = canvas.getContext("2d");
    context.scale(pixelRatio(), pixelRatio());
    context.font = `12px ${getComputedStyle(canvas).fontFamily}`;
    context.textBaseline = "middle";
    return context;
}

function hideTip() {
    document.getElementById("tip").hidden = true;
}

// A canvas to zoom, drag and point at. A subclass has a `view`, `keys`, and these, whose arguments
// are pixels of the canvas:
//   draw()
//   describe(x, y)             returns the lines of a tooltip
//   cursorPoint()              returns where the keyboard is
//   zoomAt(factor, x, y, isShifted)
//   drag(view, across, down)   from that view
//   choose(x, y)               returns whether there was something to choose
class Chart {
    constructor(label) {
        this.canvas = withAttributes(element("canvas"), { tabindex: 0, role: "application", "aria-label": label });
        new ResizeObserver(() => isPrinting() || this.draw()).observe(this.canvas);
        onAnnounced("themechange", () => this.draw());
        const on = (name, handle) => this.canvas.addEventListener(name, handle, { passive: false });
        on("pointerleave", hideTip);
        on("blur", hideTip);
        on("keydown", (event) => this.onKey(event));
        on("wheel", (event) => this.onWheel(event));
        on("pointermove", (event) => this.onMove(event));
        on("pointerdown", (event) => {
            this.grip = { view: { ...this.view }, x: event.offsetX, y: event.offsetY, hasMoved: false };
            this.canvas.setPointerCapture(event.pointerId);
        });
        on("click", (event) => {
            if (event.detail < 2)
                this.hasChosen = !this.grip?.hasMoved && this.choose(event.offsetX, event.offsetY);
        });
        on("dblclick", (event) => this.hasChosen || this.zoomAt(event.shiftKey ? 4 : 0.25, event.offsetX, event.offsetY));
    }

    // However fast the input comes, there is one drawing a frame.
    drawSoon() {
        cancelAnimationFrame(this.frame);
        this.frame = requestAnimationFrame(() => this.draw());
    }

    showTip(x, y) {
        const tip = document.getElementById("tip");
        const box = this.canvas.getBoundingClientRect();
        const gap = 14;
        fill(tip, this.describe(x, y));
        tip.hidden = !tip.firstChild;
        tip.style.left = "0";
        const room = document.documentElement.clientWidth - tip.offsetWidth - 4;
        const below = box.top + y + gap;
        tip.style.left = `${clamp(box.left + x + gap, 0, room)}px`;
        tip.style.top = `${below + tip.offsetHeight < innerHeight ? below : below - tip.offsetHeight - 2 * gap}px`;
    }

    onKey(event) {
        const zoom = (factor) => () => this.zoomAt(factor, ...this.cursorPoint());
        const action = {
            "+": zoom(0.5), "=": zoom(0.5), "-": zoom(2), Enter: () => this.choose(...this.cursorPoint()), ...this.keys,
        }[event.key];
        if (!action || event.ctrlKey || event.metaKey || event.altKey)
            return;
        event.preventDefault();
        action();
        this.draw();
        if (event.key === "Escape")
            hideTip();
        else
            this.showTip(...this.cursorPoint());
    }

    // Until the chart is clicked, the wheel is the page's.
    onWheel(event) {
        if (!event.ctrlKey && document.activeElement !== this.canvas)
            return;
        event.preventDefault();
        const factor = 2 ** clamp((event.deltaY || event.deltaX) / (event.deltaMode ? 6 : 200), -1, 1);
        if (!event.shiftKey && Math.abs(event.deltaX) > Math.abs(event.deltaY))
            this.drag({ ...this.view }, -event.deltaX, 0);
        else
            this.zoomAt(factor, event.offsetX, event.offsetY, event.shiftKey);
        hideTip();
    }

    onMove({ offsetX: x, offsetY: y, buttons }) {
        const { grip } = this;
        if (!grip || !buttons) {
            this.showTip(x, y);
        } else if (grip.hasMoved ||= Math.hypot(x - grip.x, y - grip.y) > 3) {
            hideTip();
            this.drag(grip.view, x - grip.x, y - grip.y);
        }
    }
}
