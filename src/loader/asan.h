/* Lets a program that is built with AddressSanitizer start with the loader preloaded.
 *
 * The sanitizer's shared runtime aborts unless it is the first library that has a name, for fear
 * that an earlier one replaces malloc(). The loader replaces nothing. So where that runtime is
 * loaded, the loader goes without its name until the check is over. Turning the check off would
 * change the program's environment, or compete with its own __asan_default_options(). */
#ifndef LOADER_ASAN_H
#define LOADER_ASAN_H

/* The loader's path while the dynamic linker's list lacks it, and otherwise NULL. */
const char *asan_hidden_path(void);

/* Call it once the libraries that follow the loader have been initialised. */
void asan_restore_path(void);

#endif
