// Tables that sort and filter, and tabs to choose among them. A table never has more than a page of
// its rows in the document, so that a long one is as quick as a short one.
"use strict";

const FIRST_ROWS = 12;
const PAGE_ROWS = 100;
const PRINTED_ROWS = 50;
const NARROWEST_NAME = 28; // characters; a longer one wraps before the table scrolls

function tableCell(column, row) {
    const [value, text] = [row[column.key] ?? null, cellText(column, row)];
    if (value === null || text === "-")
        return element(column.type === "text" ? "td.none" : "td.number.none", text);
    if (column.type !== "text")
        return element("td.number", column.isRank ? rankLink(value) : text, column.type === "share" && meter(value));
    const name = code(text);
    name.style.minWidth = `${Math.min(text.length, NARROWEST_NAME) + 0.5}ch`;
    return element("td", name);
}

const headCell = (column, content) =>
    withAttributes(element(column.type === "text" ? "th" : "th.number", content), { scope: "col" });

// A row must have each word in one of its names. A number or a range, as in 8-15, also finds ranks; in
// a table by rank it finds nothing else.
function rowFilter(columns, query) {
    const names = columns.filter((column) => column.type === "text");
    const ranks = columns.filter((column) => column.isRank);
    const tests = present(query.toLowerCase().split(/\s+/)).map((word) => {
        const [, low, high = low] = word.match(/^(\d+)(?:-(\d+))?$/) ?? [];
        const hasRank = (row) => ranks.some(({ key }) => row[key] !== null && row[key] >= Number(low) && row[key] <= Number(high));
        const hasName = (row) => names.some(({ key }) => row[key]?.toLowerCase().includes(word));
        return low && columns[0].isRank ? hasRank : (row) => hasName(row) || hasRank(row);
    });
    return (row) => tests.every((test) => test(row));
}

function filterBox(change) {
    const box = withAttributes(element("input"), { type: "search", placeholder: "Filter by name or rank", "aria-label": "Filter" });
    box.addEventListener("input", () => change(box.value));
    return box;
}

class Table {
    constructor(columns, rows) {
        Object.assign(this, { columns, rows: [...rows], query: "", first: 0, isOpen: rows.length <= FIRST_ROWS + 2 });
        this.heads = columns.map((column, i) => headCell(column, this.headContent(column, i)));
        this.body = element("tbody");
        this.pager = element("div.pager");
        this.scroll = element("div.scroll", element("table", element("thead", element("tr", this.heads)), this.body));
        const filter = !this.isOpen && filterBox((query) => {
            this.query = query;
            this.select();
        });
        this.element = element("div.table", filter && element("div.paging", filter, this.pager), this.scroll);
        onAnnounced("printchange", () => this.fill());
    }

    headContent(column, index) {
        return button(column.title, () => this.sort(index));
    }

    cells(row) {
        return this.columns.map((column) => tableCell(column, row));
    }

    matches() {
        return this.rows.filter(rowFilter(this.columns, this.query));
    }

    select(first = 0) {
        this.matching = this.matches();
        this.turnTo(first);
        return this;
    }

    turnTo(first) {
        this.first = first;
        this.fill();
    }

    fill() {
        const { matching, first } = this;
        const length = this.isOpen ? PAGE_ROWS : isPrinting() ? PRINTED_ROWS : FIRST_ROWS;
        const end = Math.min(first + length, matching.length);
        const turn = (text, to) => button(text, () => {
            this.isOpen = true;
            this.scroll.scrollTop = 0;
            this.turnTo(to);
        });
        fill(this.body, matching.slice(first, end).map((row) => element("tr", this.cells(row))));
        this.pager.hidden = isPrinting() && !this.query && end - first === matching.length;
        fill(this.pager,
            element("span.note", matching.length ? `Rows ${asCount(first + 1)} to ${asCount(end)} of ${asCount(matching.length)}` : "No row matches",
                this.query && ` for “${this.query}”`),
            first > 0 && turn("Previous", first - PAGE_ROWS),
            end < matching.length && (this.isOpen ? turn("Next", end) : turn("Show more", 0)));
    }

    sort(index) {
        const { key, type, isRank } = this.columns[index];
        const before = this.heads[index].ariaSort;
        const sign = (before ? before === "ascending" : type !== "text" && !isRank) ? -1 : 1;
        const { compare } = new Intl.Collator("en", { numeric: true });
        this.rows.sort(type === "text" ? (a, b) => sign * compare(a[key] ?? "", b[key] ?? "") : (a, b) => sign * ((a[key] ?? 0) - (b[key] ?? 0)));
        this.heads.forEach((head, i) => { head.ariaSort = i !== index ? null : sign < 0 ? "descending" : "ascending"; });
        this.select();
    }
}

// `stats` ends a row with a name that may be long. Here that wraps, and so comes before the figures.
function namesFirst(columns) {
    const [first, last] = [columns[0], columns.at(-1)];
    const isMoved = last.type === "text" && !first.isRank && (first.type !== "text" || last.key.startsWith("#"));
    return isMoved ? columns.slice(0, -1).toSpliced(Number(first.type === "text"), 0, last) : columns;
}

const table = (columns, rows) => new Table(namesFirst(columns), rows).select().element;
const notesOf = (sheet) => sheet.notes.map((line) => note(line));

// Shows one of some sheets at a time, and prints them all. Each is made when it is first needed.
function tabs(label, sheets) {
    const shown = sheets.filter((sheet) => sheet.rows.length || sheet.notes.length);
    if (!shown.length)
        return null;
    const names = shown.map((sheet) => sheet.title.split(",")[0]);
    const panels = shown.map(() => element("div.panel"));
    let chosen = 0;
    function show() {
        shown.forEach((sheet, i) => {
            panels[i].hidden = i !== chosen && !isPrinting();
            if (!panels[i].hidden && !panels[i].firstChild)
                fill(panels[i], element("h3", sheet.title), sheet.rows.length > 0 && (sheet.layOut ?? table)(sheet.columns, sheet.rows), notesOf(sheet));
        });
    }
    show();
    onAnnounced("printchange", show);
    return element("div.tabs", element("div.tools", choice(label, names, (name) => {
        chosen = names.indexOf(name);
        show();
    })), panels);
}
