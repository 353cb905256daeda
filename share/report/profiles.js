// The columns of the profiles and of the tables on windows.
"use strict";

const withBar = (share) => [asPercent(share), meter(share)];
const onRank = (key) => (seconds, row) => [asSeconds(seconds), element("span.note", ` on ${row[key]}`)];
const asReal = (value) => String(Number(value.toPrecision(6)));

const byteColumns = () => [byteColumn("Sent", "bytes_sent"), byteColumn("Received", "bytes_received")];
const spreadColumns = () => [column("Least of a rank", "min_seconds", onRank("min_rank")),
    timeColumn("Mean", "mean_seconds"), column("Most", "max_seconds", onRank("max_rank"))];
const efficiencyColumns = () => [column("Efficiency", "parallel", withBar), column("Balance", "load_balance", asPercent)];
const sumColumns = () => [timeColumn("Time", "seconds"), column("Of MPI time", "share", withBar),
    countColumn("Calls", "count"), byteColumns(), spreadColumns()];

function countersTable({ counters, instructions_per_cycle: ratio }) {
    const rows = [{ name: "outside MPI", of: (sums) => sums.outside_mpi }, { name: "inside MPI", of: (sums) => sums.inside_mpi },
        ...Object.keys(counters[0].calls).map((name) => ({ name, of: (sums) => sums.calls[name] }))];
    return table(rows, present([column("Where", "name"),
        counters.map((counter) => countColumn(counter.name, (row) => row.of(counter))),
        ratio && column("Instructions a cycle", (row) => row.of(ratio), (value) => value.toFixed(2))]));
}

function pathPanel({ stretches, ranks, regions }) {
    const onPath = [timeColumn("On the path", "seconds"), column("Of it", "share", withBar)];
    const imbalance = [timeColumn("On a mean rank", "mean_seconds"), timeColumn("Imbalance", "imbalance_seconds")];
    const code = [column("After", "after"), column("Before or in", "before"), column("Call", "before_call"), column("Region", "region")];
    const tables = [[stretches, [column("Kind", "kind"), code, onPath, imbalance]],
        [regions, [column("Region", "region"), onPath, imbalance]], [ranks, [rankColumn("Rank", "rank"), onPath]]];
    return stretches.length > 0 &&
        (() => tables.map(([rows, columns]) => rows.length > 0 && table(rows, present(columns), "On the path")));
}

function profileSection(analysis) {
    const of = (...rest) => tableOf(analysis, ...rest);
    const panels = tabs("Profiles", {
        Calls: of("calls", [column("Call", "name"), sumColumns()], "Time"),
        Families: of("families", [column("Family", "name"), sumColumns()], "Time"),
        Sites: of("sites", [column("Call", "call"), column("Site", "site"), column("In", "function"), sumColumns()], "Time"),
        "Call tree": analysis.tree?.length > 0 && (() => [treeTable(analysis.tree), notesOf(analysis, "tree")]),
        Functions: of("functions", [column("Function", "name"), timeColumn("Time", "seconds"),
            column("Of all samples", "share", withBar), spreadColumns()], "Time"),
        Ranks: of("by_rank", [rankColumn("Rank", "rank"), column("Host", "host"),
            countColumn("Threads", (row) => (row.threads > 1 ? row.threads : null)),
            timeColumn("At work", "useful_seconds"), timeColumn("In MPI", "mpi_seconds"),
            timeColumn("Waited", "waited_seconds"), timeColumn("Made others wait", "caused_seconds"),
            countColumn("Calls", "count"), byteColumns()], "Rank"),
        Regions: of("regions", [column("Region", "name"), timeColumn("Time", "seconds"),
            timeColumn("Exclusive", "exclusive_seconds"), timeColumn("In MPI", "mpi_seconds"),
            timeColumn("Exclusive in MPI", "exclusive_mpi_seconds"), timeColumn("Waiting", "waiting_seconds"),
            efficiencyColumns(), countColumn("Visits", "visits"), spreadColumns()], "Time"),
        "Critical path": pathPanel(analysis.critical_path),
        "Over time": of("intervals", [timeColumn("From", "from"), timeColumn("To", "to"), efficiencyColumns(),
            column("Communication", "communication", asPercent)]),
        Values: of("values", [column("Value", "name"), countColumn("Count", "count"),
            ["min", "mean", "max", "last"].map((key) => column(capital(key), key, asReal))]),
        Counters: analysis.counters?.length > 0 && (() => countersTable(analysis)),
    });
    return panels && element("div.card", panels);
}

function windowsSection(analysis) {
    const of = (key, columns, sortBy) => tableOf(analysis, key, [column("Window", "window"), columns], sortBy);
    const hottest = [countColumn("Transfers", "transfers"), column("Of the window's", "share", withBar),
        byteColumn("Bytes", "bytes"), countColumn("Uncounted, at most", "uncounted")];
    const panels = tabs("Tables of windows", {
        Traffic: of("windows", [countColumn("Ranks", "ranks"), timeColumn("Time", "seconds"), countColumn("Puts", "puts"),
            countColumn("Gets", "gets"), countColumn("Atomics", "atomics"), byteColumns(), countColumn("Flushes", "flushes"),
            column("Transfers a flush", "transfers_per_flush", (value) => value.toFixed(1))], "Time"),
        "Epochs and locks": of("epochs", [countColumn("Fences", "fences"), countColumn("Access epochs", "access_epochs"),
            countColumn("Exposure epochs", "exposure_epochs"), countColumn("Shared locks", "shared_locks"),
            countColumn("Exclusive locks", "exclusive_locks"), timeColumn("Held", "lock_held_seconds"),
            timeColumn("In lock calls", "lock_call_seconds"), timeColumn("Contention", "lock_contention_seconds")]),
        Atomics: of("atomics", [column("Call", "call"), column("Operator", "operator"), column("Type", "datatype"),
            countColumn("Count", "count"), byteColumn("Bytes", "bytes")], "Count"),
        "Hottest targets": of("targets", [rankColumn("Target", "target"), hottest], "Transfers"),
        "Hottest displacements": of("displacements", [rankColumn("Target", "target"),
            rankColumn("Displacement", "displacement"), hottest], "Transfers"),
    });
    return panels && element("div.card", panels);
}
