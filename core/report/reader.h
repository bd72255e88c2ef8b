/* What the readers of the formats share.
 *
 * A report is often several things at once, such as a log with a dump in it. So the text passes
 * through the readers in turn, each erases what it understood, and whatever is left at the end is
 * searched for secrets. */
#ifndef CORE_REPORT_READER_H
#define CORE_REPORT_READER_H

#include "core/report/hidden.h"

typedef struct {
    ct_report *report;
    ct_error *error;
    bool failed;        /* `error` is set, and nothing more is added */
    const char *forced; /* by --format, or NULL */
    bool certain;       /* the text is a report even if it holds no secret */
    bool may_be_empty;  /* a scanner's or credturn's result */

    ct_text *text;
    bool crlf, utf16, logged; /* how it was written; `logged` is with a prefix on each line */
    bool padded;              /* most lines end in spaces, as when copied from a terminal */
    bool ends_lines;          /* by a program that ends every line, so an open end is a cut */
    ct_text wrapped;          /* text found inside it, such as a runner's "stdout" */
    ct_text wrapped_errors;   /* its "stderr", which must not run into a dump beside it */
    ct_text passed_over;      /* text in which no reader found anything */

    ct_variables *environment; /* being filled, or NULL until the next variable */
    ct_map names;
    size_t items, bytes;
    size_t label_number; /* the last one that told two equal labels apart */

    /* Where a document stops short: the string that was cut, and the innermost open container. */
    const json_t *cut_string, *cut_container;
    ct_list findings;        /* of scanners, until they are paired */
    bool findings_announced; /* a scanner's summary says that it found some */
    /* Kubernetes Secrets, by name: those that the report shows, and those that envFrom draws on. */
    ct_map secret_objects;
    ct_list secret_references;
} ct_report_reader;

/* reader.c */
bool ct_reader_wants(const ct_report_reader *reader, const char *format);
/* The first format to be certain names the report. */
void ct_reader_found(ct_report_reader *reader, const char *format, bool certain);
void ct_reader_refuse(ct_report_reader *reader, const char *what, size_t limit, const char *unit);
size_t ct_reader_wrapped_size(const ct_report_reader *reader);
/* Counts towards CT_REPORT_ITEM_LIMIT. False once the reader has failed. */
bool ct_reader_count(ct_report_reader *reader);
void ct_reader_incomplete(ct_report_reader *reader, const char *why);
void ct_reader_erase(ct_report_reader *reader, ct_span part);
/* Starts another environment if `line` heads a section of settings, of which `rest` is the first.
 */
void ct_reader_section(ct_report_reader *reader, ct_span line, ct_span rest);
void ct_reader_name(ct_report_reader *reader, ct_span name);
/* NULL when the value proves to be hidden, or the reader has failed. */
ct_variable *ct_reader_add(ct_report_reader *reader, ct_span name, ct_span value);
/* NULL when the reader has failed. */
ct_hidden_value *ct_reader_hide(ct_report_reader *reader, ct_hiding how, ct_span name,
                                ct_span shown);
/* Notes that `variable`, which may be NULL, was read from `text` in one of several ways.
 * `open_end` says that the report ends in it, with no line end. */
void ct_reader_doubt(ct_report_reader *reader, ct_variable *variable, ct_span text, bool open_end);
/* A secret with a label for a name. `alias` may be empty. */
void ct_reader_add_unnamed(ct_report_reader *reader, const char *label, ct_span value, bool cut,
                           ct_span alias);
void ct_reader_alias(ct_hidden_value *hidden, ct_span alias);

/* syntax.c */
bool ct_is_name(ct_span name);
bool ct_is_upper_name(ct_span name);
/* An upper-case name that could not be a word of a heading. */
bool ct_is_typical_name(ct_span name);
bool ct_span_is_secret_name(ct_span name);
typedef struct {
    ct_span keyword; /* export or declare with its options, or empty */
    ct_span name, value;
    size_t indent;
    bool has_value; /* else `export NAME` */
    bool spaced;    /* NAME = value */
} ct_assignment;
bool ct_assignment_parse(ct_span line, ct_assignment *assignment);
void ct_text_add_code_point(ct_text *text, uint32_t code_point);
typedef enum {
    CT_ESCAPES_BYTES,      /* C and the shell's $'': \xe9 is a byte */
    CT_ESCAPES_CHARACTERS, /* JSON, Python and JavaScript: \xe9 is a character */
} ct_escapes;
/* Takes one escape, whose backslash is already taken, off `rest`. False if the text ends in it. */
bool ct_escape_decode(ct_span *rest, ct_escapes kind, ct_text *text);

/* decode.c and prefixes.c rewrite the text. */
void ct_decode_encoding(ct_report_reader *reader);
void ct_decode_terminal(ct_report_reader *reader);
void ct_strip_usual_prefixes(ct_report_reader *reader);
void ct_strip_other_prefix(ct_report_reader *reader);

/* The readers, in the order in which they run. */
bool ct_read_nul(ct_report_reader *reader);
void ct_read_yaml(ct_report_reader *reader);
void ct_read_powershell(ct_report_reader *reader);
void ct_read_assignments(ct_report_reader *reader);
void ct_read_documents(ct_report_reader *reader);
void ct_read_lists(ct_report_reader *reader);
void ct_read_leftovers(ct_report_reader *reader);

/* The dialects of ct_read_assignments. */
void ct_read_env(ct_report_reader *reader);
void ct_read_dotenv(ct_report_reader *reader);
void ct_read_shell(ct_report_reader *reader);
void ct_read_systemctl(ct_report_reader *reader);
/* one_line.c */
bool ct_has_several_entries(ct_span line);
bool ct_has_quoted_entry(ct_span line);
bool ct_is_process_line(ct_span line);
void ct_read_process_line(ct_report_reader *reader, ct_span line);
/* Reads an entry as `env` prints it, and takes any further lines of its value off `rest`. */
void ct_read_env_entry(ct_report_reader *reader, const ct_assignment *entry, ct_span *rest);
/* Adds an unquoted value, which was read from `text`, and looks for signs that the report ends in
 * the middle of it. */
void ct_add_unquoted(ct_report_reader *reader, ct_span name, ct_span value, ct_span text);

/* literal.c: JSON, and the literals of Python and JavaScript. Every scalar is a string or null. */
typedef struct {
    json_t *value;       /* as much as could be read; the caller frees it */
    const char *dialect; /* json, python or node */
    bool broken;
} ct_literal;
/* `rest` starts with a bracket, and is moved to where the literal ends or breaks. */
ct_literal ct_literal_parse(ct_report_reader *reader, ct_span *rest);
/* Takes over `value`. A repeated key keeps both values, and both read as that key. */
void ct_literal_set(json_t *object, ct_span key, json_t *value);

/* Each returns whether the value is, or has in it, something of its kind. */
bool ct_read_document(ct_report_reader *reader, json_t *document, const char *dialect);
bool ct_read_environment(ct_report_reader *reader, json_t *value, const char *format);
bool ct_read_kubernetes_data(ct_report_reader *reader, json_t *object);
bool ct_read_finding(ct_report_reader *reader, json_t *object);
bool ct_read_own_output(ct_report_reader *reader, json_t *object);
void ct_note_secret_sources(ct_report_reader *reader, const json_t *sources);
/* Searches what ct_read_document left of a document for secrets. */
void ct_read_other_fields(ct_report_reader *reader, json_t *document, const char *dialect);
/* Once all documents are read. */
void ct_finish_findings(ct_report_reader *reader);
void ct_finish_kubernetes(ct_report_reader *reader);

/* truncation.c: looks for a runner's note that it left out a part of the text. */
void ct_read_omissions(ct_report_reader *reader);
/* The same for one line that is no part of any value; `rest` is what follows it. */
bool ct_says_truncated(ct_span line, ct_span rest);

/* Adds each word of `text` that has the shape of a secret, labelled with `place`; or else the whole
 * text, if it sets one over several words. Returns whether there was any. */
bool ct_read_loose_secrets(ct_report_reader *reader, ct_span text, const char *place,
                           size_t number);
/* unread.c: keeps what follows each secret's name in `rest`. */
void ct_read_unread(ct_report_reader *reader, ct_span rest);

#endif
