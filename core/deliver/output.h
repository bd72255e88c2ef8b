/* --output: a private dotenv file that takes the replacements, as a write-only store. Each
 * rotation has a block of its own, under a comment with its id. */
#ifndef CORE_DELIVER_OUTPUT_H
#define CORE_DELIVER_OUTPUT_H

#include "core/deliver/edits.h"

/* For an adopted job, whose report is gone: makes the file take its bare id and secret. */
void ct_output_add_bare(ct_job *job, ct_store_handle *store);
/* Fails if the file holds anything that credturn did not write, or cannot be made. */
ct_status ct_output_check(const ct_store_handle *store, ct_error *error);
/* Writes the blocks of the set's jobs, or with CT_BACK removes them. */
ct_status ct_output_write(const ct_edit_set *set, ct_direction direction, ct_error *error);

#endif
