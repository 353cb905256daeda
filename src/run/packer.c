#include "run/packer.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <tar.h>
#include <zstd.h>

#include "base/progress.h"
#include "run/cache.h"
#include "run/catalog.h"
#include "run/chunks.h"
#include "run/folder.h"
#include "run/pack.h"
#include "run/pack_label.h"
#include "run/symbols.h"

enum {
    LEVEL = 1,
    /* A reader holds a frame of each rank at once, so frames are smaller in a larger run. */
    FRAMES_OF_ALL_RANKS = 32 << 20,
    SMALL_FRAME = 4 << 10,
    USUAL_FRAME = 16 << 10, /* of all but long series of records */
};

struct packer {
    const struct run *run;
    const char *folder;
    FILE *out;
    int write_errno;
    ZSTD_CCtx *context;
    size_t frame_of_records, frame_of_rest;

    struct pack_label label; /* of the frames that are not written yet... */
    GByteArray *packed;      /* ...which are here */
    GByteArray *plain;       /* what the next frame has so far */
};

static void put(struct packer *packer, const void *bytes, size_t size)
{
    if (!packer->write_errno && fwrite(bytes, 1, size, packer->out) < size)
        packer->write_errno = errno;
}

static void put_label(struct packer *packer, bool is_after)
{
    uint8_t bytes[LARGEST_LABEL];
    packer->label.is_after = is_after;
    put(packer, bytes, pack_label_encode(&packer->label, bytes));
}

static void put_frames(struct packer *packer)
{
    struct pack_label *label = &packer->label;
    if (!label->frame_count)
        return;
    put_label(packer, false);
    put(packer, packer->packed->data, packer->packed->len);
    put_label(packer, true);
    g_byte_array_set_size(packer->packed, 0);
    while (label->frame_count)
        label->offset += label->frames[--label->frame_count].size;
}

static void end_frame(struct packer *packer)
{
    guint size = packer->plain->len;
    guint before = packer->packed->len;
    if (!size)
        return;
    g_byte_array_set_size(packer->packed, before + (guint)ZSTD_compressBound(size));
    uint8_t *frame = packer->packed->data + before;
    size_t packed =
        ZSTD_compress2(packer->context, frame, ZSTD_compressBound(size), packer->plain->data, size);
    if (ZSTD_isError(packed))
        g_error("%s", ZSTD_getErrorName(packed));
    g_byte_array_set_size(packer->packed, before + (guint)packed);
    g_byte_array_set_size(packer->plain, 0);
    packer->label.frames[packer->label.frame_count++] =
        (struct pack_frame){size, (uint32_t)packed, hash_bytes(frame, packed, 0)};
    if (packer->label.frame_count == FRAMES_OF_A_LABEL)
        put_frames(packer);
}

/* Adds up to `wanted` bytes to a frame of at most `limit`, and returns them to be filled. */
static struct bytes take_room(struct packer *packer, uint64_t wanted, size_t limit)
{
    if (packer->plain->len >= limit)
        end_frame(packer);
    guint before = packer->plain->len;
    guint size = (guint)MIN(wanted, limit - before);
    g_byte_array_set_size(packer->plain, before + size);
    return (struct bytes){packer->plain->data + before, size};
}

/* Adds zeros if `bytes` is NULL. */
static void add_bytes(struct packer *packer, const uint8_t *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        struct bytes room = take_room(packer, size - done, packer->frame_of_rest);
        if (bytes)
            memcpy((void *)room.data, bytes + done, room.size);
        else
            memset((void *)room.data, 0, room.size);
        done += room.size;
    }
}

/* The header of a file in POSIX's ustar format. Numbers are in octal, and the largest in binary. */
static void add_tar_header(struct packer *packer)
{
    struct {
        char name[PACK_NAME_SIZE], mode[8], user[8], group[8], size[12], time[12], checksum[8];
        char type, link[100], magic[TMAGLEN], version[TVERSLEN], owners[80], folder[155], rest[12];
    } header = {.mode = "0000644", .user = "0000000", .group = "0000000", .type = REGTYPE};
    G_STATIC_ASSERT(sizeof header == TAR_BLOCK);
    const uint64_t most_in_octal = 077777777777;
    uint64_t size = packer->label.file_size;
    g_strlcpy(header.name, packer->label.name, sizeof header.name);
    g_strlcpy(header.folder, packer->folder, sizeof header.folder);
    memcpy(header.magic, TMAGIC, TMAGLEN);
    memcpy(header.version, TVERSION, TVERSLEN);
    g_snprintf(header.time, sizeof header.time, "%011" PRIo64,
               MIN(packer->run->realtime / 1000000000, most_in_octal));
    if (size <= most_in_octal) {
        g_snprintf(header.size, sizeof header.size, "%011" PRIo64, size);
    } else {
        header.size[0] = '\x80';
        memcpy(header.size + sizeof header.size - sizeof size, &(uint64_t){GUINT64_TO_BE(size)},
               sizeof size);
    }
    unsigned sum = sizeof header.checksum * ' ';
    for (size_t i = 0; i < sizeof header; i++)
        sum += ((const uint8_t *)&header)[i];
    g_snprintf(header.checksum, sizeof header.checksum, "%07o", sum);
    add_bytes(packer, (const uint8_t *)&header, sizeof header);
}

static void begin_file(struct packer *packer, const char *folder, const char *name, uint64_t size,
                       bool has_sound_chunks)
{
    packer->label = (struct pack_label){
        .version = PACK_VERSION, .has_sound_chunks = has_sound_chunks, .file_size = size};
    g_snprintf(packer->label.name, sizeof packer->label.name, "%s/%s", folder, name);
    add_tar_header(packer);
}

static void end_file(struct packer *packer)
{
    add_bytes(packer, NULL, -packer->label.file_size % TAR_BLOCK);
    end_frame(packer);
    put_frames(packer);
}

/* A damaged pack gives zeros, which the checksums of chunks reject as they did before. */
static bool add_range(struct packer *packer, const struct raw_file *file, uint64_t from,
                      uint64_t to, size_t limit)
{
    while (from < to && !packer->write_errno) {
        struct bytes room = take_room(packer, to - from, limit);
        if (!raw_read(file, (void *)room.data, room.size, from) && !file->packed)
            return false;
        from += room.size;
        progress_advance(room.size);
    }
    return true;
}

struct range {
    uint64_t from, to;
};

/* Finds the long series of records. Returns whether the file is sound chunks and nothing else. */
static bool find_records(const struct raw_file *file, GArray *ranges)
{
    struct chunks chunks = chunks_start(file, file->size);
    chunks.trusts_events = raw_is_verified(file);
    while (chunks_next(&chunks))
        if (chunks.chunk.type == CHUNK_EVENTS && chunks.payload.size >= SMALL_FRAME)
            g_array_append_vals(ranges, &(struct range){chunks.payload_offset, chunks.sound_end},
                                1);
    chunks_finish(&chunks);
    return !chunks.skipped && chunks.sound_end == file->size;
}

/* Records get frames of their own, so that a run is opened without decompressing them. */
static bool add_file(struct packer *packer, const char *folder, const char *name,
                     const struct raw_file *file)
{
    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(struct range));
    bool is_live = folder_is_rank_file(name, LIVE_SUFFIX);
    /* A live file has no checksums, so zeros in it would pass for data. */
    uint64_t size =
        is_live && file->packed && !packed_file_is_intact(file->packed) ? 0 : file->size;
    begin_file(packer, folder, name, size,
               !is_live && folder_is_rank_file(name, "") && find_records(file, ranges));
    uint64_t done = 0;
    FOR_EACH (const struct range, records, ranges) {
        if (!add_range(packer, file, done, records->from, packer->frame_of_rest))
            return false;
        end_frame(packer);
        if (!add_range(packer, file, records->from, records->to, packer->frame_of_records))
            return false;
        end_frame(packer);
        done = records->to;
    }
    if (!add_range(packer, file, done, size, packer->frame_of_rest))
        return false;
    end_file(packer);
    return true;
}

static void add_kept(struct packer *packer, struct run *run)
{
    g_autoptr(GPtrArray) entries = cache_export(run, symbols_save_all);
    FOR_EACH_ITEM (const struct cache_entry, entry, entries) {
        begin_file(packer, CACHE_FOLDER, entry->name, entry->bytes->len, false);
        add_bytes(packer, entry->bytes->data, entry->bytes->len);
        end_file(packer);
    }
}

static bool is_worth_packing(const char *name)
{
    return strlen(RAW_FOLDER "/") + strlen(name) < PACK_NAME_SIZE && !strstr(name, "..") &&
           g_str_is_ascii(name) &&
           (folder_is_rank_file(name, "") || g_str_has_prefix(name, JOB_MARK) ||
            g_str_has_prefix(name, ALIVE_MARK));
}

static bool add_raw(struct packer *packer, const struct raw *raw, GError **error)
{
    FOR_EACH_ITEM (const char, name, raw_names(raw)) {
        struct raw_file file = {.fd = -1};
        bool is_done = !is_worth_packing(name) || packer->write_errno ||
                       (raw_open(raw, name, &file) && add_file(packer, RAW_FOLDER, name, &file));
        int cause = errno;
        raw_close(&file);
        if (!is_done) {
            g_autofree char *path = raw_path_of(raw, name);
            g_set_error(error, RUN_ERROR, 0, "cannot read %s: %s", path, g_strerror(cause));
            return false;
        }
    }
    return true;
}

bool packer_write(struct run *run, const char *folder, FILE *out, GError **error)
{
    size_t frame = CLAMP(FRAMES_OF_ALL_RANKS / run->rank_count, SMALL_FRAME, LARGEST_FRAME);
    g_autoptr(GByteArray) packed = g_byte_array_new();
    g_autoptr(GByteArray) plain = g_byte_array_new();
    struct packer packer = {.run = run,
                            .folder = folder,
                            .out = out,
                            .context = ZSTD_createCCtx(),
                            .frame_of_records = frame,
                            .frame_of_rest = MIN(frame, USUAL_FRAME),
                            .packed = packed,
                            .plain = plain};
    if (!packer.context)
        g_error("out of memory");
    ZSTD_CCtx_setParameter(packer.context, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(packer.context, ZSTD_c_checksumFlag, 1);

    add_kept(&packer, run);
    progress_begin("packing", run->raw_bytes);
    bool is_whole = add_raw(&packer, run->private_->raw, error);
    progress_end();
    if (is_whole) {
        packer.label = (struct pack_label){.version = PACK_VERSION};
        add_bytes(&packer, NULL, 2UL * TAR_BLOCK);
        end_file(&packer);
    }
    ZSTD_freeCCtx(packer.context);
    if (!packer.write_errno && fflush(out) != 0)
        packer.write_errno = errno;
    if (is_whole && packer.write_errno)
        g_set_error_literal(error, RUN_ERROR, 0, g_strerror(packer.write_errno));
    return is_whole && !packer.write_errno;
}
