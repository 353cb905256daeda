/* Sets up an OTF2 archive, has its events and definitions written, and closes it. */
#include "config.h"

#include <otf2/OTF2_Pthread_Locks.h>
#include <stdlib.h>
#include <string.h>

#include "merger/otf2.h"

#define FOLDER "otf2"
#define NAME "traces"

enum {
    MEMBER_SIZE = 9, /* the most that a member of a group takes; half of a pair of a mapping */
    RECORD_SLACK = 1024
};

/* Keeps the first error, and keeps OTF2 from printing any. Some, such as a failure to close a file,
 * show only here. */
static OTF2_ErrorCode note_error(void *data, const char *file, uint64_t line, const char *function,
                                 OTF2_ErrorCode code, const char *format, va_list arguments)
{
    (void)file, (void)line, (void)function, (void)format, (void)arguments;
    struct archive *archive = data;
    const char *none = NULL;
    if (archive && code != OTF2_WARNING && code != OTF2_DEPRECATED)
        atomic_compare_exchange_strong(&archive->failure, &none, OTF2_Error_GetDescription(code));
    return code;
}

/* OTF2 frees a file's buffer when a write fails, and would use it again. */
static OTF2_FlushType before_flush(void *data, OTF2_FileType type, OTF2_LocationRef location,
                                   void *caller, bool final)
{
    (void)type, (void)location, (void)caller, (void) final;
    const struct archive *archive = data;
    return archive->failure ? OTF2_NO_FLUSH : OTF2_FLUSH;
}

/* Each of OTF2's writers gets one chunk. Denied a second, it writes the first out and reuses it. */
struct only_chunk {
    bool lent;
    max_align_t bytes[];
};

static void *lend_chunk(void *data, OTF2_FileType type, OTF2_LocationRef location, void **own,
                        uint64_t size)
{
    (void)data, (void)type, (void)location;
    struct only_chunk *chunk = *own;
    if (chunk && chunk->lent)
        return NULL;
    if (!chunk)
        *own = chunk = g_malloc(sizeof *chunk + size);
    chunk->lent = true;
    return chunk->bytes;
}

static void take_chunk_back(void *data, OTF2_FileType type, OTF2_LocationRef location, void **own,
                            bool final)
{
    (void)data, (void)type, (void)location;
    struct only_chunk *chunk = *own;
    if (final)
        g_clear_pointer(own, g_free);
    else if (chunk)
        chunk->lent = false;
}

/* A chunk of definitions must hold the largest group or mapping table. */
static uint64_t definition_chunk_size(const struct run *run)
{
    uint64_t members = MAX((uint64_t)run->rank_count, 2 * (uint64_t)run->texts->len);
    return MAX(OTF2_CHUNK_SIZE_MIN, members * MEMBER_SIZE + RECORD_SLACK);
}

static bool open_archive(struct archive *archive, const char *path,
                         OTF2_ErrorCode (*join)(OTF2_Archive *archive))
{
    static const OTF2_FlushCallbacks flush = {.otf2_pre_flush = before_flush};
    static const OTF2_MemoryCallbacks memory = {lend_chunk, take_chunk_back};
    OTF2_Archive *otf2 = OTF2_Archive_Open(path, NAME, OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_MIN,
                                           definition_chunk_size(archive->run),
                                           OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    OTF2_Archive_SetFlushCallbacks(otf2, &flush, archive);
    OTF2_Archive_SetMemoryCallbacks(otf2, &memory, NULL);
    OTF2_Pthread_Archive_SetLockingCallbacks(otf2, NULL);
    OTF2_Archive_SetCreator(otf2, PACKAGE_STRING);
    archive->otf2 = otf2;
    if (!otf2_all_succeeded(archive))
        return false;
    join(otf2);
    return otf2_all_succeeded(archive);
}

static void set_number(OTF2_Archive *otf2, const char *name, uint64_t number)
{
    g_autofree char *text = g_strdup_printf("%" G_GUINT64_FORMAT, number);
    OTF2_Archive_SetProperty(otf2, name, text, true);
}

static void describe_clocks(OTF2_Archive *otf2, const struct run *run)
{
    g_autofree char *sentence = run_describe_alignment(run);
    if (!sentence)
        return;
    OTF2_Archive_SetProperty(otf2, "MPITRACE::CLOCKS", sentence, true);
    set_number(otf2, "MPITRACE::CLOCK_ORDER_VIOLATIONS", run->alignment.broken);
    if (!run->alignment.loose)
        set_number(otf2, "MPITRACE::CLOCK_UNCERTAINTY_NS", run->alignment.worst);
}

static void describe_archive(struct archive *archive)
{
    OTF2_Archive *otf2 = archive->otf2;
    describe_clocks(otf2, archive->run);
    g_auto(GStrv) gaps = run_gaps(archive->run, &archive->view->cut);
    if (*gaps) {
        g_autofree char *description = g_strjoinv("; ", gaps);
        OTF2_Archive_SetDescription(otf2, description);
    }
    OTF2_Archive_SetBoolProperty(otf2, "OTF2::MPI_COMMUNICATION_COMPLETE",
                                 !*gaps && !archive->records_missing, true);
    OTF2_Archive_SetBoolProperty(otf2, "OTF2::THREAD_FORK_JOIN_EVENT_COMPLETE", true, true);
    OTF2_Archive_SetBoolProperty(otf2, "OTF2::THREAD_CREATE_WAIT_EVENT_COMPLETE", true, true);
    OTF2_Archive_SetBoolProperty(otf2, "OTF2::THREAD_LOCK_EVENT_COMPLETE", true, true);

    /* A thread that has exited passes its location on. */
    bool reusable = false;
    for (int rank = 0; rank < archive->run->rank_count; rank++)
        reusable |= otf2_thread_count(archive, rank) > 1;
    OTF2_Archive_SetBoolProperty(otf2, "OTF2::PTHREAD_LOCATION_REUSED", reusable, true);
}

/* After a failure the archive is abandoned: OTF2 cannot safely close a file that it failed to
 * write. */
static void fill_archive(struct archive *archive)
{
    bool leads = exchange_is_first(archive->reading->processes);
    otf2_name_strings(archive);
    otf2_share_stacks(archive);
    OTF2_Archive_OpenEvtFiles(archive->otf2);
    otf2_write_events(archive);
    if (!otf2_all_succeeded(archive))
        return;
    OTF2_Archive_CloseEvtFiles(archive->otf2);

    otf2_pool_findings(archive);
    if (leads)
        otf2_write_definitions(archive);
    otf2_share_text_maps(archive);
    OTF2_Archive_OpenDefFiles(archive->otf2);
    otf2_write_local_definitions(archive);
    if (!otf2_all_succeeded(archive))
        return;
    OTF2_Archive_CloseDefFiles(archive->otf2);

    if (leads)
        describe_archive(archive);
    OTF2_Archive_Close(archive->otf2);
    otf2_all_succeeded(archive);
}

static struct archive *archive_new(const struct reading *reading)
{
    const struct run *run = reading->run;
    struct archive *archive = g_new0(struct archive, 1);
    archive->reading = reading;
    archive->run = run;
    archive->view = reading->view;
    archive->end_rank = run->rank_count;
    archive->strings = numbering_new();
    archive->programs = g_new(OTF2_StringRef, run->rank_count);
    archive->addresses = g_hash_table_new(g_str_hash, g_str_equal);
    archive->stacks = g_new0(OTF2_StringRef, run->sites->len);
    archive->event_counts = g_new(uint64_t *, run->rank_count);
    for (int rank = 0; rank < run->rank_count; rank++)
        archive->event_counts[rank] = g_new0(uint64_t, otf2_thread_count(archive, rank));
    for (int use = 0; use < TEXT_USE_COUNT; use++) {
        archive->text_used[use] = g_new0(atomic_bool, run->texts->len);
        archive->text_pairs[use] = g_byte_array_new();
    }
    return archive;
}

static void archive_free(struct archive *archive)
{
    for (int use = 0; use < TEXT_USE_COUNT; use++) {
        g_free(archive->text_used[use]);
        g_byte_array_unref(archive->text_pairs[use]);
        g_clear_pointer(&archive->text_maps[use], OTF2_IdMap_Free);
    }
    for (int rank = 0; rank < archive->run->rank_count; rank++)
        g_free(archive->event_counts[rank]);
    g_free(archive->event_counts);
    g_free(archive->programs);
    g_free(archive->stacks);
    g_hash_table_unref(archive->addresses);
    numbering_free(&archive->strings);
    g_free(archive);
}

bool otf2_write_together(const struct reading *reading, const char *folder,
                         OTF2_ErrorCode (*join)(OTF2_Archive *archive), GError **error)
{
    const struct run *run = reading->run;
    if (definition_chunk_size(run) > OTF2_CHUNK_SIZE_MAX) {
        g_set_error(error, MERGER_ERROR, 0, "%d ranks and %u names are more than OTF2 can list",
                    run->rank_count, run->texts->len);
        return false;
    }
    g_autofree char *path = g_build_filename(folder, FOLDER, NULL);
    struct archive *archive = archive_new(reading);
    OTF2_Error_RegisterCallback(note_error, archive);
    if (open_archive(archive, path, join))
        fill_archive(archive);
    OTF2_Error_RegisterCallback(note_error, NULL);

    const char *failure = archive->failure;
    if (failure)
        g_set_error_literal(error, MERGER_ERROR, 0, failure);
    archive_free(archive);
    return !failure;
}

static bool write_archive(const struct reading *reading, const char *folder, GError **error)
{
    return otf2_write_together(reading, folder, OTF2_Archive_SetSerialCollectiveCallbacks, error);
}

/* Whether the folder exists, and the name of everything in it matches. */
static bool holds_only(const char *path, const char *pattern)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        if (!g_regex_match(regex, name, 0, NULL))
            return false;
    return folder != NULL;
}

static bool created_by_us(const char *anchor)
{
    OTF2_Error_RegisterCallback(note_error, NULL);
    OTF2_Reader *reader = OTF2_Reader_Open(anchor);
    if (!reader)
        return false;
    char *creator = NULL;
    OTF2_Reader_GetCreator(reader, &creator);
    OTF2_Reader_Close(reader);
    bool ours = creator && g_str_has_prefix(creator, PACKAGE_NAME " ");
    free(creator);
    return ours;
}

static bool wrote_archive(const char *path)
{
    g_autofree char *anchor = g_build_filename(path, NAME ".otf2", NULL);
    g_autofree char *locations = g_build_filename(path, NAME, NULL);
    bool empty = holds_only(path, "^$");
    return empty || (holds_only(path, "^" NAME "(\\.otf2|\\.def)?$") &&
                     holds_only(locations, "^[0-9]+\\.(evt|def)$") && created_by_us(anchor));
}

const struct writer otf2_writer = {
    .name = "otf2",
    .help = "an OTF2 archive",
    .entry = FOLDER "/" NAME ".otf2",
    .outputs = (const char *const[]){FOLDER, NULL},
    .write = write_archive,
    .wrote = wrote_archive,
};
