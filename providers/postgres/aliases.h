/* Tries the server's other addresses before anything is changed. */
#ifndef POSTGRES_ALIASES_H
#define POSTGRES_ALIASES_H

#include "batch.h"

/* Refuses a replacement that could not be tested where the application logs in, and lists in the
 * journals' "readers" each alias that leads to a standby. */
void pg_aliases_plan(pg_connection *admin, const pg_batch *batch);

/* For `doctor`: fails if TLS with an alias does, and adds those out of reach to `summary`. */
ct_status pg_aliases_examine(pg_connection *admin, ct_text *summary, ct_error *error);

#endif
