/* The body of every file format's fuzzer. */
#ifndef TESTS_FUZZ_FILE_FORMAT_H
#define TESTS_FUZZ_FILE_FORMAT_H

#include "providers/file/rewrite.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The pieces must add up to the value, and each plain one must be its source. */
static void check_pieces(const document *doc, const doc_value *value)
{
    const char *bytes = ct_secret_expose(value->variable->value);
    size_t at = 0;
    for (uint32_t i = value->first_piece; i < value->end_piece; i++) {
        const doc_piece *piece = &doc->pieces[i];
        if (piece->at != at || piece->source + piece->source_size > doc->size ||
            (!piece->escape && memcmp(bytes + at, doc->text + piece->source, piece->size) != 0))
            abort();
        at += piece->size;
    }
    if (at != ct_secret_size(value->variable->value))
        abort();
}

/* An edit may be refused, but one that puts the same bytes back must give the same file. */
static void check_edit(const file_kind *kind, const document *doc, const ct_variable *variable)
{
    size_t size = ct_secret_size(variable->value), offset = size / 3;
    CT_SCOPED_SECRET fresh = ct_secret_new("New1", 4);
    CT_SCOPED_SECRET old = ct_secret_new(ct_secret_expose(variable->value) + offset, size - offset);
    ct_edit edit = {variable, offset, size - offset, .replacement = fresh};
    file_assess(doc, &edit, 1);
    CT_SCOPED_SECRET spelling = edit.spelling;
    if (edit.refusal)
        return;
    ct_error error;
    CT_SCOPED_TEXT content = {0};
    if (file_rewrite(kind, doc, &edit, 1, &content, &error) == CT_OK &&
        content.size != doc->size - ct_secret_size(spelling) + 4)
        abort();
    ct_text_drop(&content);
    edit.replacement = old;
    edit.verbatim = spelling;
    if (file_rewrite(kind, doc, &edit, 1, &content, &error) != CT_OK || content.size != doc->size ||
        memcmp(content.data, doc->text, doc->size) != 0)
        abort();
}

static int fuzz_format(const char *format, const uint8_t *data, size_t size)
{
    CT_SCOPED_TEXT content = {0};
    ct_text_add(&content, data, size);
    CT_SCOPED_VARIABLES variables = ct_variables_new();
    CT_SCOPED_VARIABLES remarks = ct_variables_new();
    SCOPED_DOCUMENT doc;
    doc_init(&doc, &content, variables, remarks);
    file_kind kind = {"secret", format};
    ct_error error;
    if (file_parse(&kind, &doc, &error) != CT_OK || doc.value_count == 0)
        return 0;
    for (uint32_t i = 0; i < doc.value_count; i++)
        check_pieces(&doc, &doc.values[i]);
    check_edit(&kind, &doc, doc.values[size % doc.value_count].variable);
    return 0;
}

#endif
