/* The run's own bookkeeping: one copy of each definition, however many ranks give it, and the list
 * of damage. Definitions are added only while the run is being opened. */
#ifndef RUN_CATALOG_H
#define RUN_CATALOG_H

#include "base/keyed.h"
#include "run/raw.h"
#include "run/run.h"

enum definition_kind {
    DEFINED_FUNCTION,
    DEFINED_MODULE,
    DEFINED_LINE,
    DEFINED_SITE,
    DEFINED_TEXT,
    DEFINED_GROUP,
    DEFINED_HOST,
    DEFINED_CODE,
    DEFINED_CORES,
    DEFINITION_KINDS
};

/* A list of functions. Nearly always, all ranks have the same one. */
struct function_list {
    struct entry entry;
    struct bytes payload;
    GPtrArray *functions; /* NULL until it is decoded */
};

/* A line of a script, such as Python's. Its sites have no module, and its key for their address. */
struct script_line {
    const char *file, *function;
    int number;
    uint64_t key;
};

struct run_private {
    struct raw *raw;
    GPtrArray *exported;                    /* see cache_export() */
    bool trusts_events;                     /* see struct chunks */
    struct keyed known[DEFINITION_KINDS];   /* by a hash of what makes two of them the same */
    struct keyed series[OBJECT_KIND_COUNT]; /* what catalog_next_object() keeps... */
    struct pool series_items;               /* ...and the links of each */
    GPtrArray *tables;                      /* the `functions` of each decoded list */
    GPtrArray *lines;                       /* of scripts */
    GMutex lock;                            /* guards all that follows */
    struct keyed function_lists, nestings;
    GStringChunk *words; /* every string that lives as long as the run */
    GPtrArray *damage;
    GHashTable *damaged_files;    /* from a name to what is wrong with that file */
    struct symbols *symbols;      /* made on first use */
    struct place_of_site *places; /* likewise, by site */
};

static inline uint64_t hash_text(const char *text, uint64_t seed)
{
    return hash_bytes(text, strlen(text), seed);
}

void catalog_open(struct run *run);
void catalog_close(struct run *run);

/* A rank may make many objects that are alike. The Nth time that it asks for a key, it gets the
 * same place as the others did, which holds NULL at first. Ranks must take turns, and only one
 * each. */
void **catalog_next_object(struct run *run, int rank, enum object_kind kind, uint64_t key);

/* Appends a zeroed definition, which begins with its id, to one of the run's lists. */
void *catalog_append(GPtrArray *list, size_t size);

/* A copy in valid UTF-8 that lives as long as the run. Any thread may ask. */
const char *catalog_string(const struct run *run, const char *text);

/* Likewise, but the bytes stay as they are. It is for a text that is asked for only once. */
const char *catalog_new_string(const struct run *run, const char *text);

/* The one copy of a list of functions. Any thread may ask. */
struct function_list *catalog_function_list(struct run *run, struct bytes payload);

/* A rank's functions by their numbers, or NULL if the list is malformed. */
const GPtrArray *catalog_functions(struct run *run, struct function_list *list);
const struct module *catalog_module(struct run *run, const char *path, struct bytes build_id);
const struct site *catalog_site(struct run *run, const struct module *module, uint64_t address,
                                const struct site *caller, bool innermost);
const struct script_line *catalog_line(struct run *run, const struct line_definition *definition);
/* NULL if no line has this key. One thread at a time may ask, also once the run is open. */
const struct script_line *catalog_find_line(const struct run *run, uint64_t key);
const struct text *catalog_text(struct run *run, const char *text);
const struct host *catalog_host(struct run *run, const char *name);

const struct core_set *catalog_cores(struct run *run, const GArray *cores);

/* Any thread may call the second, which returns NULL unless the first was given that place. */
void catalog_code(struct run *run, struct sampled_code code);
const struct sampled_code *catalog_find_code(const struct run *run, struct sampled_code code);

/* NULL unless the members are ranks of this run. */
const struct group *catalog_group(struct run *run, struct bytes members, uint64_t size);
const struct group *catalog_range(struct run *run, int first, int size);

/* Adds a line about a file of RUN/raw, unless it has one. Any thread may call. */
void catalog_damage(const struct run *run, const char *file, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* Likewise for a pack as a whole. */
void catalog_damage_pack(const struct run *run, const struct raw *part, const char *what);

void symbols_free(struct symbols *symbols);

#endif
