/* What the processes that write an archive together must tell each other between the steps. */
#include "merger/otf2.h"
#include "run/faults.h"

bool otf2_all_succeeded(struct archive *archive)
{
    struct exchange *processes = archive->reading->processes;
    const GPtrArray *damage = run_damage(archive->run);
    const char *own = archive->failure;
    /* An MPI job writes no archive of a damaged run, whenever the damage shows. */
    if (!own && processes && damage->len)
        own = damage->pdata[0];
    g_autofree char *first = exchange_first_text(processes, own);
    if (first)
        archive->failure = g_intern_string(first);
    return !first;
}

void otf2_share_stacks(struct archive *archive)
{
    size_t size = archive->run->sites->len * sizeof *archive->stacks;
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    bytes_put(bytes, archive->stacks, size);
    exchange_broadcast(archive->reading->processes, bytes);
    struct byte_reader in = bytes_read(bytes->data, size);
    bytes_get(&in, archive->stacks, size);
}

static void merge_flags(struct byte_reader *in, atomic_bool *flags, size_t count)
{
    for (size_t i = 0; i < count; i++)
        flags[i] = *in->at++ || flags[i];
}

static void merge_findings(void *data, struct byte_reader in)
{
    struct archive *archive = data;
    run_merge_faults(archive->run, &in);
    merge_flags(&in, &archive->counters_missing, 1);
    merge_flags(&in, &archive->records_missing, 1);
    for (int use = 0; use < TEXT_USE_COUNT; use++)
        merge_flags(&in, archive->text_used[use], archive->run->texts->len);
    while (in.at < in.end) {
        int rank = (int)bytes_get_number(&in);
        bytes_add_numbers(&in, archive->event_counts[rank], otf2_thread_count(archive, rank));
    }
}

/* Gives the first process all that the events have shown. */
void otf2_pool_findings(struct archive *archive)
{
    const struct run *run = archive->run;
    g_autoptr(GByteArray) out = g_byte_array_new();
    run_save_faults(run, archive->first_rank, archive->end_rank, out);
    bytes_put(out, &archive->counters_missing, 1);
    bytes_put(out, &archive->records_missing, 1);
    for (int use = 0; use < TEXT_USE_COUNT; use++)
        bytes_put(out, archive->text_used[use], run->texts->len);
    for (int rank = archive->first_rank; rank < archive->end_rank; rank++) {
        bytes_put_number(out, (uint64_t)rank);
        bytes_put(out, archive->event_counts[rank],
                  otf2_thread_count(archive, rank) * sizeof(uint64_t));
    }
    exchange_gather(archive->reading->processes, out, merge_findings, archive);
}

void otf2_share_text_maps(struct archive *archive)
{
    for (int use = 0; use < TEXT_USE_COUNT; use++) {
        GByteArray *bytes = archive->text_pairs[use];
        exchange_broadcast(archive->reading->processes, bytes);
        const uint32_t(*pairs)[2] = (void *)bytes->data;
        size_t count = bytes->len / sizeof *pairs;
        archive->text_maps[use] = count ? OTF2_IdMap_Create(OTF2_ID_MAP_SPARSE, count) : NULL;
        for (size_t i = 0; i < count; i++)
            OTF2_IdMap_AddIdPair(archive->text_maps[use], pairs[i][0], pairs[i][1]);
    }
}
