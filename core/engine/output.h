/* --output: a private dotenv file that takes the replacements, as a write-only store. Each
 * rotation has a block of its own, under a comment with its id. */
#ifndef CORE_ENGINE_OUTPUT_H
#define CORE_ENGINE_OUTPUT_H

#include "core/engine/edits.h"

/* The site's store for this file, added if need be. */
ct_site_store *ct_output_store(ct_site *site, const char *path);
bool ct_is_output(const ct_site_store *store);
/* Whether it is the one that this run's own request names. */
bool ct_is_this_output(const ct_run *run, const ct_site_store *store);
/* For an adopted job, whose report is gone: makes the file take its bare id and secret. */
void ct_output_add_bare(ct_job *job, ct_site_store *store);
/* Fails if the file holds anything that credturn did not write, or cannot be made. */
ct_status ct_output_check(const ct_site_store *store, ct_error *error);
/* Writes the blocks of the set's jobs, or with CT_BACK removes them. */
ct_status ct_output_write(const ct_edit_set *set, ct_direction direction, ct_error *error);

#endif
