/* The numbers by which Paraver's views know states, events, calls and counters.
 *
 * People's views depend on them: add, and never renumber. */
#ifndef MERGER_PARAVER_NUMBERS_H
#define MERGER_PARAVER_NUMBERS_H

#include "run/run.h"

enum prv_state {
    STATE_NONE = 0, /* after the rank's end; it gets no record */
    STATE_RUNNING = 1,
    STATE_NOT_CREATED = 2,
    STATE_RECEIVE = 3,
    STATE_SEND = 4,
    STATE_BARRIER = 5,
    STATE_PROBE = 6,
    STATE_WAIT = 8,
    STATE_IMMEDIATE_SEND = 10,
    STATE_IMMEDIATE_RECEIVE = 11,
    STATE_IO = 12,
    STATE_COLLECTIVE = 13,
    STATE_PAUSED = 14,
    STATE_OTHER = 15,
    STATE_SENDRECV = 16,
    STATE_TRANSFER = 17,
};

/* Each has 8 digits. */
enum prv_type {
    /* As in Extrae's traces. */
    TYPE_SAMPLE = 30000000,
    TYPE_SAMPLE_LINE = 30000100,
    TYPE_APPLICATION = 40000001,
    TYPE_WRITE_OUT = 40000003,
    TYPE_TRACING = 40000012,
    TYPE_PRESET_COUNTER = 42000000,
    TYPE_NATIVE_COUNTER = 44000000,
    TYPE_P2P = 50000001,
    TYPE_COLLECTIVE = 50000002,
    TYPE_OTHER = 50000003,
    TYPE_RMA = 50000004,
    TYPE_IO = 50000005,
    TYPE_IO_BYTES = 50000110,
    TYPE_FAILED_PROBES = 50000300, /* the type after each of these four has their time */
    TYPE_FAILED_PEEKS = 50000302,
    TYPE_FAILED_TESTS = 50000304,
    TYPE_FAILED_MATCHES = 50000306,
    TYPE_RMA_BYTES = 50001000,
    TYPE_RMA_TARGET = 50001001,
    TYPE_COLLECTIVE_SENT = 50100001,
    TYPE_COLLECTIVE_RECEIVED = 50100002,
    TYPE_ROOT = 50100003,
    TYPE_COMM = 50100004,
    TYPE_REGION = 60000019,
    TYPE_CALLER = 70000000, /* plus the depth, from 1 */
    TYPE_CALLER_LINE = 80000000,

    /* Our own. */
    TYPE_CALL_COUNT = 50900001,
    TYPE_UNFINISHED = 50900002,
    TYPE_ERROR = 50900003,
    TYPE_P2P_SENT = 50900011,
    TYPE_P2P_RECEIVED = 50900012,
    TYPE_WINDOW = 50900021,
    TYPE_WORLD_TARGET = 50900022,
    TYPE_LOCK = 50900023,
    TYPE_RMA_FETCHED = 50900024,
    TYPE_EPOCH = 50900031,
    TYPE_EPOCH_WINDOW = 50900032,
    TYPE_EPOCH_TARGET = 50900033,
    TYPE_EXPOSED_WINDOW = 50900034,
    TYPE_CRITICAL_PATH = 50900041,
    TYPE_VALUE = 90000000, /* plus twice the id of its name; the next type has it in millionths */
};

struct prv_call {
    enum prv_type type;
    uint32_t value; /* a large-count form has that of its base call */
    enum prv_state state;
    enum prv_type failed_polls;
    char pair[16]; /* ":type:value", ready to be copied */
    int pair_length;
};

/* By the ids of the run's functions and counters. Free them with g_free(). */
struct prv_call *paraver_number_calls(const struct run *run);
uint32_t *paraver_number_counters(const struct run *run);

#endif
