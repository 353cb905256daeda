/* Has as many thread-local variables as a Fortran program with large threadprivate arrays, and
 * prints how many bytes of its stack the sampler's thread has left. */
#include <glob.h>
#include <string.h>
#include <unistd.h>

#include "scenario.h"

static _Thread_local volatile char array[16 << 20];

static void read_line(const char *task, const char *name, char *line, int size)
{
    snprintf(line, size, "%s/%s", task, name);
    FILE *file = fopen(line, "r");
    if (!file || !fgets(line, size, file))
        *line = '\0';
    if (file)
        fclose(file);
}

/* Returns 0 unless the sampler sleeps. Its stack pointer then follows the call's arguments. */
static unsigned long stack_pointer_of_sampler(void)
{
    glob_t tasks;
    unsigned long pointer = 0;
    CHECK(glob("/proc/self/task/*", 0, NULL, &tasks) == 0);
    for (size_t i = 0; i < tasks.gl_pathc; i++) {
        char line[256];
        read_line(tasks.gl_pathv[i], "comm", line, sizeof line);
        if (strcmp(line, "mpitrace\n") != 0)
            continue;
        read_line(tasks.gl_pathv[i], "syscall", line, sizeof line);
        sscanf(line, "%*d %*x %*x %*x %*x %*x %*x %lx", &pointer);
    }
    globfree(&tasks);
    return pointer;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    array[0] = 1;
    unsigned long pointer;
    while (!(pointer = stack_pointer_of_sampler()))
        usleep(1000);
    FILE *maps = fopen("/proc/self/maps", "r");
    for (unsigned long start, end; fscanf(maps, "%lx-%lx%*[^\n]", &start, &end) == 2;)
        if (start <= pointer && pointer < end)
            printf("%lu\n", pointer - start);
    fclose(maps);
    return MPI_Finalize();
}
