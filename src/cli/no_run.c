#include "cli/no_run.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "settings/launchers.h"

#define STATIC_ADVICE                                                             \
    "is linked statically, so no library can be preloaded into it: link it with " \
    "libmpitrace.a, or dynamically"

enum program_kind {
    PROGRAM_NONE,
    PROGRAM_STATIC,
    PROGRAM_WITH_MPI,
    PROGRAM_OTHER /* also a script */
};

static bool has_interpreter(Elf *elf)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_INTERP)
            return true;
    return false;
}

static bool needs_mpi(Elf *elf)
{
    GElf_Shdr header;
    GElf_Dyn entry;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNAMIC)
            continue;
        for (int i = 0; gelf_getdyn(elf_getdata(section, NULL), i, &entry); i++) {
            const char *name =
                entry.d_tag == DT_NEEDED ? elf_strptr(elf, header.sh_link, entry.d_un.d_val) : NULL;
            if (name && g_str_has_prefix(name, "libmpi"))
                return true;
        }
    }
    return false;
}

/* A launcher looks for a program in the working folder too. */
static enum program_kind kind_of(const char *word)
{
    g_autofree char *found = g_find_program_in_path(word);
    const char *path = found ? found : word;
    if (launcher_of_command(word) != LAUNCHER_COUNT || access(path, X_OK) != 0 ||
        !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return PROGRAM_NONE;
    elf_version(EV_CURRENT);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    enum program_kind kind = elf_kind(elf) != ELF_K_ELF ? PROGRAM_OTHER
                             : !has_interpreter(elf)    ? PROGRAM_STATIC
                             : needs_mpi(elf)           ? PROGRAM_WITH_MPI
                                                        : PROGRAM_OTHER;
    elf_end(elf);
    if (fd >= 0)
        close(fd);
    return kind;
}

static const char *program_of_kind(char **job, enum program_kind kind)
{
    for (; *job; job++)
        if (kind_of(*job) == kind)
            return *job;
    return NULL;
}

static bool is_command(const char *word, const char *name)
{
    return g_str_equal(basename(word), name);
}

/* The command's words, and the text of the scripts among them. */
static char *text_of(char **job)
{
    GString *text = g_string_new(NULL);
    for (; *job; job++) {
        char start[1 << 16] = "";
        int fd = g_file_test(*job, G_FILE_TEST_IS_REGULAR) ? open(*job, O_RDONLY | O_CLOEXEC) : -1;
        bool is_script = fd >= 0 && read(fd, start, sizeof start - 1) > 0 &&
                         (g_str_has_prefix(start, "#!") || g_str_has_suffix(*job, ".sh"));
        g_string_append_printf(text, "%s %s", *job, is_script ? start : "");
        if (fd >= 0)
            close(fd);
    }
    return g_string_free(text, FALSE);
}

/* The option by which the job keeps LD_PRELOAD from its ranks, or NULL. */
static char *option_that_drops_variables(const char *text)
{
    g_autoptr(GRegex) pattern = g_regex_new(
        "^[^#\\n]*?\\K(--export[= ](?!\\S*(?:(?i:all)\\b|LD_PRELOAD))[^\\s;]+|--?g?envnone\\b|"
        "\\benv (?:-i|--ignore-environment|-u ?LD_PRELOAD|--unset.LD_PRELOAD)(?=\\s))",
        G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(pattern, text, 0, &match) ? g_match_info_fetch(match, 0) : NULL;
}

static bool may_use_other_hosts(const char *text)
{
    return launcher_batch_job() ||
           g_regex_match_simple("\\b(srun|aprun|jsrun|flux) | (-H|--?hosts?|--?hostfile|"
                                "--?machinefile)[ =]|\\bmpi(run|exec)\\S* -f ",
                                text, G_REGEX_RAW, 0);
}

/* The folder, or the nearest above it that exists: ranks make the rest. */
static char *existing_part(const char *folder)
{
    char *path = g_strdup(folder);
    while (access(path, F_OK) != 0 && strlen(path) > 1) {
        g_autofree char *inner = path;
        path = g_path_get_dirname(inner);
    }
    return path;
}

static bool is_on_local_disk(const char *folder)
{
    static const uint32_t local[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                     TMPFS_MAGIC,      RAMFS_MAGIC,     OVERLAYFS_SUPER_MAGIC};
    struct statfs disk = {0};
    statfs(folder, &disk);
    for (size_t i = 0; i < G_N_ELEMENTS(local); i++)
        if ((uint32_t)disk.f_type == local[i])
            return true;
    return false;
}

static char *find_cause(const struct launch *launch, char **job, int status)
{
    g_autofree char *text = text_of(job);
    g_autofree char *folder = existing_part(launch->folder);
    g_autofree char *dropping = option_that_drops_variables(text);
    const char *with_mpi = program_of_kind(job, PROGRAM_WITH_MPI);
    const char *linked_statically = program_of_kind(job, PROGRAM_STATIC);
    bool may_be_unshared = may_use_other_hosts(text) && is_on_local_disk(folder);

    if (linked_statically && !with_mpi)
        return g_strdup_printf("%s " STATIC_ADVICE, linked_statically);
    if (dropping)
        return g_strdup_printf("'%s' keeps LD_PRELOAD from the ranks: put 'mpitrace run' after it, "
                               "just before the program",
                               dropping);
    if (!g_file_test(folder, G_FILE_TEST_IS_DIR))
        return g_strdup_printf("%s is not a folder: choose another with --dir", folder);
    if (access(folder, W_OK) != 0)
        return g_strdup_printf("%s cannot be written (%s): choose another folder with --dir",
                               folder, g_strerror(errno));
    if (with_mpi && may_be_unshared && status == 0)
        return g_strdup_printf("%s is on a disk of %s alone, which the hosts of the ranks do not "
                               "share: choose a folder that they do with --dir",
                               launch->folder, g_get_host_name());

    g_autofree char *unseen = g_strdup_printf(" on a host that shares %s, which is on a disk of %s",
                                              launch->folder, g_get_host_name());
    const char *where = may_be_unshared ? unseen : "";
    if (WIFSIGNALED(status))
        return g_strdup_printf("signal %d ended the job before any process had reached MPI_Init%s",
                               WTERMSIG(status), where);
    if (status)
        return g_strdup_printf("the job failed with status %d before any process had reached "
                               "MPI_Init%s",
                               WEXITSTATUS(status), where);
    return g_strdup_printf("no process of the job called MPI_Init%s", where);
}

void no_run_explain(const struct launch *launch, char **job, int status, const char *reported)
{
    if (is_command(job[0], "sbatch") && status == 0) {
        cli_note("sbatch has only queued the job; its output will name its run. For a summary at "
                 "its end, put 'mpitrace run' before srun in the script");
        return;
    }
    g_autofree char *cause = reported ? g_strdup(reported) : find_cause(launch, job, status);
    cli_note("nothing was traced: %s", cause);
}

void no_run_name_static_program(char **job)
{
    const char *program = program_of_kind(job, PROGRAM_STATIC);
    if (program)
        cli_note("%s " STATIC_ADVICE, program);
}
