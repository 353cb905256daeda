#include "tracer/system.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static _Thread_local struct {
    unsigned depth;
    int saved_errno, cancel_state;
    sigset_t mask;
} shield;

pthread_mutex_t *system_shield(pthread_mutex_t *mutex)
{
    if (!shield.depth) {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, &shield.mask);
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &shield.cancel_state);
        shield.saved_errno = errno;
    }
    shield.depth++;
    if (mutex)
        pthread_mutex_lock(mutex);
    return mutex;
}

void system_unshield(pthread_mutex_t *const *mutex)
{
    if (*mutex)
        pthread_mutex_unlock(*mutex);
    if (--shield.depth)
        return;
    errno = shield.saved_errno;
    pthread_setcancelstate(shield.cancel_state, NULL);
    pthread_sigmask(SIG_SETMASK, &shield.mask, NULL);
}

size_t system_read(const char *path, char *text, size_t size)
{
    ssize_t length = -1;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        length = read(fd, text, size - 1);
        close(fd);
    }
    length = length > 0 ? length : 0;
    text[length] = '\0';
    return (size_t)length;
}

void system_read_line(const char *path, char *line, size_t size)
{
    system_read(path, line, size);
    line[strcspn(line, "\n")] = '\0';
}

static int write_all(int fd, struct iovec *parts, int count, off_t offset)
{
    while (count) {
        ssize_t done = offset < 0 ? writev(fd, parts, count) : pwritev(fd, parts, count, offset);
        if (done < 0 && errno == EINTR)
            continue;
        if (done <= 0)
            return done < 0 ? errno : EIO;
        offset += offset < 0 ? 0 : done;
        for (; count && (size_t)done >= parts->iov_len; count--)
            done -= (ssize_t)parts++->iov_len;
        if (count)
            *parts = (struct iovec){(char *)parts->iov_base + done, parts->iov_len - (size_t)done};
    }
    return 0;
}

int system_write(int fd, struct iovec *parts, int count, off_t offset)
{
    SHIELDED(NULL);
    int error = write_all(fd, parts, count, offset);
    if (error == EFBIG || error == EPIPE) {
        sigset_t raised;
        sigemptyset(&raised);
        sigaddset(&raised, error == EFBIG ? SIGXFSZ : SIGPIPE);
        sigtimedwait(&raised, NULL, &(struct timespec){0});
    }
    return error;
}

void system_say(const char *format, ...)
{
    char message[PATH_MAX];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(message, sizeof message, format, args);
    va_end(args);
    struct iovec line[] = {{"mpitrace: ", 10}, {message, strlen(message)}, {"\n", 1}};
    system_write(STDERR_FILENO, line, 3, -1);
}
