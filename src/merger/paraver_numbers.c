#include "merger/paraver_numbers.h"

#include <string.h>

#include "format/traits.h"

enum {
    FIRST_UNKNOWN = 1000,
    UNKNOWN_VALUES = 1000,
    FIRST_OF_OPENSHMEM = 10000, /* its many names are hashed into more values */
    VALUES_OF_OPENSHMEM = 89989,
    NATIVE_TYPES = 1000000
};

/* The calls of a row have consecutive values. */
static const struct series {
    uint32_t first;
    enum prv_type type;
    const char *names;
} calls[] = {
    /* As in Extrae's traces. */
    {1, TYPE_P2P, "Send Recv Isend Irecv Wait Waitall"},
    {7, TYPE_COLLECTIVE,
     "Bcast Barrier Reduce Allreduce Alltoall Alltoallv Gather Gatherv Scatter Scatterv "
     "Allgather Allgatherv"},
    {19, TYPE_OTHER,
     "Comm_rank Comm_size Comm_create Comm_dup Comm_split Comm_group Comm_free Comm_remote_group "
     "Comm_remote_size Comm_test_inter Comm_compare"},
    {30, TYPE_COLLECTIVE, "Scan"},
    {31, TYPE_OTHER, "Init Finalize"},
    {33, TYPE_P2P, "Bsend Ssend Rsend Ibsend Issend Irsend"},
    {39, TYPE_OTHER, "Test"},
    {40, TYPE_P2P, "Cancel Sendrecv Sendrecv_replace"},
    {43, TYPE_OTHER,
     "Cart_create Cart_shift Cart_coords Cart_get Cart_map Cart_rank Cart_sub Cartdim_get "
     "Dims_create Graph_get Graph_map Graph_create Graph_neighbors Graphdims_get "
     "Graph_neighbors_count Topo_test"},
    {59, TYPE_P2P, "Waitany Waitsome Probe Iprobe"},
    {63, TYPE_RMA,
     "Win_create Win_free Put Get Accumulate Win_fence Win_start Win_complete Win_post Win_wait "
     "Win_test Win_lock Win_unlock"},
    {76, TYPE_OTHER, "Pack Unpack Op_create Op_free"},
    {80, TYPE_COLLECTIVE, "Reduce_scatter"},
    {81, TYPE_OTHER,
     "Attr_delete Attr_get Attr_put Group_difference Group_excl Group_free Group_incl "
     "Group_intersection Group_rank Group_range_excl Group_range_incl Group_size "
     "Group_translate_ranks Group_union Group_compare Intercomm_create Intercomm_merge "
     "Keyval_free Keyval_create Abort Error_class Errhandler_create Errhandler_free "
     "Errhandler_get Error_string Errhandler_set Get_processor_name Initialized Wtick Wtime "
     "Address"},
    {112, TYPE_P2P, "Bsend_init"},
    {113, TYPE_OTHER, "Buffer_attach Buffer_detach Request_free"},
    {116, TYPE_P2P, "Recv_init Send_init"},
    {118, TYPE_OTHER, "Get_count Get_elements Pack_size"},
    {121, TYPE_P2P, "Rsend_init Ssend_init"},
    {123, TYPE_OTHER,
     "Start Startall Testall Testany Test_cancelled Testsome Type_commit Type_contiguous "
     "Type_extent Type_free Type_hindexed Type_hvector Type_indexed Type_lb Type_size "
     "Type_struct Type_ub Type_vector"},
    {141, TYPE_IO,
     "File_open File_close File_read File_read_all File_write File_write_all File_read_at "
     "File_read_at_all File_write_at File_write_at_all"},
    {151, TYPE_OTHER, "Comm_spawn Comm_spawn_multiple Request_get_status"},
    {154, TYPE_COLLECTIVE,
     "Ireduce Iallreduce Ibarrier Ibcast Ialltoall Ialltoallv Iallgather Iallgatherv Igather "
     "Igatherv Iscatter Iscatterv Ireduce_scatter Iscan Reduce_scatter_block "
     "Ireduce_scatter_block Alltoallw Ialltoallw"},
    {172, TYPE_RMA, "Get_accumulate"},
    {173, TYPE_OTHER, "Dist_graph_create"},
    {174, TYPE_COLLECTIVE,
     "Neighbor_allgather Ineighbor_allgather Neighbor_allgatherv Ineighbor_allgatherv "
     "Neighbor_alltoall Ineighbor_alltoall Neighbor_alltoallv Ineighbor_alltoallv "
     "Neighbor_alltoallw Ineighbor_alltoallw"},
    {184, TYPE_RMA,
     "Fetch_and_op Compare_and_swap Win_flush Win_flush_all Win_flush_local Win_flush_local_all"},
    {190, TYPE_P2P, "Mprobe Improbe Mrecv Imrecv"},
    {194, TYPE_OTHER, "Comm_split_type"},
    {195, TYPE_IO,
     "File_write_all_begin File_write_all_end File_read_all_begin File_read_all_end "
     "File_write_at_all_begin File_write_at_all_end File_read_at_all_begin File_read_at_all_end "
     "File_read_ordered File_read_ordered_begin File_read_ordered_end File_read_shared "
     "File_write_ordered File_write_ordered_begin File_write_ordered_end File_write_shared"},
    {211, TYPE_OTHER, "Comm_dup_with_info Dist_graph_create_adjacent Comm_create_group"},
    {214, TYPE_COLLECTIVE, "Exscan Iexscan"},
    {31, TYPE_OTHER, "Init_thread"},

    /* Our own, which leave room for more of Extrae's. */
    {301, TYPE_RMA,
     "Raccumulate Rget Rget_accumulate Rput Win_allocate Win_allocate_shared Win_attach "
     "Win_call_errhandler Win_create_dynamic Win_create_errhandler Win_create_keyval "
     "Win_delete_attr Win_detach Win_free_keyval Win_get_attr Win_get_errhandler Win_get_group "
     "Win_get_info Win_get_name Win_lock_all Win_set_attr Win_set_errhandler Win_set_info "
     "Win_set_name Win_shared_query Win_sync Win_unlock_all"},
    {341, TYPE_P2P,
     "Isendrecv Isendrecv_replace Parrived Pready Pready_list Pready_range Precv_init Psend_init"},
    {351, TYPE_COLLECTIVE,
     "Allgather_init Allgatherv_init Allreduce_init Alltoall_init Alltoallv_init Alltoallw_init "
     "Barrier_init Bcast_init Exscan_init Gather_init Gatherv_init Neighbor_allgather_init "
     "Neighbor_allgatherv_init Neighbor_alltoall_init Neighbor_alltoallv_init "
     "Neighbor_alltoallw_init Reduce_init Reduce_scatter_block_init Reduce_scatter_init "
     "Scan_init Scatter_init Scatterv_init"},
    {381, TYPE_IO,
     "File_call_errhandler File_create_errhandler File_delete File_get_amode File_get_atomicity "
     "File_get_byte_offset File_get_errhandler File_get_group File_get_info File_get_position "
     "File_get_position_shared File_get_size File_get_type_extent File_get_view File_iread "
     "File_iread_all File_iread_at File_iread_at_all File_iread_shared File_iwrite "
     "File_iwrite_all File_iwrite_at File_iwrite_at_all File_iwrite_shared File_preallocate "
     "File_seek File_seek_shared File_set_atomicity File_set_errhandler File_set_info "
     "File_set_size File_set_view File_sync"},
    {431, TYPE_OTHER,
     "Abi_get_fortran_booleans Abi_get_fortran_info Abi_get_info Abi_get_version "
     "Abi_set_fortran_booleans Abi_set_fortran_info Add_error_class Add_error_code "
     "Add_error_string Aint_add Aint_diff Alloc_mem Buffer_flush Buffer_iflush Close_port "
     "Comm_accept Comm_attach_buffer Comm_call_errhandler Comm_connect Comm_create_errhandler "
     "Comm_create_from_group Comm_create_keyval Comm_delete_attr Comm_detach_buffer "
     "Comm_disconnect Comm_flush_buffer Comm_free_keyval Comm_get_attr Comm_get_errhandler "
     "Comm_get_info Comm_get_name Comm_get_parent Comm_idup Comm_idup_with_info "
     "Comm_iflush_buffer Comm_join Comm_set_attr Comm_set_errhandler Comm_set_info Comm_set_name "
     "Dist_graph_neighbors Dist_graph_neighbors_count Finalized Free_mem Get_address "
     "Get_elements_x Get_hw_resource_info Get_library_version Get_version Grequest_complete "
     "Grequest_start Group_from_session_pset Info_create Info_create_env Info_delete Info_dup "
     "Info_free Info_get Info_get_nkeys Info_get_nthkey Info_get_string Info_get_valuelen "
     "Info_set Intercomm_create_from_groups Is_thread_main Lookup_name Op_commutative Open_port "
     "Pack_external Pack_external_size Pcontrol Publish_name Query_thread Reduce_local "
     "Register_datarep Remove_error_class Remove_error_code Remove_error_string "
     "Request_get_status_all Request_get_status_any Request_get_status_some "
     "Session_attach_buffer Session_call_errhandler Session_create_errhandler "
     "Session_detach_buffer Session_finalize Session_flush_buffer Session_get_errhandler "
     "Session_get_info Session_get_nth_pset Session_get_num_psets Session_get_pset_info "
     "Session_iflush_buffer Session_init Session_set_errhandler Session_set_info "
     "Status_get_error Status_get_source Status_get_tag Status_set_cancelled Status_set_elements "
     "Status_set_elements_x Status_set_error Status_set_source Status_set_tag Type_create_darray "
     "Type_create_f90_complex Type_create_f90_integer Type_create_f90_real Type_create_hindexed "
     "Type_create_hindexed_block Type_create_hvector Type_create_indexed_block "
     "Type_create_keyval Type_create_resized Type_create_struct Type_create_subarray "
     "Type_delete_attr Type_dup Type_free_keyval Type_get_attr Type_get_contents "
     "Type_get_envelope Type_get_extent Type_get_extent_x Type_get_name Type_get_true_extent "
     "Type_get_true_extent_x Type_get_value_index Type_match_size Type_set_attr Type_set_name "
     "Type_size_x Unpack_external Unpublish_name"},
};

/* In the order of PAPI's codes. */
static const char presets[] =
    "L1_DCM L1_ICM L2_DCM L2_ICM L3_DCM L3_ICM L1_TCM L2_TCM L3_TCM CA_SNP CA_SHR CA_CLN CA_INV "
    "CA_ITV L3_LDM L3_STM BRU_IDL FXU_IDL FPU_IDL LSU_IDL TLB_DM TLB_IM TLB_TL L1_LDM L1_STM "
    "L2_LDM L2_STM BTAC_M PRF_DM L3_DCH TLB_SD CSR_FAL CSR_SUC CSR_TOT MEM_SCY MEM_RCY MEM_WCY "
    "STL_ICY FUL_ICY STL_CCY FUL_CCY HW_INT BR_UCN BR_CN BR_TKN BR_NTK BR_MSP BR_PRC FMA_INS "
    "TOT_IIS TOT_INS INT_INS FP_INS LD_INS SR_INS BR_INS VEC_INS RES_STL FP_STAL TOT_CYC "
    "LST_INS SYC_INS L1_DCH L2_DCH L1_DCA L2_DCA L3_DCA L1_DCR L2_DCR L3_DCR L1_DCW L2_DCW "
    "L3_DCW L1_ICH L2_ICH L3_ICH L1_ICA L2_ICA L3_ICA L1_ICR L2_ICR L3_ICR L1_ICW L2_ICW L3_ICW "
    "L1_TCH L2_TCH L3_TCH L1_TCA L2_TCA L3_TCA L1_TCR L2_TCR L3_TCR L1_TCW L2_TCW L3_TCW "
    "FML_INS FAD_INS FDV_INS FSQ_INS FNV_INS FP_OPS SP_OPS DP_OPS VEC_SP VEC_DP REF_CYC";

static enum prv_state state_of(const struct function_info *info)
{
    bool blocking = info->mode == MODE_BLOCKING;
    if (info->mode == MODE_PERSISTENT)
        return STATE_OTHER;
    switch (info->shape) {
    case SHAPE_SEND:
        return blocking ? STATE_SEND : STATE_IMMEDIATE_SEND;
    case SHAPE_RECEIVE:
    case SHAPE_RECEIVE_MATCHED:
        return blocking ? STATE_RECEIVE : STATE_IMMEDIATE_RECEIVE;
    case SHAPE_SENDRECV:
        return STATE_SENDRECV;
    case SHAPE_PROBE:
    case SHAPE_MATCH:
        return STATE_PROBE;
    case SHAPE_COMPLETE:
    case SHAPE_EXPOSURE_END:
    case SHAPE_WAIT_UNTIL:
        return STATE_WAIT;
    case SHAPE_COLLECTIVE:
        return info->variant == VARIANT_BARRIER ? STATE_BARRIER : STATE_COLLECTIVE;
    case SHAPE_PUT:
    case SHAPE_GET:
    case SHAPE_ATOMIC:
    case SHAPE_FENCE:
        return STATE_TRANSFER;
    default:
        return info->family == FAMILY_IO ? STATE_IO : STATE_OTHER;
    }
}

static enum prv_type failed_polls_of(const struct function_info *info)
{
    if (info->shape == SHAPE_PROBE || info->shape == SHAPE_MATCH)
        return info->shape == SHAPE_PROBE ? TYPE_FAILED_PROBES : TYPE_FAILED_MATCHES;
    return info->variant == VARIANT_PEEK ? TYPE_FAILED_PEEKS : TYPE_FAILED_TESTS;
}

/* Bernstein's hash, spelt out because the numbers must not change with a library's version. */
static uint32_t hash_of(const char *name)
{
    uint32_t hash = 5381;
    for (; *name; name++)
        hash = hash * 33 + (unsigned char)*name;
    return hash;
}

/* Which of the words it is, or -1. */
static int place_among(const char *words, const char *word)
{
    size_t wanted = strlen(word);
    for (int place = 0; *words; place++) {
        size_t length = strcspn(words, " ");
        if (length == wanted && memcmp(words, word, length) == 0)
            return place;
        words += length + (words[length] == ' ');
    }
    return -1;
}

static struct prv_call number_call(const struct function_info *info)
{
    static const enum prv_type types[FAMILY_COUNT] = {
        [FAMILY_OTHER] = TYPE_OTHER,           [FAMILY_P2P] = TYPE_P2P,    [FAMILY_RMA] = TYPE_RMA,
        [FAMILY_COLLECTIVE] = TYPE_COLLECTIVE, [FAMILY_COMM] = TYPE_OTHER, [FAMILY_IO] = TYPE_IO,
        [FAMILY_DATATYPE] = TYPE_OTHER};
    g_autofree char *name =
        g_strdup(info->name + (g_str_has_prefix(info->name, "MPI_") ? strlen("MPI_") : 0));
    if (g_str_has_suffix(name, "_c"))
        name[strlen(name) - strlen("_c")] = '\0';

    struct prv_call call = {.type = types[info->family],
                            .value = is_of_openshmem(info)
                                         ? FIRST_OF_OPENSHMEM + hash_of(name) % VALUES_OF_OPENSHMEM
                                         : FIRST_UNKNOWN + hash_of(name) % UNKNOWN_VALUES,
                            .state = state_of(info),
                            .failed_polls = failed_polls_of(info)};
    for (const struct series *series = calls; series < calls + G_N_ELEMENTS(calls); series++) {
        int place = place_among(series->names, name);
        if (place >= 0) {
            call.type = series->type;
            call.value = series->first + place;
            break;
        }
    }
    call.pair_length = g_snprintf(call.pair, sizeof call.pair, ":%u:%u", call.type, call.value);
    return call;
}

struct prv_call *paraver_number_calls(const struct run *run)
{
    struct prv_call *numbers = g_new(struct prv_call, run->functions->len);
    for (guint id = 0; id < run->functions->len; id++)
        numbers[id] = number_call(&((const struct function *)run->functions->pdata[id])->info);
    return numbers;
}

uint32_t *paraver_number_counters(const struct run *run)
{
    uint32_t *types = g_new(uint32_t, run->counters->len);
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < run->counters->len; i++) {
        const char *name = ((const struct text *)run->counters->pdata[i])->text;
        g_autofree char *upper = g_ascii_strup(name, -1);
        int code =
            g_str_has_prefix(upper, "PAPI_") ? place_among(presets, upper + strlen("PAPI_")) : -1;
        types[i] = code >= 0 ? TYPE_PRESET_COUNTER + (uint32_t)code
                             : TYPE_NATIVE_COUNTER + hash_of(name) % NATIVE_TYPES;
        while (!g_hash_table_add(taken, GUINT_TO_POINTER(types[i])))
            types[i]++;
    }
    return types;
}
