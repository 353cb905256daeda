/* What a run says about MPI calls, in terms that are the same for every MPI.
 *
 * Every number here is stored in runs: add to the end of a list, and never reorder one. */
#ifndef FORMAT_VOCABULARY_H
#define FORMAT_VOCABULARY_H

#include <stdbool.h>
#include <stdint.h>

/* The groups that people filter and sum calls by. */
enum family {
    FAMILY_OTHER,
    FAMILY_P2P, /* with Wait, Test and Start */
    FAMILY_COLLECTIVE,
    FAMILY_RMA,
    FAMILY_COMM,
    FAMILY_IO,
    FAMILY_DATATYPE,
    FAMILY_COUNT
};

/* What a call does, and so which handle, arguments and results are recorded for it.
 * Each comment reads: handle; arguments -> results. Calls that make a request add RESULT_HANDLE
 * and RESULT_VARIABLE. */
enum shape {
    SHAPE_PLAIN,
    SHAPE_QUERY, /* purely local: counted in the totals, never an event */
    SHAPE_INIT,
    SHAPE_FINALIZE,
    SHAPE_ABORT,           /* comm; CODE */
    SHAPE_SEND,            /* comm; PEER TAG BYTES */
    SHAPE_RECEIVE,         /* comm; PEER TAG -> RECEIVED SOURCE TAG */
    SHAPE_SENDRECV,        /* comm; PEER TAG BYTES SOURCE RECEIVE_TAG -> RECEIVED SOURCE TAG */
    SHAPE_PROBE,           /* comm; PEER TAG -> RECEIVED SOURCE TAG */
    SHAPE_MATCH,           /* comm; PEER TAG -> HANDLE (the message) RECEIVED SOURCE TAG */
    SHAPE_RECEIVE_MATCHED, /* none; MESSAGE -> RECEIVED SOURCE TAG */
    SHAPE_START,           /* ITEM_STARTED for each request */
    SHAPE_COMPLETE,        /* one completion item for each request that finished */
    SHAPE_REQUEST_FREE,    /* ITEM_DONE */
    SHAPE_COLLECTIVE,      /* comm; PEER (the root) -> RECEIVED SENT */
    SHAPE_COMM_CREATE,     /* parent comm -> CREATED */
    SHAPE_COMM_FREE,       /* comm */
    SHAPE_WIN_CREATE,      /* comm; UNIT BYTES -> CREATED */
    SHAPE_WIN_FREE,        /* window */
    SHAPE_WIN_ATTACH,      /* window; DISPLACEMENT (the address) BYTES */
    SHAPE_WIN_DETACH,      /* window; DISPLACEMENT */
    SHAPE_WIN_OTHER,       /* window */
    SHAPE_PUT,             /* window; PEER DISPLACEMENT BYTES */
    SHAPE_GET,             /* window; PEER DISPLACEMENT BYTES */
    SHAPE_ATOMIC,          /* window; PEER DISPLACEMENT BYTES FETCHED OPERATION */
    SHAPE_LOCK,            /* window; PEER ASSERTION EXCLUSIVE */
    SHAPE_UNLOCK,          /* window; PEER, unless VARIANT_ALL */
    SHAPE_FLUSH,           /* window; PEER, unless VARIANT_ALL */
    SHAPE_FLUSH_LOCAL,     /* window; PEER, unless VARIANT_ALL */
    SHAPE_WIN_SYNC,        /* window */
    SHAPE_FENCE,           /* window; ASSERTION */
    SHAPE_ACCESS_BEGIN,    /* window; GROUP ASSERTION */
    SHAPE_ACCESS_END,      /* window */
    SHAPE_EXPOSURE_BEGIN,  /* window; GROUP ASSERTION */
    SHAPE_EXPOSURE_END,    /* window */
    SHAPE_FILE_OPEN,       /* comm -> CREATED */
    SHAPE_FILE_CLOSE,      /* file */
    SHAPE_FILE_DELETE,     /* none; TEXT */
    SHAPE_FILE_SEEK,       /* file; WHENCE OFFSET -> POSITION */
    SHAPE_FILE_READ,       /* file; OFFSET (-1: the file pointer) BYTES -> RECEIVED (bytes done) */
    SHAPE_FILE_WRITE,      /* likewise */
    SHAPE_FILE_SPLIT_END,  /* file -> RECEIVED (bytes done) */
    SHAPE_FILE_SYNC,       /* file */
    SHAPE_FILE_OTHER,      /* file */
    SHAPE_READY,           /* none; REQUEST: partitions of its send are ready */
    SHAPE_SET_LOCK,        /* window; ADDRESS: this and the following are OpenSHMEM's */
    SHAPE_CLEAR_LOCK,      /* window; ADDRESS */
    SHAPE_WAIT_UNTIL,      /* window; ADDRESS */
    SHAPE_COUNT
};

enum mode {
    MODE_BLOCKING,
    MODE_NONBLOCKING, /* starts an operation and returns a request */
    MODE_PERSISTENT,  /* returns a request that MPI_Start starts */
    MODE_POLL,        /* returns a flag; a run of failures is one record */
    MODE_SPLIT,       /* starts file access that a SHAPE_FILE_SPLIT_END call ends */
    MODE_IMPLICIT,    /* starts a transfer that has no request, and that the next quiet completes */
    MODE_COUNT
};

/* Tells the calls of one shape apart. */
enum variant {
    VARIANT_NONE,
    /* sends and receives */
    VARIANT_BUFFERED,
    VARIANT_SYNCHRONOUS,
    VARIANT_READY,
    VARIANT_PARTITIONED,
    /* completions: all of the requests (the default), any or some, or a look that frees none */
    VARIANT_ANY,
    VARIANT_PEEK,
    /* collectives */
    VARIANT_BARRIER,
    VARIANT_BCAST,
    VARIANT_GATHER,
    VARIANT_GATHERV,
    VARIANT_SCATTER,
    VARIANT_SCATTERV,
    VARIANT_ALLGATHER,
    VARIANT_ALLGATHERV,
    VARIANT_ALLTOALL,
    VARIANT_ALLTOALLV,
    VARIANT_ALLTOALLW,
    VARIANT_ALLREDUCE,
    VARIANT_REDUCE,
    VARIANT_REDUCE_SCATTER,
    VARIANT_REDUCE_SCATTER_BLOCK,
    VARIANT_SCAN,
    VARIANT_EXSCAN,
    VARIANT_NEIGHBOR_ALLGATHER,
    VARIANT_NEIGHBOR_ALLGATHERV,
    VARIANT_NEIGHBOR_ALLTOALL,
    VARIANT_NEIGHBOR_ALLTOALLV,
    VARIANT_NEIGHBOR_ALLTOALLW,
    /* communicators made by their own members, not by all of the parent's */
    VARIANT_BY_MEMBERS,
    /* windows, besides MPI_Win_create's */
    VARIANT_ALLOCATED,
    VARIANT_SHARED,
    VARIANT_DYNAMIC,
    /* atomics */
    VARIANT_ACCUMULATE,
    VARIANT_FETCH,
    VARIANT_COMPARE_AND_SWAP,
    /* locks and flushes of every target */
    VARIANT_ALL,
    /* file access by all ranks together */
    VARIANT_COLLECTIVE,
    /* MPI_Session_init and MPI_Session_finalize */
    VARIANT_SESSION,
    /* the start and the end of OpenSHMEM, and its windows */
    VARIANT_SYMMETRIC,
    /* its strided transfers; STRIDE */
    VARIANT_STRIDED,
    /* its collectives on the symmetric heap; ADDRESS (that is freed) BYTES -> ADDRESS */
    VARIANT_ALLOCATE,
    VARIANT_DEALLOCATE,
    VARIANT_COUNT
};

/* One MPI function. A run lists those of the MPI that it was recorded with. */
struct function_info {
    const char *name; /* "MPI_Put" */
    uint8_t family, shape, mode, variant;
};

enum {
    MAX_FUNCTIONS = 4096
};

/* The handle of the communicator of all PEs, and of the window of OpenSHMEM's default context. */
enum {
    HANDLE_OF_PES = 1
};

/* Where each argument stands among a call's recorded values. */
enum argument_field {
    ARG_PEER = 0,
    ARG_CODE = 0,
    ARG_GROUP = 0,
    ARG_MESSAGE = 0,
    ARG_REQUEST = 0,
    ARG_TEXT = 0,
    ARG_WHENCE = 0,
    ARG_TAG = 1,
    ARG_NEIGHBORS = 1, /* a group: the sources and destinations of a neighbourhood collective */
    ARG_DISPLACEMENT = 1,
    ARG_ASSERTION = 1,
    ARG_OFFSET = 1,
    ARG_UNIT = 1,
    ARG_ADDRESS = 1,
    ARG_BYTES = 2,
    ARG_EXCLUSIVE = 2,
    ARG_SOURCE = 3,
    ARG_FETCHED = 3,
    ARG_STRIDE = 3,
    ARG_QUIETS = 3, /* 1 if a collective completes the transfers of the default context */
    ARG_RECEIVE_TAG = 4,
    ARG_OPERATION = 4, /* enum rma_operator + 256 * enum datatype */
};

enum result_field {
    RESULT_HANDLE = 0,
    RESULT_ADDRESS = 0,
    RESULT_VARIABLE = 1, /* the request's address, which tells equal handles apart */
    RESULT_RECEIVED = 2,
    RESULT_CREATED = 2,
    RESULT_POSITION = 2,
    RESULT_SOURCE = 3,
    RESULT_SENT = 3,
    RESULT_TAG = 4,
};

enum {
    FIELD_COUNT = 5
};

/* What stands for a rank where there is none. */
enum {
    PEER_NULL = -1,    /* MPI_PROC_NULL */
    PEER_ANY = -2,     /* MPI_ANY_SOURCE */
    PEER_ROOT = -3,    /* MPI_ROOT */
    PEER_ALL = -4,     /* every rank of the window */
    PEER_NONE = -5,    /* the call has no peer, or not a valid one */
    PEER_FOREIGN = -6, /* a process of another job */
    TAG_ANY = -1,
};

enum assertion {
    ASSERT_NOCHECK = 1,
    ASSERT_NOSTORE = 2,
    ASSERT_NOPUT = 4,
    ASSERT_NOPRECEDE = 8,
    ASSERT_NOSUCCEED = 16,
    ASSERT_LIMIT = 32 /* every set of assertions is below this */
};

enum file_mode {
    FILE_READ_ONLY = 1,
    FILE_WRITE_ONLY = 2,
    FILE_READ_WRITE = 4,
    FILE_CREATE = 8,
    FILE_EXCLUSIVE = 16,
    FILE_APPEND = 32,
    FILE_DELETE_ON_CLOSE = 64,
    FILE_UNIQUE_OPEN = 128,
    FILE_SEQUENTIAL = 256,
};

enum whence {
    WHENCE_SET,
    WHENCE_CURRENT,
    WHENCE_END
};

/* clang-format off */
#define OPERATORS(X) \
    X(NO_OP) X(REPLACE) X(SUM) X(PROD) X(MIN) X(MAX) X(LAND) X(LOR) X(LXOR) X(BAND) X(BOR) \
    X(BXOR) X(MINLOC) X(MAXLOC)

#define DATATYPES(X) \
    X(BYTE) X(PACKED) X(CHAR) X(SIGNED_CHAR) X(UNSIGNED_CHAR) X(WCHAR) X(SHORT) \
    X(UNSIGNED_SHORT) X(INT) X(UNSIGNED) X(LONG) X(UNSIGNED_LONG) X(LONG_LONG) \
    X(UNSIGNED_LONG_LONG) X(FLOAT) X(DOUBLE) X(LONG_DOUBLE) X(C_BOOL) X(INT8_T) X(INT16_T) \
    X(INT32_T) X(INT64_T) X(UINT8_T) X(UINT16_T) X(UINT32_T) X(UINT64_T) X(AINT) X(OFFSET) \
    X(COUNT) X(C_FLOAT_COMPLEX) X(C_DOUBLE_COMPLEX) X(C_LONG_DOUBLE_COMPLEX) X(CXX_BOOL) \
    X(CXX_FLOAT_COMPLEX) X(CXX_DOUBLE_COMPLEX) X(CXX_LONG_DOUBLE_COMPLEX) X(FLOAT_INT) \
    X(DOUBLE_INT) X(LONG_INT) X(2INT) X(SHORT_INT) X(LONG_DOUBLE_INT) X(CHARACTER) X(LOGICAL) \
    X(INTEGER) X(REAL) X(DOUBLE_PRECISION) X(COMPLEX) X(DOUBLE_COMPLEX) X(2INTEGER) X(2REAL) \
    X(2DOUBLE_PRECISION) X(INTEGER1) X(INTEGER2) X(INTEGER4) X(INTEGER8) X(REAL4) X(REAL8) \
    X(COMPLEX8) X(COMPLEX16)

/* OpenSHMEM's are numbered from 32 and from 96 on, which leaves MPI's lists room to grow. */
#define ATOMIC_OPERATORS(X) \
    X(FETCH, "fetch") X(SET, "set") X(SWAP, "swap") X(COMPARE_SWAP, "compare_swap") X(INC, "inc") \
    X(ADD, "add") X(AND, "and") X(OR, "or") X(XOR, "xor")

#define ATOMIC_TYPES(X) \
    X(INT, "int") X(LONG, "long") X(LONG_LONG, "long long") X(UNSIGNED_INT, "unsigned int") \
    X(UNSIGNED_LONG, "unsigned long") X(UNSIGNED_LONG_LONG, "unsigned long long") \
    X(INT32_T, "int32_t") X(INT64_T, "int64_t") X(UINT32_T, "uint32_t") X(UINT64_T, "uint64_t") \
    X(SIZE_T, "size_t") X(PTRDIFF_T, "ptrdiff_t") X(FLOAT, "float") X(DOUBLE, "double")

#define ERROR_CLASSES(X) \
    X(OTHER) X(BUFFER) X(COUNT) X(TYPE) X(TAG) X(COMM) X(RANK) X(REQUEST) X(ROOT) X(GROUP) X(OP) \
    X(TOPOLOGY) X(DIMS) X(ARG) X(UNKNOWN) X(TRUNCATE) X(INTERN) X(IN_STATUS) X(PENDING) \
    X(KEYVAL) X(NO_MEM) X(BASE) X(INFO_KEY) X(INFO_VALUE) X(INFO_NOKEY) X(SPAWN) X(PORT) \
    X(SERVICE) X(NAME) X(WIN) X(SIZE) X(DISP) X(INFO) X(LOCKTYPE) X(ASSERT) X(RMA_CONFLICT) \
    X(RMA_SYNC) X(RMA_RANGE) X(RMA_ATTACH) X(RMA_SHARED) X(RMA_FLAVOR) X(FILE) X(NOT_SAME) \
    X(AMODE) X(UNSUPPORTED_DATAREP) X(UNSUPPORTED_OPERATION) X(NO_SUCH_FILE) X(FILE_EXISTS) \
    X(BAD_FILE) X(ACCESS) X(NO_SPACE) X(QUOTA) X(READ_ONLY) X(FILE_IN_USE) X(DUP_DATAREP) \
    X(CONVERSION) X(IO)

#define AS_OPERATOR(name) OPERATOR_##name,
#define AS_DATATYPE(name) DATATYPE_##name,
#define AS_ERROR(name) ERROR_##name,
#define AS_ATOMIC(name, text) ATOMIC_##name,
enum rma_operator {
    OPERATOR_OTHER, OPERATORS(AS_OPERATOR)
    OPERATOR_LAST_OF_MPI = 31, ATOMIC_OPERATORS(AS_ATOMIC) OPERATOR_LIMIT
};
enum datatype {
    DATATYPE_DERIVED, DATATYPES(AS_DATATYPE)
    DATATYPE_LAST_OF_MPI = 95, ATOMIC_TYPES(AS_ATOMIC) DATATYPE_LIMIT
};
enum error_class { ERROR_NONE, ERROR_CLASSES(AS_ERROR) ERROR_LIMIT };
/* clang-format on */

/* Static strings. A number outside its list gives the name of the list's first entry. */
const char *family_name(unsigned family);     /* "rma" */
const char *operator_name(unsigned op);       /* "MPI_SUM" */
const char *datatype_name(unsigned datatype); /* "MPI_INT", "derived" */
const char *error_name(unsigned error);       /* "MPI_ERR_RANK" */

/* Payload bytes, as the totals count them. */
struct traffic {
    uint64_t sent, received;
};

/* What an operation is known to move once it has been started. Receives and file access are
 * counted when they finish instead, by traffic_at_finish(). */
static inline struct traffic traffic_at_start(const struct function_info *function,
                                              const int64_t *args, const int64_t *results)
{
    if (function->shape == SHAPE_COLLECTIVE)
        return (struct traffic){(uint64_t)results[RESULT_SENT], (uint64_t)results[RESULT_RECEIVED]};
    if (args[ARG_PEER] == PEER_NULL)
        return (struct traffic){0, 0};
    switch (function->shape) {
    case SHAPE_SEND:
    case SHAPE_SENDRECV:
    case SHAPE_PUT:
        return (struct traffic){(uint64_t)args[ARG_BYTES], 0};
    case SHAPE_GET:
        return (struct traffic){0, (uint64_t)args[ARG_BYTES]};
    case SHAPE_ATOMIC:
        return (struct traffic){(uint64_t)args[ARG_BYTES], (uint64_t)args[ARG_FETCHED]};
    default:
        return (struct traffic){0, 0};
    }
}

static inline struct traffic traffic_at_finish(enum shape shape, uint64_t bytes)
{
    return shape == SHAPE_FILE_WRITE ? (struct traffic){bytes, 0} : (struct traffic){0, bytes};
}

/* So many of a PE's first blocks of the symmetric heap have the stacks of their allocations. */
enum {
    BLOCKS_WITH_STACKS = 1024
};

#endif
