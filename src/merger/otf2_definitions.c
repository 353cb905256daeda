/* An archive's definitions: everything that its events refer to. */
#include <string.h>

#include "base/keyed.h"
#include "merger/otf2.h"
#include "replay/describe.h"
#include "run/samples.h"
#include "run/symbols.h"

enum {
    LONGEST_STRING = 1 << 16, /* a record must fit in a chunk */
    MACHINE = 0,              /* the root of the system tree */
    FIRST_HOST = 1
};

struct definitions {
    struct archive *archive;
    const struct run *run;
    OTF2_GlobalDefWriter *writer;
    guint strings_written;
};

void otf2_name_strings(struct archive *archive)
{
    struct numbering *strings = &archive->strings;
    number_text(strings, "");
    for (unsigned i = 0; i < OPERATOR_LIMIT; i++)
        archive->operators[i] = number_text(strings, operator_name(i));
    for (unsigned i = 0; i < DATATYPE_LIMIT; i++)
        archive->datatypes[i] = number_text(strings, datatype_name(i));
    for (unsigned i = 0; i < ERROR_LIMIT; i++)
        archive->errors[i] = number_text(strings, error_name(i));
    for (unsigned i = 0; i < ASSERT_LIMIT; i++)
        archive->assertions[i] = number_text(strings, assertion_label(i));
    for (int rank = 0; rank < archive->run->rank_count; rank++) {
        const char *program = archive->run->ranks[rank].program;
        archive->programs[rank] = number_text(strings, program ? program : "");
    }
    g_autoptr(GPtrArray) addresses = symmetric_names(archive->run);
    FOR_EACH_ITEM (char, name, addresses)
        g_hash_table_insert(archive->addresses, name, GUINT_TO_POINTER(number_text(strings, name)));
    bool is_first = exchange_is_first(archive->reading->processes);
    for (guint id = 0; is_first && id < archive->run->sites->len; id++) {
        const struct site *site = archive->run->sites->pdata[id];
        if (site->innermost && site->caller)
            archive->stacks[id] = number_text(strings, site_stack(archive->run, site));
    }
}

/* Defines the string, and all before it, if that is still to do. NULL is the empty string. */
static OTF2_StringRef string(struct definitions *d, const char *text)
{
    OTF2_StringRef id = number_text(&d->archive->strings, text ? text : "");
    for (; d->strings_written < d->archive->strings.texts->len; d->strings_written++) {
        const char *whole = d->archive->strings.texts->pdata[d->strings_written];
        g_autofree char *fitting = g_utf8_make_valid(whole, (gssize)strnlen(whole, LONGEST_STRING));
        OTF2_GlobalDefWriter_WriteString(d->writer, d->strings_written, fitting);
    }
    return id;
}

static OTF2_StringRef numbered(struct definitions *d, const char *label, int number)
{
    g_autofree char *text = g_strdup_printf("%s %d", label, number);
    return string(d, text);
}

static void define_paradigms(struct definitions *d)
{
    OTF2_GlobalDefWriter_WriteParadigm(d->writer, OTF2_PARADIGM_MPI, string(d, "MPI"),
                                       OTF2_PARADIGM_CLASS_PROCESS);
    OTF2_GlobalDefWriter_WriteParadigmProperty(
        d->writer, OTF2_PARADIGM_MPI, OTF2_PARADIGM_PROPERTY_COMM_NAME_TEMPLATE, OTF2_TYPE_STRING,
        (OTF2_AttributeValue){.stringRef = string(d, "Comm ${id}")});
    OTF2_GlobalDefWriter_WriteParadigmProperty(
        d->writer, OTF2_PARADIGM_MPI, OTF2_PARADIGM_PROPERTY_RMA_WIN_NAME_TEMPLATE,
        OTF2_TYPE_STRING, (OTF2_AttributeValue){.stringRef = string(d, "Win ${id}")});
    if (d->run->all_pes) {
        OTF2_GlobalDefWriter_WriteParadigm(d->writer, OTF2_PARADIGM_SHMEM, string(d, "SHMEM"),
                                           OTF2_PARADIGM_CLASS_PROCESS);
        OTF2_GlobalDefWriter_WriteParadigmProperty(d->writer, OTF2_PARADIGM_SHMEM,
                                                   OTF2_PARADIGM_PROPERTY_RMA_ONLY, OTF2_TYPE_UINT8,
                                                   (OTF2_AttributeValue){.uint8 = OTF2_TRUE});
    }
    OTF2_StringRef io = string(d, "MPI-IO");
    OTF2_GlobalDefWriter_WriteIoParadigm(d->writer, IO_PARADIGM_MPI, io, io,
                                         OTF2_IO_PARADIGM_CLASS_PARALLEL,
                                         OTF2_IO_PARADIGM_FLAG_NONE, 0, NULL, NULL, NULL);
}

static void define_attributes(struct definitions *d)
{
    for (unsigned id = 0; id < ATTRIBUTE_COUNT; id++) {
        const struct attribute_info *attribute = &otf2_attributes[id];
        OTF2_GlobalDefWriter_WriteAttribute(d->writer, id, string(d, attribute->name),
                                            string(d, attribute->description), attribute->type);
    }
}

static void define_host(struct definitions *d, uint32_t id, const char *name)
{
    OTF2_GlobalDefWriter_WriteSystemTreeNode(d->writer, FIRST_HOST + id, string(d, name),
                                             string(d, "node"), MACHINE);
    OTF2_GlobalDefWriter_WriteSystemTreeNodeDomain(d->writer, FIRST_HOST + id,
                                                   OTF2_SYSTEM_TREE_DOMAIN_SHARED_MEMORY);
}

static void define_system(struct definitions *d)
{
    const struct run *run = d->run;
    OTF2_StringRef machine = string(d, "machine");
    OTF2_GlobalDefWriter_WriteSystemTreeNode(d->writer, MACHINE, machine, machine,
                                             OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    OTF2_GlobalDefWriter_WriteSystemTreeNodeDomain(d->writer, MACHINE,
                                                   OTF2_SYSTEM_TREE_DOMAIN_MACHINE);
    for (guint id = 0; id < run->hosts->len; id++)
        define_host(d, id, ((const struct host *)run->hosts->pdata[id])->name);

    uint32_t unknown_host = run->hosts->len;
    bool unknown_defined = false;
    for (int rank = 0; rank < run->rank_count; rank++) {
        const struct host *host = run->ranks[rank].host;
        if (!host && !unknown_defined) {
            define_host(d, unknown_host, "not traced");
            unknown_defined = true;
        }
        OTF2_GlobalDefWriter_WriteLocationGroup(
            d->writer, rank, numbered(d, "MPI Rank", rank), OTF2_LOCATION_GROUP_TYPE_PROCESS,
            FIRST_HOST + (host ? host->id : unknown_host), OTF2_UNDEFINED_LOCATION_GROUP);
    }
    for (int rank = 0; rank < run->rank_count; rank++)
        for (int thread = 0; thread < otf2_thread_count(d->archive, rank); thread++)
            OTF2_GlobalDefWriter_WriteLocation(
                d->writer, otf2_location(rank, thread),
                thread ? numbered(d, "Thread", thread) : string(d, "Main thread"),
                OTF2_LOCATION_TYPE_CPU_THREAD, d->archive->event_counts[rank][thread], rank);
}

/* The text with this id if events use it in this way, or else NULL. */
static const char *used_text(const struct definitions *d, enum text_use use, guint id)
{
    const struct text *text = d->run->texts->pdata[id];
    return d->archive->text_used[use][id] ? text->text : NULL;
}

static void map_text(struct definitions *d, enum text_use use, guint text, uint32_t defined)
{
    const uint32_t pair[] = {otf2_text_ref(d->run, use, text), defined};
    if (pair[0] != defined)
        bytes_put(d->archive->text_pairs[use], pair, sizeof pair);
}

static void define_region(struct definitions *d, OTF2_RegionRef id, const char *name,
                          const char *canonical, OTF2_RegionRole role, OTF2_Paradigm paradigm)
{
    OTF2_StringRef file = paradigm == OTF2_PARADIGM_MPI ? string(d, "MPI") : OTF2_UNDEFINED_STRING;
    OTF2_GlobalDefWriter_WriteRegion(d->writer, id, string(d, name), string(d, canonical),
                                     string(d, ""), role, paradigm, OTF2_REGION_FLAG_NONE, file, 0,
                                     0);
}

/* Returns the first id that is left. */
static OTF2_RegionRef define_regions(struct definitions *d)
{
    const struct run *run = d->run;
    OTF2_RegionRef next = 0;
    for (; next < run->functions->len; next++) {
        const struct function *function = run->functions->pdata[next];
        define_region(d, next, function->info.name, function->info.name,
                      otf2_region_role(&function->info),
                      is_of_openshmem(&function->info) ? OTF2_PARADIGM_SHMEM : OTF2_PARADIGM_MPI);
    }
    for (guint id = 0; id < run->texts->len; id++) {
        const char *name = used_text(d, TEXT_REGION, id);
        if (!name)
            continue;
        map_text(d, TEXT_REGION, id, next);
        define_region(d, next++, name, name, OTF2_REGION_ROLE_CODE, OTF2_PARADIGM_USER);
    }

    /* No event enters the rest: analysers look them up by name, to show other records as them. */
    define_region(d, next++, "TRACE BUFFER FLUSH", "TRACE BUFFER FLUSH",
                  OTF2_REGION_ROLE_ARTIFICIAL, OTF2_PARADIGM_MEASUREMENT_SYSTEM);
    define_region(d, next++, "MEASUREMENT OFF", "MEASUREMENT OFF", OTF2_REGION_ROLE_ARTIFICIAL,
                  OTF2_PARADIGM_USER);
    g_autoptr(GHashTable) programs = g_hash_table_new(g_str_hash, g_str_equal);
    for (int rank = 0; rank < run->rank_count; rank++) {
        const char *program = run->ranks[rank].program;
        if (!program || !g_hash_table_add(programs, (gpointer)program))
            continue;
        g_autofree char *name = g_path_get_basename(program);
        define_region(d, next++, name, program, OTF2_REGION_ROLE_ARTIFICIAL,
                      OTF2_PARADIGM_MEASUREMENT_SYSTEM);
    }
    return next;
}

static void define_sites(struct definitions *d)
{
    for (guint id = 0; id < d->run->sites->len; id++) {
        const struct location *at = site_location(d->run, d->run->sites->pdata[id]);
        OTF2_GlobalDefWriter_WriteSourceCodeLocation(
            d->writer, id, string(d, at->file ? at->file : at->label), at->file ? at->line : 0);
    }
}

/* Each function that samples fell into is a region, from `next` on. */
static void define_samples(struct definitions *d, OTF2_RegionRef next)
{
    const struct run *run = d->run;
    nanos period = 0;
    for (int rank = 0; rank < run->rank_count; rank++)
        period = MAX(period, run->ranks[rank].sampling.period);
    if (run->sampled_code->len)
        OTF2_GlobalDefWriter_WriteInterruptGenerator(
            d->writer, SAMPLING_TIMER, string(d, "cpu-clock"), OTF2_INTERRUPT_GENERATOR_MODE_TIME,
            OTF2_BASE_DECIMAL, -9, period);
    struct numbering functions = numbering_new();
    for (guint id = 0; id < run->sampled_code->len; id++) {
        struct sampled_name name = sampled_name(run, run->sampled_code->pdata[id]);
        guint known = functions.texts->len;
        OTF2_RegionRef region = next + number_text(&functions, name.whole);
        if (functions.texts->len > known)
            define_region(d, region, name.name, name.whole, OTF2_REGION_ROLE_FUNCTION,
                          OTF2_PARADIGM_SAMPLING);
        OTF2_GlobalDefWriter_WriteSourceCodeLocation(d->writer, run->sites->len + id,
                                                     string(d, name.file ? name.file : name.label),
                                                     (uint32_t)name.line);
        OTF2_GlobalDefWriter_WriteCallingContext(d->writer, id, region, run->sites->len + id,
                                                 OTF2_UNDEFINED_CALLING_CONTEXT);
    }
    numbering_free(&functions);
}

static void define_group(struct definitions *d, OTF2_GroupRef id, OTF2_GroupType type,
                         const uint64_t *members, uint32_t count)
{
    OTF2_GlobalDefWriter_WriteGroup(d->writer, id, string(d, ""), type, OTF2_PARADIGM_MPI,
                                    OTF2_GROUP_FLAG_NONE, count, members);
}

static void define_groups(struct definitions *d)
{
    const struct run *run = d->run;
    g_autofree uint64_t *locations = g_new(uint64_t, run->rank_count);
    for (int rank = 0; rank < run->rank_count; rank++)
        locations[rank] = otf2_location(rank, 0);
    define_group(d, GROUP_LOCATIONS, OTF2_GROUP_TYPE_COMM_LOCATIONS, locations, run->rank_count);
    define_group(d, GROUP_SELF, OTF2_GROUP_TYPE_COMM_SELF, NULL, 0);

    for (guint id = 0; id < run->groups->len; id++) {
        const struct group *group = run->groups->pdata[id];
        g_autofree uint64_t *members = g_new(uint64_t, group->size);
        uint32_t count = 0;
        for (int i = 0; i < group->size; i++)
            if (group->members[i] >= 0)
                members[count++] = group->members[i];
        define_group(d, GROUP_FIRST + id, OTF2_GROUP_TYPE_COMM_GROUP, members, count);
    }
}

static void define_comms_and_windows(struct definitions *d)
{
    for (guint id = 0; id < d->run->comms->len; id++) {
        const struct comm *comm = d->run->comms->pdata[id];
        OTF2_GroupRef group = comm->group ? GROUP_FIRST + comm->group->id : GROUP_SELF;
        OTF2_CommRef parent = comm->parent ? comm->parent->id : OTF2_UNDEFINED_COMM;
        OTF2_CommFlag flags =
            otf2_has_lifetime(d->archive, comm) ? OTF2_COMM_FLAG_CREATE_DESTROY_EVENTS : 0;
        if (comm->other)
            OTF2_GlobalDefWriter_WriteInterComm(d->writer, id, string(d, comm->name), group,
                                                GROUP_FIRST + comm->other->id, parent, flags);
        else
            OTF2_GlobalDefWriter_WriteComm(d->writer, id, string(d, comm->name), group, parent,
                                           flags);
    }
    for (guint id = 0; id < d->run->windows->len; id++) {
        const struct window *window = d->run->windows->pdata[id];
        OTF2_GlobalDefWriter_WriteRmaWin(d->writer, id, string(d, window->name), window->comm->id,
                                         otf2_window_has_lifetime(d->archive, window)
                                             ? OTF2_RMA_WIN_FLAG_CREATE_DESTROY_EVENTS
                                             : 0);
    }
}

/* A path is one file, however often it is opened. */
static OTF2_IoFileRef define_path(struct definitions *d, GHashTable *paths, const char *path)
{
    OTF2_StringRef name = string(d, path);
    gpointer id = NULL;
    if (!g_hash_table_lookup_extended(paths, GUINT_TO_POINTER(name), NULL, &id)) {
        id = GUINT_TO_POINTER(g_hash_table_size(paths));
        g_hash_table_insert(paths, GUINT_TO_POINTER(name), id);
        OTF2_GlobalDefWriter_WriteIoRegularFile(d->writer, GPOINTER_TO_UINT(id), name, MACHINE);
    }
    return GPOINTER_TO_UINT(id);
}

static void define_files(struct definitions *d)
{
    g_autoptr(GHashTable) paths = g_hash_table_new(NULL, NULL);
    for (guint id = 0; id < d->run->files->len; id++) {
        const struct file *file = d->run->files->pdata[id];
        bool opened = d->archive->view->shows_lifetimes[OBJECT_FILE];
        OTF2_GlobalDefWriter_WriteIoHandle(
            d->writer, id, string(d, file->name), define_path(d, paths, file->name),
            IO_PARADIGM_MPI, opened ? OTF2_IO_HANDLE_FLAG_NONE : OTF2_IO_HANDLE_FLAG_PRE_CREATED,
            file->comm ? file->comm->id : OTF2_UNDEFINED_COMM, OTF2_UNDEFINED_IO_HANDLE);
        struct io_mode mode = otf2_io_mode(file->mode);
        if (!opened)
            OTF2_GlobalDefWriter_WriteIoPreCreatedHandleState(d->writer, id, mode.access,
                                                              mode.status);
    }
    for (guint id = 0; id < d->run->texts->len; id++) {
        const char *path = used_text(d, TEXT_PATH, id);
        if (path)
            map_text(d, TEXT_PATH, id, define_path(d, paths, path));
    }
}

static void define_metrics(struct definitions *d)
{
    const GPtrArray *counters = d->run->counters;
    OTF2_StringRef none = string(d, "");
    OTF2_MetricMemberRef members[MAX_COUNTERS];
    OTF2_MetricMemberRef member = 0;
    OTF2_MetricRef metric = METRIC_COUNTERS;
    for (; member < MIN(counters->len, MAX_COUNTERS); member++) {
        const struct text *name = counters->pdata[member];
        members[member] = member;
        OTF2_GlobalDefWriter_WriteMetricMember(
            d->writer, member, string(d, name->text), none, OTF2_METRIC_TYPE_PAPI,
            OTF2_METRIC_ACCUMULATED_START, OTF2_TYPE_INT64, OTF2_BASE_DECIMAL, 0, string(d, "#"));
    }
    if (member)
        OTF2_GlobalDefWriter_WriteMetricClass(
            d->writer, metric++, member, members,
            d->archive->counters_missing ? OTF2_METRIC_SYNCHRONOUS : OTF2_METRIC_SYNCHRONOUS_STRICT,
            OTF2_RECORDER_KIND_CPU);

    for (guint id = 0; id < d->run->texts->len; id++) {
        const char *name = used_text(d, TEXT_VALUE, id);
        if (!name)
            continue;
        map_text(d, TEXT_VALUE, id, metric);
        OTF2_GlobalDefWriter_WriteMetricMember(d->writer, member, string(d, name), none,
                                               OTF2_METRIC_TYPE_USER, OTF2_METRIC_ABSOLUTE_POINT,
                                               OTF2_TYPE_DOUBLE, OTF2_BASE_DECIMAL, 0, none);
        OTF2_GlobalDefWriter_WriteMetricClass(d->writer, metric++, 1, &member,
                                              OTF2_METRIC_ASYNCHRONOUS, OTF2_RECORDER_KIND_CPU);
        member++;
    }
}

void otf2_write_definitions(struct archive *archive)
{
    const uint64_t ticks_a_second = 1000000000;
    struct definitions d = {archive, archive->run, OTF2_Archive_GetGlobalDefWriter(archive->otf2),
                            0};
    if (!d.writer)
        return;
    const struct cut *cut = &archive->view->cut;
    OTF2_GlobalDefWriter_WriteClockProperties(d.writer, ticks_a_second, cut->from,
                                              cut->to - cut->from + 1, d.run->realtime + cut->from);
    define_paradigms(&d);
    define_attributes(&d);
    define_system(&d);
    OTF2_RegionRef next_region = define_regions(&d);
    define_sites(&d);
    define_samples(&d, next_region);
    define_groups(&d);
    define_comms_and_windows(&d);
    define_files(&d);
    define_metrics(&d);
}

static void define_locations(struct archive *archive, int rank)
{
    static const OTF2_MappingType types[TEXT_USE_COUNT] = {[TEXT_REGION] = OTF2_MAPPING_REGION,
                                                           [TEXT_VALUE] = OTF2_MAPPING_METRIC,
                                                           [TEXT_PATH] = OTF2_MAPPING_IO_FILE};
    for (int i = 0; i < otf2_thread_count(archive, rank) && !archive->failure; i++) {
        OTF2_DefWriter *writer = OTF2_Archive_GetDefWriter(archive->otf2, otf2_location(rank, i));
        for (int use = 0; use < TEXT_USE_COUNT; use++)
            if (archive->text_maps[use])
                OTF2_DefWriter_WriteMappingTable(writer, types[use], archive->text_maps[use]);
        if (!archive->failure)
            OTF2_Archive_CloseDefWriter(archive->otf2, writer);
    }
}

static void define_own_locations(struct exchange *threads, void *context)
{
    struct archive *archive = context;
    for (int rank = archive->first_rank + threads->worker; rank < archive->end_rank;
         rank += threads->workers)
        define_locations(archive, rank);
}

void otf2_write_local_definitions(struct archive *archive)
{
    int most = archive->reading->processes ? 1 : MIN(cores_at_hand(), archive->run->rank_count);
    threads_run(most, define_own_locations, archive);
}
