// The verdict in the words of `mpitrace stats`, why ranks waited, and where a killed job stood.
"use strict";

const FIRST_CAUSES = 2;
const FIRST_SPOTS = 3;
const FIRST_REMARKS = 6;

// The terminal's codes of src/stats/sheet/terminal.c.
const EMPHASES = { 1: "b", "1;31": "b.alert", 36: "span.advice" };

// Calls, sites, functions and options.
const CODE_IN_PROSE = /(\b(?:MPI|shmem)_\w+|\b[\w.+-]+(?:\.\w+:\d+|\+0x[\da-f]+)\b|\b\w+(?:(?:::\w+)+(?:\(\))?|\(\))|(?<!\S)--[a-z-]+)/;

// A sentence of the analysis.
function prose(text) {
    return text.split(CODE_IN_PROSE).map((part, i) => (i % 2 ? element(part.startsWith("--") ? "code.option" : "code", part) : part.replace(/(?<=\d) (?=m?s\b)/g, "\u00a0")));
}

function emphasised(text) {
    return text.split("\x1b[").map((part, i) => {
        const [, emphasis, rest = part] = (i && part.match(/^([\d;]+)m(.*)$/s)) || [];
        return emphasis in EMPHASES ? element(EMPHASES[emphasis], prose(rest)) : prose(rest);
    });
}

const paragraphs = (texts) => texts.map((text) => element("p", emphasised(text)));
const isLed = (text) => text.startsWith("\x1b[");
const didNotFit = (count, what, command) => count && note(`${counted(count, what)} did not fit; `, code(command), " has them.");

function excerptElement([label, line, first, lines]) {
    if (!lines)
        return note("No source for ", code(label), `: ${line}.`);
    const width = String(first + lines.length - 1).length;
    return element("figure.source", element("figcaption", code(label)), element("pre", lines.map((text, i) =>
        element(first + i === line ? "mark" : "span", element("span.note", String(first + i).padStart(width)), `  ${text}\n`))));
}

// `find` returns its waits in the timeline, and is not called before they are asked for.
function findingElement(selector, text, excerpts, timeline, title, find) {
    const shower = timeline?.data.waits.length > 0 && find && button("Show in timeline", () => {
        const waits = find(timeline.data);
        if (!waits.length) {
            shower.replaceWith(note("Its waits are too short to be drawn singly."));
            return;
        }
        timeline.follow(waits, title);
        document.getElementById("timeline").scrollIntoView();
    });
    return element(selector, element("p", emphasised(text)), shower, excerpts?.length > 0 && element("div.sources", excerpts.map(excerptElement)));
}

// Each paragraph that is led in bold is a cause, and the first may be a diffuse one, which has no row.
// As on the screen of `stats`, those that lack of a core would explain do not lead.
function causeElements({ verdict, analysis, sources }, sheets, timeline) {
    const { diffuse_cause: diffuse } = analysis;
    const causes = verdict.causes.filter(isLed).map((text, place) => {
        const i = place - Boolean(diffuse);
        const cause = sheets.causes.rows[i] ?? (i < 0 && { rank: diffuse.ranks[0] });
        return [cause.activity === "off_core", findingElement("div.finding.cause", text, sources?.causes[i], timeline, `Waits behind “${text.split("\x1b[")[1].slice(2)}”`,
            cause && ((data) => waitsBehind(data, cause)))];
    }).sort(([a], [b]) => a - b).map(([, made]) => made);
    return [firstOf(causes, FIRST_CAUSES), paragraphs(verdict.causes.filter((text) => !isLed(text)))];
}

function efficiencyBars({ efficiency, threads }) {
    const bar = (depth, title, share, meaning) => Number.isFinite(share) && withAttributes(
        element(`div.depth-${depth}`, element("dt", title), element("dd", element("b", asPercent(share)), meter(share))), { title: meaning });
    return efficiency && element("dl.factors",
        bar(0, "Parallel efficiency", efficiency.parallel, "The mean rank's useful time, over the run's"),
        bar(1, "Load balance", efficiency.load_balance, "The mean rank's useful time, over the busiest rank's"),
        bar(1, "Communication", efficiency.communication, "The busiest rank's useful time, over the run's"),
        bar(2, "Serialisation", efficiency.serialization, "Low when ranks wait for each other in turn"),
        bar(2, "Transfer", efficiency.transfer, "Low when time goes into moving data, and into MPI's own work"),
        bar(0, "Thread efficiency", threads.efficiency, "Threads at work, of the time outside MPI"));
}

function verdictSection(report, sheets, timeline) {
    const { analysis, verdict, status, remarks } = report;
    return element("div.card",
        (analysis.focus || status) && element("p.verdict",
            analysis.focus && element("b", `This is only the part of the run ${analysis.focus.text}. `),
            status && element("b", status.live ? "The job was still running. " : "The job did not finish. "),
            status?.hangs.length > 0 && prose(status.hangs[0].lines[0])),
        paragraphs(verdict.preface),
        causeElements(report, sheets, timeline),
        element("div.efficiency", element("div", paragraphs(verdict.efficiency)), efficiencyBars(analysis)),
        firstOf([...analysis.left_out, ...remarks.lines].map((line) => note(prose(/^\w+ /.test(line) ? sentence(line) : line))), FIRST_REMARKS),
        didNotFit(remarks.lines_cut, "more remark", "mpitrace stats"));
}

function statusSection(status) {
    if (!status)
        return null;
    const details = ({ lines, lines_cut: cut }) =>
        lines.length > 1 && element("pre", lines.slice(1).join("\n"), cut && `\nand ${counted(cut, "more line")}`);
    return [
        firstOf(status.hangs.map((hang) => element("div.card.alarm", element("h3", prose(hang.lines[0])), details(hang))), 3),
        didNotFit(status.hangs_cut, "more hang", "mpitrace status --all"),
        element("div.card", firstOf(status.classes.map((alike) => element("div.fold",
            element("b", capital(alike.ranks)), element("div", prose(alike.lines[0]), details(alike)))), 8),
        didNotFit(status.classes_cut, "more group", "mpitrace status --all"))];
}

// `timeline` is null if the run has none.
function findingsSection({ verdict, analysis, sources }, sheets, timeline, tables) {
    const spots = verdict.spots.filter(isLed).map((text, i) => {
        const spot = sheets.hot_spots.rows[i];
        return findingElement("div.finding.spot", text, sources?.hot_spots[i], timeline,
            spot && [capital(kindName(spot.kind)), " in ", callAt(spot.call, spot.site)],
            spot && ((data) => waitsAt(data, spot, analysis.focus?.region)));
    });
    return element("div.card", paragraphs(verdict.spots.filter((text) => !isLed(text))), firstOf(spots, FIRST_SPOTS),
        didNotFit(verdict.spots_cut, "more hot spot", "mpitrace stats --findings"),
        verdict.warnings.length > 0 && element("div.warnings", firstOf(paragraphs(verdict.warnings), FIRST_REMARKS),
            didNotFit(verdict.warnings_cut, "more warning", "mpitrace stats --findings")),
        tables && element("details", element("summary", "Tables of causes, the critical path and waits"), tables));
}
