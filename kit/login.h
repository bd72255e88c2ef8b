/* Finds the logins of one kind of database among variables: in URLs, in strings of key=value pairs,
 * and spread over variables with a common prefix. A finding's facts are:
 *
 *   addresses  the servers that it names, in normal form; absent if it names none
 *   port       its port, where it has one but no host
 *   database   its database, where it names one
 *   guessed    true if it may be for another server or system than the one that it selects */
#ifndef KIT_LOGIN_H
#define KIT_LOGIN_H

#include "login_string.h"

/* Does all the work of a provider's `recognise`. It keeps nothing between calls. */
void kit_recognise_logins(const kit_dialect *dialect, const ct_variables *seen, ct_findings *found);

#endif
