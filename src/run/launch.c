/* What the ranks' files tell of how their job was launched, where that explains a fault. */
#include <string.h>

#include "format/layout.h"
#include "run/source.h"
#include "settings/launchers.h"

/* Any rank that has a file, or NULL. */
static const struct source *any_source(const struct run *run)
{
    for (int rank = 0; rank < run->rank_count; rank++)
        if (run->ranks[rank].source)
            return run->ranks[rank].source;
    return NULL;
}

static bool was_launched_by(const struct source *source, enum launcher_id launcher)
{
    return g_str_has_prefix(source->process.launcher, launchers[launcher].name);
}

/* Appends what to do if the launcher is not one that the MPI can start with. */
static bool append_remedy(GString *line, const struct source *source)
{
    bool is_open_mpi = g_str_has_prefix(source->process.mpi, "Open MPI");
    const char *remedy = NULL;
    if (was_launched_by(source, LAUNCHER_SLURM)) {
        if (is_open_mpi && !strstr(source->process.launcher, "=pmix"))
            remedy = "srun --mpi=pmix";
        else if (!is_open_mpi && !strstr(source->process.launcher, "=pmi2"))
            remedy = "srun --mpi=pmi2";
    } else if (is_open_mpi ? was_launched_by(source, LAUNCHER_HYDRA) ||
                                 was_launched_by(source, LAUNCHER_INTEL_HYDRA)
                           : was_launched_by(source, LAUNCHER_OPEN_MPI)) {
        remedy = "its own mpirun";
    }
    if (remedy)
        g_string_append_printf(line, "; %s does not make one job of a program of %s: use %s",
                               source->process.launcher, source->process.mpi, remedy);
    return remedy;
}

static bool has_started_mpi(const struct run *run)
{
    for (int rank = 0; rank < run->rank_count; rank++)
        if (run->ranks[rank].source && run->ranks[rank].source->has_started)
            return true;
    return false;
}

char *run_describe_launch(const struct run *run)
{
    const struct source *source = any_source(run);
    g_autoptr(GString) line = g_string_new(NULL);
    if (source && run->is_task_farm) {
        g_string_printf(line,
                        "the %d processes were MPI worlds of one rank each, and are numbered as "
                        "their launcher did",
                        run->rank_count);
        append_remedy(line, source);
        return g_strdup(line->str);
    }
    g_string_assign(line, "MPI_Init returned on no rank");
    bool failed = source && !has_started_mpi(run) && !run_has_rank_in(run, RANK_RUNNING);
    return failed && append_remedy(line, source) ? g_strdup(line->str) : NULL;
}

/* The number of hosts that wrote files, if each of them has all the ranks that were started on it;
 * otherwise 0. */
static guint count_whole_hosts(const struct run *run)
{
    g_autofree uint64_t *present = g_new0(uint64_t, run->hosts->len);
    const struct rank *end = run->ranks + run->rank_count;
    guint hosts = 0;
    for (const struct rank *rank = run->ranks; rank < end; rank++)
        if (rank->source)
            hosts += !present[rank->host->id]++;
    for (const struct rank *rank = run->ranks; rank < end; rank++)
        if (rank->source && present[rank->host->id] != rank->source->process.local_size)
            return 0;
    return hosts;
}

void launch_explain_missing(GString *line, const struct run *run, const GArray *missing)
{
    const struct source *source = any_source(run);
    bool one = missing->len == 1;
    const char *they = one ? "it" : "they";
    bool is_damaged = run_damage(run)->len > 0;
    guint hosts = count_whole_hosts(run);
    char file[LAYOUT_NAME_SIZE];
    layout_rank_file(file, g_array_index(missing, int, 0), EVENTS_SUFFIX);
    if (!source || is_damaged || !source->process.local_size) {
        g_string_append_printf(line, ", or " RAW_FOLDER "/%s%s lost", file,
                               one ? " is" : " and its like are");
    } else if (!has_started_mpi(run)) {
        g_string_append_printf(line, ": %s had not reached MPI_Init", they);
    } else if (hosts == 1) {
        g_string_append_printf(
            line,
            ": only the ranks on %s wrote to this folder, so the other hosts may "
            "not share it; choose one that they do with --dir",
            source->process.host);
        if (was_launched_by(source, LAUNCHER_OPEN_MPI))
            g_string_append(line, " (without 'mpitrace run', also pass -x LD_PRELOAD)");
    } else if (hosts) {
        g_string_append_printf(line, ": %s ran on a host that wrote nothing to this folder", they);
    } else {
        g_string_append_printf(line,
                               ": %s did not load the library or did not see this folder (as in "
                               "a container), unless " RAW_FOLDER "/%s was removed",
                               they, file);
    }
}
