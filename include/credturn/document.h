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

/* The rest is the reader that lies beneath, for a store that keeps its own account of the text. */

typedef enum {
    CT_PART_STRING,
    CT_PART_WORD, /* a number, true or false */
    CT_PART_NULL,
    CT_PART_GROUP, /* an object or an array, visited after its members */
    CT_PART_COMMENT,
} ct_document_kind;

/* Borrowed for the length of one visit. */
typedef struct {
    ct_document_kind kind;
    unsigned depth;        /* of a value; the outermost has 0 */
    size_t from, to;       /* in the text; a string's quotes are left out */
    const ct_text *name;   /* of a value: its keys and positions, joined with dots */
    const ct_text *string; /* decoded; NULL for the other kinds */
} ct_document_part;

/* Returns NULL to go on, or static text that ends the walk as its fault. */
typedef const char *ct_document_visit(void *context, const ct_document_part *part);

/* Visits each part of the JSON from text[*at] to the first NUL, down to 64 levels. It is lenient:
 * comments, trailing commas, any bytes in a string and an empty text all pass. Returns NULL, or
 * static text that says what is wrong at the new *at. */
CT_API const char *ct_document_walk(const char *text, size_t *at, ct_document_visit *visit,
                                    void *context);

/* Decodes the JSON or TOML escape whose backslash starts `text` into `*size` bytes of UTF-8.
 * Returns its length in the text, or 0 if it is none. */
CT_API size_t ct_document_unescape(const char *text, char bytes[4], size_t *size);

#endif
