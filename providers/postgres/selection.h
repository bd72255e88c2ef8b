/* Which configured server a login's address means. Offline. */
#ifndef POSTGRES_SELECTION_H
#define POSTGRES_SELECTION_H

#include "service.h"

/* Makes an open service's addresses count, and stop counting. */
void pg_selection_add(ct_service *service);
void pg_selection_remove(ct_service *service);

bool pg_serves(ct_service *service, ct_finding *finding);

/* Whether one finding's facts name this endpoint. */
bool pg_facts_name(const json_t *facts, const pg_endpoint *endpoint);

/* The address of a login that was seen only at socket folders that are not configured; or NULL. */
const char *pg_unlisted_folder(const ct_service *service, const json_t *all_facts);

#endif
