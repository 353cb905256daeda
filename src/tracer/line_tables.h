/* Decodes the tables by which CPython maps bytecode to source lines. Its own PyCode_Addr2Line()
 * also reads the state of debuggers and profilers, which is safe only with the GIL. */
#ifndef TRACER_LINE_TABLES_H
#define TRACER_LINE_TABLES_H

#include "format/definitions.h"

/* Returns the line of the instruction at the byte `offset` under Python 3.`minor`, or 0 if it has
 * none. */
unsigned line_table_find(unsigned minor, struct bytes table, int first_line, size_t offset);

#endif
