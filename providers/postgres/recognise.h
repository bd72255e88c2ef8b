/* Finds PostgreSQL logins among variables. A finding has the facts of kit/login.h, and `suffixed`
 * if `serves` took a pooler's project suffix off the user name. */
#ifndef POSTGRES_RECOGNISE_H
#define POSTGRES_RECOGNISE_H

#include <kit.h>

enum { PG_DEFAULT_PORT = 5432 };

void pg_recognise(const ct_variables *seen, ct_findings *found);

#endif
