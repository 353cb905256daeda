#include "stats/profile/profile.h"

#include "base/progress.h"
#include "run/cache.h"
#include "run/faults.h"
#include "run/rank_list.h"
#include "stats/causes/logger.h"
#include "stats/profile/accumulator.h"
#include "stats/samples/sums.h"

/* A checksum of the sources that this build was made from; see local.mk. */
extern const uint64_t analysis_build;

/* In the order in which they finish. The diagnosis finishes after the first. */
static const struct accumulator *const accumulators[] = {
    &ranks_accumulator,   &windows_accumulator,  &calls_accumulator,
    &regions_accumulator, &counters_accumulator, &traffic_accumulator};

enum {
    ACCUMULATORS = G_N_ELEMENTS(accumulators),
};

/* The analysis's own passes. The result of the last is not its state, but the causes. */
enum {
    PASS_PROFILE,
    PASS_DIAGNOSIS,
    PASS_SAMPLES,
    PASS_CAUSES,
    OWN_PASSES
};

struct profile_state {
    struct state state;
    const struct run *run;
    struct focus focus;
    int first_rank, end_rank;
    struct rank_timing *timings;
    struct intervals *intervals;
    void *sums[ACCUMULATORS];
    struct stepper {
        void (*step)(void *sums, const struct step *step);
        void *sums;
    } steppers[ACCUMULATORS + 1]; /* of those that need steps, and then an empty one */
};

static void save_faults(void *context, GByteArray *out)
{
    const struct profile_state *state = context;
    run_save_faults(state->run, state->first_rank, state->end_rank, out);
}

static void merge_faults(void *state, struct byte_reader *in)
{
    run_merge_faults(((struct profile_state *)state)->run, in);
}

static void *open_state(void *context, const struct worker *worker)
{
    const struct focus *focus = context;
    const struct run *run = focus->run;
    struct profile_state *state = g_new(struct profile_state, 1);
    *state = (struct profile_state){state_new(), run, *focus, worker->first_rank,
                                    .end_rank = state_end_rank(run, worker)};
    state->intervals = intervals_new(&state->state, focus);
    state->timings = timings_new(&state->state, &state->focus, worker, state->intervals);
    state_add_part(&state->state, state, save_faults, merge_faults);
    for (size_t i = 0, count = 0; i < ACCUMULATORS; i++) {
        state->sums[i] = accumulators[i]->open(&state->state, run, worker);
        if (!accumulators[i]->needs_steps || accumulators[i]->needs_steps(run))
            state->steppers[count++] = (struct stepper){accumulators[i]->step, state->sums[i]};
    }
    return state;
}

static void take_event(void *context, const struct event *event)
{
    const struct profile_state *state = context;
    struct step step;
    timing_step(&state->timings[event->rank - state->first_rank], event, &step);
    /* Most calls begin with nothing to sum. */
    if (event->kind == EVENT_ENTER && !step.inside && !event->action_count &&
        !state->run->counters->len)
        return;
    for (const struct stepper *stepper = state->steppers; stepper->step; stepper++)
        stepper->step(stepper->sums, &step);
}

static void end_turn(void *context, int rank, nanos next)
{
    const struct profile_state *state = context;
    for (size_t i = 0; next == NO_MORE_EVENTS && i < ACCUMULATORS; i++)
        if (accumulators[i]->total && focus_is_all(&state->focus))
            FOR_EACH (const struct call_total, total, state->run->ranks[rank].totals)
                accumulators[i]->total(state->sums[i], rank, total);
}

static const struct pass_type profile_pass = {
    .open = open_state,
    .close = state_free,
    .event = take_event,
    .end_turn = end_turn,
    .save = state_save,
    .merge = state_merge,
};

/* The run keeps the analysis of its latest part beside that of the whole. */
static const char *kept_name(const struct focus *focus)
{
    return focus_is_all(focus) ? "analysis" : "analysis-of-part";
}

/* Gives the passes the states that were kept under `key`. Returns false if there are none. */
static bool load_states(const struct run *run, struct bytes key, struct pass *passes)
{
    g_autoptr(GBytes) kept = cache_load(run, kept_name(passes->context), key);
    if (!kept)
        return false;
    struct byte_reader in = bytes_read(g_bytes_get_data(kept, NULL), g_bytes_get_size(kept));
    for (struct pass *pass = passes; pass < passes + OWN_PASSES; pass++) {
        struct worker alone = {0, 1, 0, run->rank_count};
        pass->result =
            pass == passes + PASS_CAUSES ? causes_new() : pass->type->open(pass->context, &alone);
        state_merge(pass->result, &in);
    }
    return true;
}

static void keep_states(const struct run *run, struct bytes key, const struct pass *passes)
{
    g_autoptr(GByteArray) out = g_byte_array_new();
    for (const struct pass *pass = passes; pass < passes + OWN_PASSES; pass++)
        state_save(pass->result, out);
    cache_save(run, kept_name(passes->context), key, (struct bytes){out->data, out->len});
}

/* Processes load nothing, since they might not all see the same files. */
static void run_passes(const struct reading *reading, struct pass *passes, size_t count)
{
    const struct run *run = reading->run;
    const struct focus *focus = passes->context;
    const GByteArray *functions =
        ((const struct sample_plan *)passes[PASS_SAMPLES].context)->functions;
    uint64_t identity[] = {hash_bytes(functions->data, functions->len, 0),
                           run_fingerprint(run),
                           analysis_build,
                           sizeof(void *),
                           focus->from,
                           focus->to,
                           focus->region ? focus->region->id + 1 : 0};
    struct bytes key = {(const uint8_t *)identity, sizeof identity};
    bool is_keepable = run_fingerprint(run) && !reading->view && !reading->until;
    size_t loaded =
        is_keepable && !reading->processes && load_states(run, key, passes) ? OWN_PASSES : 0;
    if (count > loaded) {
        progress_begin("analysing", run_event_bytes(run));
        struct pass *logger = loaded ? NULL : &passes[PASS_CAUSES];
        if (logger)
            logger->context = log_new(focus);
        engine_run(reading, passes + loaded, count - loaded);
        if (logger)
            logger->result = causes_find(logger->context, logger->result, reading->processes);
        progress_end();
    }
    if (is_keepable && !loaded && passes->result)
        keep_states(run, key, passes);
}

/* Only these tables take in the totals of dropped events. */
static bool is_of_whole_job(enum topic topic)
{
    return topic == BY_CALL || topic == BY_FAMILY || topic == BY_SITE || topic == BY_STACK ||
           topic == BY_RANK || topic == BY_LOCALITY || topic == BY_PEER;
}

static void note_kept_span(struct profile *profile)
{
    for (int topic = 0; topic < TOPICS; topic++) {
        struct sheet *sheet = &profile->sheets[topic];
        if (!sheet->items || !sheet->items->len)
            continue;
        if (!is_of_whole_job(topic) || !focus_is_all(&profile->focus))
            sentence_add(&sheet->notes, "This is of the kept span only.");
        else if (topic == BY_RANK)
            sentence_add(&sheet->notes, "The waiting is of the kept span only.");
    }
}

const struct interface_words *interface_words(const struct run *run, bool calls_mpi)
{
    static const struct interface_words mpi = {"MPI", "MPI call", "MPI_Init", "MPI_Finalize"};
    static const struct interface_words openshmem = {"OpenSHMEM", "OpenSHMEM call", "shmem_init",
                                                     "shmem_finalize"};
    return run->all_pes && !calls_mpi ? &openshmem : &mpi;
}

static void finish(struct profile *profile)
{
    const struct run *run = profile->run;
    profile->program = run_program(run);
    for (size_t i = 0; i < ACCUMULATORS; i++)
        if (accumulators[i] == &calls_accumulator)
            profile->words = interface_words(run, calls_include_mpi(profile->state->sums[i]));
    for (size_t i = 0; i < ACCUMULATORS; i++) {
        accumulators[i]->finish(profile->state->sums[i], profile);
        if (!i)
            diagnosis_finish(profile->diagnosis, focus_is_all(&profile->focus)
                                                     ? run->end - run->all_kept_from
                                                     : profile->length);
    }
    intervals_finish(profile->state->intervals, profile);
    diagnosis_sheets(profile);
    profile->sheets[BY_FUNCTION] = functions_sheet(&profile->sampled);
    profile->sheets[BY_CORE] = cores_sheet(&profile->sampled);
    sampled_facts(&profile->sampled, profile->facts);
    cause_sheets(profile);
    if (run_omissions(run) & OMITTED_OLD)
        note_kept_span(profile);
    for (struct sheet *sheet = profile->sheets; sheet < profile->sheets + TOPICS; sheet++)
        if (sheet->items)
            sheet_cut(sheet, profile->options.most_rows);
}

struct profile *profile_read(const struct reading *reading, const struct analysis_options *options)
{
    struct focus focus = options->focus ? *options->focus : focus_on_all(reading->run);
    g_autofree struct pass *passes = g_new(struct pass, OWN_PASSES + options->pass_count);
    passes[PASS_PROFILE] = (struct pass){&profile_pass, &focus, NULL};
    passes[PASS_DIAGNOSIS] = (struct pass){&diagnosis_pass, &focus, NULL};
    passes[PASS_CAUSES] = (struct pass){&logger_pass, NULL, NULL};
    struct sample_plan plan = sample_plan_new(reading, &focus);
    passes[PASS_SAMPLES] = (struct pass){&sample_pass, &plan, NULL};
    for (size_t i = 0; i < options->pass_count; i++)
        passes[OWN_PASSES + i] = options->passes[i];
    run_passes(reading, passes, OWN_PASSES + options->pass_count);
    g_byte_array_unref(plan.functions);
    for (size_t i = 0; i < options->pass_count; i++)
        options->passes[i] = passes[OWN_PASSES + i];
    if (!passes->result)
        return NULL;

    struct profile *profile = g_new(struct profile, 1);
    *profile = (struct profile){.run = reading->run,
                                .focus = focus,
                                .options = *options,
                                .state = passes[PASS_PROFILE].result,
                                .diagnosis = passes[PASS_DIAGNOSIS].result,
                                .causes = passes[PASS_CAUSES].result,
                                .sampled = sampled_new(passes[PASS_SAMPLES].result),
                                .facts = json_object()};
    finish(profile);
    return profile;
}

void profile_free(struct profile *profile)
{
    for (int topic = 0; topic < TOPICS; topic++)
        sheet_clear(&profile->sheets[topic]);
    sheet_clear(&profile->top_calls);
    state_free(profile->state);
    state_free(profile->diagnosis);
    state_free(profile->causes);
    sampled_clear(&profile->sampled);
    g_clear_pointer(&profile->status, state_free);
    g_strfreev(profile->efficiency.notes);
    g_free(profile->efficiency.early_ends);
    g_free(profile->efficiency.unknown);
    g_free(profile->slowdown.text);
    g_free(profile->split.unexplained);
    json_decref(profile->facts);
    g_free(profile);
}
