// Tables that sort by any column.
"use strict";

const FIRST_ROWS = 12;

// `value` is a key of the rows, or a function of one. A column without `format` holds names.
function column(title, value, format) {
    return { title, format, of: typeof value === "function" ? value : (row) => row[value] };
}

const dashFor0 = (format) => (value) => (value ? format(value) : element("span.note", "–"));
const timeColumn = (title, value) => column(title, value, dashFor0(asSeconds));
const countColumn = (title, value) => column(title, value, dashFor0(asCount));
const byteColumn = (title, value) => column(title, value, dashFor0(asBytes));

// A number that names something: 0 is a value like any other, and sorting starts from it.
const rankColumn = (title, value, format = String) => ({ ...column(title, value, format), names: true });

function tableCell({ of, format }, row) {
    const value = of(row);
    if (format)
        return element("td.number", value === undefined || value === null ? "" : format(value, row));
    return element("td", code(value));
}

// Columns that no row has a value for are left out.
function table(rows, allColumns, sortBy) {
    const columns = allColumns.filter((c, i) => !i || rows.some((row) => c.of(row)) || c.names);
    const collator = new Intl.Collator("en", { numeric: true });
    const sorted = [...rows];
    const body = element("tbody");
    let whole = rows.length <= FIRST_ROWS + 2;

    function fill() {
        const shown = whole ? sorted : sorted.slice(0, FIRST_ROWS);
        body.replaceChildren(...shown.map((row) => element("tr", columns.map((c) => tableCell(c, row)))));
        more.textContent = whole ? "Show fewer" : `Show all ${asCount(rows.length)}`;
    }

    function sort(index) {
        const { of, format, names } = columns[index];
        const before = heads[index].getAttribute("aria-sort");
        const falling = before ? before === "ascending" : Boolean(format) && !names;
        const order = format ? (a, b) => (a ?? 0) - (b ?? 0) : (a, b) => collator.compare(a ?? "", b ?? "");
        sorted.sort((a, b) => order(of(a), of(b)) * (falling ? -1 : 1));
        heads.forEach((head) => head.removeAttribute("aria-sort"));
        heads[index].setAttribute("aria-sort", falling ? "descending" : "ascending");
        fill();
    }

    const heads = columns.map((c, i) =>
        withAttributes(element(c.format ? "th.number" : "th", button(c.title, () => sort(i))), { scope: "col" }));
    const more = button("", () => {
        whole = !whole;
        fill();
    });
    const first = columns.findIndex((c) => c.title === sortBy);
    if (first >= 0)
        sort(first);
    else
        fill();
    return element("div",
        element("div.scroll", element("table", element("thead", element("tr", heads)), body)),
        !whole && element("div.more", more));
}

// What a table of the analysis lacks, or only estimates.
function notesOf(analysis, key) {
    const cut = analysis[`${key}_cut`];
    return [analysis.notes[key]?.map((line) => note(sentence(line))),
        cut && note(`The last ${counted(cut, "row")} did not fit in this file; `, code("mpitrace stats"), " has them.")];
}

// A function that makes a table of the analysis, with its notes; or null if it has no rows.
function tableOf(analysis, key, columns, sortBy) {
    if (!analysis[key]?.length)
        return null;
    return () => [table(analysis[key], present(columns), sortBy), notesOf(analysis, key)];
}

// Shows one of some panels at a time. Each is made when it is first chosen; null ones are left out.
function tabs(label, makers) {
    const names = Object.keys(makers).filter((name) => makers[name]);
    if (!names.length)
        return null;
    const panels = {};
    const place = element("div");
    const show = (name) => place.replaceChildren(panels[name] ??= element("div", makers[name]()));
    show(names[0]);
    return element("div", element("div.tools", choice(label, names, show)), place);
}
