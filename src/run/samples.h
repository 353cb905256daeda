/* What opening a run learns of a rank's samples: where they lie in its files, and which code they
 * fell into. replay/samples.h reads them. */
#ifndef RUN_SAMPLES_H
#define RUN_SAMPLES_H

#include "base/bytes.h"
#include "run/chunks.h"
#include "run/run.h"

/* Chunks of samples that follow each other in the events file. */
struct sample_span {
    uint64_t offset, size;
};

struct sample_survey {
    GArray *spans;
    GByteArray *pending; /* the chunks that only the live file had */
    GArray *addresses; /* uint64_t: each a module's id and an address; NULL once they are loaded */
    GArray *tasks;     /* int, ascending: those with samples from before any MPI call of theirs */
    struct sample_totals {
        uint64_t ticks, off_core; /* of task 0; the latter in microseconds */
        uint64_t count, period, latest, digest, malformed;
    } totals;
    guint settled; /* how many addresses there were when repeats were last dropped */
};

void sample_survey_free(struct sample_survey *survey);

/* Takes the chunk of samples that `chunks` has just found. It begins at `offset`, as source_read()
 * counts, unless only the live file had it. */
#define SAMPLES_PENDING UINT64_MAX
void samples_survey(struct source *source, const struct chunks *chunks, uint64_t offset);

/* These carry a survey to another process. */
void sample_survey_save(struct sample_survey *survey, GByteArray *out);
struct sample_survey *sample_survey_restore(struct byte_reader *in);

/* These add to the run what a rank's chunks say. Call the last when it has all its modules; it
 * returns the number of chunks of samples that made no sense. */
void samples_take_sampler(struct source *source, const struct sampler_definition *sampler);
void samples_take_affinity(struct source *source, const struct affinity_definition *affinity);
uint64_t samples_load(struct source *source);

/* Fills in the rank's times, once it has a clock. */
void samples_sum_up(struct source *source);

/* Decodes a chunk's payload. Whatever it returns, free the result with samples_clear(). */
bool samples_decode(struct bytes payload, struct samples_definition *interval);
void samples_clear(struct samples_definition *interval);

/* NULL if the rank's files have changed since they were opened. */
const struct sampled_code *samples_code(const struct source *source,
                                        const struct raw_sample *sample);

/* As address_function(), but where `code` has no address, it is named after its library. */
struct sampled_name {
    const char *name, *whole; /* for the screen and for programs; they live as long as the run */
    const char *label;        /* "app.c:31", or else the place in its binary */
    const char *file;         /* or NULL */
    int line;
};
struct sampled_name sampled_name(const struct run *run, const struct sampled_code *code);

#endif
