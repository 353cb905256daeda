/* Tables from the run's vocabulary to OTF2's. */
#include "merger/otf2.h"

const struct attribute_info otf2_attributes[ATTRIBUTE_COUNT] = {
    [ATTRIBUTE_SITE] = {"SOURCE_CODE_LOCATION", "Where the call was made",
                        OTF2_TYPE_SOURCE_CODE_LOCATION},
    [ATTRIBUTE_STACK] = {"Stack", "The call site and its callers", OTF2_TYPE_STRING},
    [ATTRIBUTE_DISPLACEMENT] = {"Displacement", "In the target's window, or an attached address",
                                OTF2_TYPE_INT64},
    [ATTRIBUTE_OPERATOR] = {"Operator", "Of an atomic operation", OTF2_TYPE_STRING},
    [ATTRIBUTE_DATATYPE] = {"Datatype", "Of an atomic operation", OTF2_TYPE_STRING},
    [ATTRIBUTE_ASSERTION] = {"Assertion", "The MPI_MODE_ flags given", OTF2_TYPE_STRING},
    [ATTRIBUTE_WINDOW] = {"Window", "Of a call whose records may name none", OTF2_TYPE_RMA_WIN},
    [ATTRIBUTE_TARGET] = {"Target", "A rank of the window", OTF2_TYPE_UINT32},
    [ATTRIBUTE_SIZE] = {"Size", "Bytes of a window, or of attached memory", OTF2_TYPE_UINT64},
    [ATTRIBUTE_UNIT] = {"Unit", "A window's displacement unit, in bytes", OTF2_TYPE_INT32},
    [ATTRIBUTE_OFFSET] = {"Offset", "The explicit offset in a file", OTF2_TYPE_UINT64},
    [ATTRIBUTE_COMM] = {"Communicator", "Of a call that failed or never returned", OTF2_TYPE_COMM},
    [ATTRIBUTE_PEER] = {"Peer", "A rank of that communicator", OTF2_TYPE_UINT32},
    [ATTRIBUTE_TAG] = {"Tag", "Of a call that failed or never returned", OTF2_TYPE_INT32},
    [ATTRIBUTE_CODE] = {"Code", "The code given to MPI_Abort", OTF2_TYPE_INT32},
    [ATTRIBUTE_ERROR] = {"Error", "The class of the error returned", OTF2_TYPE_STRING},
    [ATTRIBUTE_FAILED] = {"Failed", "The operation ended in an error", OTF2_TYPE_UINT8},
    [ATTRIBUTE_UNFINISHED] = {"Unfinished", "It never ended; the merge closed it", OTF2_TYPE_UINT8},
    [ATTRIBUTE_POLLS] = {"Count", "Failed polls that this call stands for", OTF2_TYPE_UINT64},
    [ATTRIBUTE_ADDRESS] = {"Address", "The variable or block that the displacement is in",
                           OTF2_TYPE_STRING},
};

static const struct {
    OTF2_CollectiveOp op;
    OTF2_RegionRole role;
} collectives[VARIANT_COUNT] = {
#define COLLECTIVE(variant, op, role) \
    [VARIANT_##variant] = {OTF2_COLLECTIVE_OP_##op, OTF2_REGION_ROLE_##role}
    COLLECTIVE(BARRIER, BARRIER, BARRIER),
    COLLECTIVE(ALLOCATE, ALLOCATE, ALLOCATE),
    COLLECTIVE(DEALLOCATE, DEALLOCATE, DEALLOCATE),
    COLLECTIVE(BCAST, BCAST, COLL_ONE2ALL),
    COLLECTIVE(GATHER, GATHER, COLL_ALL2ONE),
    COLLECTIVE(GATHERV, GATHERV, COLL_ALL2ONE),
    COLLECTIVE(SCATTER, SCATTER, COLL_ONE2ALL),
    COLLECTIVE(SCATTERV, SCATTERV, COLL_ONE2ALL),
    COLLECTIVE(ALLGATHER, ALLGATHER, COLL_ALL2ALL),
    COLLECTIVE(ALLGATHERV, ALLGATHERV, COLL_ALL2ALL),
    COLLECTIVE(ALLTOALL, ALLTOALL, COLL_ALL2ALL),
    COLLECTIVE(ALLTOALLV, ALLTOALLV, COLL_ALL2ALL),
    COLLECTIVE(ALLTOALLW, ALLTOALLW, COLL_ALL2ALL),
    COLLECTIVE(ALLREDUCE, ALLREDUCE, COLL_ALL2ALL),
    COLLECTIVE(REDUCE, REDUCE, COLL_ALL2ONE),
    COLLECTIVE(REDUCE_SCATTER, REDUCE_SCATTER, COLL_ALL2ALL),
    COLLECTIVE(REDUCE_SCATTER_BLOCK, REDUCE_SCATTER_BLOCK, COLL_ALL2ALL),
    COLLECTIVE(SCAN, SCAN, COLL_OTHER),
    COLLECTIVE(EXSCAN, EXSCAN, COLL_OTHER),
    COLLECTIVE(NEIGHBOR_ALLGATHER, ALLGATHER, COLL_ALL2ALL),
    COLLECTIVE(NEIGHBOR_ALLGATHERV, ALLGATHERV, COLL_ALL2ALL),
    COLLECTIVE(NEIGHBOR_ALLTOALL, ALLTOALL, COLL_ALL2ALL),
    COLLECTIVE(NEIGHBOR_ALLTOALLV, ALLTOALLV, COLL_ALL2ALL),
    COLLECTIVE(NEIGHBOR_ALLTOALLW, ALLTOALLW, COLL_ALL2ALL),
#undef COLLECTIVE
};

static bool allocates(unsigned flavor)
{
    return flavor == VARIANT_ALLOCATED || flavor == VARIANT_SHARED;
}

OTF2_RegionRole otf2_region_role(const struct function_info *function)
{
    if (shape_has(function->shape, TRAIT_MESSAGE) || function->shape == SHAPE_RECEIVE_MATCHED)
        return OTF2_REGION_ROLE_POINT2POINT;
    switch (function->shape) {
    case SHAPE_COLLECTIVE:
        return g_str_has_suffix(function->name, "realloc") ? OTF2_REGION_ROLE_REALLOCATE
                                                           : collectives[function->variant].role;
    case SHAPE_PUT:
    case SHAPE_GET:
        return OTF2_REGION_ROLE_RMA;
    case SHAPE_ATOMIC:
        return OTF2_REGION_ROLE_ATOMIC;
    case SHAPE_WIN_CREATE:
        return allocates(function->variant) ? OTF2_REGION_ROLE_ALLOCATE : OTF2_REGION_ROLE_FUNCTION;
    case SHAPE_FILE_READ:
    case SHAPE_FILE_WRITE:
    case SHAPE_FILE_SPLIT_END:
    case SHAPE_FILE_SYNC:
        return OTF2_REGION_ROLE_FILE_IO;
    case SHAPE_FILE_OPEN:
    case SHAPE_FILE_CLOSE:
    case SHAPE_FILE_DELETE:
    case SHAPE_FILE_SEEK:
        return OTF2_REGION_ROLE_FILE_IO_METADATA;
    default:
        return OTF2_REGION_ROLE_FUNCTION;
    }
}

OTF2_CollectiveOp otf2_collective_op(const struct operation *operation)
{
    bool memory = operation->window && allocates(operation->window->flavor);
    switch (operation->function->info.shape) {
    case SHAPE_COLLECTIVE:
        return collectives[operation->function->info.variant].op;
    case SHAPE_FENCE:
        return OTF2_COLLECTIVE_OP_BARRIER;
    case SHAPE_FINALIZE:
    case SHAPE_COMM_FREE:
    case SHAPE_WIN_FREE:
        return memory ? OTF2_COLLECTIVE_OP_DESTROY_HANDLE_AND_DEALLOCATE
                      : OTF2_COLLECTIVE_OP_DESTROY_HANDLE;
    default:
        return memory ? OTF2_COLLECTIVE_OP_CREATE_HANDLE_AND_ALLOCATE
                      : OTF2_COLLECTIVE_OP_CREATE_HANDLE;
    }
}

uint32_t otf2_collective_root(const struct operation *operation)
{
    const struct function_info *info = &operation->function->info;
    if (info->shape != SHAPE_COLLECTIVE || !collective_has_root(info->variant))
        return OTF2_COLLECTIVE_ROOT_NONE;
    if (operation->peer == PEER_ROOT)
        return OTF2_COLLECTIVE_ROOT_SELF;
    if (operation->peer == PEER_NULL)
        return OTF2_COLLECTIVE_ROOT_THIS_GROUP;
    return operation->peer < 0 ? OTF2_COLLECTIVE_ROOT_NONE : (uint32_t)operation->local_peer;
}

OTF2_RmaAtomicType otf2_atomic_type(const struct operation *operation)
{
    const struct function_info *function = &operation->function->info;
    bool fetches = function->variant == VARIANT_FETCH;
    if (operation->op == ATOMIC_INC)
        return fetches ? OTF2_RMA_ATOMIC_TYPE_FETCH_AND_INCREMENT : OTF2_RMA_ATOMIC_TYPE_INCREMENT;
    if (operation->op == ATOMIC_SWAP || (operation->op == ATOMIC_ADD && fetches))
        return operation->op == ATOMIC_SWAP ? OTF2_RMA_ATOMIC_TYPE_SWAP
                                            : OTF2_RMA_ATOMIC_TYPE_FETCH_AND_ADD;
    if (function->variant == VARIANT_COMPARE_AND_SWAP)
        return OTF2_RMA_ATOMIC_TYPE_COMPARE_AND_SWAP;
    return fetches ? OTF2_RMA_ATOMIC_TYPE_FETCH_AND_ACCUMULATE : OTF2_RMA_ATOMIC_TYPE_ACCUMULATE;
}

struct io_mode otf2_io_mode(unsigned file_mode)
{
    struct io_mode mode = {.access = OTF2_IO_ACCESS_MODE_READ_WRITE};
    if (file_mode & FILE_READ_ONLY)
        mode.access = OTF2_IO_ACCESS_MODE_READ_ONLY;
    if (file_mode & FILE_WRITE_ONLY)
        mode.access = OTF2_IO_ACCESS_MODE_WRITE_ONLY;
    if (file_mode & FILE_CREATE)
        mode.creation |= OTF2_IO_CREATION_FLAG_CREATE;
    if (file_mode & FILE_EXCLUSIVE)
        mode.creation |= OTF2_IO_CREATION_FLAG_EXCLUSIVE;
    if (file_mode & FILE_UNIQUE_OPEN)
        mode.creation |= OTF2_IO_CREATION_FLAG_UNIQUE;
    if (file_mode & FILE_SEQUENTIAL)
        mode.creation |= OTF2_IO_CREATION_FLAG_NO_SEEK;
    if (file_mode & FILE_APPEND)
        mode.status |= OTF2_IO_STATUS_FLAG_APPEND;
    if (file_mode & FILE_DELETE_ON_CLOSE)
        mode.status |= OTF2_IO_STATUS_FLAG_DELETE_ON_CLOSE;
    return mode;
}
