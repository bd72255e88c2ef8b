#include "core/util/findings.h"
#include "providers/openai/key.h"
#include "providers/openai/scopes.h"

#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

#define MARKER "T3BlbkFJ"
#define OLD "abcdefghij0123456789" MARKER "9876543210jihgfedcba"
#define KEY "sk-proj-head" MARKER "tail"

/* The keys found in `value`, each followed by a space. */
static void expect_keys(const char *value, size_t size, const char *expected)
{
    CT_SCOPED_VARIABLES seen = ct_variables_new();
    ct_variables_add(seen, "NAME", value, size);
    ct_findings found = {0};
    openai_recognise(seen, &found);
    CT_SCOPED_TEXT keys = {0};
    CT_EACH (ct_finding, finding, &found.list) {
        const char *key = ct_secret_expose(finding->login.secret);
        assert_int_equal(finding->places[0].size, strlen(key));
        assert_memory_equal(value + finding->places[0].offset, key, strlen(key));
        ct_text_printf(&keys, "%s ", key);
    }
    ct_findings_drop(&found);
    assert_string_equal(ct_text_string(&keys), expected);
}
#define EXPECT_KEYS(literal, expected) expect_keys(literal, sizeof(literal) - 1, expected)

static void keys_are_found_inside_values(void **state)
{
    (void)state;
    EXPECT_KEYS(KEY, KEY " ");
    EXPECT_KEYS(KEY "," KEY "2", KEY " " KEY "2 ");
    EXPECT_KEYS("a\0\xff\"" KEY "\"\n", KEY " ");
    EXPECT_KEYS("task-" KEY, KEY " ");
    EXPECT_KEYS("sk-task-runner-" OLD, "sk-task-runner-" OLD " ");
    EXPECT_KEYS("key%3Dsk-task-runner-" OLD, "sk-task-runner-" OLD " ");
    EXPECT_KEYS("task-sk-ci-" OLD, "sk-ci-" OLD " ");
    EXPECT_KEYS("task-sk-proj-" OLD, "sk-proj-" OLD " ");
    EXPECT_KEYS("task-sk-" OLD, "sk-" OLD " ");
    EXPECT_KEYS("sk-None-head" MARKER "tail", "sk-None-head" MARKER "tail ");
}

static void other_values_are_not_keys(void **state)
{
    (void)state;
    EXPECT_KEYS("", "");
    EXPECT_KEYS(MARKER, "");
    EXPECT_KEYS("sk-proj-headnomarkertail", "");
    EXPECT_KEYS("sk-or-v1-head" MARKER "tail", "");
    EXPECT_KEYS("sk-proj-xxxxxxxx" MARKER "xxxxxxxx", "");
    EXPECT_KEYS("sk-proj-head" MARKER "...", "");
}

static void a_redacted_value_must_agree_at_both_ends(void **state)
{
    (void)state;
    CT_SCOPED_SECRET key = ct_secret_new(KEY, strlen(KEY));
    assert_true(openai_fits("sk-proj-****tail", key));
    assert_true(openai_fits("sk-pro...ail", key));
    assert_false(openai_fits("sk-svcac****tail", key));
    assert_false(openai_fits("sk-proj-****Tail", key));
    assert_false(openai_fits("sk-proj-****il", key));
    assert_false(openai_fits("", key));
    assert_false(openai_fits(KEY "*" KEY, key));
}

static json_t *subset(const char *const *names, size_t count, unsigned members)
{
    json_t *scopes = json_array();
    for (size_t i = 0; i < count; i++)
        if (members >> i & 1)
            json_array_append_new(scopes, json_string(names[i]));
    return scopes;
}

static void expect_within(json_t *scopes, const json_t *ceiling)
{
    json_auto_t *beyond = openai_scopes_beyond(scopes, ceiling);
    assert_int_equal(json_array_size(beyond), 0);
    json_decref(scopes);
}

static void no_operation_on_scopes_widens(void **state)
{
    (void)state;
    static const char *const names[] = {"all",
                                        "api.all.read",
                                        "api.files.read",
                                        "api.files.write",
                                        "api.model.request",
                                        "api.model.audio.request",
                                        "model.read"};
    for (unsigned a = 0; a < 1U << CT_COUNT(names); a++) {
        json_auto_t *ceiling = subset(names, CT_COUNT(names), a);
        expect_within(openai_scopes_inference(ceiling), ceiling);
        expect_within(openai_scopes_reading(ceiling), ceiling);
        for (unsigned b = 0; b < 1U << CT_COUNT(names); b++) {
            json_auto_t *asked = subset(names, CT_COUNT(names), b);
            expect_within(openai_scopes_common(asked, ceiling), ceiling);
            expect_within(openai_scopes_common(asked, ceiling), asked);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_are_found_inside_values),
        cmocka_unit_test(other_values_are_not_keys),
        cmocka_unit_test(a_redacted_value_must_agree_at_both_ends),
        cmocka_unit_test(no_operation_on_scopes_widens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
