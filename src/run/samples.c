#include "run/samples.h"

#include "base/sorted.h"
#include "run/catalog.h"
#include "run/rank_list.h"
#include "run/source.h"
#include "run/symbols.h"

enum {
    LARGEST_SPAN = 4 << 10, /* a reader holds a whole one in memory */
    ADDRESS_BITS = 44,
    FEW_ADDRESSES = 256
};

static struct sample_survey *sample_survey_new(void)
{
    struct sample_survey *survey = g_new(struct sample_survey, 1);
    *survey = (struct sample_survey){
        g_array_new(FALSE, FALSE, sizeof(struct sample_span)), g_byte_array_new(),
        g_array_new(FALSE, FALSE, sizeof(uint64_t)), .tasks = rank_list_new()};
    return survey;
}

void sample_survey_free(struct sample_survey *survey)
{
    g_array_unref(survey->spans);
    g_byte_array_unref(survey->pending);
    g_clear_pointer(&survey->addresses, g_array_unref);
    g_array_unref(survey->tasks);
    g_free(survey);
}

bool samples_decode(struct bytes payload, struct samples_definition *interval)
{
    *interval = (struct samples_definition){
        .rows = g_new(struct task_times, samples_room(payload.size)),
        .samples = g_new(struct raw_sample, samples_room(payload.size))};
    bool sound = definition_decode(CHUNK_SAMPLES, interval, payload.data, payload.size);
    interval->samples = g_renew(struct raw_sample, interval->samples, interval->sample_count);
    interval->rows = g_renew(struct task_times, interval->rows, interval->row_count);
    return sound && interval->begin <= interval->end;
}

void samples_clear(struct samples_definition *interval)
{
    g_free(interval->rows);
    g_free(interval->samples);
    *interval = (struct samples_definition){0};
}

/* What does not fit is code that is not known. */
static uint64_t packed(const struct raw_sample *sample)
{
    bool fits = !(sample->address >> ADDRESS_BITS) && !(sample->module >> (64 - ADDRESS_BITS));
    return fits ? sample->module << ADDRESS_BITS | sample->address : 0;
}

static void drop_repeats(struct sample_survey *survey)
{
    sort_unique(survey->addresses, sorted_compare);
    survey->settled = survey->addresses->len;
}

static void survey_interval(struct sample_survey *survey, const struct samples_definition *interval)
{
    survey->totals.count += interval->sample_count;
    survey->totals.period = interval->period;
    if (interval->row_count && !interval->rows->task) {
        survey->totals.ticks += interval->end - interval->begin;
        survey->totals.off_core += interval->rows->off_core;
    }
    for (size_t i = 0; i < interval->sample_count; i++) {
        const struct task_times *row = &interval->rows[interval->samples[i].row];
        g_array_append_vals(survey->addresses, &(uint64_t){packed(&interval->samples[i])}, 1);
        if (!row->thread && !rank_list_has(survey->tasks, (int)row->task))
            rank_list_settle(g_array_append_vals(survey->tasks, &(int){(int)row->task}, 1));
    }
    if (survey->addresses->len > 2 * survey->settled + FEW_ADDRESSES)
        drop_repeats(survey);
}

static void add_span(GArray *spans, struct sample_span span)
{
    struct sample_span *last =
        spans->len ? &g_array_index(spans, struct sample_span, spans->len - 1) : NULL;
    if (last && last->offset + last->size == span.offset && last->size + span.size <= LARGEST_SPAN)
        last->size += span.size;
    else
        g_array_append_val(spans, span);
}

void samples_survey(struct source *source, const struct chunks *chunks, uint64_t offset)
{
    struct sample_survey *survey = source->samples =
        source->samples ? source->samples : sample_survey_new();
    struct samples_definition interval;
    size_t size = CHUNK_HEADER_SIZE + chunks->payload.size;
    if (!samples_decode(chunks->payload, &interval)) {
        survey->totals.malformed++;
    } else {
        survey_interval(survey, &interval);
        if (offset == SAMPLES_PENDING)
            bytes_put(survey->pending, chunks->payload.data - CHUNK_HEADER_SIZE, size);
        else
            add_span(survey->spans, (struct sample_span){offset, size});
    }
    samples_clear(&interval);
    survey->totals.latest = MAX(survey->totals.latest, chunks->chunk.time);
    survey->totals.digest = table_key(survey->totals.digest, chunks->chunk.checksum);
}

void sample_survey_save(struct sample_survey *survey, GByteArray *out)
{
    drop_repeats(survey);
    bytes_put_array(out, survey->spans);
    bytes_put_array(out, survey->addresses);
    bytes_put_array(out, survey->tasks);
    bytes_put(out, &survey->totals, sizeof survey->totals);
}

struct sample_survey *sample_survey_restore(struct byte_reader *in)
{
    struct sample_survey *survey = sample_survey_new();
    bytes_get_array(in, survey->spans);
    bytes_get_array(in, survey->addresses);
    bytes_get_array(in, survey->tasks);
    bytes_get(in, &survey->totals, sizeof survey->totals);
    return survey;
}

void samples_take_sampler(struct source *source, const struct sampler_definition *sampler)
{
    source->rank->sampling.sampler = *sampler;
}

void samples_take_affinity(struct source *source, const struct affinity_definition *affinity)
{
    g_autoptr(GArray) cores = rank_list_new();
    for (int core = 0; (size_t)core < 8 * MIN(affinity->cores.size, MAX_THREADS); core++)
        if (affinity->cores.data[core / 8] >> core % 8 & 1)
            g_array_append_val(cores, core);
    GPtrArray **list = &source->rank->sampling.affinities;
    *list = *list ? *list : g_ptr_array_new();
    g_ptr_array_set_size(*list, (int)MAX((*list)->len, affinity->task + 1));
    (*list)->pdata[affinity->task] =
        cores->len ? (gpointer)catalog_cores(source->run, cores) : NULL;
}

static bool begins_with_any(const char *name, const char *const *prefixes)
{
    while (*prefixes && !g_str_has_prefix(name, *prefixes))
        prefixes++;
    return *prefixes;
}

static enum code_owner owner_of(const struct module *module)
{
    static const char *const mpi[] = {
        "libmpi.",    "libmpi_",    "libmpich",  "libmpifort", "libmpicxx", "libmpitrace.",
        "libpmpi",    "liboshmem.", "tracer.so", "libopen-",   "libmca_",   "mca_",
        "libpmix.",   "libucp.",    "libuct.",   "libuct_",    "libucs.",   "libucm.",
        "libucc.",    "libfabric.", "libpsm2.",  "libpsm3",    "libpsm_",   "libmlx5.",
        "libibverbs", NULL};
    static const char *const openmp[] = {"libgomp", "libomp.", "libomp-", "libiomp5", NULL};
    const char *name = basename(module->path);
    if (begins_with_any(name, mpi))
        return CODE_OF_MPI;
    if (begins_with_any(name, openmp))
        return CODE_OF_OPENMP;
    return g_str_has_prefix(name, "linux-vdso") ? CODE_OF_KERNEL : CODE_OF_PROGRAM;
}

/* Only the program's code gets names, so each other library is one place. */
static struct sampled_code code_at(const struct source *source, uint64_t place)
{
    const struct module *module = source_lookup(source->modules, place >> ADDRESS_BITS);
    struct sampled_code code = {.module = module, .owner = module ? owner_of(module) : 0};
    if (module && code.owner == CODE_OF_PROGRAM)
        code.address = place % (UINT64_C(1) << ADDRESS_BITS) + 1;
    return code;
}

uint64_t samples_load(struct source *source)
{
    struct sample_survey *survey = source->samples;
    if (!survey)
        return 0;
    drop_repeats(survey);
    FOR_EACH (const uint64_t, place, survey->addresses)
        catalog_code(source->run, code_at(source, *place));
    g_clear_pointer(&survey->addresses, g_array_unref);
    source->rank->sampling.tasks = survey->tasks;
    source->latest = MAX(source->latest, survey->totals.latest);
    source->digest = table_key(source->digest, survey->totals.digest);
    return survey->totals.malformed;
}

void samples_sum_up(struct source *source)
{
    if (!source->samples)
        return;
    struct sampling *sampling = &source->rank->sampling;
    sampling->count = source->samples->totals.count;
    sampling->period = source->samples->totals.period;
    sampling->time = clock_duration(source->clock, source->samples->totals.ticks);
    sampling->off_core = MIN(source->samples->totals.off_core, sampling->time / 1000) * 1000;
}

const struct sampled_code *samples_code(const struct source *source,
                                        const struct raw_sample *sample)
{
    return catalog_find_code(source->run, code_at(source, packed(sample)));
}

struct sampled_name sampled_name(const struct run *run, const struct sampled_code *code)
{
    if (!code->address) {
        const char *name =
            catalog_string(run, code->owner == CODE_OF_KERNEL ? "reading the clock (vDSO)"
                                : code->module                ? basename(code->module->path)
                                                              : "unknown code");
        return (struct sampled_name){name, name, .label = name};
    }
    const struct location *at = address_function(run, code->module, code->address);
    return (struct sampled_name){at->owner, at->function ? at->function : at->owner, at->label,
                                 at->file, at->line};
}
