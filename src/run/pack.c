#include "run/pack.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "base/file.h"
#include "base/keyed.h"
#include "base/sorted.h"
#include "run/pack_label.h"
#include "run/run.h"

enum {
    FIRST_LABEL_WITHIN = 1 << 20,
    SEARCH_WINDOW = 4 << 10,
    /* Not even zeros shrink more, so false labels cannot make a small pack take long to read. */
    MOST_EXPANSION = 1 << 13,
    SPARE_ROOM = 32 << 20, /* for frames that are held, beyond one of each file */
};

struct frame {
    uint64_t end;      /* from the start of its file's tar header; the key to search by */
    uint64_t position; /* in the pack */
    struct pack_frame stored;
    GList link; /* while the frame is held, its data is the plain bytes */
};

struct packed_file {
    struct pack *pack;
    GArray *frames; /* in order, but damage may have left gaps */
    uint64_t size;  /* as it was packed */
    uint64_t end;   /* of the last frame */
    bool had_sound_chunks;
    uint32_t largest_frame;
};

struct pack {
    int fd;
    uint64_t size, plain_size;
    GHashTable *files; /* by name */
    char *fault;

    /* Readers go forward, so a frame is held from when one reads a part of it until one reads its
     * end. The oldest goes first if too many are left behind. */
    GMutex lock;
    GQueue held;
    uint64_t held_size, room;
};

/* Returns the size of the sound label at `position`, or 0. */
static size_t read_label(const struct pack *pack, uint64_t position, struct pack_label *label)
{
    uint8_t bytes[LARGEST_LABEL] = {0};
    size_t size =
        file_read(pack->fd, bytes, LABEL_HEADER_SIZE, position) ? pack_label_size(bytes) : 0;
    return size && file_read(pack->fd, bytes, size, position) &&
                   pack_label_decode(label, bytes, size)
               ? size
               : 0;
}

/* Likewise for the first one that begins from `*position` up to `limit`, to which it moves. */
static size_t find_label(const struct pack *pack, uint64_t *position, uint64_t limit,
                         struct pack_label *label)
{
    while (*position < limit && *position + LABEL_HEADER_SIZE < pack->size) {
        uint8_t window[SEARCH_WINDOW];
        uint64_t from = *position + LABEL_MAGIC_OFFSET;
        size_t length = MIN(sizeof window, pack->size - from);
        const uint8_t *found = file_read(pack->fd, window, length, from)
                                   ? memmem(window, length, PACK_MAGIC, strlen(PACK_MAGIC))
                                   : NULL;
        *position += found ? (size_t)(found - window) : length - strlen(PACK_MAGIC);
        size_t size = found ? read_label(pack, *position, label) : 0;
        if (size)
            return size;
        ++*position;
    }
    return 0;
}

bool pack_is_at(const char *path)
{
    struct pack pack = {0};
    struct pack_label label;
    pack.fd = file_open(AT_FDCWD, path, &pack.size);
    if (pack.fd < 0)
        return false;
    bool found = find_label(&pack, &(uint64_t){0}, FIRST_LABEL_WITHIN, &label);
    close(pack.fd);
    return found;
}

static void free_file(gpointer data)
{
    struct packed_file *file = data;
    FOR_EACH (const struct frame, frame, file->frames)
        g_free(frame->link.data);
    g_array_unref(file->frames);
    g_free(file);
}

static uint64_t packed_size_of(const struct pack_label *label)
{
    uint64_t size = 0;
    for (unsigned i = 0; i < label->frame_count; i++)
        size += label->frames[i].packed_size;
    return size;
}

/* `position` is that of the first frame. False if the label makes no sense. */
static bool add_frames(struct pack *pack, const struct pack_label *label, uint64_t position)
{
    struct packed_file *file = g_hash_table_lookup(pack->files, label->name);
    if (!file) {
        file = g_new(struct packed_file, 1);
        *file = (struct packed_file){pack,
                                     g_array_new(FALSE, FALSE, sizeof(struct frame)),
                                     label->file_size,
                                     0,
                                     label->has_sound_chunks,
                                     0};
        g_hash_table_insert(pack->files, g_strdup(label->name), file);
    }
    if (label->offset < file->end)
        return label->is_after;
    uint64_t end = label->offset;
    for (unsigned i = 0; i < label->frame_count; i++) {
        end += label->frames[i].size;
        if ((pack->plain_size + end - file->end) / MOST_EXPANSION > pack->size)
            return false;
        pack->plain_size += end - file->end;
        struct frame frame = {.end = file->end = end, position, label->frames[i]};
        g_array_append_val(file->frames, frame);
        position += frame.stored.packed_size;
        pack->room += MAX(frame.stored.size, file->largest_frame) - file->largest_frame;
        file->largest_frame = MAX(frame.stored.size, file->largest_frame);
    }
    return true;
}

static void note_damage(struct pack *pack, uint64_t position)
{
    if (!pack->fault)
        pack->fault =
            g_strdup_printf("is damaged near byte %" PRIu64 "; what is sound is read", position);
}

/* Goes from each label to the next. Where there is none, it searches on from the last one. Returns
 * the version of the pack, if that is not ours. */
static uint64_t read_labels(struct pack *pack)
{
    struct pack_label label;
    for (uint64_t position = 0, last_end = 0;;) {
        size_t size = read_label(pack, position, &label);
        if (!size) {
            uint64_t expected = position;
            position = last_end;
            size = find_label(pack, &position, pack->size, &label);
            if (!size)
                break;
            note_damage(pack, expected);
        }
        if (label.version != PACK_VERSION)
            return label.version;
        last_end = position + size;
        uint64_t frames = packed_size_of(&label);
        bool fits = !label.is_after || frames <= position;
        if (!fits || !add_frames(pack, &label, label.is_after ? position - frames : last_end))
            note_damage(pack, position);
        position = last_end + (label.is_after ? 0 : frames);
        if (!*label.name && label.is_after) {
            if (position < pack->size)
                note_damage(pack, position);
            return 0;
        }
    }
    if (!pack->fault)
        pack->fault = g_strdup("is cut short, or damaged at its end; what is sound is read");
    return 0;
}

struct pack *pack_open(const char *path, GError **error)
{
    uint64_t size = 0;
    int fd = file_open(AT_FDCWD, path, &size);
    if (fd < 0) {
        g_set_error(error, RUN_ERROR, 0, "cannot read '%s': %s", path, g_strerror(errno));
        return NULL;
    }
    struct pack *pack = g_new(struct pack, 1);
    *pack =
        (struct pack){.fd = fd,
                      .size = size,
                      .room = SPARE_ROOM,
                      .files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_file)};
    g_mutex_init(&pack->lock);
    uint64_t version = read_labels(pack);
    if (!version)
        return pack;
    g_set_error(error, RUN_ERROR, 0,
                "'%s' is a pack of version %" PRIu64
                ", and this mpitrace reads version %d; use a newer one",
                path, version, PACK_VERSION);
    pack_close(pack);
    return NULL;
}

void pack_close(struct pack *pack)
{
    close(pack->fd);
    g_hash_table_unref(pack->files);
    g_mutex_clear(&pack->lock);
    g_free(pack->fault);
    g_free(pack);
}

const char *pack_fault(const struct pack *pack)
{
    return pack->fault;
}

GPtrArray *pack_list(const struct pack *pack, const char *folder)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *prefix = g_strconcat(folder, "/", NULL);
    GHashTableIter files;
    g_hash_table_iter_init(&files, pack->files);
    for (gpointer name; g_hash_table_iter_next(&files, &name, NULL);)
        if (g_str_has_prefix(name, prefix) && strcmp(name, prefix) != 0)
            g_ptr_array_add(names, g_strdup((char *)name + strlen(prefix)));
    return names;
}

struct packed_file *pack_find(const struct pack *pack, const char *folder, const char *name)
{
    g_autofree char *path = g_strconcat(folder, "/", name, NULL);
    return g_hash_table_lookup(pack->files, path);
}

uint64_t packed_file_size(const struct packed_file *file)
{
    return MIN(file->size, file->end - MIN(file->end, TAR_BLOCK));
}

/* The packed bytes, for g_free(), or NULL if they are damaged. */
static uint8_t *read_packed(const struct pack *pack, const struct frame *frame)
{
    size_t size = frame->stored.packed_size;
    g_autofree uint8_t *packed = g_malloc(size);
    bool is_sound = frame->position < pack->size &&
                    file_read(pack->fd, packed, size, frame->position) &&
                    hash_bytes(packed, size, 0) == frame->stored.checksum;
    return is_sound ? g_steal_pointer(&packed) : NULL;
}

static void free_context(gpointer context)
{
    ZSTD_freeDCtx(context);
}

static bool decompress(const struct pack *pack, const struct frame *frame, uint8_t *plain)
{
    static GPrivate context = G_PRIVATE_INIT(free_context);
    if (!g_private_get(&context))
        g_private_set(&context, ZSTD_createDCtx());
    g_autofree uint8_t *packed = read_packed(pack, frame);
    return packed && g_private_get(&context) &&
           ZSTD_decompressDCtx(g_private_get(&context), plain, frame->stored.size, packed,
                               frame->stored.packed_size) == frame->stored.size;
}

static void release(struct pack *pack, struct frame *frame)
{
    g_queue_unlink(&pack->held, &frame->link);
    g_clear_pointer(&frame->link.data, g_free);
    pack->held_size -= frame->stored.size;
}

/* Takes over `plain`. */
static void hold(struct pack *pack, struct frame *frame, uint8_t *plain)
{
    g_mutex_lock(&pack->lock);
    if (frame->link.data)
        release(pack, frame);
    frame->link.data = plain;
    g_queue_push_tail_link(&pack->held, &frame->link);
    for (pack->held_size += frame->stored.size; pack->held_size > pack->room;)
        release(pack, (void *)((char *)pack->held.head - offsetof(struct frame, link)));
    g_mutex_unlock(&pack->lock);
}

/* `is_last` if the reader will want no more of the frame. */
static bool read_frame(struct pack *pack, struct frame *frame, uint8_t *bytes, size_t size,
                       size_t from, bool is_last)
{
    g_mutex_lock(&pack->lock);
    const uint8_t *held = frame->link.data;
    bool is_held = held;
    if (is_held)
        memcpy(bytes, held + from, size);
    if (is_held && is_last)
        release(pack, frame);
    g_mutex_unlock(&pack->lock);
    if (is_held)
        return true;
    if (size == frame->stored.size)
        return decompress(pack, frame, bytes);
    g_autofree uint8_t *plain = g_malloc(frame->stored.size);
    if (!decompress(pack, frame, plain))
        return false;
    memcpy(bytes, plain + from, size);
    if (!is_last)
        hold(pack, frame, g_steal_pointer(&plain));
    return true;
}

bool packed_file_read(struct packed_file *file, void *bytes, size_t size, uint64_t offset)
{
    uint64_t file_size = packed_file_size(file);
    if (size && (offset > file_size || size > file_size - offset)) {
        memset(bytes, 0, size);
        errno = ENODATA;
        return false;
    }
    bool is_sound = true;
    struct frame *frames = (void *)file->frames->data;
    for (uint64_t at = TAR_BLOCK + offset, end = at + size, next; at < end; at = next) {
        struct frame *frame =
            &frames[sorted_search(frames, file->frames->len, sizeof *frames, at + 1)];
        uint64_t begin = frame->end - frame->stored.size;
        uint8_t *out = (uint8_t *)bytes + (size - (end - at));
        next = MIN(at < begin ? begin : frame->end, end);
        if (at < begin || !read_frame(file->pack, frame, out, next - at, at - begin,
                                      next == MIN(frame->end, TAR_BLOCK + file_size))) {
            memset(out, 0, next - at);
            is_sound = false;
        }
    }
    errno = is_sound ? errno : EBADMSG;
    return is_sound;
}

bool packed_file_is_intact(const struct packed_file *file)
{
    uint64_t sound = 0;
    FOR_EACH (const struct frame, frame, file->frames) {
        g_autofree uint8_t *packed = read_packed(file->pack, frame);
        sound += packed ? frame->stored.size : 0;
    }
    return sound == file->end && packed_file_size(file) == file->size;
}

bool packed_file_had_sound_chunks(const struct packed_file *file)
{
    return file->had_sound_chunks;
}
