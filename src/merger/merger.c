#include "merger/merger.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/progress.h"
#include "merger/survey.h"

/* Output is made in STAGE/new, and what it replaces goes to STAGE/old. The name is fixed, so that
 * the next merge clears what an interrupted one left; a lock on STAGE/lock keeps two apart. */
#define STAGE ".mpitrace-merge"

enum {
    LINGER_SECONDS = 3
};

const struct writer *const merger_writers[] = {&otf2_writer, &paraver_writer, &perfetto_writer,
                                               NULL};

/* Held while the stage is set up, and from publishing until it is gone. */
static GMutex staging;
static const char *stage_in_use;
static atomic_bool lingers;

static bool fail(GError **error, const char *reason)
{
    g_set_error_literal(error, MERGER_ERROR, 0, reason);
    return false;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    (void)remove(path);
    return 0;
}

/* Follows no link. */
static void remove_tree(const char *path)
{
    const int most_open = 8;
    nftw(path, remove_entry, most_open, FTW_DEPTH | FTW_PHYS);
}

static bool exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

static bool may_replace(const struct writer *writer, const char *folder, GError **error)
{
    for (const char *const *name = writer->outputs; *name; name++) {
        g_autofree char *path = g_build_filename(folder, *name, NULL);
        if (exists(path) && (g_file_test(path, G_FILE_TEST_IS_SYMLINK) || !writer->wrote(path))) {
            g_set_error(error, MERGER_ERROR, 0,
                        "%s holds something that mpitrace did not write; move that away, or choose "
                        "another folder with -o",
                        path);
            return false;
        }
    }
    return true;
}

/* Returns the descriptor that holds the lock, or -1. */
static int lock_stage(const char *stage, const char *lock_path, GError **error)
{
    if (g_file_test(stage, G_FILE_TEST_IS_SYMLINK)) {
        fail(error, STAGE " is a link; remove it");
        return -1;
    }
    int lock = -1;
    if (g_mkdir_with_parents(stage, 0777) == 0)
        lock = open(lock_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (lock < 0) {
        g_set_error(error, MERGER_ERROR, 0, "%s; choose another folder with -o", g_strerror(errno));
        return -1;
    }
    /* A file system without locks is no reason to stop. A lock file without a name is one that a
     * merge has just finished with. */
    struct stat status;
    if ((flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
        (fstat(lock, &status) == 0 && status.st_nlink == 0)) {
        close(lock);
        fail(error, "another merge is writing there; wait for it to end");
        return -1;
    }
    return lock;
}

static bool publish(const struct writer *writer, const char *new, const char *old,
                    const char *folder, GError **error)
{
    for (const char *const *name = writer->outputs; *name; name++) {
        g_autofree char *made = g_build_filename(new, *name, NULL);
        g_autofree char *final = g_build_filename(folder, *name, NULL);
        g_autofree char *replaced = g_build_filename(old, *name, NULL);
        if (rename(final, replaced) != 0 && errno != ENOENT)
            return fail(error, g_strerror(errno));
        if (rename(made, final) != 0) {
            fail(error, g_strerror(errno));
            (void)rename(replaced, final);
            return false;
        }
    }
    return true;
}

static bool write_in_view(struct reading reading, const struct writer *writer, const char *folder,
                          GError **error)
{
    struct view *whole = NULL;
    if (!reading.view)
        reading.view = whole = survey_view(reading.run, NULL, reading.processes);
    g_autofree char *task = g_strconcat("writing ", writer->name, NULL);
    progress_begin(task, view_event_bytes(reading.run, reading.view));
    bool done = writer->write(&reading, folder, error);
    progress_end();
    if (whole)
        view_free(reading.run, whole);
    return done;
}

static bool write_staged(const struct reading *reading, const struct writer *writer,
                         const char *folder, GError **error)
{
    g_autofree char *stage = g_build_filename(folder, STAGE, NULL);
    g_autofree char *lock_path = g_build_filename(stage, "lock", NULL);
    g_autofree char *new = g_build_filename(stage, "new", NULL);
    g_autofree char *old = g_build_filename(stage, "old", NULL);
    g_mutex_lock(&staging);
    int lock = lock_stage(stage, lock_path, error);
    if (lock < 0) {
        g_mutex_unlock(&staging);
        return false;
    }
    remove_tree(new);
    remove_tree(old);

    bool done = (mkdir(new, 0777) == 0 && mkdir(old, 0777) == 0) || fail(error, g_strerror(errno));
    stage_in_use = stage;
    g_mutex_unlock(&staging);

    done = done && write_in_view(*reading, writer, new, error);

    g_mutex_lock(&staging);
    /* Writing takes a while, so look once more at what is to be replaced. */
    done = done && may_replace(writer, folder, error) && publish(writer, new, old, folder, error);
    remove_tree(new);
    remove_tree(old);
    unlink(lock_path);
    close(lock);
    rmdir(stage);
    stage_in_use = NULL;
    g_mutex_unlock(&staging);
    return done;
}

/* Removes output that is not whole, and keeps any from being put in place. */
static void cancel(void)
{
    /* The writer goes on making files until their folder is gone. */
    const int most_tries = 10;
    g_mutex_lock(&staging);
    for (int i = 0; i < most_tries && stage_in_use && exists(stage_in_use); i++)
        remove_tree(stage_in_use);
}

static void *await_interrupt(void *signals)
{
    int number = 0;
    sigwait(signals, &number);
    cancel();
    if (lingers)
        sleep(LINGER_SECONDS);
    pthread_sigmask(SIG_UNBLOCK, signals, NULL);
    (void)raise(number);
    return NULL;
}

void merger_tidy_on_interrupt(void)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGTERM};
    static sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL)
            sigaddset(&signals, numbers[i]);
    }
    pthread_t thread;
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    if (pthread_create(&thread, NULL, await_interrupt, &signals) == 0)
        pthread_detach(thread);
    else
        pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}

void merger_tidy_file(const char *draft)
{
    g_mutex_lock(&staging);
    stage_in_use = draft;
    g_mutex_unlock(&staging);
}

void merger_linger_on_interrupt(void)
{
    lingers = true;
}

char *merger_write(const struct reading *reading, const struct writer *writer, const char *folder,
                   GError **error)
{
    char *entry = g_build_filename(folder, writer->entry, NULL);
    if (may_replace(writer, folder, error) && write_staged(reading, writer, folder, error))
        return entry;
    g_prefix_error(error, "cannot write %s: ", entry);
    g_free(entry);
    return NULL;
}
