// Numbers as words, and the small parts that the page is made of. A run's texts enter the page only
// as text nodes, through element().
"use strict";

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const sum = (values) => values.reduce((a, b) => a + b, 0);
const largest = (values) => values.reduce((a, b) => Math.max(a, b), 0);

// Rounds as C's printf does, which takes an exact half to the even neighbour.
function fixed(value, digits) {
    const [, kept] = value.toFixed(digits + 30).match(/^(.*[02468])\.?50{29}$/) ?? [];
    return kept ?? value.toFixed(digits);
}

function asBytes(bytes) {
    let unit = 0;
    for (; bytes >= 1024; unit++)
        bytes /= 1024;
    return `${fixed(bytes, unit ? 1 : 0)}\u00a0${["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][unit]}`;
}

const TIME_UNITS = ["ns", "µs", "ms", "s"];

// The length of one call or wait, to three digits.
function asNanos(time) {
    let unit = 0;
    for (; time >= 999.5 && unit < TIME_UNITS.length - 1; unit++)
        time /= 1000;
    return `${time.toFixed(!unit || time >= 99.95 ? 0 : time >= 9.995 ? 1 : 2)}\u00a0${TIME_UNITS[unit]}`;
}

// A moment, with enough digits to tell it from one that is `step` later.
function asMoment(time, step, latest = time) {
    const power = clamp(Math.floor(Math.log10(Math.max(latest, 1)) / 3), 0, 3);
    const digits = clamp(Math.ceil(3 * power - Math.log10(step) - 1e-9), 0, 3 * power);
    return `${(time / 1000 ** power).toFixed(digits)}\u00a0${TIME_UNITS[power]}`;
}

const asCount = (count) => Math.round(count).toLocaleString("en-US");
const asPercent = (share) => `${fixed(100 * share, share < 0.0995 ? 1 : 0)}%`;
const counted = (count, noun) => `${asCount(count)} ${noun}${count === 1 ? "" : "s"}`;
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const heaviest = (items, weight) => items.reduce((a, b) => (weight(b) > weight(a) ? b : a), items[0]);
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
const fill = (target, ...children) => target.replaceChildren(...present(children));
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

// A button that is pressed at first, and that each click turns over.
function toggle(text, change) {
    const made = button(text, () => {
        made.ariaPressed = made.ariaPressed !== "true";
        change(made.ariaPressed === "true");
    });
    made.ariaPressed = true;
    return made;
}

// The first of some elements, and the rest on request.
function firstOf(elements, count) {
    const rest = elements.slice(count);
    return [elements.slice(0, count),
        rest.length > 0 && element("details", element("summary", `${asCount(rest.length)} more`), rest)];
}

// Parts of the page tell each other of the chosen rank, of new colours and of printing.
const announce = (name, detail) => dispatchEvent(new CustomEvent(name, { detail }));
const onAnnounced = (name, handle) => addEventListener(name, (event) => handle(event.detail));
const isPrinting = () => "printing" in document.documentElement.dataset;

function rankLink(rank, text = String(rank)) {
    const link = withAttributes(element("a", text), { href: "#rank" });
    link.addEventListener("click", () => announce("rankchosen", rank));
    return link;
}
