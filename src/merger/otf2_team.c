/* What the members of a team must tell each other between the steps of writing an archive. */
#include "merger/otf2.h"
#include "run/source.h"

bool otf2_all_succeeded(struct archive *archive)
{
    const GPtrArray *damage = run_damage(archive->run);
    const char *own = archive->failure;
    /* Only the member that met it would know what the archive lacks. */
    if (!own && archive->team->size > 1 && damage->len)
        own = damage->pdata[0];
    g_autofree char *first = team_first_text(archive->team, own);
    if (first)
        archive->failure = g_intern_string(first);
    return !first;
}

/* Lists all that the events have shown, or takes it back from the list. */
static void exchange_findings(struct archive *archive, GArray *list, bool taking)
{
    guint next = 0;
#define EXCHANGE(finding)                                               \
    (taking ? (void)((finding) = g_array_index(list, uint64_t, next++)) \
            : (void)g_array_append_vals(list, &(uint64_t){finding}, 1))
    const struct run *run = archive->run;
    EXCHANGE(archive->counters_missing);
    EXCHANGE(archive->records_missing);
    for (int use = 0; use < TEXT_USE_COUNT; use++)
        for (guint text = 0; text < run->texts->len; text++)
            EXCHANGE(archive->text_used[use][text]);
    for (const struct rank *rank = run->ranks; rank < run->ranks + run->rank_count; rank++) {
        uint64_t **counts = &archive->event_counts[rank->number];
        if (!*counts)
            *counts = g_new0(uint64_t, otf2_thread_count(archive, rank->number));
        for (int thread = 0; thread < otf2_thread_count(archive, rank->number); thread++)
            EXCHANGE((*counts)[thread]);
        struct source *source = rank->source;
        if (!source)
            continue;
        EXCHANGE(source->met_unknown_handle);
        const struct text *region = source->unbalanced;
        uint64_t place = region ? region->id + 1 : 0;
        EXCHANGE(place);
        source->unbalanced = place ? run->texts->pdata[place - 1] : NULL;
    }
#undef EXCHANGE
}

void otf2_pool_findings(struct archive *archive)
{
    g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    exchange_findings(archive, list, false);
    archive->team->maximum((void *)list->data, list->len);
    exchange_findings(archive, list, true);
}

static void append_pair(uint64_t local, uint64_t global, void *bytes)
{
    const uint64_t pair[] = {local, global};
    g_byte_array_append(bytes, (const guint8 *)pair, sizeof pair);
}

void otf2_share_text_maps(struct archive *archive)
{
    for (int use = 0; use < TEXT_USE_COUNT; use++) {
        OTF2_IdMap **map = &archive->text_maps[use];
        g_autoptr(GByteArray) bytes = g_byte_array_new();
        if (*map)
            OTF2_IdMap_Traverse(*map, append_pair, bytes);
        team_share(archive->team, bytes, 0);
        const uint64_t(*pairs)[2] = (void *)bytes->data;
        size_t count = bytes->len / sizeof *pairs;
        if (*map || !count)
            continue;
        *map = OTF2_IdMap_Create(OTF2_ID_MAP_SPARSE, count);
        for (size_t i = 0; i < count; i++)
            OTF2_IdMap_AddIdPair(*map, pairs[i][0], pairs[i][1]);
    }
}
