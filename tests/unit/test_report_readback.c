/* Any environment, written in any format, reads back the same. The real programs write it where
 * they are installed; the platforms' formats are written here. */
#include "tests/unit/report_helpers.h"

#include <stdio.h>
#include <stdlib.h>

enum { VARIABLES = 25, REAL_ROUNDS = 4, WRITTEN_ROUNDS = 100 };

static size_t draw(uint64_t *seed, size_t bound)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(*seed >> 33) % bound;
}

/* A format that quotes nothing cannot keep a line end apart from the next entry. */
static json_t *random_environment(uint64_t seed, bool line_ends)
{
    static const char *const pieces[] = {"a",
                                         "Z",
                                         "7",
                                         "word",
                                         " ",
                                         "\t",
                                         "=",
                                         "#",
                                         " # ",
                                         "'",
                                         "\"",
                                         "`",
                                         "\\",
                                         "\\n",
                                         "$",
                                         "$HOME",
                                         "${HOME}",
                                         "{",
                                         "}",
                                         "[",
                                         "]",
                                         "(",
                                         ")",
                                         ",",
                                         ":",
                                         ";",
                                         "&",
                                         "?",
                                         "%41",
                                         "/",
                                         "@",
                                         "+",
                                         "|",
                                         "<",
                                         "!",
                                         "~",
                                         "B=2",
                                         "\xc3\xa9",
                                         "\xe4\xb8\x96",
                                         "\xf0\x9f\x94\x91",
                                         "\n",
                                         "\nC=3\n"};
    json_t *environment = json_pack("{ss}", "PWD", "/");
    for (int i = 0; i < VARIABLES; i++) {
        CT_SCOPED_TEXT value = {0};
        for (size_t count = draw(&seed, 4) ? draw(&seed, 8) : draw(&seed, 60); count; count--)
            ct_text_puts(&value, pieces[draw(&seed, CT_COUNT(pieces) - (line_ends ? 0 : 2))]);
        CT_SCOPED char *name = ct_format(draw(&seed, 5) ? "VAR_%d" : "var%d", i);
        json_object_set_new(environment, name, json_string(ct_text_string(&value)));
    }
    return environment;
}

static void check_read_back(json_t *environment, const ct_text *dump, const char *format)
{
    CT_SCOPED_REPORT report = read_bytes(dump->data, dump->size, NULL);
    const char *name;
    json_t *value;
    if (strcmp(report->format, format) != 0 || report->incomplete)
        fail_msg("read as %s (%s):\n%s", report->format, report->incomplete, dump->data);
    json_object_foreach (environment, name, value) {
        const char *read = value_of(report, name);
        if (!read || strcmp(read, json_string_value(value)) != 0)
            fail_msg("%s reads <%s>, not <%s>:\n%s", name, read, json_string_value(value),
                     dump->data);
    }
    assert_false(ct_json_has(report->names, "B") || ct_json_has(report->names, "C"));
}

/* Nor may a prefix of it that stops inside a line pass for the whole. */
static void check_cuts(const ct_text *dump, uint64_t seed)
{
    for (int round = 0; round < 20; round++) {
        size_t size = dump->size / 4 + draw(&seed, dump->size / 2);
        CT_SCOPED_REPORT report = NULL;
        ct_error error;
        if (parse_bytes(dump->data, size, NULL, &report, &error) != CT_OK)
            continue;
        resolve_with(report, NULL, NULL);
        if (!report->incomplete)
            fail_msg("passes for whole:\n%.*s", (int)size, dump->data);
    }
}

static bool is_bracketed(const char *format)
{
    return !strstr("env nul dotenv shell systemctl powershell", format);
}

typedef struct {
    const char *format, *program, *option, *code;
} producer;

static bool run(const producer *real, json_t *environment, ct_text *dump)
{
    CT_SCOPED_LIST entries = {0};
    const char *name;
    json_t *value;
    json_object_foreach (environment, name, value)
        ct_list_add(&entries, ct_format("%s=%s", name, json_string_value(value)));
    ct_list_add(&entries, ct_strdup("LC_ALL=C.UTF-8"));
    char **block = ct_alloc(entries.count + 1, sizeof *block);
    memcpy((void *)block, (void *)entries.items, entries.count * sizeof *block);
    /* A shell sets PWD for itself. */
    json_object_del(environment, "PWD");

    json_t *argv = json_pack("[ss*s*]", real->program, real->option, real->code);
    ct_process process = {.command = {.argv = argv, .output = dump}, .environment = block};
    ct_process_result result;
    ct_error error;
    bool started = ct_process_run(&process, &result, &error) == CT_OK;
    assert_true(!started || result.exit_code == 0);
    json_decref(argv);
    CT_EACH (char, entry, &entries)
        ct_free(entry);
    ct_free((void *)block);
    return started;
}

static void real_producer(void **state)
{
    const producer *real = *state;
    for (uint64_t seed = 1; seed <= REAL_ROUNDS; seed++) {
        json_t *environment = random_environment(seed, strcmp(real->format, "env") != 0);
        CT_SCOPED_TEXT dump = {0};
        bool ran = run(real, environment, &dump);
        if (ran)
            check_read_back(environment, &dump, real->format);
        json_decref(environment);
        if (!ran)
            skip();
        if (is_bracketed(real->format))
            check_cuts(&dump, seed);
    }
}

static void add_escaped(ct_text *dump, const char *value, const char *special, const char *line_end)
{
    for (; *value; value++) {
        if (strchr(special, *value))
            ct_text_putc(dump, '\\');
        if (*value == '\n')
            ct_text_puts(dump, line_end);
        else
            ct_text_putc(dump, *value);
    }
}

static void write_line(const char *format, const char *name, const char *value, ct_text *dump)
{
    if (strcmp(format, "systemctl") == 0) {
        ct_text_printf(dump, "%s\"%s=", dump->size ? " " : "Environment=", name);
        add_escaped(dump, value, "\"\\$`", "\\n");
        ct_text_putc(dump, '"');
    } else if (strcmp(format, "dotenv") == 0) {
        ct_text_printf(dump, "%s=\"", name);
        add_escaped(dump, value, "\"\\", dump->size % 2 ? "\\n" : "\n");
        ct_text_puts(dump, "\" # note\n");
    } else if (strcmp(format, "powershell") == 0) {
        ct_text_printf(dump, "\r\nName  : %s\r\nValue : %s\r\n", name, value);
    } else {
        ct_text_printf(dump, "%s=%s\n", name, value);
    }
}

static json_t *write_document(const char *format, json_t *environment)
{
    json_t *strings = json_array(), *records = json_array(), *data = json_object(), *value;
    const char *name;
    json_object_foreach (environment, name, value) {
        CT_SCOPED_TEXT encoded = {0};
        ct_text_add_base64(&encoded, json_string_value(value), json_string_length(value));
        json_object_set_new(data, name, json_string(ct_text_string(&encoded)));
        json_array_append_new(strings, json_sprintf("%s=%s", name, json_string_value(value)));
        json_array_append_new(records, json_pack("{sssO}", "name", name, "value", value));
    }
    json_t *all = json_pack("{s[{s{so}}] s{s[{so}]} s{s{sO}} s{sssoss}}", "docker", "Config", "Env",
                            strings, "ecs", "containerDefinitions", "environment", records,
                            "lambda", "Environment", "Variables", environment, "kubernetes",
                            "apiVersion", "v1", "data", data, "kind", "Secret");
    json_t *document = json_incref(json_object_get(all, format));
    json_decref(all);
    return document;
}

static void written_format(void **state)
{
    const char *format = *state, *name;
    for (uint64_t seed = 1; seed <= WRITTEN_ROUNDS; seed++) {
        json_t *environment = random_environment(seed, !strstr("env powershell", format)), *value;
        json_t *document = write_document(format, environment);
        CT_SCOPED_TEXT dump = {0};
        if (document) {
            ct_text_add_json(&dump, document);
            check_cuts(&dump, seed);
        } else {
            json_object_foreach (environment, name, value)
                write_line(format, name, json_string_value(value), &dump);
        }
        check_read_back(environment, &dump, format);
        json_decref(document);
        json_decref(environment);
    }
}

static void check_sample(const char *folder, const char *file, json_t *expected, json_t *notes)
{
    CT_SCOPED char *path = ct_format("%s/%s", folder, file);
    CT_SCOPED_VARIABLES store = ct_variables_new();
    CT_SCOPED_LIST stores = {0};
    CT_SCOPED_REPORT report = NULL;
    ct_error error;
    const char *name;
    json_t *value;
    /* The store holds only what the sample hides, so the rest must come from the sample. */
    json_object_foreach (expected, name, value) {
        if (ct_json_has(json_object_get(notes, "no_value"), name) ||
            json_object_get(json_object_get(notes, "masked"), name) ||
            json_object_get(json_object_get(notes, "truncated"), name) ||
            json_object_get(json_object_get(notes, "lossy"), name))
            ct_variables_add(store, name, json_string_value(value), json_string_length(value));
    }
    ct_list_add(&stores, store);
    assert_int_equal(ct_report_read(path, NULL, &report, &error), CT_OK);
    ct_report_resolve(report, &stores);
    assert_int_equal(json_array_size(report->resolved), ct_variables_count(store));
    json_object_foreach (expected, name, value) {
        if (ct_json_has(json_object_get(notes, "missing"), name))
            continue;
        assert_non_null(value_of(report, name));
        assert_string_equal(value_of(report, name), json_string_value(value));
    }
}

/* test_reports_shared.py names the folder, where there is one. */
static void outside_samples(void **state)
{
    const char *folder = ct_getenv("CREDTURN_REPORT_SAMPLES"), *file;
    (void)state;
    if (!folder)
        skip();
    CT_SCOPED char *path = ct_format("%s/expected.json", folder);
    json_t *expected = json_load_file(path, 0, NULL), *notes;
    assert_non_null(expected);
    json_object_foreach (json_object_get(expected, "files"), file, notes)
        check_sample(folder, file, json_object_get(expected, "variables"), notes);
    json_decref(expected);
}

#define REAL(format, program, option, code)                                                        \
    {                                                                                              \
#program " " #option " " #code, real_producer, NULL, NULL, &(producer)                     \
        {                                                                                          \
            format, program, option, code                                                          \
        }                                                                                          \
    }
#define WRITTEN(format)                                                                            \
    {                                                                                              \
        format, written_format, NULL, NULL, format                                                 \
    }
#define PYTHON(code) "/usr/bin/python3", "-c", "import os, json, pprint; " code
#define REAL_AS(format, ...) REAL(format, __VA_ARGS__)

int main(void)
{
    const struct CMUnitTest tests[] = {
        REAL("env", "/usr/bin/env", NULL, NULL),
        REAL("nul", "/usr/bin/env", "-0", NULL),
        REAL("nul", "/bin/cat", "/proc/self/environ", NULL),
        REAL("shell", "/bin/bash", "-c", "export -p"),
        REAL("shell", "/bin/bash", "-c", "LC_ALL=C; declare -p"),
        REAL("shell", "/bin/bash", "-c", "f() { B=1; }; set"),
        REAL("shell", "/bin/dash", "-c", "export -p"),
        REAL("shell", "/bin/dash", "-c", "set"),
        REAL_AS("python", PYTHON("print(os.environ)")),
        REAL_AS("python", PYTHON("print(os.environb)")),
        REAL_AS("python", PYTHON("pprint.pprint(dict(os.environ))")),
        REAL_AS("json", PYTHON("print(json.dumps(dict(os.environ), indent=1))")),
        REAL("node", "/usr/bin/node", "-e", "console.log(process.env)"),
        WRITTEN("env"),
        WRITTEN("dotenv"),
        WRITTEN("systemctl"),
        WRITTEN("powershell"),
        WRITTEN("docker"),
        WRITTEN("kubernetes"),
        WRITTEN("ecs"),
        WRITTEN("lambda"),
        cmocka_unit_test(outside_samples),
    };
    ct_runtime_init();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
