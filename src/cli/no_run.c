#include "cli/no_run.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "format/layout.h"
#include "run/folder.h"
#include "settings/launchers.h"

#define STATIC_ADVICE                                                             \
    "is linked statically, so no library can be preloaded into it: link it with " \
    "libmpitrace.a, or dynamically"

/* Patterns for the words by which a job undoes what `mpitrace run` has set. */
#define DROPS_VARIABLES                                                       \
    "--export[= ](?!\\S*(?:(?i:all)\\b|LD_PRELOAD))[^\\s;]+|--?g?envnone\\b|" \
    "\\benv (?:-i|--ignore-environment|-u ?LD_PRELOAD|--unset.LD_PRELOAD)(?=\\s)"
#define REPLACES_PRELOAD                                                     \
    "\\bunset [\\w -]*\\bLD_PRELOAD\\b|(?:\\bLD_PRELOAD=|-g?env LD_PRELOAD " \
    ")(?!\\S*(?:\\$|libmpitrace))[^\\s;]*"
#define CHOOSES_FOLDER "\\bMPITRACE_DIR[= ][^\\s;]+|\\bmpitrace run .*?\\K--dir[= ][^\\s;]+"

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

static enum program_kind kind_of_elf(Elf *elf)
{
    bool has_mpi = false;
    GElf_Ehdr file;
    bool is_executable = gelf_getehdr(elf, &file) && file.e_type == ET_EXEC;
    GElf_Shdr header;
    GElf_Dyn entry;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNAMIC)
            continue;
        for (int i = 0; gelf_getdyn(elf_getdata(section, NULL), i, &entry); i++) {
            const char *name =
                entry.d_tag == DT_NEEDED ? elf_strptr(elf, header.sh_link, entry.d_un.d_val) : NULL;
            has_mpi |= name && g_str_has_prefix(name, "libmpi");
            is_executable |= entry.d_tag == DT_FLAGS_1 && (entry.d_un.d_val & DF_1_PIE);
        }
    }
    if (has_interpreter(elf))
        return has_mpi ? PROGRAM_WITH_MPI : PROGRAM_OTHER;
    return is_executable ? PROGRAM_STATIC : PROGRAM_NONE; /* a shared library has none either */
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
    enum program_kind kind = elf_kind(elf) == ELF_K_ELF ? kind_of_elf(elf) : PROGRAM_OTHER;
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

/* The first word that names a program. Later ones may be mere arguments. */
static const char *first_program(char **job)
{
    while (*job && kind_of(*job) == PROGRAM_NONE)
        job++;
    return *job;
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

/* The first match of `pattern` outside a comment, or NULL. */
static char *find_words(const char *text, const char *pattern)
{
    g_autofree char *whole = g_strdup_printf("^[^#\\n]*?\\K(?:%s)", pattern);
    g_autoptr(GRegex) regex = g_regex_new(whole, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 0) : NULL;
}

static bool may_use_other_hosts(const char *text)
{
    return launcher_batch_job() ||
           g_regex_match_simple("\\b(srun|aprun|jsrun|flux) | (-H|--?hosts?|--?hostfile|"
                                "--?machinefile)[ =]|\\bmpi(run|exec)\\S* -f ",
                                text, G_REGEX_RAW, 0);
}

/* The folder, or the nearest above it that exists, if only as a link: ranks make the rest. */
static char *existing_part(const char *folder)
{
    char *path = g_strdup(folder);
    while (faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) != 0 && strlen(path) > 1) {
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

/* The cause that the command or the folder shows, or NULL. */
static char *find_cause(const struct launch *launch, char **job, const char *text)
{
    g_autofree char *named = g_build_filename(launch->folder, launch->prefix, NULL);
    g_autofree char *folder = existing_part(named);
    g_autofree char *dropping = find_words(text, DROPS_VARIABLES);
    const char *program = first_program(job);

    if (!g_file_test(folder, G_FILE_TEST_IS_DIR))
        return g_strdup_printf("%s is not a folder: choose another with --dir", folder);
    if (program && kind_of(program) == PROGRAM_STATIC && !program_of_kind(job, PROGRAM_WITH_MPI))
        return g_strdup_printf("%s " STATIC_ADVICE, program);
    if (dropping)
        return g_strdup_printf("'%s' keeps LD_PRELOAD from the ranks: put 'mpitrace run' after it, "
                               "just before the program",
                               dropping);
    if (access(folder, W_OK) != 0)
        return g_strdup_printf("%s cannot be written (%s): choose another folder with --dir",
                               folder, g_strerror(errno));
    return NULL;
}

/* What is known of a job that shows no cause. */
static char *describe_job(const struct launch *launch, char **job, const char *text, int status)
{
    g_autofree char *folder = existing_part(launch->folder);
    g_autofree char *replacing = find_words(text, REPLACES_PRELOAD);
    const char *linked_statically = program_of_kind(job, PROGRAM_STATIC);
    bool has_mpi = program_of_kind(job, PROGRAM_WITH_MPI);
    bool may_be_unshared = may_use_other_hosts(text) && is_on_local_disk(folder);

    if (replacing)
        return g_strdup_printf("the job has '%s', which takes the library out of LD_PRELOAD: put "
                               "'mpitrace run' after it, just before the program",
                               replacing);
    if (has_mpi && may_be_unshared && status == 0)
        return g_strdup_printf("the folder is on a disk of %s alone: for ranks on other hosts, "
                               "choose one that they share with --dir",
                               g_get_host_name());

    GString *line = g_string_new(NULL);
    if (WIFSIGNALED(status))
        g_string_printf(line, "signal %d ended the job, and ", WTERMSIG(status));
    else if (status)
        g_string_printf(line, "the job failed with status %d, and ", WEXITSTATUS(status));
    g_string_append(line, "the library saw no call of MPI_Init");
    if (may_be_unshared)
        g_string_append_printf(line, " on a host that shares the folder, which is on a disk of %s",
                               g_get_host_name());
    if (linked_statically && !has_mpi)
        g_string_append_printf(line, "; %s " STATIC_ADVICE, linked_statically);
    return g_string_free(line, FALSE);
}

void no_run_explain(const struct launch *launch, char **job, int status, const char *reported)
{
    if (is_command(job[0], "sbatch") && status == 0) {
        cli_note("sbatch has only queued the job; its output will name its run. For a summary at "
                 "its end, put 'mpitrace run' before srun in the script");
        return;
    }
    g_autofree char *text = text_of(job);
    g_autofree char *choice = find_words(text, CHOOSES_FOLDER);
    if (choice && !reported) {
        cli_note("found no run in %s, but the job has '%s': look for it there, or give --dir to "
                 "the outer 'mpitrace run' instead",
                 launch->folder, choice);
        return;
    }
    g_autofree char *cause = reported ? g_strdup(reported) : find_cause(launch, job, text);
    if (cause) {
        cli_note("nothing was traced: %s", cause);
        return;
    }
    g_autofree char *known = describe_job(launch, job, text, status);
    cli_note("found no run in %s; unless it is elsewhere or was removed, nothing was traced: %s",
             launch->folder, known);
}

bool no_run_explain_full_disk(const char *path)
{
    const uint64_t little = 1 << 20;
    struct statvfs disk;
    if (statvfs(path, &disk) != 0 || (uint64_t)disk.f_bavail * disk.f_frsize >= little)
        return false;
    g_autoptr(GPtrArray) names = folder_list(path, NULL);
    for (guint i = 0; names && i < names->len; i++)
        if (folder_is_rank_file(names->pdata[i], EVENTS_SUFFIX))
            return false;
    cli_note("nothing was traced: the disk of %s is full: choose another folder with --dir", path);
    return true;
}

void no_run_name_static_program(char **job)
{
    const char *program = program_of_kind(job, PROGRAM_STATIC);
    if (program)
        cli_note("%s " STATIC_ADVICE, program);
}
