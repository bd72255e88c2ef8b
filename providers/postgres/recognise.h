/* Finds PostgreSQL logins among variables. A finding's facts are:
 *
 *   addresses  the servers that it names, in normal form; absent if it names none
 *   port       its port, where it has one but no host
 *   database   its database, where it names one
 *   guessed    true if it may be for another server or system than the one that it selects
 *   suffixed   true if `serves` took a pooler's project suffix off the user name */
#ifndef POSTGRES_RECOGNISE_H
#define POSTGRES_RECOGNISE_H

#include <credturn/variables.h>

void pg_recognise(const ct_variables *seen, ct_findings *found);

#endif
