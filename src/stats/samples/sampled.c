#include "stats/samples/sampled.h"

#include <errno.h>
#include <math.h>

#include "run/rank_list.h"
#include "stats/samples/sums.h"

enum {
    PARANOIA_THAT_ALLOWS = 2
};

static const char *remedy_for(const struct sampler_definition *sampler)
{
    if (sampler->refusal == ENOMEM)
        return "a higher 'ulimit -l' or kernel.perf_event_mlock_kb";
    if (sampler->paranoia > PARANOIA_THAT_ALLOWS)
        return "'sysctl kernel.perf_event_paranoid=2'";
    if (sampler->refusal == EAGAIN)
        return "a higher 'ulimit -u'";
    return "a kernel and a seccomp profile that permit perf_event_open";
}

static char *describe_refusal(const struct run *run)
{
    g_autoptr(GArray) refused = rank_list_new();
    for (int rank = 0; rank < run->rank_count; rank++)
        if (run->ranks[rank].sampling.sampler.refusal)
            g_array_append_val(refused, rank);
    if (!refused->len)
        return NULL;
    GString *text = g_string_new("The kernel refused to sample");
    if (refused->len < (guint)run->rank_count)
        rank_list_append(g_string_append_c(text, ' '), refused);
    g_string_append_printf(
        text, "; %s would allow it.",
        remedy_for(&run->ranks[g_array_index(refused, int, 0)].sampling.sampler));
    return g_string_free(text, FALSE);
}

struct sampled sampled_new(struct sample_sums *sums)
{
    const struct run *run = sums->focus.run;
    return (struct sampled){sums, cores_judge(sums), threads_judge(sums, 0, run->rank_count),
                            .refusal = describe_refusal(run)};
}

static json_t *finding_json(const struct core_verdict *cores)
{
    if (!cores->heading)
        return json_null();
    g_autofree char *text = g_strdup_printf("%s: %s", cores->heading, cores->text);
    return json_pack("{s:s, s:s}", "text", text, "advice", cores->advice);
}

/* Jansson makes no number of a NAN, which leaves a null. */
void sampled_facts(const struct sampled *sampled, json_t *facts)
{
    const struct core_verdict *cores = &sampled->cores;
    const struct thread_verdict *threads = &sampled->threads;
    double share = cores->watched ? (double)cores->off_core / (double)cores->watched : NAN;
    json_object_update_new(
        facts,
        json_pack("{s:o?, s:o, s:{s:i, s:i, s:o?, s:f}, s:s?}", "off_core_share", json_real(share),
                  "shared_cores", finding_json(cores), "threads", "most", threads->most,
                  "unmeasured", threads->unmeasured, "efficiency", json_real(threads->efficiency),
                  "spinning_seconds", seconds_of(threads->idle), "no_samples", sampled->refusal));
}

void sampled_clear(struct sampled *sampled)
{
    state_free(sampled->sums);
    g_free(sampled->cores.text);
    g_free(sampled->cores.advice);
    g_free(sampled->refusal);
}
