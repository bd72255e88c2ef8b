/* The findings of secret scanners. None says which variable held the secret, so each gets a label
 * for a name: the rule, the file and the line. */
#include "core/report/reader.h"

#include <ctype.h>

enum { LABEL_PART_LIMIT = 200 };

typedef enum { WHOLE, KEY_ID, SECRET_KEY, MAYBE_SECRET_KEY, SESSION_TOKEN } part;

typedef struct finding {
    char *label, *file, *alias;
    ct_secret *value;
    bool cut;
    part part;
    const struct finding *pair; /* the key id whose label it shares */
} finding;

/* Where a scanner keeps each thing, as keys joined by dots. A number indexes a list, and a star
 * stands for an object's only member. */
typedef struct {
    const char *format, *marker, *rule, *secret, *file, *line;
} scanner;

#define SARIF_PLACE "locations.0.physicalLocation."

static const scanner SCANNERS[] = {
    {"gitleaks", "RuleID", "RuleID", "Secret", "File", "StartLine"},
    {"sarif", "ruleId", "ruleId", SARIF_PLACE "region.snippet.text",
     SARIF_PLACE "artifactLocation.uri", SARIF_PLACE "region.startLine"},
    {"trufflehog", "DetectorName", "DetectorName", "Raw", "SourceMetadata.Data.*.file",
     "SourceMetadata.Data.*.line"},
    {"kingfisher", "finding", "rule.id", "finding.snippet", "finding.path", "finding.line"},
    {"github", "secret_type", "secret_type", "secret", "first_location_detected.path",
     "first_location_detected.start_line"},
};

static json_t *follow(json_t *value, const char *path)
{
    ct_span rest = span_of(path);
    for (ct_span key; value && span_split(&rest, '.', &key);) {
        if (span_is(key, "*"))
            value = json_object_iter_value(json_object_iter(value));
        else if (span_is(key, "0"))
            value = json_array_get(value, 0);
        else
            value = json_object_getn(value, key.data, key.size);
    }
    return value;
}

static ct_span text_at(json_t *object, const char *path)
{
    return span_of_json(follow(object, path));
}

static void add_label_part(ct_text *label, const char *separator, ct_span text, ct_span secret)
{
    if (!text.size || (secret.size >= 6 && memmem(text.data, text.size, secret.data, secret.size)))
        return;
    CT_SCOPED_TEXT printable = {0};
    ct_text_add_printable(&printable, text.data,
                          text.size < LABEL_PART_LIMIT ? text.size : LABEL_PART_LIMIT);
    ct_text_printf(label, "%s%.*s", label->size ? separator : "", LABEL_PART_LIMIT, printable.data);
}

static finding *keep(ct_report_reader *reader, const scanner *kind, json_t *object, ct_span value,
                     part which)
{
    finding *found = ct_alloc(1, sizeof *found);
    ct_span file = text_at(object, kind->file), rule = text_at(object, kind->rule);
    ct_text label = {0};
    add_label_part(&label, "", rule.size ? rule : span_of(kind->format), value);
    add_label_part(&label, " ", file, value);
    add_label_part(&label, ":", text_at(object, kind->line), value);
    if (!file.size)
        add_label_part(&label, " #", text_at(object, "number"), value);
    found->label = ct_text_take(&label);
    found->file = ct_strndup(file.data, file.size);
    found->value = ct_secret_new(value.data, value.size);
    found->part = which;
    ct_list_add(&reader->findings, found);
    return found;
}

static bool could_be_secret_key(ct_span value)
{
    for (size_t i = 0; i < value.size; i++) {
        if (!isalnum((unsigned char)value.data[i]) && !byte_among(value.data[i], "/+"))
            return false;
    }
    return value.size == 40;
}

static part part_of(const char *rule, const char *name, ct_span value)
{
    if (span_starts(value, "AKIA") || span_starts(value, "ASIA"))
        return KEY_ID;
    if (strcmp(rule, "kingfisher.aws.2") == 0 ||
        (strcasestr(rule, "aws") && strcasestr(rule, "secret")) ||
        strcasestr(name, "secret_access_key") || strcasestr(name, "aws_secret"))
        return SECRET_KEY;
    return !name[0] && strcasestr(rule, "generic") && could_be_secret_key(value) ? MAYBE_SECRET_KEY
                                                                                 : WHOLE;
}

/* Reads TruffleHog's finding of an AWS key. RawV2 is ID:SECRET, or ID:SECRET:TOKEN. */
static bool read_trufflehog_aws(ct_report_reader *reader, const scanner *kind, json_t *object)
{
    static const part parts[] = {KEY_ID, SECRET_KEY, SESSION_TOKEN};
    ct_span rest = text_at(object, "RawV2"), piece;
    if (!span_starts(text_at(object, "DetectorName"), "AWS") || !span_find_byte(rest, ':') ||
        follow(object, "RawV2") == reader->cut_string)
        return false;
    finding *id = NULL;
    for (size_t i = 0; i < CT_COUNT(parts) && span_split(&rest, ':', &piece); i++) {
        finding *found = keep(reader, kind, object, piece, parts[i]);
        id = id ? id : found;
        found->pair = id;
    }
    return true;
}

/* Writes a URL as a client would take it. TruffleHog rebuilds a PostgreSQL URL with the password
 * decoded, and the database kept apart. */
static void restore_url(json_t *object, ct_span raw, ct_text *url)
{
    const char *scheme = span_find(raw, "://"), *at_sign = memrchr(raw.data, '@', raw.size);
    if (!scheme || !at_sign || at_sign < scheme + 3 || ct_is_masked(raw))
        return;
    ct_span password = span_between(scheme + 3, at_sign), user;
    ct_span host = span_between(at_sign, span_end(raw));
    ct_span database = text_at(object, "ExtraData.database");
    span_split(&password, ':', &user);
    text_add_span(url, span_between(raw.data, span_end(user)));
    ct_text_putc(url, ':');
    ct_text_add_percent(url, password.data, password.size);
    text_add_span(url, host);
    if (database.size && !span_find_byte(host, '/')) {
        ct_text_putc(url, '/');
        ct_text_add_percent(url, database.data, database.size);
    }
}

static void read_one(ct_report_reader *reader, const scanner *kind, json_t *object)
{
    CT_SCOPED_TEXT restored = {0};
    json_t *secret = follow(object, kind->secret);
    ct_span value = span_of_json(secret), match = text_at(object, "Match");
    bool cut = secret && secret == reader->cut_string;
    if (!cut && span_is(text_at(object, "DetectorName"), "Postgres"))
        restore_url(object, value, &restored);
    else if (!cut && span_is(text_at(object, "is_base64_encoded"), "true"))
        ct_text_decode_base64(&restored, value.data, value.size);

    /* gitleaks' generic rule matches the name along with the value. */
    size_t size = span_count_until(match, "=:\"' ");
    CT_SCOPED char *name = ct_strndup(match.data, size < match.size ? size : 0);
    CT_SCOPED char *rule = ct_strdup(text_at(object, kind->rule).data);
    finding *found = keep(reader, kind, object, restored.size ? span_of_text(&restored) : value,
                          part_of(rule, name, value));
    found->cut = cut;
    found->alias = ct_strdup(name);
}

/* Returns the scanner's format, if this is its result with no findings; else NULL. */
static const char *empty_result(json_t *object)
{
    if (json_is_array(follow(object, "runs")) && follow(object, "version"))
        return "sarif";
    if (json_is_array(follow(object, "findings")) && !follow(object, "findings.0"))
        return "kingfisher";
    return span_is(text_at(object, "msg"), "finished scanning") ? "trufflehog" : NULL;
}

static bool is_positive(ct_span number)
{
    return number.size && !span_is(number, "0");
}

static bool is_finding(const scanner *kind, json_t *object)
{
    json_t *marker = json_object_get(object, kind->marker);
    if (strcmp(kind->format, "kingfisher") == 0)
        return json_is_object(marker) && json_object_get(object, "rule");
    if (strcmp(kind->format, "sarif") == 0)
        return marker &&
               (json_object_get(object, "locations") || json_object_get(object, "message"));
    return json_is_string(marker);
}

static bool wants(const ct_report_reader *reader, const char *format)
{
    return ct_reader_wants(reader, format) || ct_reader_wants(reader, "json");
}

bool ct_read_finding(ct_report_reader *reader, json_t *object)
{
    for (const scanner *kind = SCANNERS; kind < SCANNERS + CT_COUNT(SCANNERS); kind++) {
        if (!is_finding(kind, object) || !wants(reader, kind->format))
            continue;
        ct_reader_found(reader, kind->format, true);
        if (!read_trufflehog_aws(reader, kind, object))
            read_one(reader, kind, object);
        return true;
    }
    const char *format = empty_result(object);
    if (!format || !wants(reader, format))
        return false;
    ct_reader_found(reader, format, true);
    reader->may_be_empty = true;
    reader->findings_announced |= is_positive(text_at(object, "verified_secrets")) ||
                                  is_positive(text_at(object, "unverified_secrets"));
    json_t *runs = follow(object, "runs");
    for (size_t i = 0; i < json_array_size(runs); i++) {
        json_t *results = follow(json_array_get(runs, i), "results");
        for (size_t j = 0; j < json_array_size(results); j++)
            read_one(reader, &SCANNERS[1], json_array_get(results, j));
    }
    return true;
}

typedef struct {
    finding *id, *secret;
    size_t ids, secrets;
} halves;

/* Pairs a file's only key id with its only secret key. With more, nothing says which belong
 * together. */
static void pair_halves(const ct_list *findings)
{
    CT_SCOPED_MAP by_file = {0};
    CT_SCOPED_LIST files = {0};
    CT_EACH (finding, found, findings) {
        if (found->pair || found->part == WHOLE || !found->file[0])
            continue;
        halves **file = (halves **)ct_map_slot(&by_file, found->file, strlen(found->file));
        if (!*file)
            ct_list_add(&files, *file = ct_alloc(1, sizeof **file));
        *(found->part == KEY_ID ? &(*file)->id : &(*file)->secret) = found;
        ++*(found->part == KEY_ID ? &(*file)->ids : &(*file)->secrets);
    }
    CT_EACH (halves, file, &files) {
        if (file->ids == 1 && file->secrets == 1)
            file->id->pair = file->secret->pair = file->id;
        ct_free(file);
    }
}

/* Numbers the labels that repeat. The endings are those by which a provider pairs variables, so
 * they must stay last. */
static void make_labels_unique(const ct_list *findings)
{
    CT_SCOPED_MAP seen = {0};
    CT_EACH (finding, found, findings) {
        if (found->pair && found->pair != found)
            continue;
        void **slot = ct_map_slot(&seen, found->label, strlen(found->label));
        if (*slot) {
            char *numbered = ct_format("%s (%zu)", found->label, found_at + 1);
            ct_free(found->label);
            found->label = numbered;
        }
        *slot = found;
    }
}

static char *full_label(const finding *found)
{
    static const char *const endings[] = {"", "_ACCESS_KEY_ID", "_SECRET_ACCESS_KEY",
                                          "_SECRET_ACCESS_KEY", "_SESSION_TOKEN"};
    part which = found->part == MAYBE_SECRET_KEY && !found->pair ? WHOLE : found->part;
    return ct_format("%s%s", (found->pair ? found->pair : found)->label, endings[which]);
}

void ct_finish_findings(ct_report_reader *reader)
{
    if (reader->findings_announced && !reader->findings.count)
        ct_reader_incomplete(reader, "the scanner's log counts findings that are not in it; give "
                                     "the scanner's standard output");
    pair_halves(&reader->findings);
    make_labels_unique(&reader->findings);
    reader->environment = NULL;
    CT_EACH (const finding, found, &reader->findings) {
        CT_SCOPED char *label = full_label(found);
        ct_reader_add_unnamed(reader, label, span_of_secret(found->value), found->cut,
                              span_of(found->alias));
    }
    CT_EACH (finding, found, &reader->findings) {
        ct_free(found->label);
        ct_free(found->file);
        ct_free(found->alias);
        ct_secret_drop(&found->value);
        ct_free(found);
    }
    ct_list_drop(&reader->findings);
}
