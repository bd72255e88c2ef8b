/* Edits change only a secret's own bytes, can be undone, and are refused where they cannot. */
#include "file_store.h"

typedef struct {
    const char *file, *before, *name, *old, *fresh, *after; /* or, in a refusal, why */
} rewriting;

static void assert_rewrites_and_rolls_back(const rewriting *r)
{
    put(r->file, r->before);
    OPENED forth = open_store(r->file, NULL);
    const ct_edit *made = edit(&forth, r->name, r->old, r->fresh);
    assert_int_equal(prepare(&forth), CT_OK);
    if (commit(&forth) != CT_OK)
        fail_msg("%s: %s", r->before, forth.error.message);
    assert_holds(r->file, r->after);

    OPENED back = open_store(r->file, NULL);
    edit(&back, r->name, r->fresh, r->old)->verbatim = made->spelling;
    if (commit(&back) != CT_OK)
        fail_msg("%s: %s", r->after, back.error.message);
    assert_holds(r->file, r->before);
}

static void only_the_secret_changes(void **state)
{
    (void)state;
    static const rewriting cases[] = {
        {".env",
         "\xEF\xBB\xBF"
         "export A = 'old' # old\r\nB=old",
         "A", "old", "NEW",
         "\xEF\xBB\xBF"
         "export A = 'NEW' # old\r\nB=old"},
        {".env", "A=\"<o\\\"d>\"\n", "A", "o\"d", "N\\\"\n", "A=\"<N\\\\\\\"\\n>\"\n"},
        {".env", "P=old\nM=u:${P}\nU=\"pg://${M}@h\"\n", "U", "old", "NEW",
         "P=NEW\nM=u:${P}\nU=\"pg://${M}@h\"\n"},
        {".env", "U=u:${P:-old}@h", "U", "old", "NEW", "U=u:${P:-NEW}@h"},
        {".env", "P=o#d\n", "P", "o#d", "NEW", "P=NEW\n"},
        {".env", "P=old#c\n", "P", "old", "NEW", "P=NEW#c\n"},
        {".env", "P=o$$d\nU=u:${P}@h\n", "U", "o$d", "NEW", "P=NEW\nU=u:${P}@h\n"},
        {".env", "B=1\nP='o${B}d'\n", "P", "o${B}d", "NEW", "B=1\nP='NEW'\n"},
        {".env", "B=1\nP=o$B\n", "P", "o$B", "NEW", "B=1\nP=NEW\n"},
        {".env", "P=\"o\\$d\"\n", "P", "o$d", "NEW", "P=\"NEW\"\n"},
        {".env", "P=a'old'b'c old'\n", "P", "c old", "NEW", "P=a'old'b'NEW'\n"},
        {"secret", "old\r\n", "secret", "old", "NEW", "NEW\r\n"},
        {"a.json", "{ \"a\":\"\\u00e9o\\/d\\n\" ,\"n\":1.50}", "a", "o/d", "N\"\x01",
         "{ \"a\":\"\\u00e9N\\\"\\u0001\\n\" ,\"n\":1.50}"},
        {"a.yml", "\xEF\xBB\xBF# €😀\r\né: !!str &x old # c\r\n", "é", "old", "NEW",
         "\xEF\xBB\xBF# €😀\r\né: !!str &x NEW # c\r\n"},
        {"a.yml", "a: 'o''d'\n", "a", "o'd", "N'W", "a: 'N''W'\n"},
        {"a.yml", "a: \"\\u00e9 x\n\n  \\ty \\\n  o\\x6cd\"\n", "a", "old", "NEW",
         "a: \"\\u00e9 x\n\n  \\ty \\\n  NEW\"\n"},
        {"a.yml", "a: >+\n\n  x\n    y\n  old\n\nb: 1", "a", "old", "NEW",
         "a: >+\n\n  x\n    y\n  NEW\n\nb: 1"},
        {"a.yml", "p: &p old\ndb: {password: *p}\n", "db.password", "old", "NEW",
         "p: &p NEW\ndb: {password: *p}\n"},
        {"a.yml", "environment: ['K=old']", "environment.K", "old", "NEW",
         "environment: ['K=NEW']"},
        {"a.yml", "environment:\n- >-\n  K=old\n", "environment.K", "old", "NEW",
         "environment:\n- >-\n  K=NEW\n"},
        {"a.yml", "x: &x [A_K=old]\nenvironment: *x", "environment.A_K", "old", "NEW",
         "x: &x [A_K=NEW]\nenvironment: *x"},
        {"a.toml", "[d]\np = '''\nold'''\n", "d.p", "old", "NEW", "[d]\np = '''\nNEW'''\n"},
        {"a.ini", "[d]\nu = u:o%%40d@h\n", "d.u", "o%40d", "NEW", "[d]\nu = u:NEW@h\n"},
        {"a.ini", "[d]\np = o%%d\nu = u:%(p)s@h\n", "d.u", "o%d", "NEW",
         "[d]\np = NEW\nu = u:%(p)s@h\n"},
        {".pgpass", "h:*:*:u:o\\:d\n", "line1.password", "o:d", "N\\:", "h:*:*:u:N\\\\\\:\n"},
    };
    for (size_t i = 0; i < CT_COUNT(cases); i++)
        assert_rewrites_and_rolls_back(&cases[i]);
}

static void what_cannot_change_alone_is_refused(void **state)
{
    (void)state;
    static const rewriting cases[] = {
        {".env", "A=ol\nB=${A}d\n", "B", "old", "NEW", "several places"},
        {".env", "USER=old\nDB=${USER}\n", "USER", "old", "NEW", "another value"},
        {".env", "U=old\nURL=pg://${U}:p@h/${U}\n", "URL", "old", "NEW", "another value"},
        {".env", "A=x\n", "A", "", "NEW", "no text"},
        {"a.ini", "[d]\nuser = old\ndbname = %(user)s\n", "d.user", "old", "NEW", "another value"},
        {"a.yml", "a: &a old\nb: *a\n", "a", "old", "NEW", "another value"},
        {"a.yml", "a: \"x\xC2\x85  old\"\n", "a", "old", "NEW", "cannot tell"},
        {"a.json", "{\"a\": 1234}", "a", "1234", "NEW", "put it in quotes"},
        {"a.json", "{\"a\": \"\\u00e9\"}", "a", "\xA9", "NEW", "inside an escape"},
        {".pgpass", "h:*:*:old:p\n", "line1.user", "old", "NEW", "only the password"},
    };
    for (const rewriting *r = cases; r < cases + CT_COUNT(cases); r++) {
        put(r->file, r->before);
        OPENED o = open_store(r->file, NULL);
        const ct_edit *asked = edit(&o, r->name, r->old, r->fresh);
        assert_int_equal(prepare(&o), CT_OK);
        assert_non_null(asked->refusal);
        assert_non_null(strstr(asked->refusal, r->after));
        assert_int_equal(commit(&o), CT_REFUSED);
        assert_holds(r->file, r->before);
    }
}

static void what_would_not_read_back_is_not_written(void **state)
{
    (void)state;
    static const rewriting cases[] = {
        {".env", "A=old\n", "A", "old", "x\nB=1", "A would not read back as it should"},
        {".env", "A=old\n", "A", "old", "x # y", "A would not read back as it should"},
        {".env", "X=\"a\nP=o\"d\nY=b\"\n", "P", "o\"d", "NEW",
         "X would not read back as it should"},
        {"a.toml", "a='old'\n", "a", "old", "x'y", "a new value would break the file's syntax"},
        {"secret", "old\n", "secret", "old", "A_B=c", "secret would not read back as it should"},
    };
    for (const rewriting *r = cases; r < cases + CT_COUNT(cases); r++) {
        put(r->file, r->before);
        OPENED o = open_store(r->file, NULL);
        edit(&o, r->name, r->old, r->fresh);
        assert_int_equal(prepare(&o), CT_REFUSED);
        assert_string_equal(o.error.message, r->after);
        assert_int_equal(commit(&o), CT_REFUSED);
        assert_string_equal(o.error.message, r->after);
        assert_holds(r->file, r->before);
    }
}

static void a_refused_user_leaves_the_password_free(void **state)
{
    (void)state;
    put(".env", "USER=app\nPW=old\nDB=${USER}\nURL=pg://${USER}:${PW}@h\n");
    OPENED o = open_store(".env", "dotenv");
    assert_int_equal(ct_variables_find(o.snapshot.variables, "PW")->flags, CT_VARIABLE_REFERENCED);
    assert_int_equal(ct_variables_find(o.snapshot.variables, "URL")->flags, 0);
    edit(&o, "USER", "app", "app2");
    edit(&o, "PW", "old", "NEW");
    edit(&o, "URL", "app", "app2");
    edit(&o, "URL", "old", "NEW");
    assert_int_equal(prepare(&o), CT_OK);
    for (size_t i = 0; i < o.count; i++)
        assert_int_equal(o.edits[i].refusal != NULL, i % 2 == 0);
}

static void edits_of_the_same_bytes_are_one_if_they_agree(void **state)
{
    (void)state;
    put(".env", "PW=old\nURL=u:${PW}@h\n");
    OPENED clash = open_store(".env", "dotenv");
    edit(&clash, "PW", "old", "N@W");
    edit(&clash, "URL", "old", "N%40W");
    assert_int_equal(commit(&clash), CT_REFUSED);

    OPENED agree = open_store(".env", "dotenv");
    edit(&agree, "PW", "old", "NEW");
    edit(&agree, "URL", "old", "NEW");
    assert_int_equal(commit(&agree), CT_OK);
    assert_holds(".env", "PW=NEW\nURL=u:${PW}@h\n");
}

static void a_rollback_needs_the_spelling_for_one_reading_only(void **state)
{
    (void)state;
    put(".env", "P=\"NEW\"\nURL=u:${P}@h #c\n");
    OPENED o = open_store(".env", "dotenv");
    CT_SCOPED_SECRET spelling = ct_secret_new("o\\$d", 4);
    edit(&o, "URL", "NEW", "o%24d")->variable = ct_variables_at(o.snapshot.variables, 1);
    edit(&o, "URL", "NEW", "o$d")->verbatim = spelling;
    assert_int_equal(commit(&o), CT_OK);
    assert_holds(".env", "P=\"o\\$d\"\nURL=u:${P}@h #c\n");
}

static void readings_with_and_without_quotes_change_as_one(void **state)
{
    (void)state;
    static const char *const values[][2] = {
        {"{\"k\":\"", "\"}"}, {"{'k':'a ", "'}"}, {"x'", " a'"}};
    for (size_t i = 0; i < CT_COUNT(values); i++) {
        CT_SCOPED char *before = ct_format("P=%sold%s\n", values[i][0], values[i][1]);
        CT_SCOPED char *after = ct_format("P=%sNEW%s\n", values[i][0], values[i][1]);
        put(".env", before);
        OPENED o = open_store(".env", "dotenv");
        assert_int_equal(ct_variables_count(o.snapshot.variables), 2);
        for (size_t reading = 0; reading < 2; reading++) {
            ct_edit *made = edit(&o, "P", "old", "NEW");
            made->variable = ct_variables_at(o.snapshot.variables, reading);
            const char *value = ct_secret_expose(made->variable->value);
            made->offset = (size_t)(strstr(value, "old") - value);
        }
        assert_int_equal(commit(&o), CT_OK);
        assert_holds(".env", after);
    }
}

static void ten_thousand_edits(void **state)
{
    (void)state;
    CT_SCOPED_TEXT before = {0};
    CT_SCOPED_TEXT after = {0};
    for (int i = 0; i < 10000; i++) {
        ct_text_printf(&before, "P%d=old # c\nU%d=pg://u:${P%d}@${H}\n", i, i, i);
        ct_text_printf(&after, "P%d=new%d # c\nU%d=pg://u:${P%d}@${H}\n", i, i, i, i);
    }
    put(".env", before.data);
    OPENED o = open_store(".env", "dotenv");
    for (int i = 0; i < 10000; i++) {
        CT_SCOPED char *name = ct_format("U%d", i);
        CT_SCOPED char *fresh = ct_format("new%d", i);
        edit(&o, name, "old", fresh);
    }
    assert_int_equal(prepare(&o), CT_OK);
    assert_int_equal(commit(&o), CT_OK);
    assert_holds(".env", after.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(only_the_secret_changes),
        IN_FOLDER(what_cannot_change_alone_is_refused),
        IN_FOLDER(what_would_not_read_back_is_not_written),
        IN_FOLDER(a_refused_user_leaves_the_password_free),
        IN_FOLDER(edits_of_the_same_bytes_are_one_if_they_agree),
        IN_FOLDER(a_rollback_needs_the_spelling_for_one_reading_only),
        IN_FOLDER(readings_with_and_without_quotes_change_as_one),
        IN_FOLDER(ten_thousand_edits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
