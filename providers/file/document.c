#include "document.h"

#include <string.h>

enum { VARIABLE_OVERHEAD = 128 };

void doc_init(document *doc, const ct_text *content, ct_variables *variables, ct_variables *remarks)
{
    *doc = (document){.text = ct_text_string(content),
                      .size = content->size,
                      .variables = variables,
                      .remarks = remarks,
                      .line = 1};
    if (strncmp(doc->text, "\xEF\xBB\xBF", 3) == 0)
        doc->start = 3;
}

void doc_drop(document *doc)
{
    ct_free(doc->values);
    ct_free(doc->pieces);
    ct_text_drop(&doc->pending);
    *doc = (document){0};
}

static bool ends_line(const document *doc, size_t at)
{
    return doc->text[at] == '\n' || (doc->text[at] == '\r' && doc->text[at + 1] != '\n');
}

size_t doc_line(document *doc, size_t offset)
{
    while (doc->line_offset < offset && doc->line_offset < doc->size)
        doc->line += ends_line(doc, doc->line_offset++);
    while (doc->line_offset > offset)
        doc->line -= ends_line(doc, --doc->line_offset);
    return doc->line;
}

void doc_fail(document *doc, size_t offset, const char *fault)
{
    if (doc->fault)
        return;
    doc->fault = fault;
    doc->fault_line = offset <= doc->size ? doc_line(doc, offset) : 0;
}

bool doc_spend(document *doc, size_t work)
{
    doc->work += work;
    if (doc->work > DOC_WORK_LIMIT)
        doc_fail(doc, SIZE_MAX, "its names and values come to more than 64 MiB");
    return !doc->fault;
}

static uint32_t first_pending_piece(const document *doc)
{
    return doc->value_count ? doc->values[doc->value_count - 1].end_piece : 0;
}

static void add_piece(document *doc, doc_piece piece, const char *bytes)
{
    if (piece.size == 0 || !doc_spend(doc, sizeof piece + piece.size))
        return;
    if (doc->piece_count == doc->piece_capacity) {
        doc->piece_capacity = doc->piece_capacity * 2 + 64;
        doc->pieces = ct_resize(doc->pieces, doc->piece_capacity, sizeof piece);
    }
    piece.at = (uint32_t)doc->pending.size;
    doc->pieces[doc->piece_count++] = piece;
    ct_text_add(&doc->pending, bytes, piece.size);
}

void doc_copy(document *doc, size_t from, size_t to, doc_spelling spelling)
{
    uint32_t size = (uint32_t)(to - from);
    if (doc->piece_count > first_pending_piece(doc)) {
        doc_piece *last = &doc->pieces[doc->piece_count - 1];
        if (!last->escape && last->origin == DOC_NONE && last->spelling == spelling &&
            last->source + last->source_size == from && doc_spend(doc, size)) {
            last->size += size;
            last->source_size += size;
            ct_text_add(&doc->pending, doc->text + from, size);
            return;
        }
    }
    doc_piece piece = {.size = size,
                       .source = (uint32_t)from,
                       .source_size = size,
                       .origin = DOC_NONE,
                       .spelling = (uint8_t)spelling};
    add_piece(doc, piece, doc->text + from);
}

void doc_escape(document *doc, size_t from, size_t to, const char *bytes, size_t size,
                doc_spelling spelling)
{
    doc_piece piece = {.size = (uint32_t)size,
                       .source = (uint32_t)from,
                       .source_size = (uint32_t)(to - from),
                       .origin = DOC_NONE,
                       .spelling = (uint8_t)spelling,
                       .escape = true};
    add_piece(doc, piece, bytes);
}

void doc_refer(document *doc, uint32_t value)
{
    const doc_value *source = &doc->values[value];
    const char *bytes = ct_secret_expose(source->variable->value);
    source->variable->flags |= CT_VARIABLE_REFERENCED;
    for (uint32_t i = source->first_piece; i < source->end_piece && !doc->fault; i++) {
        doc_piece piece = doc->pieces[i];
        piece.origin = i;
        if (++piece.depth > DOC_DEPTH_LIMIT)
            doc_fail(doc, piece.source, "this value is passed on by more than 64 references");
        add_piece(doc, piece, bytes + piece.at);
    }
}

void doc_discard(document *doc)
{
    doc->piece_count = first_pending_piece(doc);
    doc->pending.size = 0;
    if (doc->pending.data)
        doc->pending.data[0] = '\0';
}

void doc_finish(document *doc, const char *name)
{
    if (!doc_spend(doc, VARIABLE_OVERHEAD + strlen(name)))
        return;
    if (doc->value_count == doc->value_capacity) {
        doc->value_capacity = doc->value_capacity * 2 + 16;
        doc->values = ct_resize(doc->values, doc->value_capacity, sizeof *doc->values);
    }
    uint32_t index = doc->value_count;
    doc_value value = {.first_piece = first_pending_piece(doc),
                       .end_piece = doc->piece_count,
                       .first_of_entry = index,
                       .end_of_entry = index + 1};
    value.variable =
        ct_variables_add(doc->variables, name, ct_text_string(&doc->pending), doc->pending.size);
    for (size_t i = 0; i < DOC_READINGS; i++)
        value.readings[i] = index;
    doc->values[doc->value_count++] = value;
    doc_discard(doc);
}

static bool pending_is(const document *doc, const ct_secret *value)
{
    return doc->pending.size == ct_secret_size(value) &&
           memcmp(ct_text_string(&doc->pending), ct_secret_expose(value), doc->pending.size) == 0;
}

/* Keeps the pending value unless the entry that starts at `first` has it, and gives its index. */
static uint32_t finish_reading(document *doc, const char *name, uint32_t first)
{
    for (uint32_t i = first; i < doc->value_count; i++)
        if (pending_is(doc, doc->values[i].variable->value))
            return i;
    doc_finish(doc, name);
    return doc->value_count - 1;
}

void doc_finish_readings(document *doc, const char *name, size_t dialects, doc_build *build,
                         const void *context)
{
    uint32_t first = doc->value_count, readings[DOC_READINGS];
    build(doc, context, 0);
    CT_SCOPED_SECRET likeliest = ct_secret_new(ct_text_string(&doc->pending), doc->pending.size);
    doc_discard(doc);
    for (size_t i = 0; i < DOC_READINGS; i++) {
        readings[i] = DOC_NONE;
        if (i == 0 || i >= dialects)
            continue;
        build(doc, context, i);
        if (doc->pending.size > 0 && !pending_is(doc, likeliest))
            readings[i] = finish_reading(doc, name, first);
        doc_discard(doc);
    }
    build(doc, context, 0);
    doc_finish(doc, name);
    if (doc->fault)
        return;
    uint32_t last = doc->value_count - 1;
    for (uint32_t i = first; i <= last; i++) {
        doc->values[i].first_of_entry = first;
        doc->values[i].end_of_entry = last + 1;
        if (i < last)
            doc->values[i].variable->flags |= CT_VARIABLE_OTHER_READING;
    }
    for (size_t i = 0; i < DOC_READINGS; i++)
        if (readings[i] != DOC_NONE)
            doc->values[last].readings[i] = readings[i];
}

static void add_remark(document *doc, const char *what, size_t from, size_t to, unsigned flags)
{
    if (from >= to || !doc_spend(doc, VARIABLE_OVERHEAD + to - from) || !doc->remarks)
        return;
    CT_SCOPED char *name = ct_format("%s on line %zu", what, doc_line(doc, from));
    ct_variables_add(doc->remarks, name, doc->text + from, to - from)->flags = flags;
}

void doc_remark(document *doc, const char *what, size_t from, size_t to)
{
    add_remark(doc, what, from, to, 0);
}

void doc_unread(document *doc, size_t from, size_t to)
{
    add_remark(doc, "the text", from, to, CT_VARIABLE_UNNAMED);
}

void doc_odd_reading(document *doc, const char *name, const char *bytes, size_t size)
{
    if (doc_spend(doc, VARIABLE_OVERHEAD + size) && doc->remarks)
        ct_variables_add(doc->remarks, name, bytes, size)->flags = CT_VARIABLE_OTHER_READING;
}
