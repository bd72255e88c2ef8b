/* A report as Markdown, in which no name can make a link, a tag, a cell or a line. */
#include "compose.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

static bool needs_escape(const char *text, size_t at)
{
    /* An underscore within a word is never emphasis, and most names have one. */
    if (text[at] == '_')
        return !at || !isalnum((unsigned char)text[at - 1]) ||
               !isalnum((unsigned char)text[at + 1]);
    if (text[at] == ':')
        return text[at + 1] == '/';
    if (text[at] == '.')
        return at >= 3 && !strncasecmp(text + at - 3, "www", 3);
    return strchr("\\`*[]|~$#&!{}", text[at]) != NULL;
}

static void add_text(ct_text *output, const char *text)
{
    CT_SCOPED_TEXT printable = {0};
    ct_text_add_printable(&printable, text ? text : "", text ? strlen(text) : 0);
    for (size_t at = 0; at < printable.size; at++) {
        char byte = printable.data[at];
        if (byte == '<' || byte == '>') {
            ct_text_puts(output, byte == '<' ? "&lt;" : "&gt;");
            continue;
        }
        if (needs_escape(printable.data, at))
            ct_text_putc(output, '\\');
        ct_text_putc(output, byte);
    }
}

static void add_between(ct_text *output, const char *before, const char *text, const char *after)
{
    ct_text_puts(output, before);
    add_text(output, text);
    ct_text_puts(output, after);
}

static void add_row(ct_text *output, const json_t *row, void *context)
{
    (void)context;
    size_t at;
    const json_t *cell;
    json_array_foreach (row, at, cell)
        add_between(output, "| ", json_string_value(cell), " ");
    ct_text_puts(output, "|\n");
}

static void add_table(ct_evidence_output *to, const ct_evidence_table *table)
{
    ct_text *output = &to->text;
    add_between(output, "\n## ", table->heading, "\n\n");
    if (!table->count) {
        add_between(output, "", table->when_empty, "\n");
        return;
    }
    for (const char *const *column = table->columns; *column; column++)
        add_between(output, "| ", *column, " ");
    ct_text_puts(output, "|\n");
    for (const char *const *column = table->columns; *column; column++)
        ct_text_puts(output, "|---");
    ct_text_puts(output, "|\n");
    ct_table_write(table, add_row, NULL, to);
}

void ct_evidence_markdown(const ct_evidence *report, ct_evidence_output *to)
{
    ct_text *output = &to->text;
    add_between(output, "# ", report->title, "\n\n");
    add_between(output, "", report->subtitle, "\n\n");
    add_between(output, "**", report->finding, "**\n\n");
    const char *label;
    const json_t *text;
    json_object_foreach (report->facts, label, text) {
        add_between(output, "- **", label, ":** ");
        add_between(output, "", json_string_value(text), "\n");
    }
    CT_EACH (ct_evidence_table, table, &report->tables)
        add_table(to, table);
}
