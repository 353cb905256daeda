/* shmem.h with its extensions. The generator reads it the same way. */
#ifndef WRAPPERS_OPENSHMEM_API_H
#define WRAPPERS_OPENSHMEM_API_H

#include <shmem.h>
#include <shmemx.h>

#endif
