/* `mpitrace pack`: a run, or its parts, as one compressed file. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/keyed.h"
#include "cli/cli.h"
#include "cli/process.h"
#include "merger/merger.h"
#include "replay/describe.h"
#include "run/pack.h"
#include "run/packer.h"
#include "run/rank_list.h"
#include "run/symbols.h"

#define PACK_SUFFIX ".tar.zst"

static void help(GString *out)
{
    g_string_append(
        out, "Usage: mpitrace pack RUN... [OPTION]...\n"
             "Write a run and the names of its code as one compressed file, and print its path.\n"
             "Every command reads that file as it reads a run. Several folders or packs must be\n"
             "parts of one run, as from node-local disks.\n"
             "\n"
             "Options:\n"
             "  -o, --output FILE\n"
             "              instead of RUN" PACK_SUFFIX "; '-' is standard output\n" BINARIES_HELP
             "  -h, --help  show this help\n"
             "\n"
             "Example:\n"
             "  mpitrace pack first\n"
             "  mpitrace stats first" PACK_SUFFIX "\n");
}

static bool refuse(const char *path, const char *reason)
{
    cli_note("cannot write %s: %s; choose another place with -o FILE", path, reason);
    return false;
}

/* The name of the folder that tar makes of the pack. */
static char *folder_name(const struct run *run)
{
    g_autofree char *path = realpath(run->path, NULL);
    char *name = g_path_get_basename(path ? path : run->path);
    if (g_str_has_suffix(name, PACK_SUFFIX) && strlen(name) > strlen(PACK_SUFFIX))
        name[strlen(name) - strlen(PACK_SUFFIX)] = '\0';
    return name;
}

/* Closes `out`, which is NULL if it could not be opened. */
static bool write_to(struct run *run, FILE *out, const char *path, bool is_file)
{
    if (!out)
        return refuse(path, g_strerror(errno));
    g_autofree char *folder = folder_name(run);
    g_autoptr(GError) error = NULL;
    bool is_written = packer_write(run, folder, out, &error) || refuse(path, error->message);
    /* The user may remove the run next. */
    if (is_written && is_file && fsync(fileno(out)) != 0)
        is_written = refuse(path, g_strerror(errno));
    return (fclose(out) == 0 || (is_written && refuse(path, g_strerror(errno)))) && is_written;
}

/* A file is replaced once the new one is whole. */
static bool save(struct run *run, const char *path)
{
    struct stat status;
    if (g_str_equal(path, "-"))
        return write_to(run, fdopen(dup(STDOUT_FILENO), "w"), "to standard output", false);
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return write_to(run, fopen(path, "we"), path, false);
    g_autofree char *linked = realpath(path, NULL); /* a link stays one */
    const char *target = linked ? linked : path;
    g_autofree char *folder = g_path_get_dirname(target);
    g_autofree char *draft = g_build_filename(folder, ".mpitrace-pack-XXXXXX", NULL);
    (void)g_mkdir_with_parents(folder, 0777);
    int fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0666);
    if (fd < 0)
        return refuse(path, g_strerror(errno));
    merger_tidy_file(draft);
    bool is_saved = write_to(run, fdopen(fd, "w"), path, true) &&
                    (rename(draft, target) == 0 || refuse(path, g_strerror(errno)));
    if (!is_saved)
        unlink(draft);
    merger_tidy_file(NULL);
    g_autoptr(GString) line = g_string_new(NULL);
    text_append(line, path);
    if (is_saved)
        cli_write(g_string_append_c(line, '\n'));
    return is_saved;
}

/* A name that the user did not choose is taken only from an earlier pack. NULL after saying why. */
static char *default_path(const struct run *run)
{
    g_autofree char *name = g_path_get_basename(run->path);
    g_autofree char *whole = *name == '.' ? realpath(run->path, NULL) : NULL;
    g_autofree char *path = g_strconcat(whole ? whole : run->path, PACK_SUFFIX, NULL);
    bool is_free = access(path, F_OK) != 0 || pack_is_at(path) || refuse(path, "it is not a pack");
    return is_free ? g_steal_pointer(&path) : NULL;
}

static GArray *ranks_in(const struct run *run, enum rank_state state)
{
    GArray *ranks = rank_list_new();
    for (int rank = 0; rank < run->rank_count; rank++)
        if (run->ranks[rank].state == state)
            g_array_append_val(ranks, rank);
    return ranks;
}

static enum status pack(struct run *run, const char *output)
{
    g_autoptr(GArray) running = ranks_in(run, RANK_RUNNING);
    if (running->len) {
        cli_note("rank %d is still running; pack the run once its job has ended",
                 g_array_index(running, int, 0));
        return STATUS_FAILED;
    }
    g_autofree char *path = output ? g_strdup(output) : default_path(run);
    if (!path || !save(run, path))
        return STATUS_FAILED;
    g_autoptr(GArray) missing = ranks_in(run, RANK_MISSING);
    if (missing->len)
        cli_note("the pack holds %d of the run's %d ranks", run->rank_count - (int)missing->len,
                 run->rank_count);
    g_auto(GStrv) lost = symbols_missing(run);
    for (char **line = lost; *line; line++)
        cli_note("%s", *line);
    g_auto(GStrv) damage = run_describe_damage(run);
    for (char **line = damage; *line; line++)
        cli_note("%s", *line);
    return *damage ? STATUS_FAILED : STATUS_DONE;
}

static int pack_main(int argc, char **argv)
{
    static const struct option options[] = {{"output", required_argument, NULL, 'o'},
                                            BINARIES_OPTION,
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    const char *output = NULL;
    while (cli_option(&pack_command, argc, argv, ":o:h", options) != -1)
        output = optarg;
    if (optind == argc)
        cli_refuse(&pack_command, "pack needs the folder of a run");
    if (output &&
        (!*output || g_str_has_suffix(output, "/") || g_file_test(output, G_FILE_TEST_IS_DIR)))
        cli_refuse(&pack_command, "-o needs the name of a file");
    if (output && g_str_equal(output, "-") && isatty(STDOUT_FILENO))
        cli_refuse(&pack_command, "a pack is not written to a terminal");
    if (!output && (optind + 1 < argc || pack_is_at(argv[optind])))
        cli_refuse(&pack_command, "name the new pack with -o FILE");

    process_allow_many_files(); /* Each part stays open, and a job may have thousands of nodes. */
    merger_tidy_on_interrupt();
    struct run *run = cli_open_parts(argv + optind);
    if (!run)
        return STATUS_FAILED;
    enum status status = pack(run, output);
    run_close(run);
    return status;
}

const struct command pack_command = {"pack", "write a run as one compressed file", help, pack_main};
