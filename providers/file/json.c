/* JSON, with the comments and trailing commas that settings files have. */
#include "formats.h"
#include "scan.h"

#include <credturn/document.h>

static void add_string(document *doc, size_t at, size_t to)
{
    while (at < to && !doc->fault) {
        size_t end = scan_until(doc, at, "\"\\");
        doc_copy(doc, at, end, SPELL_BACKSLASH);
        at = end < to ? scan_escape(doc, end) : end;
    }
}

static const char *add_part(void *context, const ct_document_part *part)
{
    document *doc = context;
    if (part->kind == CT_PART_COMMENT)
        doc_remark(doc, "a comment", part->from, part->to);
    else if (part->kind == CT_PART_STRING)
        add_string(doc, part->from, part->to);
    else if (part->kind == CT_PART_WORD)
        doc_copy(doc, part->from, part->to, FIXED_NOT_TEXT);
    if (part->kind == CT_PART_STRING || part->kind == CT_PART_WORD)
        doc_finish(doc, part->name->size ? part->name->data : "value");
    return doc->fault;
}

void file_parse_json(document *doc)
{
    size_t at = doc->start;
    const char *fault = ct_document_walk(doc->text, &at, add_part, doc);
    if (fault)
        doc_fail(doc, at, fault);
}
