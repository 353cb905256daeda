/* The communicators, windows and files that exist: who is in each, for the wrappers, and what each
 * handle means from when, for the reader. No id is agreed with other ranks. */
#ifndef WRAPPERS_OBJECTS_H
#define WRAPPERS_OBJECTS_H

#include "wrappers/groups.h"
#include "wrappers/handles.h"

struct object {
    struct handle_entry entry;
    struct members *local;
    struct members *remote; /* NULL unless it is an intercommunicator */
    int rank;
    _Atomic uint32_t neighbors; /* what neighbors_group() has found, or 0 */
    bool defined;               /* the reader has been told of it */
};

enum {
    CONVERTED = 128
};

/* The handles behind Fortran's first numbers, or 0. Making or freeing an object clears them. */
extern struct converted {
    MPI_Comm _Atomic comm[CONVERTED];
    MPI_Win _Atomic win[CONVERTED];
    MPI_Datatype _Atomic type[CONVERTED];
    MPI_Op _Atomic op[CONVERTED];
} converted __attribute__((visibility("hidden")));

/* Learns a valid communicator by asking MPI. `how` gives the change, time, parent and tag. */
const struct object *object_add_comm(MPI_Comm comm, struct object_definition how);

/* Adds an object that has the members of the call's communicator. `what` has its other fields. */
void object_add_copy(struct mpi_call *call, struct object_definition what, struct text name);

/* Likewise for any communicator. `what` has the time too. */
void object_add_copy_of(uint64_t comm, struct object_definition what, struct text name);

/* Adds a communicator that MPI does not know, which takes over `members`. That may be NULL. */
void object_add_set(struct members *members, int rank, struct object_definition what,
                    struct text name);

/* The communicator of a call that all its members make, once that has succeeded. NULL if there is
 * no memory. */
const struct object *object_of_collective(const struct mpi_call *call);

void object_rename(struct mpi_call *call, enum object_kind kind, uint64_t handle, struct text name);

/* Ends a call that frees its handle. */
void object_free_end(struct mpi_call *call, enum object_kind kind);

/* Turns a rank of the object into a world rank. A PEER_ value stays as it is. */
int object_world_rank(enum object_kind kind, uint64_t handle, int peer);

/* Likewise for a request's communicator, which another thread may be freeing. */
int comm_world_rank_later(uint64_t handle, int peer);

#endif
