/* Small numbers for what events refer to. The first request for one writes its definition.
 * Any thread may ask. 0 means that it could not be written. */
#ifndef TRACER_IDS_H
#define TRACER_IDS_H

#include "format/definitions.h"

/* A site with these return addresses, the innermost first. */
uint32_t id_of_stack(void *const *frames, unsigned count);

/* `text` need not be terminated. */
uint32_t id_of_text(const char *text, size_t length);

uint32_t id_of_group(struct bytes members, uint64_t size);

#endif
