// The call tree, as a table whose rows fold.
"use strict";

const OPEN_FROM = 0.1; // a row starts open if it has this part of the heaviest one's time

function treeTable(rows) {
    const heaviest = largest(rows.map((row) => row.seconds));
    const isParent = (i) => rows[i + 1]?.depth > rows[i].depth;
    const open = rows.map((row) => row.seconds >= OPEN_FROM * heaviest);
    const columns = [timeColumn("Time", "seconds"), column("Of MPI time", "share", withBar),
        timeColumn("Waiting", "waiting_seconds"), countColumn("Calls", "count"), ...byteColumns(),
        column("Estimated", (row) => (row.estimated_count ? row.estimated_seconds / (row.seconds || 1) : null), asPercent)];
    const body = element("tbody");

    function toggle(i) {
        open[i] = !open[i];
        fill();
        body.querySelector(`[data-row="${i}"]`).focus();
    }

    function nameCell(row, i) {
        const fold = isParent(i) && withAttributes(button(open[i] ? "−" : "+", () => toggle(i), `Calls of ${row.short_name}`),
            { "aria-expanded": open[i], "data-row": i });
        const cell = element("td.node", element("span.fold", fold), withAttributes(code(row.short_name), { title: row.name }),
            row.site && element("span.note", " at ", code(row.site)));
        cell.style.paddingLeft = `${0.6 + 0.7 * row.depth}rem`;
        return cell;
    }

    function fill() {
        let deepest = Infinity;
        body.replaceChildren(...rows.flatMap((row, i) => {
            if (row.depth > deepest)
                return [];
            deepest = open[i] ? Infinity : row.depth;
            return element("tr", nameCell(row, i), columns.map((c) => tableCell(c, row)));
        }));
    }

    fill();
    const heads = [element("th", "Function, and where it is called"), ...columns.map((c) => element("th.number", c.title))];
    return element("div.scroll", element("table",
        element("thead", element("tr", heads.map((head) => withAttributes(head, { scope: "col" })))), body));
}
