/* The normal form that the engine receives. tests/e2e/test_config.py has the refusals. */
#include "core/config/config.h"
#include "core/config/nearest.h"
#include "core/config/paths.h"
#include "core/util/util.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

static char folder[] = "/tmp/credturn-config-XXXXXX";

static ct_config *load_with(const char *text, ct_config_options options)
{
    CT_SCOPED char *path = ct_format("%s/credturn.yaml", folder);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
    options.path = path;
    ct_config *config = NULL;
    ct_error error = {0};
    ct_config_load(&options, &config, &error);
    assert_int_equal(unlink(path), 0);
    assert_string_equal(error.message, "");
    return config;
}

static ct_config *load(const char *text)
{
    return load_with(text, (ct_config_options){0});
}

/* In `expected`, ' stands for " and @ for the configuration's folder. */
static void assert_json(const json_t *actual, const char *expected)
{
    CT_SCOPED_TEXT text = {0};
    for (const char *at = expected; *at; at++) {
        if (*at == '@')
            ct_text_puts(&text, folder);
        else
            ct_text_putc(&text, (char)(*at == '\'' ? '"' : *at));
    }
    json_auto_t *wanted = json_loads(text.data, 0, NULL);
    CT_SCOPED char *left = json_dumps(actual, JSON_SORT_KEYS);
    CT_SCOPED char *right = json_dumps(wanted, JSON_SORT_KEYS);
    assert_non_null(right);
    assert_string_equal(left, right);
}

static void settings_come_in_normal_form(void **unused)
{
    (void)unused;
    CT_SCOPED_CONFIG config =
        load("state: ./var//state/\n"
             "syslog: true\n"
             "providers:\n"
             "  - {type: openai, admin: {file: key}, base_url: 'https://a.test/v1/', settle: 2m}\n"
             "stores:\n"
             "  - {type: dotenv, path: ~/.env, reload: [bin/reload, 1, ''], check: [true]}\n"
             "  - {type: dotenv, path: ../b, reload: none, hook_timeout: 5s}\n");
    CT_SCOPED char *state = ct_format("%s/var/state", folder);
    assert_string_equal(config->state_directory, state);
    assert_true(config->syslog);
    assert_json(config->providers, "[{'type': 'openai', 'admin': {'file': '@/key'},"
                                   "  'base_url': 'https://a.test/v1', 'settle': 120000}]");
    assert_json(config->stores,
                "[{'type': 'dotenv', 'path': '/home/operator/.env',"
                "  'reload': ['@/bin/reload', '1', ''], 'check': ['true']},"
                " {'type': 'dotenv', 'path': '@/../b', 'reload': 'none', 'hook_timeout': 5000}]");
}

static void an_empty_file_gives_the_defaults(void **unused)
{
    (void)unused;
    CT_SCOPED_CONFIG config = load("# nothing\n");
    assert_string_equal(config->state_directory, "/home/operator/.local/state/credturn");
    assert_json(config->providers, "[]");
    assert_json(config->notify, "[]");
    ct_rule rule = ct_config_rule(config, NULL, NULL, NULL);
    assert_false(rule.has_profile);
    assert_int_equal(rule.strategy, CT_AUTO);
    assert_int_equal(rule.max_age_ms, INT64_C(7776000000));
    assert_int_equal(rule.grace_ms, 0);
}

static void json_escapes_and_tabs_are_read(void **unused)
{
    (void)unused;
    CT_SCOPED_CONFIG config = load("{\n\t\"protect\":[\"\\ud83d\\udd11\\u00e9\\/\\\\ud83d\"]\n}");
    assert_string_equal(json_string_value(json_array_get(config->protect, 0)),
                        "\xf0\x9f\x94\x91\xc3\xa9/\\ud83d");
}

static void anchors_and_merges_are_followed(void **unused)
{
    (void)unused;
    CT_SCOPED_CONFIG config = load("stores:\n"
                                   "  - &one {type: dotenv, path: /a, reload: &r [go]}\n"
                                   "  - {path: /b, <<: [*one], check: *r}\n");
    assert_json(json_array_get(config->stores, 1),
                "{'type': 'dotenv', 'path': '/b', 'reload': ['go'], 'check': ['go']}");
}

static void the_same_store_twice_is_one(void **unused)
{
    (void)unused;
    json_auto_t *paths = json_pack("[sss]", "/a", "//b", "/b");
    CT_SCOPED_CONFIG config =
        load_with("stores:\n"
                  "  - {type: dotenv, path: /a, reload: [old]}\n"
                  "  - {type: dotenv, path: /./a, check: [ok]}\n"
                  "  - {type: dotenv, path: /c}\n",
                  (ct_config_options){.store_paths = paths, .reload = "a && b"});
    assert_json(config->stores,
                "[{'type': 'dotenv', 'path': '/a', 'reload': ['/bin/sh', '-c', 'a && b'],"
                "  'check': ['ok']}, {'type': 'dotenv', 'path': '/c'},"
                " {'type': 'file', 'path': '/b', 'reload': ['/bin/sh', '-c', 'a && b']}]");
}

static void the_state_option_outranks_a_shared_state(void **unused)
{
    (void)unused;
    const char *text = "state: {postgres: {env: SHARED_URL}}\nstate_key: {env: SHARED_KEY}\n";
    CT_SCOPED_CONFIG shared = load(text);
    assert_null(shared->state_directory);
    assert_json(shared->state_postgres, "{'env': 'SHARED_URL'}");
    CT_SCOPED_CONFIG local = load_with(text, (ct_config_options){.state = "/here"});
    assert_string_equal(local->state_directory, "/here");
    assert_null(local->state_postgres);
}

static void own_secrets_are_withheld(void **unused)
{
    (void)unused;
    assert_false(ct_environment_is_withheld("HOOK_URL"));
    CT_SCOPED_CONFIG config = load("notify: [{url: {env: HOOK_URL}}]\n");
    assert_non_null(config);
    assert_true(ct_environment_is_withheld("HOOK_URL"));
    assert_true(ct_environment_is_withheld("OPENAI_ADMIN_KEY"));
    assert_false(ct_environment_is_withheld("HOME"));
}

static void the_first_matching_rule_wins(void **unused)
{
    (void)unused;
    CT_SCOPED_CONFIG config =
        load("rules:\n"
             "  - {variable: 'R_*', principal: 'app_[0-9]', privileges: read-only}\n"
             "  - {variable: 'R_*', privileges: {grants: {t: [select], n: 1, q: '1'}}, grace: 1h}\n"
             "  - {provider: 'a?s', strategy: in-place, max_age: 1d}\n");
    json_auto_t *names = json_pack("[ss]", "OTHER", "R_URL");
    ct_rule first = ct_config_rule(config, names, "postgres", "app_1");
    assert_true(first.has_profile);
    assert_int_equal(first.profile, CT_READ_ONLY);
    assert_int_equal(first.grace_ms, 0);

    ct_rule explicit = ct_config_rule(config, names, "postgres", NULL);
    assert_int_equal(explicit.profile, CT_EXPLICIT);
    assert_json(explicit.rights, "{'grants': {'t': ['select'], 'n': 1, 'q': '1'}}");
    assert_int_equal(explicit.grace_ms, 3600000);

    /* Grants mean nothing to AWS, so that rule passes it by. */
    ct_rule last = ct_config_rule(config, names, "aws", "bob");
    assert_false(last.has_profile);
    assert_int_equal(last.strategy, CT_IN_PLACE);
    assert_int_equal(last.max_age_ms, 86400000);
    assert_int_equal(ct_config_rule(config, names, NULL, NULL).strategy, CT_AUTO);
}

static void names_and_values_correspond(void **unused)
{
    (void)unused;
    ct_profile profile = CT_KEEP;
    for (ct_profile each = CT_WORKLOAD; each < CT_EXPLICIT; each++) {
        assert_true(ct_profile_parse(ct_profile_name(each), &profile));
        assert_int_equal(profile, each);
    }
    assert_false(ct_profile_parse("explicit", &profile));
    ct_strategy strategy = CT_AUTO;
    assert_true(ct_strategy_parse("successor", &strategy));
    assert_int_equal(strategy, CT_SUCCESSOR);
    assert_false(ct_strategy_parse("inplace", &strategy));
}

static const char *nearest_to(const char *typed)
{
    static const char *const names[] = {"state", "state_key", "stores", "max_age", "rotate"};
    ct_nearest nearest = {.typed = typed};
    for (size_t i = 0; i < CT_COUNT(names); i++)
        ct_nearest_offer(&nearest, names[i]);
    return nearest.name ? nearest.name : "";
}

static void only_a_near_name_is_suggested(void **unused)
{
    (void)unused;
    assert_string_equal(nearest_to("store"), "stores");
    assert_string_equal(nearest_to("roatte"), "rotate");
    assert_string_equal(nearest_to("maxAge"), "max_age");
    assert_string_equal(nearest_to("STATE-KEY"), "state_key");
    assert_string_equal(nearest_to("banana"), "");
    assert_string_equal(nearest_to(""), "");
}

int main(void)
{
    umask(077);
    if (!mkdtemp(folder) || setenv("HOME", "/home/operator", 1) || setenv("XDG_STATE_HOME", "x", 1))
        return 1;
    ct_runtime_init();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(settings_come_in_normal_form),
        cmocka_unit_test(an_empty_file_gives_the_defaults),
        cmocka_unit_test(json_escapes_and_tabs_are_read),
        cmocka_unit_test(anchors_and_merges_are_followed),
        cmocka_unit_test(the_same_store_twice_is_one),
        cmocka_unit_test(the_state_option_outranks_a_shared_state),
        cmocka_unit_test(own_secrets_are_withheld),
        cmocka_unit_test(the_first_matching_rule_wins),
        cmocka_unit_test(names_and_values_correspond),
        cmocka_unit_test(only_a_near_name_is_suggested),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    return rmdir(folder) != 0 || failed;
}
