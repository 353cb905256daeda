#include "stats/samples/excess.h"

#include "run/places.h"
#include "run/rank_list.h"
#include "run/samples.h"
#include "stats/samples/sums.h"

enum {
    FEWEST_SAMPLES = 2,   /* by which ranks must differ */
    DEVIATIONS = 2,       /* likewise, if samples fell at random */
    DEVIATIONS_ALONE = 4, /* for one of many functions to show that by itself */
    NAMED_FRACTION = 4,   /* of the extra computing, which a function must have */
};

struct indexed {
    int rank;
    const struct stretch_sum *sum;
};

/* By how much the mean of the late ranks exceeds that of the others. */
struct gap {
    struct entry entry;
    double time, variance;
};

/* Stretches are told apart as causes are. */
static gpointer stretch_key(const struct run *run, uint32_t after, uint32_t before, uint32_t region)
{
    const struct site *first = site_numbered(run, after);
    uint64_t lines = (uint64_t)site_number(place_site(run, first ? first->bare : NULL)) << 32 |
                     site_number(place_site(run, site_numbered(run, before)));
    return GSIZE_TO_POINTER(table_key(lines, region));
}

static GHashTable *index_stretches(const struct sample_sums *sums)
{
    const struct run *run = sums->focus.run;
    GHashTable *index = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    for (int rank = 0; rank < run->rank_count; rank++) {
        FOR_EACH_ITEM (const struct stretch_sum, sum, sums->ranks[rank].stretches.records) {
            gpointer key = stretch_key(run, sum->after, sum->before, sum->region);
            GArray *list = g_hash_table_lookup(index, key);
            if (!list)
                g_hash_table_insert(index, key,
                                    list = g_array_new(FALSE, FALSE, sizeof(struct indexed)));
            g_array_append_vals(list, &(struct indexed){rank, sum}, 1);
        }
    }
    return index;
}

/* Shares out the time that a stretch has no samples for. Computing costs a rank its usual waiting
 * for a core. The rest is sleep and then lack of a core, as far as the rank had either. What
 * is left was in the kernel, unless it may have come before sampling began. */
static void split(const struct rank_sums *rank, const struct stretch_sum *stretch,
                  nanos parts[EXCESS_KINDS])
{
    struct task_sums main = main_task(rank);
    nanos rest = excess(stretch->time, stretch->computing);
    nanos usual = MIN(scaled(stretch->computing, main.off_core, main.on_core), rest);
    parts[EXCESS_COMPUTING] = stretch->computing;
    parts[EXCESS_ASLEEP] = MIN(rest - usual, time_asleep(rank));
    rest -= parts[EXCESS_ASLEEP];
    parts[EXCESS_OFF_CORE] =
        lacks_core(main.off_core, rank->times.watched) ? MIN(rest, main.off_core) : usual;
    parts[EXCESS_IN_KERNEL] =
        excess(rest, parts[EXCESS_OFF_CORE] + excess(main.on_core, main.sampled));
}

struct comparison {
    const struct sample_sums *sums;
    const GArray *late;
    double weights[2]; /* of one of the other ranks, and of one of the late */
    double period;
    double parts[EXCESS_KINDS];
    struct gap computing;
    struct keyed functions; /* struct gap */
};

/* False if a late rank has no samples. */
static bool prepare(struct comparison *comparison)
{
    const struct sample_sums *sums = comparison->sums;
    const struct run *run = sums->focus.run;
    int others = -(int)comparison->late->len;
    for (int rank = 0; rank < run->rank_count; rank++)
        others += main_task(&sums->ranks[rank]).sampled > 0;
    FOR_EACH (const int, rank, comparison->late) {
        if (!main_task(&sums->ranks[*rank]).sampled)
            return false;
        comparison->period = (double)run->ranks[*rank].sampling.period;
    }
    comparison->weights[0] = -1.0 / MAX(others, 1);
    comparison->weights[1] = 1.0 / MAX(comparison->late->len, 1);
    return true;
}

static void widen(struct gap *gap, double weight, nanos time, double period)
{
    gap->time += weight * (double)time;
    gap->variance += weight * weight * (double)time * period;
}

static bool is_clear(const struct gap *gap, double deviations)
{
    return gap->time > 0 && gap->time * gap->time >= deviations * deviations * gap->variance;
}

/* The function with the largest clear gap, or NULL. */
static const struct gap *largest_function(const struct comparison *comparison)
{
    const struct gap *most = NULL;
    FOR_EACH_ITEM (const struct gap, function, comparison->functions.records)
        if (is_clear(function, DEVIATIONS) && (!most || function->time > most->time))
            most = function;
    return most;
}

/* The noise of work that all ranks do must not hide a function that only the late ones run. */
static bool computes_more(const struct comparison *comparison)
{
    const struct gap *most = largest_function(comparison);
    return is_clear(&comparison->computing, DEVIATIONS) ||
           (most && is_clear(most, DEVIATIONS_ALONE) &&
            comparison->computing.time > most->time / 2);
}

static void compare(struct comparison *comparison, const struct indexed *item)
{
    double weight = comparison->weights[rank_list_has(comparison->late, item->rank)];
    const struct stretch_sum *sum = item->sum;
    if (sum->function) {
        widen(keyed_get(&comparison->functions, sum->function), weight, sum->time,
              comparison->period);
        return;
    }
    nanos parts[EXCESS_KINDS] = {0};
    split(&comparison->sums->ranks[item->rank], sum, parts);
    for (int activity = 0; activity < EXCESS_KINDS; activity++)
        comparison->parts[activity] += weight * (double)parts[activity];
    widen(&comparison->computing, weight, sum->computing, comparison->period);
}

/* More work also means more waiting for a core, so that does not count against computing. */
static enum excess_kind activity_of(const struct comparison *comparison)
{
    const double *parts = comparison->parts;
    enum excess_kind most =
        parts[EXCESS_ASLEEP] > parts[EXCESS_IN_KERNEL] ? EXCESS_ASLEEP : EXCESS_IN_KERNEL;
    if (parts[most] <= parts[EXCESS_COMPUTING])
        return computes_more(comparison) ? EXCESS_COMPUTING : EXCESS_UNKNOWN;
    double least = MAX(FEWEST_SAMPLES * comparison->period, parts[EXCESS_OFF_CORE]);
    bool is_beyond_chance = is_clear(
        &(struct gap){.time = parts[most], .variance = comparison->computing.variance}, DEVIATIONS);
    return parts[most] > least && is_beyond_chance ? most : EXCESS_UNKNOWN;
}

/* Where a script computes, its interpreter's functions say nothing to its author. */
static bool is_interpreter(const struct sampled_code *code)
{
    g_autofree char *name = g_path_get_basename(code->module->path);
    return g_str_has_prefix(name, "python") || g_str_has_prefix(name, "libpython");
}

static void name_function(struct cause *cause, const struct comparison *comparison)
{
    const struct run *run = comparison->sums->focus.run;
    const struct gap *most = largest_function(comparison);
    if (!most || most->time < comparison->computing.time / NAMED_FRACTION)
        return;
    const struct sampled_code *code = run->sampled_code->pdata[most->entry.key - 1];
    if (!code->address || is_interpreter(code))
        return;
    cause->function = address_function(run, code->module, code->address);
    cause->has_other_functions = most->time < comparison->computing.time * 2 / 3;
}

/* `items` holds struct indexed. Where every rank is late at times, the one that caused most is held
 * against the rest. */
static void explain(struct cause *cause, const struct sample_sums *sums, const GArray *items)
{
    const struct run *run = sums->focus.run;
    g_autoptr(GArray) one = g_array_append_val(rank_list_new(), cause->rank);
    bool is_all = cause->ranks->len == (guint)run->rank_count;
    struct comparison comparison = {sums, .late = is_all ? one : cause->ranks};
    if (!prepare(&comparison))
        return;
    /* Where ranks take turns, all that one does makes the others wait, though they do the same. */
    if (cause->difference == DIFFERENCE_LOCKED || cause->difference == DIFFERENCE_IN_TURN)
        comparison.weights[0] = 0;
    comparison.functions = keyed_new(sizeof(struct gap));
    FOR_EACH (const struct indexed, item, items)
        if (main_task(&sums->ranks[item->rank]).sampled)
            compare(&comparison, item);
    cause->activity = activity_of(&comparison);
    if (cause->activity == EXCESS_COMPUTING)
        name_function(cause, &comparison);
    keyed_free(&comparison.functions);
}

/* Whether the cause's ranks lacked a core for long enough to account for it. */
static bool may_be_lack_of_core(const struct cause *cause, const struct sample_sums *sums)
{
    nanos watched = 0;
    nanos off_core = 0;
    FOR_EACH (const int, rank, cause->ranks) {
        watched += sums->ranks[*rank].times.watched;
        off_core += main_task(&sums->ranks[*rank]).off_core;
    }
    return lacks_core(off_core, watched) && off_core >= cause_excess(cause) / 2;
}

static const struct location *function_throughout(const struct sample_sums *sums, GArray *ranks)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct indexed));
    for (int rank = 0; rank < sums->focus.run->rank_count; rank++)
        FOR_EACH_ITEM (const struct stretch_sum, sum, sums->ranks[rank].stretches.records)
            g_array_append_vals(all, &(struct indexed){rank, sum}, 1);
    struct cause whole = {.ranks = ranks};
    explain(&whole, sums, all);
    return whole.function;
}

void excess_explain(const struct sampled *sampled, struct causes *causes)
{
    if (causes->diffuse.time)
        causes->diffuse_function = function_throughout(sampled->sums, causes->diffuse_ranks);
    if (!causes->list->len)
        return;
    g_autoptr(GHashTable) index = index_stretches(sampled->sums);
    FOR_EACH (struct cause, cause, causes->list) {
        const struct code *code = &cause->code;
        gpointer key = stretch_key(sampled->sums->focus.run, code->after.site, code->before.site,
                                   code->region);
        if (code->kind == CODE_STRETCH)
            explain(cause, sampled->sums, g_hash_table_lookup(index, key));
        if (!cause->activity && sampled->cores.heading && may_be_lack_of_core(cause, sampled->sums))
            cause->activity = EXCESS_OFF_CORE;
    }
}
