// Reads the run's data, and puts the page together.
"use strict";

// Undoes as_table() of src/stats/report/json.c.
function asRows(_, value) {
    if (!value?.columns)
        return value;
    const columns = Object.entries(value.columns);
    return Array.from({ length: value.length },
        (_, row) => Object.fromEntries(columns.map(([key, values]) => [key, values[row]])));
}

function addSection(id, label, title, content) {
    if (!content)
        return;
    const section = element("section", title && element("h2", title), content);
    document.querySelector("main").append(withAttributes(section, { id, "aria-label": label }));
    if (title)
        document.querySelector("nav").append(withAttributes(element("a", label), { href: `#${id}` }));
}

function themeButton() {
    const system = matchMedia("(prefers-color-scheme: dark)");
    const settings = document.documentElement.dataset;
    const repaint = () => announce("themechange");
    system.addEventListener("change", repaint);
    return button("Light / dark", () => {
        settings.theme = (settings.theme ? settings.theme === "dark" : system.matches) ? "light" : "dark";
        repaint();
    });
}

function describeRun({ analysis, verdict, mpi, writer }) {
    const facts = [analysis.date && `on ${analysis.date.slice(0, 16).replace("T", " ")} UTC`, analysis.job_id && `as job ${analysis.job_id}`, mpi && `with ${mpi}`];
    document.title = `${analysis.program ?? "Run"}: mpitrace report`;
    document.querySelector("h1").textContent = analysis.program ?? "mpitrace report";
    document.getElementById("about").textContent = verdict.run.join(" ");
    document.querySelector("footer").textContent = `Run ${present(facts).join(" ")}. Report by ${writer}.`;
}

// The profile has every sheet that is not named here. Misuse is among the findings, in words.
const SHEETS_OF = {
    findings: ["causes", "Critical path", "Critical path by rank", "Critical path by region", "All waits, however short",
        "hot_spots", "findings"],
    traffic: ["sizes", "peers", "locality"],
    windows: ["windows", "epochs", "atomics", "targets", "displacements"],
    elsewhere: ["misuse"],
};

const report = JSON.parse(document.getElementById("data").textContent, asRows);
const sheets = readSheets(report);
const recorded = new TimelineData(report);
const timeline = recorded.hues.size ? new Timeline(recorded, sheets) : null;
const matrix = sheets.peers.rows.length ? new Matrix(sheets.peers.rows, report.analysis.ranks, report.analysis.peer_block) : null;
const tablesOf = (section) => tabs(`Tables of ${section}`, SHEETS_OF[section].map((name) => sheets[name]));
const card = (content) => content && element("div.card", content);
sheets.tree.layOut = treeTable;
SHEETS_OF.profile = Object.keys(sheets).filter((name) => !Object.values(SHEETS_OF).flat().includes(name));

describeRun(report);
addSection("verdict", "Verdict", null, verdictSection(report, sheets, timeline));
addSection("status", "Status", `What each rank was doing${report.status?.live ? "" : " at the end"}`, statusSection(report.status));
addSection("timeline", "Timeline", "Timeline", timeline?.element ?? card("This run has no recorded calls to draw."));
addSection("findings", "Waits", "Where ranks waited", findingsSection(report, sheets, timeline, tablesOf("findings")));
addSection("rank", "Ranks", "Rank by rank", rankSection(report, sheets, Boolean(timeline)));
addSection("traffic", "Traffic", "Who sends to whom", card(matrix ? element("div.beside", matrix.element, tablesOf("traffic")) : tablesOf("traffic")));
addSection("profile", "Profile", "Profile", card(tablesOf("profile")));
addSection("windows", "Windows", "Windows", card(tablesOf("windows")));
document.querySelector("nav").append(themeButton());
addEventListener("scroll", hideTip);
preparePrinting();
