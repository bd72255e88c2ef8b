/* Drives the dotenv and file stores through their table, on files in the working directory. */
#ifndef TESTS_UNIT_FILE_STORE_H
#define TESTS_UNIT_FILE_STORE_H

#include <credturn/host.h>
#include <credturn/plugin.h>

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

extern const ct_plugin ct_plugin_file;

typedef struct {
    const ct_store_type *type;
    ct_store *store;
    ct_snapshot snapshot;
    ct_edit *edits;
    size_t count;
    ct_error error;
} opened;

/* Each test gets an empty folder inside the one that the program was started in. */
static inline int enter_folder(void **state)
{
    (void)state;
    char name[] = "files-XXXXXX";
    return mkdtemp(name) ? chdir(name) : -1;
}

static inline int leave_folder(void **state)
{
    (void)state;
    return chdir("..");
}
#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

static inline void put_bytes(const char *path, const char *bytes, size_t size)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

static inline void put(const char *path, const char *text)
{
    put_bytes(path, text, strlen(text));
}

static inline void assert_holds(const char *path, const char *text)
{
    CT_SCOPED_TEXT content = {0};
    ct_error error;
    assert_int_equal(ct_file_read(path, 1 << 26, &content, &error), CT_OK);
    assert_string_equal(ct_text_string(&content), text);
}

static inline void close_store(opened *o)
{
    for (size_t i = 0; i < o->count; i++) {
        ct_secret_drop((ct_secret **)&o->edits[i].replacement);
        ct_secret_drop(&o->edits[i].spelling);
    }
    ct_free(o->edits);
    o->type->release(o->snapshot.own);
    ct_variables_drop(&o->snapshot.variables);
    ct_variables_drop(&o->snapshot.remarks);
    o->type->close(o->store);
}
#define OPENED __attribute__((cleanup(close_store))) opened

/* Opens and reads. A failure to read is left in `error`. The format may be NULL. */
static inline opened open_store(const char *path, const char *format)
{
    bool dotenv = format && strcmp(format, "dotenv") == 0;
    opened o = {.type = ct_plugin_file.stores[dotenv ? 0 : 1],
                .snapshot = {ct_variables_new(), ct_variables_new(), NULL}};
    json_t *settings = json_pack("{ss ss*}", "path", path, "format", dotenv ? NULL : format);
    ct_store_info info = {0};
    assert_int_equal(o.type->open(settings, &o.store, &info, &o.error), CT_OK);
    assert_string_equal(info.name, path);
    ct_free(info.name);
    json_decref(settings);
    ct_status status = o.type->read(o.store, &o.snapshot, &o.error);
    assert_int_equal(status, o.error.status);
    return o;
}

/* Asks for `old` to be replaced in the last reading of `name` that holds it. */
static inline ct_edit *edit(opened *o, const char *name, const char *old, const char *fresh)
{
    const ct_variable *variable = ct_variables_find(o->snapshot.variables, name);
    while (variable && !strstr(ct_secret_expose(variable->value), old))
        variable = ct_variables_earlier(o->snapshot.variables, variable);
    if (!variable)
        fail_msg("no %s holds %s (%s)", name, old, o->error.message);
    const char *value = ct_secret_expose(variable->value);
    if ((o->count & (o->count + 1)) == 0)
        o->edits = ct_resize(o->edits, o->count * 2 + 1, sizeof *o->edits);
    o->edits[o->count] = (ct_edit){variable, (size_t)(strstr(value, old) - value), strlen(old),
                                   .replacement = ct_secret_new(fresh, strlen(fresh))};
    return &o->edits[o->count++];
}

static inline ct_status prepare(opened *o)
{
    return o->type->prepare(o->store, &o->snapshot, o->edits, o->count, &o->error);
}

static inline ct_status commit(opened *o)
{
    return o->type->write(o->store, &o->snapshot, o->edits, o->count,
                          "00000000000000000000000000000000", &o->error);
}

#endif
