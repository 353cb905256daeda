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
    const repaint = () => dispatchEvent(new Event("themechange"));
    system.addEventListener("change", repaint);
    return button("Light / dark", () => {
        settings.theme = (settings.theme ? settings.theme === "dark" : system.matches) ? "light" : "dark";
        repaint();
    });
}

function describeRun({ analysis, mpi, began, writer }) {
    const date = new Date(began).toISOString().slice(0, 16).replace("T", " ");
    document.title = `${analysis.program ?? "Run"}: mpitrace report`;
    document.querySelector("h1").textContent = analysis.program ?? "mpitrace report";
    document.getElementById("about").textContent = [
        `${counted(analysis.ranks, "rank")} on ${counted(analysis.host_count, "host")}`,
        asSeconds(analysis.seconds), `${counted(analysis.call_count, "MPI call")} ${analysis.focus?.text ?? ""}`.trim()].join(" · ");
    document.querySelector("footer").textContent = `Run on ${date} UTC with ${mpi}. Report by ${writer}.`;
}

const report = JSON.parse(document.getElementById("data").textContent, asRows);
const recorded = new TimelineData(report.timeline, report.analysis.ranks);
const timeline = recorded.hues.size ? new Timeline(recorded) : null;

describeRun(report);
addSection("verdict", "Verdict", null, verdictSection(report));
addSection("status", "Ranks", `What each rank was doing${report.status?.live ? "" : " at the end"}`, statusSection(report.status));
addSection("findings", "Findings", "Why ranks waited", findingsSection(report.analysis, timeline));
addSection("timeline", "Timeline", "Timeline",
    timeline?.element ?? element("p.card", "This run has no recorded calls to draw."));
addSection("traffic", "Traffic", "Who sends to whom", trafficSection(report.analysis, report.matrix.peers));
addSection("profile", "Profile", "Profile", profileSection(report.analysis));
addSection("windows", "Windows", "Windows", windowsSection(report.analysis));
document.querySelector("nav").append(themeButton());
addEventListener("scroll", hideTip);
