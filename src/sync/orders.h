/* What a pairing or a collective says about the order of events on different ranks, whatever their
 * clocks show. */
#ifndef SYNC_ORDERS_H
#define SYNC_ORDERS_H

#include "sync/edge.h"

/* Why an order holds, the most trustworthy first. The standard promises only the first kind. */
enum order_source {
    ORDER_CERTAIN,
    ORDER_FENCE,
    ORDER_CREATION, /* of communicators and windows, and MPI_Win_free */
    ORDER_POST,
    ORDER_LIFETIME, /* MPI_Init and MPI_Finalize */
    ORDER_DAMAGED,  /* a rank that has lost definitions may be paired wrongly */
};

/* The start of `before` is no later than the end of `after`. */
struct precedence {
    const struct half *before, *after;
    enum order_source source;
};

/* Fills `out`, and returns how many there are. */
size_t pairing_precedences(const struct run *run, const struct pairing *pairing,
                           struct precedence out[2]);

/* No member leaves before all have entered; or if `by_data`, none that receives leaves before all
 * that send have. On an intercommunicator, each side waits for the other. */
struct collective_order {
    bool holds, by_data;
    enum order_source source;
};

struct collective_order collective_order(const struct run *run, const struct half *member);

#endif
