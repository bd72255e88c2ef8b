/* Finds Redis logins among variables. */
#ifndef REDIS_RECOGNISE_H
#define REDIS_RECOGNISE_H

#include <credturn/plugin.h>

enum { REDIS_DEFAULT_PORT = 6379 };

/* Finds redis://[USER]:PASSWORD@HOST[:PORT] under any name. Its one fact is `address`, as
 * HOST:PORT. */
void redis_recognise(const ct_variables *seen, ct_findings *found);

#endif
