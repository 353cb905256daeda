// The tables of `mpitrace stats`, as src/stats/report/tables.c hands them over.
"use strict";

// As cell_append() in src/stats/sheet/sheet_text.c.
const FORMATS = {
    integer: String,
    bytes: (bytes) => (bytes ? asBytes(bytes) : "-"),
    seconds: (seconds) => fixed(seconds, 6),
    share: (share) => `${fixed(100 * share, 1)}%`,
    ratio: (ratio) => fixed(ratio, 2),
};
const PACKED_SCALES = { seconds: 1e6, share: 1e3 };
const RANK_KEYS = ["rank", "caused_by", "min_rank", "max_rank", "target", "from", "to"];

function cellText({ key, type }, row) {
    const value = row[key] ?? "-";
    return typeof value === "string" ? value : FORMATS[type](value);
}

function unpackRows({ packed, texts }, columns) {
    const rows = [];
    const above = columns.map(() => 0);
    for (const input = new Unpacker(packed); input.more;) {
        const row = {};
        columns.forEach(({ key, type }, i) => {
            const code = input.number() - 1;
            above[i] = code < 0 ? 0 : code % 2 ? above[i] + unzigzag((code - 1) / 2) : code / 2;
            row[key] = code < 0 ? null : type === "text" ? texts[above[i]] : above[i] / (PACKED_SCALES[type] ?? 1);
        });
        rows.push(row);
    }
    return rows;
}

// Returns each sheet by its key in the JSON of `stats`, or else by its title.
function readSheets({ sheets, rows: plainRows }) {
    return Object.fromEntries(Object.entries(sheets).map(([name, sheet]) => {
        const all = present(sheet.heads.map((head) => head && { key: head[0], title: head[1], type: head[2] }));
        const rows = "packed" in sheet ? unpackRows(sheet, all) : plainRows[name];
        const columns = all.filter(({ key, title, type }) => title && (type !== "text" || rows.some((row) => row[key])));
        for (const column of columns)
            column.isRank = column.type === "integer" && RANK_KEYS.includes(column.key);
        const cut = sheet.length - rows.length;
        const notes = present([sheet.notes, cut && `The last ${counted(cut, "row")} did not fit in this file; 'mpitrace stats' has them.`]);
        return [name, { title: sheet.title, columns, rows, notes }];
    }));
}
