/* The indexes that keep a command's cost apart from the length of the history. The database
 * maintains them, whichever version of credturn writes. A query must spell an expression exactly as
 * its index does, and gives the same rows, slowly, where that index is missing. */
#ifndef CORE_STATE_INDEXES_H
#define CORE_STATE_INDEXES_H

#include "db.h"
#include "state.h"

/* JSON is stored compact, and within a string these quotes would be escaped. A nested member of
 * that name matches too. */
#define CT_SQL_HAS(member) "document LIKE '%\"" member "\":%'"
#define CT_SQL_IS_RETIRED CT_SQL_HAS("retired_at") " AND " CT_SQL_HAS("memory")
#define CT_SQL_IS_ORIGINAL CT_SQL_IS_RETIRED " AND NOT " CT_SQL_HAS("replaces")

/* These take the back end's name for the function that finds a text. */
#define CT_SQL_RETIRED_AT(find) "substr(document, " find "(document, '\"retired_at\":') + 13, 10)"
#define CT_SQL_TIME(find) "substr(line, " find "(line, '\"time\":\"') + 8, 19)"
#define CT_SQL_FOR(db, sql) ((db)->type->dialect == CT_DB_SQLITE ? sql("instr") : sql("strpos"))

/* Adds the indexes, within a transaction. */
ct_status ct_indexes_add(ct_db *db, ct_error *error);
/* Adds them to a state that has none. That holds up every writer for seconds, so it is for the end
 * of a run, and is left to a later one if another is rotating or if it fails. */
void ct_indexes_catch_up(ct_state *state);

#endif
