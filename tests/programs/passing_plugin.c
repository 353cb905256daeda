/* Built twice, with the same code at the same addresses, but frames of different sizes. It is only
 * ever in the middle of a stack. */
#ifndef SECOND
#define SECOND 0
#endif

static volatile char kept;

void plugin(void (*function)(void))
{
    volatile char frame[SECOND ? 4000 : 400];
    frame[0] = kept;
#if SECOND
    function(); /* second */
#else
    function(); /* first */
#endif
    kept = frame[0];
}
