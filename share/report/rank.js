// One rank at a time: its figures beside those of the others, its heaviest partners, and its waits.
"use strict";

const MOST_PARTNERS = 8;

// Returns a function that gives a rank's figures of a sheet with a row for each rank.
function figuresOf({ columns, rows }) {
    const figures = columns.filter((column) => !column.isRank && column.type !== "text" && rows.some((row) => row[column.key]))
        .map((column) => {
            const values = rows.flatMap((row) => row[column.key] ?? []);
            const mean = sum(values) / values.length;
            return { column, mean: column.type === "integer" ? Math.round(mean) : mean, most: largest(values) };
        });
    return (rank) => {
        const row = rows.find((it) => it.rank === rank);
        return row && figures.map(({ column, mean, most }) => {
            const cell = (value) => element("td.number", cellText(column, { [column.key]: value }));
            return element("tr", withAttributes(element("th", column.title), { scope: "row" }), cell(row[column.key]),
                element("td", meter(row[column.key] / most)), cell(mean), cell(most));
        });
    };
}

function partnersOf({ columns, rows }, rank, block) {
    const first = rank - rank % block;
    const bytes = (pair) => pair.message_bytes + pair.transfer_bytes;
    const pairs = rows.filter((pair) => pair.from === first || pair.to === first)
        .sort((a, b) => bytes(b) - bytes(a) || b.messages + b.transfers - a.messages - a.transfers);
    return pairs.length > 0 && element("div.partners", element("h3", "Heaviest partners"),
        table(columns.filter(({ key, isRank }) => isRank || pairs.some((pair) => pair[key])), pairs.slice(0, MOST_PARTNERS)),
        pairs.length > MOST_PARTNERS && note(`These are ${MOST_PARTNERS} of its ${asCount(pairs.length)} pairs.`),
        block > 1 && note(`Too many pairs had traffic, so each rank here stands for a block of ${block}.`));
}

function rankSection({ analysis }, sheets, hasTimeline) {
    const { by_rank: ranks, cores, findings, peers } = sheets;
    const figures = [ranks, cores].map(figuresOf);
    const input = withAttributes(element("input"), { type: "text", inputmode: "numeric", size: 7, "aria-label": "Rank" });
    const content = element("div.beside");

    function show(rank) {
        const host = ranks.rows.find((row) => row.rank === rank)?.host;
        const lines = present(figures.map((of) => of(rank)));
        const waits = findings.rows.filter((row) => row.rank === rank || row.caused_by === rank);
        const heads = ["", `rank ${rank}`, "", "mean rank", "most"].map((title) => headCell({}, title));
        input.value = rank;
        fill(content,
            element("div.figures-of-rank", element("h3", `Rank ${rank}`, host && [" on ", code(host)]), lines.length
                ? element("div.scroll", element("table", element("thead", element("tr", heads)), element("tbody", lines)))
                : note("This file has no figures of it.")),
            partnersOf(peers, rank, analysis.peer_block),
            waits.length > 0 && element("div.wide", element("h3", "Whom it waited for, and who waited for it"),
                table(findings.columns, waits.slice(0, MOST_PARTNERS)),
                waits.length > MOST_PARTNERS && note(`These are ${MOST_PARTNERS} of its ${asCount(waits.length)} findings.`)));
    }

    function go() {
        const rank = Number(input.value.replace(/rank|[\s,]/gi, "") || NaN);
        if (Number.isInteger(rank) && rank >= 0 && rank < analysis.ranks)
            announce("rankchosen", rank);
        else
            fill(content, element("p", `There is no rank “${input.value}”: this run has ranks 0 to ${analysis.ranks - 1}.`));
    }

    const worst = (key) => heaviest(ranks.rows, (row) => row[key]);
    const shortcut = (text, key) => worst(key)?.[key] > 0 && button(text, () => announce("rankchosen", worst(key).rank));
    input.addEventListener("keydown", (event) => event.key === "Enter" && go());
    onAnnounced("rankchosen", show);
    show(sheets.causes.rows[0]?.rank ?? worst("caused_seconds")?.rank ?? 0);
    return element("div.card", element("div.tools", group("Go to a rank", element("span.note", "Rank"), input, button("Go", go)),
        group("Ranks that stand out", shortcut("Was waited for most", "caused_seconds"), shortcut("Waited most", "waited_seconds"),
            shortcut("Worked most", "useful_seconds")),
        hasTimeline && button("Show in timeline", () => {
            go();
            document.getElementById("timeline").scrollIntoView();
        })), content);
}
