#include "tracer/binaries.h"

#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/binaries.h"
#include "tracer/store.h"
#include "tracer/system.h"

enum {
    /* A copy is safer than a hard link, which changes when the user writes over the binary with cp.
     * Above this size it would delay the rank noticeably, so a link is tried first. */
    LARGEST_QUICK_COPY = 64 << 20,
};

enum kind {
    PROGRAM,
    LIBRARY,
    DEBUG_FILE
};

struct binary {
    struct binary *next;
    enum kind kind;
    uint64_t key;
    bool has_build_id;
    char *path;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct binary *waiting;
static uint64_t start_time; /* 0 until binaries_start() */

/* Takes over the path, which may be NULL for lack of memory. */
static void add_waiting(struct binary binary)
{
    SHIELDED(&lock);
    binary.next = waiting;
    struct binary *added = binary.path ? malloc(sizeof *added) : NULL;
    if (added)
        waiting = memcpy(added, &binary, sizeof binary);
    else
        free(binary.path);
}

/* The name in /proc leads to the running program even after it has been replaced or deleted. */
static const char *source_of(const struct binary *binary)
{
    return binary->kind == PROGRAM ? "/proc/self/exe" : binary->path;
}

static bool write_at(int fd, void *bytes, size_t size, off_t offset)
{
    return system_write(fd, &(struct iovec){bytes, size}, 1, offset) == 0;
}

static bool copy_blocks(int from, int to, off_t size, uint64_t *checksum)
{
    void *block = malloc(COPY_BLOCK_SIZE);
    off_t done = 0;
    while (block && done < size) {
        size_t length = size - done < COPY_BLOCK_SIZE ? (size_t)(size - done) : COPY_BLOCK_SIZE;
        if (pread(from, block, length, done) != (ssize_t)length ||
            !write_at(to, block, length, done))
            break;
        *checksum = hash_bytes(block, length, *checksum);
        done += (off_t)length;
    }
    free(block);
    return done == size;
}

/* A copy that fails leaves the file empty. */
static bool copy(int from, int to, off_t size, uint64_t key)
{
    uint64_t checksum = key;
    if (store_reserve_extra((uint64_t)size + sizeof checksum) &&
        copy_blocks(from, to, size, &checksum) &&
        write_at(to, &(uint64_t){htole64(checksum)}, sizeof checksum, size))
        return true;
    while (ftruncate(to, 0) != 0 && errno == EINTR)
        ;
    return false;
}

/* Only a build id can tell later whether the file behind a link is still the one that ran. */
static bool hard_link(const struct binary *binary, const char *target)
{
    char name[NAME_MAX];
    (void)snprintf(name, sizeof name, "%.100s" LINK_SUFFIX, target);
    return binary->has_build_id && store_link_extra(source_of(binary), name);
}

static bool read_at(int fd, void *bytes, size_t size, uint64_t offset)
{
    return pread(fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

/* Finds the name of the binary's separate debug file. False if it has none. */
static bool read_debug_link(int fd, char link[NAME_MAX + 1])
{
    static const char wanted[] = ".gnu_debuglink";
    ElfW(Ehdr) file;
    ElfW(Shdr) names;
    ElfW(Shdr) section;
    if (!read_at(fd, &file, sizeof file, 0) ||
        !read_at(fd, &names, sizeof names, file.e_shoff + file.e_shstrndx * sizeof names))
        return false;
    for (size_t i = 1; i < file.e_shnum; i++) {
        char name[sizeof wanted];
        if (read_at(fd, &section, sizeof section, file.e_shoff + i * sizeof section) &&
            section.sh_type == SHT_PROGBITS && !section.sh_addr &&
            read_at(fd, name, sizeof name, names.sh_offset + section.sh_name) &&
            memcmp(name, wanted, sizeof name) == 0) {
            memset(link, 0, NAME_MAX + 1);
            return pread(fd, link, NAME_MAX, (off_t)section.sh_offset) > 0;
        }
    }
    return false;
}

/* A rebuild replaces the debug file too. Only a build id can tell that it belongs to the binary. */
static void add_debug_file(int fd, const struct binary *binary)
{
    static const char *const places[] = {"/.debug/", "/"};
    char link[NAME_MAX + 1];
    const char *slash = strrchr(binary->path, '/');
    if (binary->kind == DEBUG_FILE || !binary->has_build_id || !slash || !read_debug_link(fd, link))
        return;
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        struct binary file = {
            .kind = DEBUG_FILE, .key = debug_file_key(binary->key), .has_build_id = true};
        if (asprintf(&file.path, "%.*s%s%s", (int)(slash - binary->path), binary->path, places[i],
                     link) >= 0)
            add_waiting(file);
    }
}

/* The rank that creates `target` is the one that saves the binary. */
static void save_from(int from, const struct binary *binary, const char *target)
{
    struct stat status;
    if (fstat(from, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    uint64_t changed = (uint64_t)status.st_ctim.tv_sec * 1000000000 + status.st_ctim.tv_nsec;
    if (!binary->has_build_id && changed > start_time)
        return; /* It may have been rebuilt since it was loaded. */
    int to = store_create_extra(BINARIES_SUBFOLDER, target, 0600 | (status.st_mode & 0044));
    if (to < 0)
        return;
    bool large = status.st_size > LARGEST_QUICK_COPY;
    if (!(large && hard_link(binary, target)) && !copy(from, to, status.st_size, binary->key) &&
        !large)
        hard_link(binary, target);
    close(to);
    add_debug_file(from, binary);
}

static void save(const struct binary *binary)
{
    char target[64];
    (void)snprintf(target, sizeof target, BINARIES_SUBFOLDER "/%016" PRIx64, binary->key);
    int from = store_may_lack_extra(target)
                   ? open(source_of(binary), O_RDONLY | O_NONBLOCK | O_CLOEXEC)
                   : -1;
    if (from >= 0) {
        save_from(from, binary, target);
        close(from);
    }
}

/* No lock is held while a binary is saved, so other threads go on. */
static struct binary *take_waiting(void)
{
    SHIELDED(&lock);
    struct binary *binary = start_time ? waiting : NULL;
    if (binary)
        waiting = binary->next;
    return binary;
}

static void save_waiting(void)
{
    SHIELDED(NULL);
    for (struct binary *binary; (binary = take_waiting()); free(binary)) {
        save(binary);
        free(binary->path);
    }
}

void binaries_save(const struct module *module, const char *path)
{
    if (binary_is_packaged(path))
        return;
    SHIELDED(NULL);
    add_waiting((struct binary){.kind = module->name[0] ? LIBRARY : PROGRAM,
                                .key = binary_key(path, module->build_id),
                                .has_build_id = module->build_id.size > 0,
                                .path = strdup(path)});
    save_waiting();
}

void binaries_start(uint64_t began)
{
    {
        SHIELDED(&lock);
        if (start_time)
            return;
        start_time = began;
    }
    save_waiting();
}
