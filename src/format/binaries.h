/* The program's own binaries, which the library puts into the run until a command has taken the
 * names of functions and source lines from them. */
#ifndef FORMAT_BINARIES_H
#define FORMAT_BINARIES_H

#include <string.h>

#include "format/chunk.h"
#include "format/definitions.h"

/* A copy is named by the binary's key, in 16 hex digits. It holds the binary's bytes, followed by a
 * little-endian checksum of 8 bytes. Where no copy was made, that file is empty, and a hard link to
 * the binary may have the same name with LINK_SUFFIX. */
#define BINARIES_SUBFOLDER "binaries"
#define BINARIES_FOLDER RAW_FOLDER "/" BINARIES_SUBFOLDER
#define LINK_SUFFIX ".link"

/* The checksum starts as the key, and is then the seed of hash_bytes() for each block in turn. */
enum {
    COPY_BLOCK_SIZE = 1 << 20
};

/* Files with one build id are one binary, whatever their paths. */
static inline uint64_t binary_key(const char *path, struct bytes build_id)
{
    return build_id.size ? hash_bytes(build_id.data, build_id.size, 0)
                         : hash_bytes(path, strlen(path), 1);
}

/* A binary's separate debug file is saved in the same way, under this key. */
static inline uint64_t debug_file_key(uint64_t key)
{
    return ~key;
}

/* The system's packages are not rebuilt by the user. /usr/local and the like are not theirs. */
static inline bool binary_is_packaged(const char *path)
{
    static const char *const folders[] = {"/bin/", "/sbin/", "/lib/", "/lib64/", "/libexec/"};
    path += strncmp(path, "/usr/", 5) == 0 ? 4 : 0;
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++)
        if (strncmp(path, folders[i], strlen(folders[i])) == 0)
            return true;
    return false;
}

#endif
