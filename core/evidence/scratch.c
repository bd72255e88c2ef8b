#include "scratch.h"

void ct_scratch_open(ct_scratch *scratch)
{
    (void)ct_db_open_scratch(
        "CREATE TABLE lives (id INTEGER PRIMARY KEY, numbers TEXT, facts TEXT);"
        "CREATE TABLE keys (key TEXT PRIMARY KEY, life INTEGER) WITHOUT ROWID;"
        "CREATE TABLE rows (owner INTEGER, cells TEXT); CREATE INDEX owners ON rows (owner)",
        &scratch->db, &scratch->error);
}

void ct_scratch_query(ct_scratch *scratch, ct_query query)
{
    if (scratch->error.status == CT_OK)
        (void)ct_db_query(scratch->db, query, &scratch->error);
}

ct_status ct_scratch_check(const ct_scratch *scratch, ct_error *error)
{
    if (scratch->error.status == CT_OK)
        return CT_OK;
    ct_debug("evidence: %s", scratch->error.message);
    ct_fail(error, CT_FAILED, "cannot keep the report's rows in a temporary file");
    return ct_hint(error, "set TMPDIR to a folder with free space");
}
