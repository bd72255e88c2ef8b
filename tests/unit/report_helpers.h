/* Reads reports from memory, for the tests of core/report/. */
#ifndef TESTS_UNIT_REPORT_HELPERS_H
#define TESTS_UNIT_REPORT_HELPERS_H

#include "core/report/report.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

/* Made-up keys, in pieces so that no scanner takes this file for a leak. */
#define API_KEY                                                                                    \
    "sk-"                                                                                          \
    "ant-"                                                                                         \
    "Zq4mW7xT2bVn9KcR5yHd"
#define KEY_ID                                                                                     \
    "AKIA"                                                                                         \
    "Q7ZM4W2XT9BVN5KC"
#define SECRET_KEY                                                                                 \
    "t7Gq/2ZkPw9+XbN4"                                                                             \
    "mVr8YcL3sHd6JfA1eUo5KiTz"

static inline ct_status parse_bytes(const char *bytes, size_t size, const char *format,
                                    ct_report **report, ct_error *error)
{
    CT_SCOPED_TEXT content = {0};
    ct_text_add(&content, bytes, size);
    return ct_report_parse("leak.txt", &content, format, report, error);
}

/* Each store is NAME=value entries with a bar between them; NULL is no store. */
static inline void resolve_with(ct_report *report, const char *first, const char *second)
{
    CT_SCOPED_LIST stores = {0};
    const char *texts[] = {first, second};
    for (size_t i = 0; i < 2 && texts[i]; i++) {
        ct_variables *store = ct_variables_new();
        CT_SCOPED char *copy = ct_strdup(texts[i]);
        for (char *rest = copy, *value; (value = strsep(&rest, "|"));) {
            char *name = strsep(&value, "=");
            ct_variables_add(store, name, value, strlen(value));
        }
        ct_list_add(&stores, store);
    }
    ct_report_resolve(report, &stores);
    CT_EACH (ct_variables, store, &stores)
        ct_variables_drop(&store);
}

static inline ct_report *read_bytes(const char *bytes, size_t size, const char *store)
{
    ct_report *report = NULL;
    ct_error error = {0};
    if (parse_bytes(bytes, size, NULL, &report, &error) != CT_OK)
        fail_msg("%s:\n%s", error.message, bytes);
    resolve_with(report, store, NULL);
    return report;
}

static inline ct_report *read_text(const char *text, const char *store)
{
    return read_bytes(text, strlen(text), store);
}

static inline const char *value_of(const ct_report *report, const char *name)
{
    CT_EACH (const ct_variables, environment, &report->environments) {
        const ct_variable *variable = ct_variables_find(environment, name);
        if (variable)
            return ct_secret_expose(variable->value);
    }
    return NULL;
}

/* NAME=value with a bar after each, and a second bar between environments; then !NAME for each
 * unresolved secret, and a tilde if the report is incomplete. */
static inline char *summarise(const ct_report *report)
{
    ct_text text = {0};
    CT_EACH (const ct_variables, environment, &report->environments) {
        if (text.size && ct_variables_count(environment))
            ct_text_putc(&text, '|');
        for (size_t i = 0; i < ct_variables_count(environment); i++) {
            const ct_variable *variable = ct_variables_at(environment, i);
            ct_text_printf(&text, "%s=%s|", variable->name, ct_secret_expose(variable->value));
        }
    }
    for (size_t i = 0; i < json_array_size(report->unresolved); i++)
        ct_text_printf(&text, "!%s",
                       ct_json_string(json_array_get(report->unresolved, i), "variable"));
    ct_text_puts(&text, report->incomplete ? "~" : "");
    return ct_text_take(&text);
}

typedef struct {
    const char *format, *text, *expected, *store;
} report_case;
#define READS(format, text, expected)                                                              \
    {                                                                                              \
        format, text, expected, NULL                                                               \
    }

static inline void check_cases(const report_case *cases, size_t count)
{
    size_t wrong = 0;
    for (const report_case *one = cases; one < cases + count; one++) {
        CT_SCOPED_REPORT report = read_text(one->text, one->store);
        CT_SCOPED char *summary = summarise(report);
        if (strcmp(summary, one->expected) == 0 && strcmp(report->format, one->format) == 0)
            continue;
        print_error("%s\n  read as %s: %s\n  not as %s: %s\n", one->text, report->format, summary,
                    one->format, one->expected);
        wrong++;
    }
    assert_int_equal(wrong, 0);
}
#define CHECK_CASES(...)                                                                           \
    static const report_case cases[] = {__VA_ARGS__};                                              \
    (void)state;                                                                                   \
    check_cases(cases, CT_COUNT(cases))

#endif
