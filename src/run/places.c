#include "run/places.h"

#include "run/catalog.h"

enum {
    /* A function or thin library that so many functions call serves the whole program, as a halo
     * exchange or the routines of Global Arrays do. */
    CALLERS_OF_A_SERVICE = 4,
    /* A layer's own functions may have one caller each, but no more of them follow in a row. */
    MOST_INNER_FRAMES = 5,
    /* A library that is never further from an MPI call than this does little else. */
    FRAMES_OF_A_THIN_LIBRARY = 3,
};

struct place_of_site {
    const struct location *location;
    const struct site *site;
};

/* The facts that are counted. Each relates a text or a module to a text. A run has one copy of each
 * text, so their addresses tell them apart. */
enum relation {
    LINES_OF_FUNCTION, /* those that lead to MPI; by its whole name, as instances have their own */
    CALLING_LINES,
    CALLING_FUNCTIONS,
    CALLEES_OF_LINE,
    CALLERS_OF_LIBRARY,
    FAR_FRAMES_OF_LIBRARY,
};

struct count {
    struct entry entry;
    unsigned count;
};

static unsigned *count_of(struct keyed *counts, enum relation relation, const void *subject)
{
    return &((struct count *)keyed_get(counts, table_key(relation, (uintptr_t)subject)))->count;
}

/* Counts each pair once. */
static void relate(struct keyed *counts, enum relation relation, const void *subject,
                   const char *object)
{
    uint64_t pair = table_key(table_key(relation, (uintptr_t)subject), (uintptr_t)object);
    if (!keyed_find(counts, pair)) {
        keyed_add(counts, pair);
        ++*count_of(counts, relation, subject);
    }
}

static const char *whole_name(const struct location *at)
{
    return at->function ? at->function : at->owner;
}

static void count_frame(struct keyed *counts, const struct location *at)
{
    relate(counts, LINES_OF_FUNCTION, whole_name(at), at->label);
    if (at->caller && at->caller->owner != at->owner) {
        relate(counts, CALLING_LINES, at->owner, at->caller->label);
        relate(counts, CALLING_FUNCTIONS, at->owner, at->caller->owner);
        relate(counts, CALLEES_OF_LINE, at->caller->label, at->owner);
        if (at->module != at->caller->module)
            relate(counts, CALLERS_OF_LIBRARY, at->module, at->caller->owner);
    }
}

static void count_far_frames(struct keyed *counts, const struct site *site)
{
    for (unsigned depth = 0; site; site = site->caller, depth++)
        *count_of(counts, FAR_FRAMES_OF_LIBRARY, site->module) += depth >= FRAMES_OF_A_THIN_LIBRARY;
}

static bool is_service(struct keyed *counts, const struct location *at)
{
    return *count_of(counts, CALLING_FUNCTIONS, at->owner) >= CALLERS_OF_A_SERVICE ||
           (at->module && !*count_of(counts, FAR_FRAMES_OF_LIBRARY, at->module) &&
            *count_of(counts, CALLERS_OF_LIBRARY, at->module) >= CALLERS_OF_A_SERVICE);
}

/* Climbs from the MPI call past each wrapper and service. A wrapper leads to one MPI call only, and
 * has several callers. Further out it must have more of them, since any function may be called
 * once before the main loop and once in it. */
static const struct location *above_wrappers(struct keyed *counts, const struct location *first)
{
    const struct location *place = first;
    bool has_one_call = true;
    unsigned inner_frames = 0;
    for (const struct location *at = first; at->caller && inner_frames <= MOST_INNER_FRAMES;
         at = at->caller) {
        /* This calls back into the program, as the start of an OpenMP region does. */
        if (*count_of(counts, CALLEES_OF_LINE, at->label) >= CALLERS_OF_A_SERVICE)
            break;
        has_one_call &= *count_of(counts, LINES_OF_FUNCTION, whole_name(at)) == 1;
        unsigned functions = *count_of(counts, CALLING_FUNCTIONS, at->owner);
        unsigned lines = *count_of(counts, CALLING_LINES, at->owner);
        bool is_wrapper = has_one_call && (functions > 1 || lines > (at == first ? 1 : 2));
        inner_frames++;
        if (is_wrapper || is_service(counts, at)) {
            place = at->caller;
            inner_frames = 0;
        }
    }
    return place;
}

/* The compiler made these calls, for a statement on coarrays. No user has their code in mind. */
static const struct location *above_runtime(const struct location *place)
{
    for (const struct location *at = place; at->caller; at = at->caller)
        if (at->function && g_str_has_prefix(at->function, "_gfortran_caf_"))
            place = at->caller;
    return place;
}

/* A stripped library still names what it exports, which says more than an offset in its helpers. */
static const struct location *with_a_name(const struct location *place)
{
    const struct location *at = place;
    while (at->is_stripped && at->caller && at->caller->module == place->module)
        at = at->caller;
    return at->function ? at : place;
}

static struct place_of_site *find_places(const struct run *run)
{
    struct first {
        struct entry entry;
        const struct site *site;
    };
    struct place_of_site *places = g_new0(struct place_of_site, run->sites->len + 1);
    struct keyed counts = keyed_new(sizeof(struct count));
    struct keyed firsts = keyed_new(sizeof(struct first));
    FOR_EACH_ITEM (const struct site, site, run->sites) {
        const struct location *end = site->caller ? site_location(run, site->caller) : NULL;
        for (const struct location *at = site_location(run, site); at != end; at = at->caller)
            count_frame(&counts, at);
        if (site->innermost)
            count_far_frames(&counts, site);
    }
    FOR_EACH_ITEM (const struct site, site, run->sites) {
        places[site->id] = (struct place_of_site){site_location(run, site), site};
        if (!site->innermost)
            continue;
        const struct location *at =
            with_a_name(above_runtime(above_wrappers(&counts, site_location(run, site))));
        struct first *first =
            keyed_get(&firsts, table_key((uintptr_t)at->label, (uintptr_t)at->file));
        first->site = first->site ? first->site : site;
        places[site->id] = (struct place_of_site){at, first->site};
    }
    keyed_free(&firsts);
    keyed_free(&counts);
    return places;
}

static const struct place_of_site *place_of(const struct run *run, const struct site *site)
{
    if (g_once_init_enter(&run->private_->places))
        g_once_init_leave(&run->private_->places, find_places(run));
    return &run->private_->places[site->id];
}

const struct location *place_location(const struct run *run, const struct site *site)
{
    return site ? place_of(run, site)->location : site_location(run, NULL);
}

const struct location *place_wrapper(const struct run *run, const struct site *site)
{
    const struct location *place = place_location(run, site);
    const struct location *at = site_location(run, site);
    while (at && at->caller != place)
        at = at->caller;
    return at;
}

const char *place_owner(const struct run *run, const struct site *site)
{
    const struct location *at = place_location(run, site);
    return at->function && (!at->file || place_wrapper(run, site)) ? at->owner : NULL;
}

const struct site *place_site(const struct run *run, const struct site *site)
{
    return site ? place_of(run, site)->site : NULL;
}

char *places_unnamed(const struct run *run)
{
    const struct module *first = NULL;
    bool has_more = false;
    if (!run->private_->places)
        return NULL;
    FOR_EACH_ITEM (const struct site, site, run->sites) {
        const struct location *at = site->innermost ? place_location(run, site) : NULL;
        const struct location *wrapper = at ? place_wrapper(run, site) : NULL;
        if (wrapper && wrapper->is_stripped && wrapper->module == at->module)
            at = wrapper;
        if (at && at->is_stripped) {
            first = first ? first : at->module;
            has_more |= first->key != at->module->key;
        }
    }
    if (!first)
        return NULL;
    g_autofree char *path = g_utf8_make_valid(first->path, -1);
    return g_strdup_printf("%s %s stripped, so some functions are shown as offsets; for names, "
                           "install the debug package, or give the unstripped file to --binaries",
                           path, has_more ? "and other binaries are" : "is");
}
