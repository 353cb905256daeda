/* Finds what a misspelt name was meant to be. */
#ifndef SETTINGS_NEAREST_H
#define SETTINGS_NEAREST_H

#include <stddef.h>

/* Start it with the first two fields, and offer it each right name. */
struct nearest {
    const char *typed; /* need not be terminated */
    size_t length;
    const char *name; /* NULL while none is near enough to be a likely slip */
    size_t distance;
};

/* The first `skipped` characters of `name` are not compared. Case does not matter. */
void nearest_offer(struct nearest *nearest, const char *name, size_t skipped);

#endif
