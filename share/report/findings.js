// The verdict, why ranks waited, what the program misused, and where a killed job stood.
"use strict";

const FIRST_CAUSES = 2;
const FIRST_SPOTS = 3;

const kindName = (kind) => capital(kind.replaceAll("_", " "));

// A sentence of the analysis, with its calls and sites set as code.
function prose(text) {
    return text.split(/(MPI_\w+|(?<=MPI_\w+ at )\S*[^\s,.;])/).map((part, i) => (i % 2 ? code(part) : part));
}

const bullets = (lines) => element("ul", lines.map((line) => element("li", prose(line))));

function figure(title, share, meaning) {
    return Number.isFinite(share) &&
        element("div", element("dt", title), element("dd", element("b", asPercent(share)), meter(share), note(meaning)));
}

// Every time on the page is a share of the ranks' time between MPI_Init and MPI_Finalize.
// Where old events were dropped, waits are a share of the kept span instead.
const shareOf = (analysis, seconds) => seconds / analysis.time_in_mpi.base_seconds || 0;

function splitFigures(analysis) {
    const { time_in_mpi: time, waits } = analysis;
    const kinds = Object.entries(waits).filter(([, seconds]) => shareOf(analysis, seconds) >= 0.0005)
        .sort((a, b) => b[1] - a[1])
        .map(([kind, seconds]) => `${kindName(kind).toLowerCase()} ${asPercent(shareOf(analysis, seconds))}`);
    return time.base_seconds > 0 && element("dl.figures.split",
        figure("In MPI, waiting", shareOf(analysis, time.waiting_seconds), kinds.join(", ")),
        figure("In MPI, not waiting", shareOf(analysis, time.not_waiting_seconds), "moving data, and MPI's own work"),
        figure("In MPI, not judged", shareOf(analysis, time.not_judged_seconds), "it may have been either"));
}

// A cause's first sentence says who it was, and is set in bold.
function causeElement({ text }) {
    const [, who, rest] = text.match(/^(.*? of waiting)(.*)$/s);
    return element("p.verdict.cause", element("b", who), prose(rest));
}

function causeElements({ causes = [], diffuse_cause: diffuse, top_causes: together }) {
    const doubt = causes[0]?.estimate;
    return [firstOf([diffuse ?? [], causes].flat().map(causeElement), FIRST_CAUSES), together.text && element("p", together.text),
        doubt && note(`Gains are estimates, since ${doubt}.`)];
}

function verdictSection({ analysis, status, remarks }) {
    const { efficiency, hot_spots: [worst] = [] } = analysis;
    const { unexplained } = analysis.time_in_mpi;
    const mixesSpans = analysis.kept && !analysis.focus;
    const mpiShare = efficiency && (mixesSpans ? efficiency.mpi_share : shareOf(analysis, efficiency.mpi_seconds));
    const { unmeasured, efficiency: ofThreads } = analysis.threads;
    const caveats = [analysis.left_out, efficiency?.notes, analysis.no_samples,
        unmeasured > 0 ? `${counted(unmeasured, "thread")} went unmeasured, for lack of samples` : null,
        remarks.lines].flatMap((lines) => lines ?? []);
    return element("div.card",
        (analysis.focus || status || analysis.shared_cores) && element("p.verdict",
            analysis.focus && element("b", `This is only the part of the run ${analysis.focus.text}. `),
            status && element("b", status.live ? "The job was still running. " : "The job did not finish. "),
            status?.hangs.length > 0 && [prose(status.hangs[0].lines[0]), " "],
            analysis.shared_cores && [element("b", sentence(analysis.shared_cores.text)), " "]),
        causeElements(analysis),
        element("p.verdict",
            efficiency ? `Ranks spent ${asPercent(mpiShare)} of the time in MPI. ` : `${analysis.no_efficiency} `,
            worst
                ? [`The largest loss, ${asPercent(shareOf(analysis, worst.seconds))}, is `, element("b", kindName(worst.kind).toLowerCase()),
                    " in ", callAt(worst.call, worst.site), ". "]
                : !status && analysis.complete && !unexplained && "No wait stands out.",
            unexplained && prose(unexplained)),
        analysis.slowdown && element("p", analysis.slowdown.text),
        efficiency && element("dl.figures",
            figure("Time in MPI", mpiShare, analysis.focus ? "in this part" : "from MPI_Init to MPI_Finalize"),
            figure("Parallel efficiency", efficiency.parallel, "balance × communication"),
            figure("Load balance", efficiency.load_balance, "mean work over the busiest rank's"),
            figure("Communication efficiency", efficiency.communication, "the busiest rank's work over the run"),
            figure("Serialisation", efficiency.serialization, "what ranks that take turns leave of it"),
            figure("Transfer", efficiency.transfer, "what the network and MPI leave of it"),
            figure("Thread efficiency", ofThreads, "threads at work, of the time outside MPI")),
        mixesSpans && element("p", "The first four figures, and the tables of calls, sites, ranks and peers, are of the whole job. ",
            `All waits and causes, and the timeline, are of the kept span, from ${analysis.kept.from.toFixed(3)} s on.`),
        splitFigures(analysis),
        caveats.map((line) => note(/^\w+ /.test(line) ? sentence(line) : line)),
        remarks.lines_cut && note(`${counted(remarks.lines_cut, "more remark")} did not fit.`));
}

function statusSection(status) {
    if (!status)
        return null;
    const details = ({ lines, lines_cut: cut }) =>
        lines.length > 1 && element("pre", lines.slice(1).join("\n"), cut && `\nand ${counted(cut, "more line")}`);
    const omitted = (count, what) => count && note(`${counted(count, what)} did not fit; `, code("mpitrace status --all"), " has them.");
    return [
        firstOf(status.hangs.map((hang) => element("div.card.alarm", element("h3", prose(hang.lines[0])), details(hang))), 3),
        omitted(status.hangs_cut, "more hang"),
        element("div.card", firstOf(status.classes.map((alike) => element("div.fold",
            element("b", capital(alike.ranks)), element("div", prose(alike.lines[0]), details(alike)))), 8),
        omitted(status.classes_cut, "more group"))];
}

// The first of some elements, and the rest on request.
function firstOf(elements, count) {
    const rest = elements.slice(count);
    return [elements.slice(0, count),
        rest.length > 0 && element("details", element("summary", `${asCount(rest.length)} more`), rest)];
}

// The program's function that holds a site, which says more than an address does.
const functionAt = (analysis, site) => analysis.sites?.find((row) => row.site === site)?.function;

function spotElement(analysis, spot, mark) {
    const [worst] = analysis.hot_spots;
    const within = functionAt(analysis, spot.site);
    const marker = mark && withAttributes(button("Mark in timeline", () => mark(spot, marker)), { "aria-pressed": false });
    return element("div.spot",
        element("div.lost", element("b", asSeconds(spot.seconds)), meter(spot.seconds / worst.seconds),
            note(`${asPercent(shareOf(analysis, spot.seconds))} of the time`)),
        element("div", element("h3", kindName(spot.kind),
            element("span.note", counted(spot.count, "time"), within && [" in ", code(within)])),
            element("p", prose(sentence(spot.text))), note(element("b", "Try: "), spot.advice)),
        marker);
}

// `timeline` is null if the run has none.
function findingsSection(analysis, timeline) {
    const { hot_spots: spots = [], misuse = [], not_judged: unjudged = [] } = analysis;
    let pressed = null;
    function mark(spot, marker) {
        pressed?.setAttribute("aria-pressed", false);
        pressed = pressed === marker ? null : marker;
        pressed?.setAttribute("aria-pressed", true);
        timeline.mark(pressed && spot);
        if (pressed)
            timeline.element.scrollIntoView({ block: "nearest" });
    }
    const pairs = tableOf(analysis, "findings", [column("Kind", "kind"), timeColumn("Lost", "seconds"),
        countColumn("Times", "count"), rankColumn("Rank", "rank"), column("Waited in", "call"), column("At", "site"),
        rankColumn("For rank", "caused_by"), column("To reach", "cause_call"), column("At", "cause_site"),
        column("Region", "region")], "Lost");
    const { shared_cores: cores } = analysis;
    return [
        cores && element("div.card.alarm", element("h3", "Shared cores"), element("p", sentence(cores.text)),
            note(element("b", "Try: "), cores.advice)),
        element("div.card",
            spots.length
                ? firstOf(spots.map((spot) => spotElement(analysis, spot, timeline && mark)), FIRST_SPOTS)
                : element("p", prose(analysis.time_in_mpi.unexplained ?? "No wait that could be judged is large enough to matter.")),
            notesOf(analysis, "hot_spots"),
            pairs && element("details", element("summary", "Rank by rank"), pairs())),
        misuse.length > 0 && element("div.card.alarm", element("h3", "Misuse"),
            bullets(misuse.map((entry) => entry.text)), notesOf(analysis, "misuse")),
        unjudged.length > 0 && element("div.card", element("h3", "Not judged"), bullets(unjudged.map(sentence)))];
}
