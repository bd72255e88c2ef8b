/* A report's rows for other programs: CSV and JSON. */
#include "evidence.h"

#include <string.h>

static bool starts_formula(const char *text)
{
    char first = text[strspn(text, " \"")];
    return first && strchr("=+-@", first);
}

/* A spreadsheet runs a cell that starts like a formula, even a quoted one, unless an apostrophe
 * comes first. Where semicolons separate columns, each one starts a cell. */
static void add_string(ct_text *output, const char *text)
{
    CT_SCOPED_TEXT printable = {0};
    ct_text_add_printable(&printable, text, strlen(text));
    const char *bytes = ct_text_string(&printable);
    ct_text_putc(output, '"');
    for (size_t at = 0; bytes[at]; at++) {
        if ((at == 0 || bytes[at - 1] == ';') && starts_formula(bytes + at))
            ct_text_putc(output, '\'');
        if (bytes[at] == '"')
            ct_text_putc(output, '"');
        ct_text_putc(output, bytes[at]);
    }
    ct_text_putc(output, '"');
}

void ct_evidence_csv(const ct_evidence *report, ct_text *output)
{
    for (const char *const *column = report->data.columns; *column; column++)
        ct_text_printf(output, "%s,", *column);
    ct_text_puts(output, "trail\r\n");
    size_t line, at;
    const json_t *row, *cell;
    json_array_foreach (report->data.rows, line, row) {
        json_array_foreach (row, at, cell) {
            if (json_is_string(cell))
                add_string(output, json_string_value(cell));
            else if (json_is_number(cell))
                ct_text_printf(output, "%.12g", json_number_value(cell));
            ct_text_putc(output, ',');
        }
        ct_text_puts(output, "verified\r\n");
    }
}

json_t *ct_evidence_json(const ct_evidence *report)
{
    json_t *credentials = json_array();
    size_t line, at;
    json_t *row, *cell;
    json_array_foreach (report->data.rows, line, row) {
        json_t *credential = json_object();
        json_array_foreach (row, at, cell)
            json_object_set(credential, report->data.columns[at], cell);
        json_array_append_new(credentials, credential);
    }
    return json_pack("{s:i, s:s, s:s, s:s, s:{s:b, s:I, s:I}, s:o}", "schema", 1, "kind",
                     report->kind, "subject", report->subtitle, "finding", report->finding, "trail",
                     "intact", true, "records", (json_int_t)report->verdict.records, "signed",
                     (json_int_t)report->verdict.checkpoint.link.seq, "credentials", credentials);
}
