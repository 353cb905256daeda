/* Built with no unwind tables, as some hand-written assembly has none. */
void without_tables(void (*function)(void))
{
    function();
}
