/* A parsed file: its values, and for each byte of a value the place in the file that it came from.
 *
 * A parser builds one value at a time out of pieces, then names it. Failure is sticky: once
 * `fault` is set the builders do nothing, and the parser stops at its next check. */
#ifndef PROVIDERS_FILE_DOCUMENT_H
#define PROVIDERS_FILE_DOCUMENT_H

#include <credturn/store.h>

enum {
    DOC_SIZE_LIMIT = 16 << 20, /* of the file, so that offsets fit 32 bits */
    DOC_WORK_LIMIT = 64 << 20, /* of names, values and pieces, with references expanded */
    DOC_DEPTH_LIMIT = 64,      /* of nesting, and of a chain of references */
    DOC_READINGS = 5,
};
#define DOC_NONE UINT32_MAX

/* How new bytes are spelled at a place, or why none can be put there. */
typedef enum {
    SPELL_PLAIN,
    SPELL_BACKSLASH, /* between double quotes */
    SPELL_QUOTE_TWICE,
    SPELL_PERCENT_TWICE,
    SPELL_PGPASS,
    FIXED_NOT_TEXT,
    FIXED_LOOKUP_KEY,
    FIXED_NO_SOURCE,
} doc_spelling;

typedef struct {
    uint32_t at, size;            /* in the value */
    uint32_t source, source_size; /* in the file */
    uint32_t origin;              /* the piece that a reference copied, or DOC_NONE */
    uint8_t depth;                /* references between here and the source */
    uint8_t spelling;
    bool escape; /* stands for its source as a whole, not byte for byte */
} doc_piece;

/* An entry of the file has several values, side by side, where programs read it differently.
 * The likeliest comes last. */
typedef struct {
    ct_variable *variable;
    uint32_t first_piece, end_piece;
    uint32_t first_of_entry, end_of_entry;
    uint32_t readings[DOC_READINGS]; /* in an entry's last value: the value for each dialect */
} doc_value;

typedef struct {
    const char *text;                  /* borrowed, as are the two lists */
    size_t size, start;                /* start is past a byte order mark */
    ct_variables *variables, *remarks; /* variables[i] belongs to values[i] */

    doc_value *values;
    doc_piece *pieces;
    uint32_t value_count, piece_count;

    const char *fault; /* static text */
    size_t fault_line;

    size_t value_capacity, piece_capacity, work;
    size_t line, line_offset;
    ct_text pending;
} document;

/* `variables` must be empty. */
void doc_init(document *doc, const ct_text *content, ct_variables *variables,
              ct_variables *remarks);
void doc_drop(document *doc);
#define SCOPED_DOCUMENT __attribute__((cleanup(doc_drop))) document

void doc_fail(document *doc, size_t offset, const char *fault);
/* Counts toward DOC_WORK_LIMIT. False once the document has failed. */
bool doc_spend(document *doc, size_t work);
/* Counted from 1. The cost is the distance from the offset last asked for. */
size_t doc_line(document *doc, size_t offset);

/* These three add to the value being built. */
void doc_copy(document *doc, size_t from, size_t to, doc_spelling spelling);
void doc_escape(document *doc, size_t from, size_t to, const char *bytes, size_t size,
                doc_spelling spelling);
void doc_refer(document *doc, uint32_t value);
/* These two end it. */
void doc_finish(document *doc, const char *name);
void doc_discard(document *doc);

/* Makes one entry of all distinct values that `build` gives. Dialect 0 is the likeliest. */
typedef void doc_build(document *doc, const void *context, size_t dialect);
void doc_finish_readings(document *doc, const char *name, size_t dialects, doc_build *build,
                         const void *context);

/* `what` is "a comment", to which the line is added. */
void doc_remark(document *doc, const char *what, size_t from, size_t to);
/* A remark for text that is no entry, but that the application may well use. */
void doc_unread(document *doc, size_t from, size_t to);
/* A remark for a reading of the entry `name` in which nothing can be replaced. */
void doc_odd_reading(document *doc, const char *name, const char *bytes, size_t size);

#endif
