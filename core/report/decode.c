/* Undoes what a system or a terminal adds to text: UTF-16, byte order marks, CRLF and colour. */
#include "core/report/reader.h"

#include <errno.h>
#include <iconv.h>

#define BOM "\xef\xbb\xbf"
#define NBSP "\xc2\xa0"

void ct_decode_encoding(ct_report_reader *reader)
{
    ct_span bytes = span_of_text(reader->text);
    reader->utf16 = span_starts(bytes, "\xff\xfe") || span_starts(bytes, "\xfe\xff");
    if (!reader->utf16)
        return;
    /* On the way to UTF-8, glibc would keep a copy of the text in a buffer that nobody wipes. */
    iconv_t decoder = iconv_open("WCHAR_T", "UTF-16");
    if ((intptr_t)decoder == -1) {
        reader->failed = true;
        ct_fail(reader->error, CT_INVALID, "this system's C library cannot read UTF-16");
        ct_hint(reader->error, "save the report as UTF-8");
        return;
    }
    CT_SCOPED wchar_t *wide = ct_alloc(bytes.size / 2, sizeof *wide);
    char *from = reader->text->data, *to = (char *)wide;
    size_t left = bytes.size, room = bytes.size / 2 * sizeof *wide;
    if (iconv(decoder, &from, &left, &to, &room) == (size_t)-1 && (left > 1 || *from != '\n'))
        ct_reader_incomplete(reader, errno == EINVAL ? "it ends in the middle of a character"
                                                     : "a part of it is not valid UTF-16");
    iconv_close(decoder);
    ct_text_drop(reader->text);
    ct_text_puts(reader->text, "");
    for (const wchar_t *code = wide; (const char *)code < to; code++)
        if (*code != 0xfeff)
            ct_text_add_code_point(reader->text, (uint32_t)*code);
}

/* Returns the length of the colour code, cursor movement or window title that `text` starts
 * with. */
static size_t control_sequence(ct_span text)
{
    ct_span rest = text;
    if (span_take(&rest, "\033[")) {
        size_t parameters = span_count(rest, "0123456789;:?");
        char last = span_at(rest, parameters);
        return last >= '@' && last <= '~' ? parameters + 3 : 0;
    }
    if (span_take(&rest, "\033]")) {
        rest = span_after(rest, span_count_until(rest, "\a\033\n"));
        return span_take(&rest, "\a") || span_take(&rest, "\033\\") ? text.size - rest.size : 0;
    }
    return span_starts(text, "\033(B") ? 3 : 0;
}

static size_t count_lines(ct_span text)
{
    size_t count = 0;
    for (ct_span line; count <= CT_REPORT_ITEM_LIMIT && span_next_line(&text, &line);)
        count++;
    return count;
}

static size_t strip_controls(ct_report_reader *reader)
{
    char *kept = reader->text->data;
    ct_span rest = span_of_text(reader->text);
    bool only_cr = !span_find_byte(rest, '\n'), line_start = true;
    while (rest.size) {
        char byte = rest.data[0];
        size_t skipped = byte == '\033' ? control_sequence(rest) : 0;
        if (line_start && span_starts(rest, BOM))
            skipped = strlen(BOM);
        /* A terminal in between makes CRLF into CRCRLF. */
        if (byte == '\r' && !only_cr &&
            (rest.size == 1 || rest.data[1] == '\n' || span_starts(rest, "\r\r\n"))) {
            skipped = 1;
            reader->crlf = true;
        }
        if (!skipped) {
            *kept = (char)(byte == '\r' && only_cr ? '\n' : byte);
            line_start = *kept++ == '\n';
        }
        rest = span_after(rest, skipped ? skipped : 1);
    }
    *kept = '\0';
    return (size_t)(kept - reader->text->data);
}

/* Whether the line has a no-break space outside any value, as when copied from a page or a chat. */
static bool is_spaced_by_a_page(ct_span line)
{
    if (span_starts(line, "Environment="))
        return !span_find_byte(line, ' ');
    return span_starts(span_after(line, span_count_until(line, " =\"'\xc2")), NBSP);
}

static size_t restore_spaces(ct_report_reader *reader)
{
    char *kept = reader->text->data;
    ct_span rest = span_of_text(reader->text);
    for (ct_span line; span_next_line(&rest, &line);) {
        bool restore = is_spaced_by_a_page(line);
        for (line = span_between(line.data, rest.data); line.size;) {
            if (restore && span_take(&line, NBSP)) {
                *kept++ = ' ';
                continue;
            }
            *kept++ = line.data[0];
            line = span_after(line, 1);
        }
    }
    *kept = '\0';
    return (size_t)(kept - reader->text->data);
}

void ct_decode_terminal(ct_report_reader *reader)
{
    ct_span text = span_of_text(reader->text);
    if (span_find_byte(text, '\r') || span_find_byte(text, '\033') || span_find_byte(text, BOM[0]))
        reader->text->size = strip_controls(reader);
    if (count_lines(span_of_text(reader->text)) > CT_REPORT_ITEM_LIMIT)
        ct_reader_refuse(reader, "more", CT_REPORT_ITEM_LIMIT, "lines");
    else if (span_find(span_of_text(reader->text), NBSP))
        reader->text->size = restore_spaces(reader);
}
