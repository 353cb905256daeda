/* Small numbers for what events refer to. The first request for one writes its definition.
 * Any thread may ask. 0 means that it could not be written. */
#ifndef TRACER_IDS_H
#define TRACER_IDS_H

#include "tracer/modules.h"

/* A line of a script. */
uint32_t id_of_line(const char *file, const char *function, unsigned number);

/* Stands for a line among return addresses, none of which is this high. */
#define LINE_FRAME ((uint64_t)1 << 62)

static inline void *frame_of_line(uint32_t id)
{
    return (void *)(uintptr_t)(LINE_FRAME | id); /* NOLINT(performance-no-int-to-ptr) */
}

/* A site with these return addresses or lines, the innermost first. */
uint32_t id_of_stack(void *const *frames, unsigned count);

/* A module that a sample fell into. Its binary is not saved for that: it may be any library. */
uint32_t id_of_sampled_module(const struct module *module);

/* A module whose binary is saved with the run. */
uint32_t id_of_saved_module(const struct module *module);

/* `text` need not be terminated. */
uint32_t id_of_text(const char *text, size_t length);

uint32_t id_of_group(struct bytes members, uint64_t size);

#endif
