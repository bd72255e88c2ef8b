/* JSON objects as variables, for the stores that keep one.
 *
 * A document is edited as text and never printed anew, so its order, spacing, escapes and
 * numbers of any size stay as they were. */
#ifndef CREDTURN_DOCUMENT_H
#define CREDTURN_DOCUMENT_H

#include <credturn/store.h>

typedef struct ct_document ct_document;

/* Appends every string, number and boolean of a JSON object to `variables`. Keys and array
 * positions are joined with dots: database.hosts.0. `within` is NULL, or the keys that lead to an
 * inner object, ending in NULL; the document is then that object alone.
 * Anything else is CT_INVALID, with an error that quotes nothing, and adds no variable. */
CT_API ct_status ct_document_read(const char *text, size_t size, const char *const *within,
                                  ct_variables *variables, ct_document **document, ct_error *error);
CT_API void ct_document_drop(ct_document **slot);
#define CT_SCOPED_DOCUMENT __attribute__((cleanup(ct_document_drop))) ct_document *

/* Whether two documents hold the same values, in whatever order and spacing. */
CT_API bool ct_document_equal(const ct_document *a, const ct_document *b);

/* For a store's `prepare`: fills each edit's spelling and refusal. Only strings can be edited. */
CT_API void ct_document_prepare(const ct_document *document, ct_edit *edits, size_t count);

/* Adds the document's text with the edits made. An edit that `prepare` would refuse is CT_FAILED,
 * and nothing is added. */
CT_API ct_status ct_document_rewrite(const ct_document *document, const ct_edit *edits,
                                     size_t count, ct_text *text, ct_error *error);

#endif
