#include "core/classify/classify.h"
#include "core/report/reader.h"

const char *const ct_report_formats[] = {
    "env",      "nul",    "dotenv",     "shell",      "systemctl",  "powershell", "names",
    "json",     "python", "node",       "docker",     "kubernetes", "ecs",        "lambda",
    "gitleaks", "sarif",  "trufflehog", "kingfisher", "github",     "credturn",   NULL};

/* Text inside text, as a runner's output is inside its JSON result. */
enum { WRAPPING_LIMIT = 3 };

static ct_report *allocate(const char *source)
{
    ct_report *report = ct_alloc(1, sizeof *report);
    report->source = ct_strdup(source);
    report->names = json_array();
    report->unresolved = json_array();
    report->resolved = json_array();
    report->matched = json_array();
    report->fingerprints = json_array();
    report->comments = ct_variables_new();
    report->unread = ct_variables_new();
    report->warnings = json_array();
    return report;
}

ct_report *ct_report_new(const char *source, const char *format)
{
    ct_report *report = allocate(source);
    report->format = format;
    report->digest = ct_sha256("", 0);
    ct_list_add(&report->environments, ct_variables_new());
    return report;
}

void ct_report_drop(ct_report **slot)
{
    ct_report *report = *slot;
    if (!report)
        return;
    CT_EACH (ct_variables, environment, &report->environments)
        ct_variables_drop(&environment);
    ct_list_drop(&report->environments);
    ct_hidden_drop(&report->hidden);
    ct_variables_drop(&report->comments);
    ct_text_drop(&report->text);
    ct_variables_drop(&report->unread);
    json_decref(report->names);
    json_decref(report->unresolved);
    json_decref(report->resolved);
    json_decref(report->matched);
    json_decref(report->fingerprints);
    json_decref(report->warnings);
    ct_free(report->incomplete);
    ct_free(report->source);
    ct_free(report);
    *slot = NULL;
}

/* Keeps the outermost text, before the readers erase it. */
static void keep_text(ct_report_reader *reader)
{
    if (!reader->report->text.size)
        text_add_span(&reader->report->text, span_of_text(reader->text));
}

static void read_rest(ct_report_reader *reader)
{
    if (reader->certain || json_array_size(reader->report->names))
        ct_read_leftovers(reader);
    else
        text_add_span(&reader->passed_over, span_of_text(reader->text));
}

static void read_text(ct_report_reader *reader)
{
    static void (*const steps[])(ct_report_reader *) = {ct_decode_terminal,
                                                        keep_text,
                                                        ct_read_omissions,
                                                        ct_read_yaml,
                                                        ct_strip_usual_prefixes,
                                                        ct_read_powershell,
                                                        ct_strip_other_prefix,
                                                        ct_read_assignments,
                                                        ct_read_documents,
                                                        ct_read_lists,
                                                        read_rest};
    ct_decode_encoding(reader);
    if (span_find_byte(span_of_text(reader->text), '\0'))
        keep_text(reader);
    if (ct_read_nul(reader))
        return;
    for (size_t i = 0; i < CT_COUNT(steps) && !reader->failed; i++)
        steps[i](reader);
}

static void read_all_layers(ct_report_reader *reader)
{
    read_text(reader);
    for (int layer = 1; ct_reader_wrapped_size(reader) && !reader->failed; layer++) {
        if (layer == WRAPPING_LIMIT) {
            ct_reader_refuse(reader, "output wrapped deeper", WRAPPING_LIMIT, "layers");
            break;
        }
        ct_text streams[] = {reader->wrapped, reader->wrapped_errors};
        reader->wrapped = reader->wrapped_errors = (ct_text){0};
        for (size_t i = 0; i < CT_COUNT(streams); i++) {
            ct_text_drop(reader->text);
            *reader->text = streams[i];
            reader->environment = NULL;
            if (reader->text->size && !reader->failed)
                read_text(reader);
        }
    }
    ct_finish_findings(reader);
    ct_finish_kubernetes(reader);
}

static bool holds_a_secret(const ct_report *report)
{
    CT_EACH (const ct_variables, environment, &report->environments) {
        for (size_t i = 0; i < ct_variables_count(environment); i++) {
            const ct_variable *variable = ct_variables_at(environment, i);
            ct_span value = span_of_secret(variable->value);
            if (ct_classify(variable->name, value.data, value.size).class == CT_CLASS_SECRET)
                return true;
        }
    }
    for (size_t i = 0; report->hidden && i < report->hidden->values.count; i++) {
        if (ct_hidden_is_secret(report->hidden->values.items[i]))
            return true;
    }
    return false;
}

static char *list_formats(void)
{
    ct_text list = {0};
    for (size_t i = 0; ct_report_formats[i]; i++)
        ct_text_printf(&list, "%s%s", i ? ", " : "", ct_report_formats[i]);
    return ct_text_take(&list);
}

/* Refuses a report in which no format was recognised. "Nothing is exposed" must never be the answer
 * to text that was not understood. */
static ct_status judge(const ct_report_reader *reader, ct_error *error)
{
    const ct_report *report = reader->report;
    bool any = json_array_size(report->names) > 0;
    if (reader->may_be_empty || (any && (reader->certain || holds_a_secret(report))))
        return CT_OK;
    if (reader->certain) {
        ct_fail(error, CT_INVALID, "%s holds no variables (read as %s%s%s)", report->source,
                report->format, report->incomplete ? "; " : "",
                report->incomplete ? report->incomplete : "");
    } else if (reader->forced) {
        ct_fail(error, CT_INVALID, "%s is not a report in the format %s", report->source,
                reader->forced);
        return ct_hint(error, "leave out --format to have it detected");
    } else {
        CT_SCOPED char *formats = list_formats();
        ct_fail(error, CT_INVALID, "%s is not an exposure report; formats tried: %s",
                report->source, formats);
        if (span_find_byte(span_of_text(&report->text), '\0'))
            return ct_hint(error, "it holds NUL bytes; if it is UTF-16 text, save it as UTF-8");
    }
    return ct_hint(error, "give the environment of the process that leaked, as `env` "
                          "prints it, or a scanner's JSON output; any other text counts only if it "
                          "shows a secret that a store holds");
}

static ct_status check_format(const char *format, ct_error *error)
{
    for (size_t i = 0; ct_report_formats[i]; i++) {
        if (!format || strcmp(format, ct_report_formats[i]) == 0)
            return CT_OK;
    }
    CT_SCOPED char *formats = list_formats();
    ct_fail(error, CT_INVALID, "there is no report format \"%s\"", format);
    return ct_hint(error, "the formats are %s", formats);
}

/* Makes a report of `content`. With `any_text`, what is in no known format is given back too, with
 * its refusal. */
static ct_status parse(const char *source, ct_text *content, const char *format, bool any_text,
                       ct_report **report, ct_error *error)
{
    if (check_format(format, error) != CT_OK)
        return error->status;
    if (!span_trim_start(span_of_text(content)).size) {
        ct_fail(error, CT_INVALID, "%s is empty", source);
        return ct_hint(error, "check that the command which wrote the report did run");
    }
    CT_SCOPED_REPORT result = allocate(source);
    result->digest = ct_sha256(content->data, content->size);
    ct_report_reader reader = {.report = result, .error = error, .forced = format, .text = content};
    read_all_layers(&reader);
    bool known = reader.failed || judge(&reader, &result->refusal) == CT_OK;
    if (reader.passed_over.size && (known || any_text)) {
        reader.text = &reader.passed_over;
        ct_read_leftovers(&reader);
    }
    ct_text_drop(&reader.passed_over);
    ct_text_drop(&reader.wrapped);
    ct_text_drop(&reader.wrapped_errors);
    ct_map_drop(&reader.names);
    if (!known && !any_text)
        *error = result->refusal;
    if (reader.failed || (!known && !any_text))
        return error->status;
    if (!known)
        result->format = "text";
    if (!result->environments.count)
        ct_list_add(&result->environments, ct_variables_new());
    *report = result;
    result = NULL;
    return CT_OK;
}

ct_status ct_report_parse(const char *source, ct_text *content, const char *format,
                          ct_report **report, ct_error *error)
{
    return parse(source, content, format, false, report, error);
}

ct_status ct_report_read(const char *path, const char *format, ct_report **report, ct_error *error)
{
    CT_SCOPED_TEXT content = {0};
    if (check_format(format, error) != CT_OK ||
        ct_file_read(path, CT_REPORT_SIZE_LIMIT, &content, error) != CT_OK)
        return error->status;
    return parse(strcmp(path, "-") == 0 ? "standard input" : path, &content, format, !format,
                 report, error);
}
