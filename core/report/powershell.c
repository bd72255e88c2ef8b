/* PowerShell's table and list of Env:. Both are laid out for a console, so a long value is cut
 * with dots or wrapped, and a wrap looks like a line end in the value. */
#include "core/report/reader.h"

enum { NARROWEST_CONSOLE = 79 };

static size_t width(ct_span line)
{
    size_t count = 0;
    for (size_t i = 0; i < line.size; i++)
        count += (line.data[i] & 0xc0) != 0x80;
    return count;
}

/* Returns the byte offset of a column in a line of UTF-8. */
static size_t column_offset(ct_span line, size_t column)
{
    for (size_t i = 0; i < line.size && i < column; i++)
        column += (line.data[i] & 0xc0) == 0x80;
    return column;
}

static size_t widest(ct_span text)
{
    size_t most = 0;
    for (ct_span line; span_next_line(&text, &line);)
        most = width(line) > most ? width(line) : most;
    return most;
}

typedef struct {
    ct_span rest;
    size_t console; /* the width at which lines wrap, or 0 */
    bool padded;    /* rows are filled out with spaces */
} layout;

static bool take_ellipsis(ct_span *value)
{
    if (!span_ends(*value, "...") && !span_ends(*value, "\xe2\x80\xa6"))
        return false;
    value->size -= 3;
    return true;
}

/* Reads the value that starts at `column` of `line`, and goes on in lines indented as far. */
static void read_value(ct_report_reader *reader, layout *page, ct_span name, ct_span line,
                       size_t column)
{
    CT_SCOPED_TEXT value = {0};
    const char *start = line.data;
    bool several = false;
    for (ct_span next, ahead = page->rest;; line = next, page->rest = ahead, several = true) {
        line = page->padded ? span_trim_end(line) : line;
        text_add_span(&value, span_after(line, column));
        if (!span_next_line(&ahead, &next) || span_count(next, " ") < column ||
            (page->padded && !span_trim_start(next).size))
            break;
        if (width(line) != page->console)
            ct_text_putc(&value, '\n');
    }
    ct_span shown = span_of_text(&value), all = span_of_text(reader->text);
    bool open_end = !page->rest.size && !span_ends(all, "\n") && !span_ends(all, " ");
    if (page->padded && take_ellipsis(&shown)) {
        ct_reader_hide(reader, CT_HIDDEN_CUT, name, shown);
    } else {
        ct_variable *variable = ct_reader_add(reader, name, shown);
        if (several || open_end)
            ct_reader_doubt(reader, variable, shown, open_end);
    }
    ct_reader_erase(reader, span_between(start, page->rest.data));
}

/* Returns where the value starts in a line such as "Name : PATH", or 0. */
static size_t list_column(ct_span line, const char *label)
{
    ct_span rest = span_trim_start(line);
    if (!span_take(&rest, label) || !span_starts(rest, " "))
        return 0;
    rest = span_trim_start(rest);
    return span_take(&rest, ":") ? line.size - rest.size + 1 : 0;
}

static void read_list(ct_report_reader *reader, layout *page)
{
    ct_span name = span_of(""), name_line = name;
    for (ct_span line; !reader->failed && span_next_line(&page->rest, &line);) {
        size_t column = list_column(line, "Name") + list_column(line, "Key");
        if (column) {
            name = span_trim(span_after(line, column));
            name_line = line;
        } else if (name.size && (column = list_column(line, "Value"))) {
            read_value(reader, page, name, line, column);
            ct_reader_erase(reader, name_line);
            name = span_of("");
        }
    }
    if (name.size)
        ct_reader_incomplete(reader, "its last name has no value");
}

/* Returns where the value column starts, if the lines are a table's heading. */
static size_t table_column(ct_span heading, ct_span rule)
{
    ct_span rest = span_trim_start(heading);
    if (!(span_take(&rest, "Name ") || span_take(&rest, "Key ")) ||
        !span_starts(span_trim_start(rule), "---"))
        return 0;
    rest = span_trim(rest);
    return span_is(rest, "Value") ? (size_t)(rest.data - heading.data) : 0;
}

static void read_table(ct_report_reader *reader, layout *page, size_t column)
{
    page->padded = true;
    for (ct_span line; !reader->failed && span_next_line(&page->rest, &line);) {
        size_t another = table_column(line, page->rest);
        if (another) { /* a second table has columns of its own */
            column = another;
            span_next_line(&page->rest, &line);
            continue;
        }
        size_t start = column_offset(line, column);
        ct_span name = span_trim((ct_span){line.data, line.size < start ? line.size : start});
        bool aligned = line.size < start ? ct_is_upper_name(name) : line.data[start - 1] == ' ';
        if (!ct_is_name(name) || !aligned)
            continue;
        /* The end of a name is what says that its value is a secret. */
        ct_span shown = name;
        if (take_ellipsis(&shown))
            ct_reader_incomplete(reader, "its table cuts a name short; use Format-List");
        read_value(reader, page, name, line, start);
    }
}

static bool next_filled_line(ct_span *rest, ct_span *line)
{
    while (span_next_line(rest, line)) {
        if (span_trim_start(*line).size)
            return true;
    }
    return false;
}

void ct_read_powershell(ct_report_reader *reader)
{
    ct_span all = span_of_text(reader->text), rest = all, before = span_of("");
    if (!ct_reader_wants(reader, "powershell") || !span_find(all, "Value"))
        return;
    for (ct_span line; next_filled_line(&rest, &line); before = line) {
        size_t column = table_column(before, line);
        if (!column && !((list_column(before, "Name") || list_column(before, "Key")) &&
                         list_column(line, "Value")))
            continue;
        layout page = {column ? rest : span_between(before.data, span_end(all)), 0, false};
        size_t most = widest(page.rest);
        page.console = most >= NARROWEST_CONSOLE ? most : 0;
        ct_reader_found(reader, "powershell", true);
        reader->ends_lines = true;
        if (column)
            read_table(reader, &page, column);
        else
            read_list(reader, &page);
        return;
    }
}
