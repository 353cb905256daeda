#include "wrappers/groups.h"

#include <pthread.h>
#include <stdlib.h>

#include "tracer/cache.h"
#include "tracer/ids.h"
#include "tracer/system.h"

static bool world_is_open;

#ifdef MPI_SESSION_NULL
static pthread_mutex_t session_lock = PTHREAD_MUTEX_INITIALIZER;
static struct session {
    struct session *next;
    MPI_Session handle;
} * sessions;

void groups_add_session(MPI_Session session)
{
    KEEP_ERRNO;
    struct session *added = malloc(sizeof *added);
    if (!added)
        return;
    pthread_mutex_lock(&session_lock);
    *added = (struct session){sessions, session};
    sessions = added;
    pthread_mutex_unlock(&session_lock);
}

void groups_remove_session(MPI_Session session)
{
    pthread_mutex_lock(&session_lock);
    struct session **link = &sessions;
    while (*link && (*link)->handle != session)
        link = &(*link)->next;
    struct session *removed = *link;
    if (removed)
        *link = removed->next;
    pthread_mutex_unlock(&session_lock);
    free(removed);
}
#endif

void groups_use_world(void)
{
    world_is_open = true;
}

/* The caller frees it. */
static bool get_world(MPI_Group *world)
{
    bool found = false;
#ifdef MPI_SESSION_NULL
    pthread_mutex_lock(&session_lock);
    if (sessions)
        found = real.Group_from_session_pset(sessions->handle, "mpi://WORLD", world) == MPI_SUCCESS;
    pthread_mutex_unlock(&session_lock);
#endif
    return found || (world_is_open && real.Comm_group(MPI_COMM_WORLD, world) == MPI_SUCCESS);
}

bool groups_world_rank(int *rank, int *size)
{
    MPI_Group world;
    if (!get_world(&world))
        return false;
    real.Group_rank(world, rank);
    real.Group_size(world, size);
    real.Group_free(&world);
    return true;
}

static bool translate(MPI_Group group, int size, int *list)
{
    MPI_Group world;
    int *ranks = malloc((size_t)size * sizeof *ranks + 1);
    bool done = ranks && get_world(&world);
    if (done) {
        int same = MPI_UNEQUAL;
        for (int i = 0; i < size; i++)
            list[i] = ranks[i] = i;
        /* Open MPI's translation is quadratic, even from the world to itself. */
        real.Group_compare(group, world, &same);
        if (size && same != MPI_IDENT)
            real.Group_translate_ranks(group, size, ranks, world, list);
        real.Group_free(&world);
    }
    free(ranks);
    for (int i = 0; done && i < size; i++)
        list[i] = list[i] == MPI_UNDEFINED ? PEER_FOREIGN : list[i];
    return done;
}

uint32_t group_define(const int *list, int size)
{
    size_t length = members_encode(list, (size_t)size, NULL);
    uint8_t *encoded = malloc(length + 1);
    if (!encoded)
        return 0;
    members_encode(list, (size_t)size, encoded);
    uint32_t id = id_of_group((struct bytes){encoded, length}, (uint64_t)size);
    free(encoded);
    return id;
}

static struct members *members_with_room(int size)
{
    return calloc(1, sizeof(struct members) + ((size_t)size + 2) * sizeof(int));
}

/* Completes members that have only their list. */
static struct members *members_define(struct members *members, int size)
{
    const int *list = members->list;
    members->users = 1;
    members->id = group_define(list, size);
    members->size = size;
    members->first = list[0];
    members->stride = list[1] - list[0];
    for (int i = 2; i < size; i++)
        members->listed |= list[i] - list[i - 1] != members->stride;
    struct members *shrunk = members->listed ? NULL : realloc(members, sizeof *members);
    return shrunk ? shrunk : members;
}

static struct members *members_of(MPI_Group group, int size)
{
    KEEP_ERRNO;
    struct members *members = members_with_room(size);
    if (members && translate(group, size, members->list))
        return members_define(members, size);
    free(members);
    return NULL;
}

struct members *members_in_steps(int first, int stride, int size)
{
    struct members *members = members_with_room(size);
    for (int i = 0; members && i < size; i++)
        members->list[i] = first + i * stride;
    return members ? members_define(members, size) : NULL;
}

struct members *members_take(MPI_Group group, int size)
{
    struct members *members = members_of(group, size);
    real.Group_free(&group);
    return members;
}

struct members *members_share(struct members *members)
{
    if (members)
        members->users++;
    return members;
}

void members_release(struct members *members)
{
    if (members && --members->users == 0)
        free(members);
}

int members_at(const struct members *members, int rank)
{
    if (rank >= members->size)
        return PEER_NONE;
    return members->listed ? members->list[rank] : members->first + rank * members->stride;
}

/* For each group that is known to be valid: VALID, and ASKED with its id once that is worked out.
 * The id stays 0 if the group could not be defined. */
static struct cache known;
#define VALID ((uint64_t)1 << 32)
#define ASKED ((uint64_t)1 << 33)

uint32_t group_id(MPI_Group group, bool accepted)
{
    uint64_t facts = cache_get(&known, HANDLE(group));
    if (facts & ASKED || !(facts || accepted))
        return (uint32_t)facts;
    int size = 0;
    real.Group_size(group, &size);
    struct members *members = members_of(group, size);
    uint32_t id = members ? members->id : 0;
    members_release(members);
    cache_put(&known, HANDLE(group), VALID | ASKED | id);
    return id;
}

void group_made(struct mpi_call *call, MPI_Group group)
{
    (void)call;
    if (group != MPI_GROUP_NULL)
        cache_put(&known, HANDLE(group), VALID);
}

/* This runs before the real call, since another thread may get the handle right after that. */
void group_to_be_freed(struct mpi_call *call, MPI_Group group)
{
    (void)call;
    cache_put(&known, HANDLE(group), 0);
}
