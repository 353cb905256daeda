// Numbers as words, and the small parts that the page is made of. A run's texts enter the page only
// as text nodes, through element().
"use strict";

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const sum = (values) => values.reduce((a, b) => a + b, 0);
const largest = (values) => values.reduce((a, b) => Math.max(a, b), 0);

function scaled(value, step, units) {
    let unit = 0;
    for (; value >= 999.5 && unit < units.length - 1; unit++)
        value /= step;
    const digits = !unit || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    return `${value.toFixed(digits)}\u00a0${units[unit]}`;
}

const asCount = (count) => Math.round(count).toLocaleString("en-US");
const asNanos = (nanos) => (nanos ? scaled(nanos, 1000, ["ns", "µs", "ms", "s"]) : "0");
const asSeconds = (seconds) => asNanos(seconds * 1e9);
const asBytes = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
const asPercent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.0995 ? 1 : 0)}%`;
const counted = (count, noun) => `${asCount(count)} ${noun}${count === 1 ? "" : "s"}`;
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const sentence = (text) => capital(text).replace(/\.?$/, ".");

// "rank 3", or "ranks 8-11" for the group of that number.
function groupName(group, size, ranks) {
    const last = Math.min((group + 1) * size, ranks) - 1;
    return last > group * size ? `ranks ${group * size}-${last}` : `rank ${last}`;
}

const present = (children) => children.flat(Infinity).filter((child) => child);

// element("p.note", "text", ...). Children may be nested in lists; empty ones are passed over.
function element(selector, ...children) {
    const [tag, ...classes] = selector.split(".");
    const made = document.createElement(tag);
    made.classList.add(...classes);
    made.append(...present(children));
    return made;
}

function withAttributes(target, attributes) {
    for (const [name, value] of Object.entries(attributes))
        target.setAttribute(name, value);
    return target;
}

const code = (text) => element("code", text);
const note = (...children) => element("p.note", children);
const callAt = (call, site) => [code(call), site !== "unknown" && [" at ", code(site)]];
const group = (label, ...children) =>
    withAttributes(element("span", children), { role: "group", "aria-label": label });

function button(text, action, label) {
    const made = withAttributes(element("button", text), label ? { "aria-label": label } : {});
    made.addEventListener("click", action);
    return made;
}

// Buttons of which one is pressed. `choose` gets its name.
function choice(label, names, choose, first = names[0]) {
    const press = (name) => buttons.forEach((b, i) => b.setAttribute("aria-pressed", names[i] === name));
    const buttons = names.map((name) => button(name, () => {
        press(name);
        choose(name);
    }));
    press(first);
    return group(label, buttons);
}

function meter(share) {
    const bar = element("span");
    bar.style.width = `${100 * clamp(share, 0, 1)}%`;
    return element("span.meter", bar);
}

function swatch(variable) {
    const made = element("span.swatch");
    made.style.background = `var(--${variable})`;
    return made;
}

// A colour of the style sheet as [red, green, blue], for a canvas.
function colour(variable) {
    const probe = document.body.appendChild(swatch(variable));
    const channels = getComputedStyle(probe).backgroundColor.match(/[\d.]+/g).slice(0, 3);
    probe.remove();
    return channels.map(Number);
}

const mix = (from, to, share) => from.map((channel, i) => channel + (to[i] - channel) * share);
const rgb = (channels) => `rgb(${channels.join(" ")})`;

// Clears a canvas, and returns a context that draws in CSS pixels and is sharp on any screen.
function freshContext(canvas) {
    canvas.width = Math.max(1, Math.round(canvas.clientWidth * devicePixelRatio));
    canvas.height = Math.max(1, Math.round(canvas.clientHeight * devicePixelRatio));
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `12px ${getComputedStyle(canvas).fontFamily}`;
    context.textBaseline = "middle";
    return context;
}

// Makes a canvas that takes keys, and calls `draw` whenever its size or the colours change.
function chart(label, draw) {
    const canvas = withAttributes(element("canvas"),
        { tabindex: 0, role: "application", "aria-label": label });
    new ResizeObserver(draw).observe(canvas);
    addEventListener("themechange", draw);
    canvas.addEventListener("pointerleave", hideTip);
    canvas.addEventListener("blur", hideTip);
    return canvas;
}

// Shows lines beside a point of a canvas.
function showTip(canvas, x, y, lines) {
    const tip = document.getElementById("tip");
    const box = canvas.getBoundingClientRect();
    const gap = 14;
    tip.replaceChildren(...present(lines));
    tip.hidden = !tip.firstChild;
    tip.style.left = "0";
    const room = document.documentElement.clientWidth - tip.offsetWidth - 4;
    const below = box.top + y + gap;
    tip.style.left = `${clamp(box.left + x + gap, 0, room)}px`;
    tip.style.top =
        `${below + tip.offsetHeight < innerHeight ? below : below - tip.offsetHeight - 2 * gap}px`;
}

function hideTip() {
    document.getElementById("tip").hidden = true;
}

// Reads the bytes and varints of base64 text.
class Unpacker {
    constructor(text) {
        this.bytes = atob(text);
        this.at = 0;
    }

    get more() {
        return this.at < this.bytes.length;
    }

    byte() {
        return this.bytes.charCodeAt(this.at++);
    }

    number() {
        for (let value = 0, scale = 1; ; scale *= 128) {
            const byte = this.byte();
            value += (byte & 127) * scale;
            if (!(byte & 128))
                return value;
        }
    }
}
