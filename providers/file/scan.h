/* What the parsers share. Offsets are into the document's text, which ends in a NUL and, for
 * every format but a whole-file secret, holds no other. */
#ifndef PROVIDERS_FILE_SCAN_H
#define PROVIDERS_FILE_SCAN_H

#include "document.h"

#define SCAN_DIGITS "0123456789"
#define SCAN_UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define SCAN_WORD SCAN_UPPER "abcdefghijklmnopqrstuvwxyz" SCAN_DIGITS "_"

/* Unlike strchr, false for NUL. */
bool scan_is(char byte, const char *set);
bool scan_has(const document *doc, size_t at, const char *prefix);
/* The first offset from `at` whose byte is not in the set; and the first whose byte is. */
size_t scan_over(const document *doc, size_t at, const char *set);
size_t scan_until(const document *doc, size_t at, const char *set);
size_t scan_line_end(const document *doc, size_t at);
/* Past the blanks at `at`; and `to`, moved back over blanks but not before `from`. A no-break
 * space, which comes with text pasted from a page, is a blank. */
size_t scan_blanks(const document *doc, size_t at);
size_t scan_trim(const document *doc, size_t from, size_t to);
/* Past blanks and line ends. */
size_t scan_space(const document *doc, size_t at);
/* The first of the `markers` that follows a blank, or `to`. */
size_t scan_inline_comment(const document *doc, size_t from, size_t to, const char *markers);
/* Makes a remark of the rest of the line, and returns where the line ends. */
size_t scan_comment(document *doc, size_t at);
/* Adds the JSON or TOML escape at `at` to the pending value, and returns the offset after it. */
size_t scan_escape(document *doc, size_t at);

/* Appends a part to a dotted name. Cutting the name back to its old size undoes it. */
void name_push(ct_text *name, const char *part, size_t size);
void name_push_index(ct_text *name, size_t index);
void name_push_pending(document *doc, ct_text *name); /* and discards the pending value */
void name_cut(ct_text *name, size_t size);

#endif
