// The call tree, as a table whose rows fold.
"use strict";

const OPEN_FROM = 0.1; // a row starts open if it has this part of the heaviest one's time

class Tree extends Table {
    constructor(columns, rows) {
        super(namesFirst(columns), rows);
        const most = largest(rows.map((row) => row.seconds));
        const path = [];
        for (const row of rows) {
            path[row.depth] = Object.assign(row, { parent: path[row.depth - 1], isOpen: row.seconds >= OPEN_FROM * most });
            if (row.parent)
                row.parent.hasChildren = true;
        }
    }

    headContent(column) {
        return column.title;
    }

    // A filter shows the rows that match, under their callers.
    matches() {
        const isUnfolded = (row) => !row || (row.isOpen && isUnfolded(row.parent));
        if (!this.query.trim())
            return this.rows.filter((row) => isUnfolded(row.parent));
        const found = new Set();
        for (let row of super.matches()) {
            for (; row; row = row.parent)
                found.add(row);
        }
        return this.rows.filter((row) => found.has(row));
    }

    fold(row) {
        row.isOpen = !row.isOpen;
        this.isOpen = true;
        this.select(this.first);
        this.body.rows[this.matching.indexOf(row) - this.first].querySelector("button").focus();
    }

    cells(row) {
        const fold = row.hasChildren && !this.query.trim() && withAttributes(
            button(row.isOpen ? "−" : "+", () => this.fold(row), `Calls of ${row.short_name}`), { "aria-expanded": row.isOpen });
        const name = element("div.node", element("span.folder", fold),
            element("span", withAttributes(code(row.short_name), { title: row.name }), row.site && element("span.note", row.hasChildren ? ", from " : " at ", code(row.site))));
        name.style.paddingLeft = `${0.7 * Math.min(row.depth, 20)}em`;
        return [element("td", name), super.cells(row).slice(1)];
    }
}

const treeTable = (columns, rows) => new Tree(columns, rows).select().element;
