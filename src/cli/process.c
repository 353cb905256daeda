#include "cli/process.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    GRACE_MS = 10 * 1000,
    STEP_MS = 50,
};

static void volunteer_for_oom_killer(void)
{
    static const char most[] = "1000";
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    ssize_t written G_GNUC_UNUSED = write(fd, most, strlen(most));
    close(fd);
}

pid_t process_fork(int (*work)(void *data), void *data)
{
    pid_t parent = getpid();
    pid_t child = fork();
    if (child != 0)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        (void)raise(SIGKILL);
    volunteer_for_oom_killer();
    _exit(work(data));
}

int process_call(int (*work)(void *data), void *data)
{
    pid_t child = process_fork(work, data);
    int status = -1;
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        ;
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

void process_allow_many_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

struct process {
    pid_t pid, parent;
    char state;     /* 0 if there is no such process */
    uint64_t began; /* which tells it from a later one with the same id */
};

static struct process process_read(pid_t pid)
{
    enum {
        STATE = 1, /* places in /proc/PID/stat, from the end of the name */
        PARENT = 2,
        START_TIME = 20
    };
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", pid);
    g_autofree char *text = NULL;
    const char *name_end = g_file_get_contents(path, &text, NULL, NULL) ? strrchr(text, ')') : NULL;
    g_auto(GStrv) fields = g_strsplit(name_end ? name_end : "", " ", START_TIME + 2);
    if (g_strv_length(fields) <= START_TIME)
        return (struct process){0};
    return (struct process){pid, (pid_t)strtol(fields[PARENT], NULL, 10), fields[STATE][0],
                            strtoull(fields[START_TIME], NULL, 10)};
}

bool process_is_stopped(pid_t pid)
{
    return g_ascii_toupper(process_read(pid).state) == 'T';
}

static GArray *list_processes(void)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(struct process));
    g_autoptr(GDir) folder = g_dir_open("/proc", 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        struct process process = process_read((pid_t)strtol(name, NULL, 10));
        if (process.state && process.state != 'Z')
            g_array_append_val(all, process);
    }
    return all;
}

/* Returns those of `known` that still live, and their descendants. Parents come first. */
static GArray *find_tree(const GArray *known)
{
    g_autoptr(GArray) others = list_processes();
    GArray *tree = g_array_new(FALSE, FALSE, sizeof(struct process));
    for (guint i = 0; i < known->len + tree->len; i++) {
        bool is_known = i < known->len;
        struct process member = is_known ? g_array_index(known, struct process, i)
                                         : g_array_index(tree, struct process, i - known->len);
        for (guint k = others->len; k-- > 0;) {
            struct process other = g_array_index(others, struct process, k);
            if (is_known ? other.pid == member.pid && other.began == member.began
                         : other.parent == member.pid) {
                g_array_append_val(tree, other);
                g_array_remove_index_fast(others, k);
            }
        }
    }
    return tree;
}

/* The job shares its process group with this process and its caller, so the group cannot be used.
 * A script would not pass the signal on to its launcher. */
void process_end_tree(pid_t child)
{
    GArray *tree = g_array_new(FALSE, FALSE, sizeof(struct process));
    struct process root = process_read(child);
    g_array_append_val(tree, root);
    if (!root.state) /* there is no /proc */
        kill(child, SIGTERM);
    for (int waited = 0; tree->len && waited <= GRACE_MS; waited += STEP_MS) {
        g_autoptr(GArray) known = tree;
        tree = find_tree(known);
        for (guint i = 0; (waited == 0 || waited == GRACE_MS) && i < tree->len; i++)
            kill(g_array_index(tree, struct process, i).pid, waited ? SIGKILL : SIGTERM);
        g_usleep(STEP_MS * 1000UL);
    }
    g_array_unref(tree);
}
