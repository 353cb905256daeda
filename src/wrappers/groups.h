/* The members of MPI groups, as world ranks. Asking is local: it sends no message. */
#ifndef WRAPPERS_GROUPS_H
#define WRAPPERS_GROUPS_H

#include "wrappers/wrapper.h"

/* Immutable, and shared by a communicator with its duplicates, windows and files. */
struct members {
    _Atomic unsigned users;
    uint32_t id; /* of the group's definition */
    int size;
    bool listed; /* if not, member i is first + i * stride */
    int first, stride;
    int list[];
};

/* Returns the first `size` members of a valid group, and frees the group. NULL if there is no
 * memory. */
struct members *members_take(MPI_Group group, int size);

/* Likewise for evenly spaced world ranks. */
struct members *members_in_steps(int first, int stride, int size);

/* These count references. Both accept NULL. */
struct members *members_share(struct members *members);
void members_release(struct members *members);

/* PEER_NONE if there is no such member. */
int members_at(const struct members *members, int rank);

/* Says where the world's group comes from: MPI_Init, or any session that is open. */
void groups_use_world(void);
#ifdef MPI_SESSION_NULL
void groups_add_session(MPI_Session session);
void groups_remove_session(MPI_Session session);
#endif

/* False if no world is open. */
bool groups_world_rank(int *rank, int *size);

/* The id of a group's definition, or 0. Unless the call has `accepted` the handle, only one that
 * was seen to be made is looked at. */
uint32_t group_id(MPI_Group group, bool accepted);

/* Returns the id of a group with these world ranks, or 0 if it could not be defined. */
uint32_t group_define(const int *list, int size);

/* Hooks. */
void group_made(struct mpi_call *call, MPI_Group group);
void group_to_be_freed(struct mpi_call *call, MPI_Group group);

#endif
