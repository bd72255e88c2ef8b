/* Questions about policy documents. This is no full evaluator: each answer errs on the side that
 * policy.h names. */
#include "policy.h"

#include "wire.h"

#include <ctype.h>
#include <string.h>

enum { DESCRIBED_LIMIT = 12 };

json_t *aws_policy_parse(const char *text)
{
    CT_SCOPED_TEXT decoded = {0};
    if (text[strspn(text, " \t\r\n")] != '{' &&
        ct_text_decode_percent(&decoded, text, strlen(text)))
        text = ct_text_string(&decoded);
    json_auto_t *document = json_loads(text, 0, NULL);
    const json_t *statements = json_object_get(document, "Statement");
    return json_is_array(statements) || json_is_object(statements) ? json_incref(document) : NULL;
}

json_t *aws_policy_of(json_t *statements)
{
    return json_pack("{s:s, s:o}", "Version", "2012-10-17", "Statement", statements);
}

json_t *aws_policy_statements(const json_t *document)
{
    json_t *statements = json_deep_copy(json_object_get(document, "Statement"));
    return json_is_array(statements) ? statements : json_pack("[o*]", statements);
}

size_t aws_policy_size(const json_t *document)
{
    return json_is_object(document) ? json_dumpb(document, NULL, 0, JSON_COMPACT) : 0;
}

static bool same_letter(char a, char b, bool ignore_case)
{
    return ignore_case ? tolower((unsigned char)a) == tolower((unsigned char)b) : a == b;
}

bool aws_pattern_covers(const char *outer, const char *inner, bool ignore_case)
{
    const char *after_star = NULL, *resume = NULL;
    while (*inner) {
        if (*outer == '*') {
            after_star = ++outer;
            resume = inner;
        } else if (*outer == '?' ? *inner != '*' : same_letter(*outer, *inner, ignore_case)) {
            outer++;
            inner++;
        } else if (after_star) {
            outer = after_star;
            inner = ++resume;
        } else {
            return false;
        }
    }
    return !outer[strspn(outer, "*")];
}

/* Gives one item of an element. An element of a statement is one string or a list of them. NULL
 * past its end. */
static const char *item(const json_t *element, size_t at)
{
    if (!json_is_array(element))
        return at == 0 ? json_string_value(element) : NULL;
    return json_string_value(json_array_get(element, at));
}

static bool any_covers(const json_t *element, const char *wanted, bool ignore_case)
{
    const char *pattern;
    for (size_t at = 0; (pattern = item(element, at)); at++)
        if (aws_pattern_covers(pattern, wanted, ignore_case))
            return true;
    return false;
}

const char *aws_pattern_find(const json_t *patterns, const char *action)
{
    const char *pattern;
    for (size_t at = 0; (pattern = item(patterns, at)); at++)
        if (aws_pattern_covers(pattern, action, true))
            return pattern;
    return NULL;
}

/* Whether two patterns may overlap. False only if no text matches both: their fixed beginnings
 * differ. */
static bool may_overlap(const char *a, const char *b, bool ignore_case)
{
    bool has_variable = strchr(a, '$') || strchr(b, '$');
    if (!has_variable && !strpbrk(a, "*?"))
        return aws_pattern_covers(b, a, ignore_case);
    if (!has_variable && !strpbrk(b, "*?"))
        return aws_pattern_covers(a, b, ignore_case);
    for (; !strchr("*?$", *a) && !strchr("*?$", *b); a++, b++)
        if (!same_letter(*a, *b, ignore_case))
            return false;
    return true;
}

static bool any_overlaps(const json_t *element, const char *wanted, bool ignore_case)
{
    const char *pattern;
    for (size_t at = 0; (pattern = item(element, at)); at++)
        if (may_overlap(pattern, wanted, ignore_case))
            return true;
    return false;
}

typedef struct {
    const char *name, *negated;
    bool ignore_case;
} element_kind;
static const element_kind actions = {"Action", "NotAction", true};
static const element_kind resources = {"Resource", "NotResource", false};

static bool applies_to_all(const json_t *statement, element_kind kind, const char *wanted)
{
    const json_t *negated = json_object_get(statement, kind.negated);
    if (negated)
        return !any_overlaps(negated, wanted, kind.ignore_case);
    return any_covers(json_object_get(statement, kind.name), wanted, kind.ignore_case);
}

static bool applies_to_some(const json_t *statement, element_kind kind, const char *wanted)
{
    const json_t *negated = json_object_get(statement, kind.negated);
    if (negated)
        return !any_covers(negated, wanted, kind.ignore_case);
    return any_overlaps(json_object_get(statement, kind.name), wanted, kind.ignore_case);
}

bool aws_statement_allows(const json_t *statement)
{
    return aws_pattern_covers("Allow", kit_text(statement, "Effect"), true);
}

bool aws_policy_may_allow(const json_t *statements, const char *action, const char *resource)
{
    if (!resource)
        resource = "*";
    bool allowed = false;
    size_t at;
    const json_t *statement;
    json_array_foreach (statements, at, statement) {
        if (aws_statement_allows(statement))
            allowed |= applies_to_some(statement, actions, action) &&
                       applies_to_some(statement, resources, resource);
        else if (!json_object_get(statement, "Condition") &&
                 applies_to_all(statement, actions, action) &&
                 applies_to_all(statement, resources, resource))
            return false;
    }
    return allowed;
}

static bool plainly_allows(const json_t *held, const char *action, const char *resource,
                           const json_t *condition)
{
    size_t at;
    const json_t *statement;
    json_array_foreach (held, at, statement) {
        const json_t *required = json_object_get(statement, "Condition");
        if (aws_statement_allows(statement) && (!required || json_equal(required, condition)) &&
            applies_to_all(statement, actions, action) &&
            applies_to_all(statement, resources, resource))
            return true;
    }
    return false;
}

/* A negated element counts as "*". */
static const char *widest_item(const json_t *statement, element_kind kind, size_t at)
{
    const json_t *element = json_object_get(statement, kind.name);
    return element ? item(element, at) : at == 0 ? "*" : NULL;
}

const char *aws_policy_excess(const json_t *wanted, const json_t *held)
{
    size_t at;
    const json_t *statement;
    json_array_foreach (wanted, at, statement) {
        if (!aws_statement_allows(statement))
            continue;
        const char *action, *resource;
        for (size_t a = 0; (action = widest_item(statement, actions, a)); a++)
            for (size_t r = 0; (resource = widest_item(statement, resources, r)); r++)
                if (!plainly_allows(held, action, resource,
                                    json_object_get(statement, "Condition")))
                    return action;
    }
    return NULL;
}

bool aws_policy_trusts(const json_t *statements, const char *principal)
{
    size_t at;
    const json_t *statement;
    json_array_foreach (statements, at, statement) {
        const json_t *trusted = json_object_get(statement, "Principal");
        if (json_is_object(trusted))
            trusted = json_object_get(trusted, "AWS");
        if (aws_statement_allows(statement) && any_covers(trusted, principal, false) &&
            applies_to_some(statement, actions, "sts:AssumeRole"))
            return true;
    }
    return false;
}

void aws_policy_describe(const json_t *statements, ct_text *text)
{
    json_auto_t *seen = json_object();
    size_t at;
    const json_t *statement;
    json_array_foreach (statements, at, statement) {
        const char *action;
        for (size_t a = 0; (action = widest_item(statement, actions, a)); a++) {
            if (!aws_statement_allows(statement) || json_object_get(seen, action))
                continue;
            if (json_object_size(seen) < DESCRIBED_LIMIT)
                ct_text_printf(text, "%s%s", json_object_size(seen) ? ", " : "", action);
            json_object_set_new(seen, action, json_true());
        }
    }
    if (json_object_size(seen) == 0)
        ct_text_puts(text, "no action");
    if (json_object_size(seen) > DESCRIBED_LIMIT)
        ct_text_printf(text, " and %zu more", json_object_size(seen) - DESCRIBED_LIMIT);
}
