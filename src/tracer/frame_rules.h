/* Reads from a module's unwind tables (.eh_frame) how to get from a frame to that of its caller.
 *
 * It trusts nothing in the tables, allocates nothing, and knows only the rules that compilers write
 * for a call. */
#ifndef TRACER_FRAME_RULES_H
#define TRACER_FRAME_RULES_H

#include "tracer/modules.h"

/* The registers that a frame's address may be reckoned from. Intel's compilers use the third in
 * functions that align their stack. */
enum frame_base {
    BASE_SP,
    BASE_FP,
    BASE_SPARE,
    BASE_COUNT
};

enum frame_kind {
    FRAME_UNKNOWN = 1, /* it has no rule that can be followed */
    FRAME_OUTERMOST,
    FRAME_OF_SIGNAL, /* the kernel made it, to run a handler */
    FRAME_PLAIN,     /* its address is `base` plus `offset` */
    FRAME_ALIGNED,   /* its address is stored at `base` plus `offset` */
};

enum {
    SAVED_NOWHERE = 0, /* the register still has the caller's value */
    SAVED_LOST = -32,
};

/* A frame's address is what the stack pointer was in the caller. Offsets count words. */
struct frame_rule {
    uint64_t kind : 3; /* enum frame_kind, so a rule's bits are never all 0 */
    uint64_t base : 2;
    int64_t offset : 26;
    int64_t return_address : 19; /* from the frame's address */
    /* Where the caller's values are: from the return address, or if the flag is set from this
     * frame's own frame pointer. */
    int64_t fp : 6, spare : 6;
    uint64_t fp_is_from_fp : 1, spare_is_from_fp : 1;
};

/* The rule for the frame whose call returns to `address`, which is in `module`. */
struct frame_rule frame_rule_at(const struct module *module, uintptr_t address);

#endif
