/* Stands in for a launcher. Prints the number of each signal that it gets, and ends at SIGRTMAX.
 * Real-time signals are queued, so one of those that is sent twice is printed twice. */
#include <signal.h>
#include <stdio.h>

int main(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setlinebuf(stdout);
    puts("started");
    for (int number; sigwait(&all, &number) == 0 && number != SIGRTMAX;)
        printf("got %d\n", number);
    return 0;
}
