/* The run's own bookkeeping: one copy of each definition, however many ranks give it, and the list
 * of damage. Definitions are added only while the run is being opened. */
#ifndef RUN_CATALOG_H
#define RUN_CATALOG_H

#include "run/run.h"

struct run_private {
    int folder;                  /* a descriptor of RUN/raw */
    struct catalog_table *known; /* from a key's bytes to what it names */
    GPtrArray *tables;           /* the distinct lists of functions that ranks have */
    GPtrArray *series;           /* what catalog_next_place() keeps */
    bool trusts_events;          /* see struct chunks */
    struct clock_map **maps;     /* of each clock; NULL unless several are aligned */
    GMutex lock;                 /* guards all that follows */
    GStringChunk *words;         /* every string that lives as long as the run */
    GPtrArray *damage;
    GHashTable *damaged_files; /* from a name to what is wrong with that file */
    struct symbols *symbols;   /* made on first use */
};

enum key_kind {
    KEY_FUNCTION,
    KEY_FUNCTIONS,
    KEY_MODULE,
    KEY_SITE,
    KEY_TEXT,
    KEY_GROUP,
    KEY_HOST,
    KEY_OBJECT, /* plus an enum object_kind */
};

/* What makes two definitions the same one. */
struct key {
    uint64_t kind;
    uint64_t numbers[4];
    struct bytes rest;
};

void catalog_open(struct run *run);
void catalog_close(struct run *run);

/* A table from keys to pointers. catalog_place() gives where the key's pointer is kept, which is
 * NULL at first. */
struct catalog_table *catalog_table_new(void);
void catalog_table_free(struct catalog_table *table);
void **catalog_place(struct catalog_table *table, const struct key *key);

/* For things of which a rank may make many that are alike: the Nth time that a rank asks for a key,
 * it gets the same place as the others did. It is valid until the next is asked for. Ranks must
 * take turns, and only one each. */
void **catalog_next_place(struct run *run, int rank, const struct key *key);

/* Appends a zeroed definition, which begins with its id, to one of the run's lists. */
void *catalog_append(GPtrArray *list, size_t size);

/* A copy in valid UTF-8 that lives as long as the run. Any thread may ask. */
const char *catalog_string(const struct run *run, const char *text);

/* Likewise, but the bytes stay as they are. It is for a text that is asked for only once. */
const char *catalog_new_string(const struct run *run, const char *text);

/* The one copy of a list of functions, as it is encoded. Any thread may ask while no definitions
 * are being added. */
const struct bytes *catalog_function_list(struct run *run, struct bytes payload);

/* A rank's functions by their numbers, or NULL if the payload is malformed. */
const GPtrArray *catalog_functions(struct run *run, struct bytes payload);
const struct module *catalog_module(struct run *run, const char *path, struct bytes build_id);
const struct site *catalog_site(struct run *run, const struct module *module, uint64_t address,
                                const struct site *caller, bool innermost);
const struct text *catalog_text(struct run *run, const char *text);
const struct host *catalog_host(struct run *run, const char *name);

/* NULL unless the members are ranks of this run. */
const struct group *catalog_group(struct run *run, struct bytes members, uint64_t size);
const struct group *catalog_range(struct run *run, int first, int size);
bool group_is_foreign(const struct group *group);

/* Adds a line about a file of RUN/raw, unless it has one. Any thread may call. */
void catalog_damage(const struct run *run, const char *file, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

void symbols_free(struct symbols *symbols);

#endif
