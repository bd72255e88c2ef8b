#include "core/util/util.h"

#include <credturn/document.h>

#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

static ct_document *read_text(const char *text, const char *const *within, ct_variables *variables)
{
    ct_document *document = NULL;
    ct_error error = {0};
    assert_int_equal(ct_document_read(text, strlen(text), within, variables, &document, &error),
                     CT_OK);
    return document;
}

static void assert_variables(const ct_variables *variables, const char *expected)
{
    CT_SCOPED_TEXT listed = {0};
    for (size_t i = 0; i < ct_variables_count(variables); i++) {
        const ct_variable *variable = ct_variables_at(variables, i);
        ct_text_printf(&listed, "%s=%s;", variable->name, ct_secret_expose(variable->value));
    }
    assert_string_equal(ct_text_string(&listed), expected);
}

static void names_every_scalar_by_its_path(void **state)
{
    (void)state;
    CT_SCOPED_VARIABLES variables = ct_variables_new();
    CT_SCOPED_DOCUMENT document = read_text(
        " {\"db\": {\"port\": 5432, \"hosts\": [\"a\", {\"\\u0062\": \"}\\\"\"}], \"x\": {}},"
        "\"none\": null, \"on\": true, \"id\": 123456789012345678901234567890, \"on\": \"\"}\n",
        NULL, variables);
    assert_non_null(document);
    assert_variables(variables, "db.port=5432;db.hosts.0=a;db.hosts.1.b=}\";on=true;"
                                "id=123456789012345678901234567890;on=;");
}

static void reads_an_inner_object_alone(void **state)
{
    (void)state;
    CT_SCOPED_VARIABLES variables = ct_variables_new();
    CT_SCOPED_DOCUMENT document =
        read_text("{\"x\": [{\"data\": \"]\"}], \"data\": {\"v\": 1, \"data\": {\"a\": \"b\"}}}",
                  (const char *const[]){"data", "data", NULL}, variables);
    assert_variables(variables, "a=b;");
    CT_SCOPED_TEXT text = {0};
    assert_int_equal(ct_document_rewrite(document, NULL, 0, &text, &(ct_error){0}), CT_OK);
    assert_string_equal(text.data, "{\"a\": \"b\"}");

    static const char *const none[] = {"{}", "{\"data\": \"{}\"}", "{\"data\": [{}]}",
                                       "{\"data\": {}, \"data\": null}"};
    for (size_t i = 0; i < CT_COUNT(none); i++) {
        ct_document *inner = NULL;
        ct_error error = {0};
        ct_document_read(none[i], strlen(none[i]), (const char *const[]){"data", NULL}, variables,
                         &inner, &error);
        assert_string_equal(error.message, "it is not a JSON object of names and values");
    }
}

static void refuses_what_is_no_object_without_quoting_it(void **state)
{
    (void)state;
    CT_SCOPED char *long_name = ct_format("{\"a\": \"b\", \"%01025d\": 1}", 0);
    char deep[200] = "{\"a\":";
    memset(deep + 5, '[', 65);
    memset(deep + 70, ']', 65);
    deep[135] = '}';
    const char *const cases[][2] = {
        {deep, "it is nested more than 64 deep"},
        {"{\"a\": 1, /* c */}", "it is not valid JSON (line 1)"},
        {"", "it is not valid JSON (line 1)"},
        {"{\n\"a\": hunter2}", "it is not valid JSON (line 2)"},
        {"{} {}", "it is not valid JSON (line 1)"},
        {"[\"hunter2\"]", "it is not a JSON object of names and values"},
        {long_name, "its keys make a name of over 1024 bytes"},
    };
    for (size_t i = 0; i < CT_COUNT(cases); i++) {
        CT_SCOPED_VARIABLES variables = ct_variables_new();
        ct_document *document = NULL;
        ct_error error = {0};
        ct_document_read(cases[i][0], strlen(cases[i][0]), NULL, variables, &document, &error);
        assert_int_equal(error.status, CT_INVALID);
        assert_string_equal(error.message, cases[i][1]);
        assert_int_equal(ct_variables_count(variables), 0);
        assert_null(document);
    }
}

static void edits_only_the_secret_and_can_put_its_spelling_back(void **state)
{
    (void)state;
    const char *original = "{ \"n\": 1.50,\n \"u\": \"\\ud83d\\ude00\\/\\u00e9:p\\u0026w@h\\n\" }";
    CT_SCOPED_VARIABLES variables = ct_variables_new();
    ct_variables_add(variables, "earlier", "x", 1);
    CT_SCOPED_DOCUMENT document = read_text(original, NULL, variables);
    CT_SCOPED_SECRET fresh = ct_secret_new("a\"b", 3);
    ct_edit edit = {ct_variables_find(variables, "u"), 8, 3, fresh, NULL, NULL, NULL};
    ct_document_prepare(document, &edit, 1);
    CT_SCOPED_SECRET spelling = edit.spelling;
    assert_null(edit.refusal);
    assert_string_equal(ct_secret_expose(spelling), "p\\u0026w");

    CT_SCOPED_TEXT text = {0};
    assert_int_equal(ct_document_rewrite(document, &edit, 1, &text, &(ct_error){0}), CT_OK);
    assert_string_equal(text.data,
                        "{ \"n\": 1.50,\n \"u\": \"\\ud83d\\ude00\\/\\u00e9:a\\\"b@h\\n\" }");

    CT_SCOPED_VARIABLES now = ct_variables_new();
    CT_SCOPED_DOCUMENT changed = read_text(text.data, NULL, now);
    CT_SCOPED_SECRET old = ct_secret_new("p&w", 3);
    CT_SCOPED_TEXT restored = {0};
    ct_edit back = {ct_variables_find(now, "u"), 8, 3, old, spelling, NULL, NULL};
    assert_int_equal(ct_document_rewrite(changed, &back, 1, &restored, &(ct_error){0}), CT_OK);
    assert_string_equal(restored.data, original);
}

static void refuses_edits_that_json_cannot_take(void **state)
{
    (void)state;
    CT_SCOPED_VARIABLES variables = ct_variables_new();
    CT_SCOPED_DOCUMENT document =
        read_text("{\"pin\": 1234, \"a\": \"\\u00e9\", \"b\": \"\xc3\xa9\"}", NULL, variables);
    CT_SCOPED_SECRET text = ct_secret_new("x", 1);
    CT_SCOPED_SECRET binary = ct_secret_new("\xff", 1);
    ct_edit edits[] = {
        {ct_variables_at(variables, 0), 0, 4, text, NULL, NULL, NULL},
        {ct_variables_at(variables, 1), 0, 1, text, NULL, NULL, NULL},
        {ct_variables_at(variables, 2), 1, 1, text, NULL, NULL, NULL},
        {ct_variables_at(variables, 2), 0, 2, binary, NULL, NULL, NULL},
    };
    ct_document_prepare(document, edits, CT_COUNT(edits));
    for (size_t i = 0; i < CT_COUNT(edits); i++) {
        CT_SCOPED_TEXT result = {0};
        assert_non_null(edits[i].refusal);
        assert_int_equal(ct_document_rewrite(document, &edits[i], 1, &result, &(ct_error){0}),
                         CT_FAILED);
        assert_int_equal(result.size, 0);
    }
}

static void compares_values_and_not_their_order(void **state)
{
    (void)state;
    CT_SCOPED_VARIABLES variables = ct_variables_new();
    CT_SCOPED_DOCUMENT first = read_text("{\"a\": 1, \"b\": \"x\"}", NULL, variables);
    CT_SCOPED_DOCUMENT same = read_text("{\"b\":\"x\",\"a\":1}", NULL, variables);
    CT_SCOPED_DOCUMENT huge = read_text("{\"a\": 100000000000000000001}", NULL, variables);
    CT_SCOPED_DOCUMENT next = read_text("{\"a\": 100000000000000000002}", NULL, variables);
    assert_true(ct_document_equal(first, same));
    assert_true(ct_document_equal(huge, huge));
    assert_false(ct_document_equal(first, huge));
    assert_false(ct_document_equal(huge, next));
}

int main(void)
{
    ct_runtime_init();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_every_scalar_by_its_path),
        cmocka_unit_test(reads_an_inner_object_alone),
        cmocka_unit_test(refuses_what_is_no_object_without_quoting_it),
        cmocka_unit_test(edits_only_the_secret_and_can_put_its_spelling_back),
        cmocka_unit_test(refuses_edits_that_json_cannot_take),
        cmocka_unit_test(compares_values_and_not_their_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
