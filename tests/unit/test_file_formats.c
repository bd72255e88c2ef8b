/* What each file format reads as, and what it refuses. */
#include "file_store.h"

typedef struct {
    const char *file, *content;
    const char *variables, *remarks; /* as name=value| */
} sample;

static void assert_lists(const ct_variables *list, unsigned left_out, const char *expected)
{
    CT_SCOPED_TEXT text = {0};
    for (size_t i = 0; i < ct_variables_count(list); i++) {
        const ct_variable *variable = ct_variables_at(list, i);
        if (!(variable->flags & left_out))
            ct_text_printf(&text, "%s=%s|", variable->name, ct_secret_expose(variable->value));
    }
    assert_string_equal(ct_text_string(&text), expected);
}

static void assert_reads(const sample *samples, size_t count)
{
    for (const sample *s = samples; s < samples + count; s++) {
        put(s->file, s->content);
        OPENED o = open_store(s->file, NULL);
        assert_string_equal(o.error.message, "");
        assert_lists(o.snapshot.variables, 0, s->variables);
        assert_lists(o.snapshot.remarks, CT_VARIABLE_OTHER_READING, s->remarks);
    }
}

static void dotenv_rare_readings(void **state)
{
    (void)state;
    put("a.env", "A=\"x\" # c\nB=plain\nC=x\\\r\nD=y\n");
    OPENED o = open_store("a.env", NULL);
    assert_lists(o.snapshot.remarks, 0, "A=\"x\" # c|a comment on line 1=# c|C=xD=y|");
}

static void dotenv_lines(void **state)
{
    (void)state;
    static const sample samples[] = {
        {".env", "", "", ""},
        {".env", "A=1\nA=2", "A=1|A=2|", ""},
        {".env",
         "\xEF\xBB\xBF"
         "A=1\r\n\r\nB=2\rC=3\xC2\xA0\n",
         "A=1|B=2|C=3|", ""},
        {".env", " export\tA = x y \nexport=1\n'B'=2\nC: 3\nD=\n", "A=x y|export=1|B=2|C=3|D=|",
         ""},
        {".env", "A=\"x\" # c\nB='y'\nC=`z`\n", "A=x|B=y|C=z|", "a comment on line 1=# c|"},
        {".env", "A= # c\n#B=1\n", "A=|", "a comment on line 1=# c|a comment on line 2=#B=1|"},
        {".env", "A=\"1\r\nB=2\"\r\n# c", "A=1\nB=2|", "a comment on line 3=# c|"},
        {".env", "A=\"open\nB=2\nC=\"3\"\n", "A=\"open|B=2|C=3|", ""},
        {".env", "A='x\\'\nB=2\n", "A=x\\|B=2|", ""},
        {".env", "A=1\npg://u:p@h?a=b\n", "A=1|", "the text on line 2=pg://u:p@h?a=b|"},
    };
    assert_reads(samples, CT_COUNT(samples));
}

static void dotenv_references(void **state)
{
    (void)state;
    static const sample samples[] = {
        {".env", "A=1\nB=${A}2\nA=3\nC=\"${B}${A}\"", "A=1|B=12|A=3|C=123|", ""},
        {".env", "A=1\nA=${A}2\nB=x${LATER}y\nLATER=z", "A=1|A=12|B=xy|LATER=z|",
         "the text on line 3=LATER|"},
        {".env", "A=1\nB=${X:-${A}2}\nC=${A:?unset}\nD=${X-d}", "A=1|B=12|C=1|D=d|",
         "the text on line 2=X|the text on line 4=X|"},
        {".env", "A=1\nB=${A:-spare}", "A=1|B=1|", "an unused default on line 2=spare|"},
        {".env", "A=\nB=x${A:-d}", "A=|B=xd|B=x|", "an unused default on line 2=d|"},
        {".env", "A=${B\nC=${}$\nD=${E:-${F", "A=${B|C=${}$|D=${E:-${F|",
         "the text on line 1=B|the text on line 3=E|the text on line 3=F|"},
    };
    assert_reads(samples, CT_COUNT(samples));
}

static void dotenv_readings(void **state)
{
    (void)state;
    static const sample samples[] = {
        {".env", "A=x#y", "A=x|A=x#y|", ""},
        {".env", "A=x #y", "A=x #y|A=x|", "a comment on line 1=#y|"},
        {".env", "A=p$$q", "A=p$q|A=p$$q|", ""},
        {".env", "A=p$q", "A=p|A=p$q|", ""},
        {".env", "B=1\nA=p$B", "B=1|A=p$B|A=p1|", ""},
        {".env", "B=1\nA='p${B}$B'", "B=1|A=p${B}$B|A=p1$B|", ""},
        {".env", "A=p${q}r", "A=p${q}r|A=pr|", "the text on line 1=q|"},
        {".env", "A=x\\y", "A=xy|A=x\\y|", ""},
        {".env", "A=\"x\\ny\\\"\"", "A=x\\ny\\\"|A=x\ny\\\"|A=x\\ny\"|A=x\ny\"|", ""},
        {".env", "A=p$$q\nB=<${A}>", "A=p$q|A=p$$q|B=<p$q>|B=<p$$q>|", ""},
    };
    assert_reads(samples, CT_COUNT(samples));
}

static void json(void **state)
{
    (void)state;
    static const sample samples[] = {
        {"a.json", "{\"d\":{\"port\":5432,\"on\":true,\"no\":null},\"l\":[\"a\",{\"b\":\"\"}]}",
         "d.port=5432|d.on=true|l.0=a|l.1.b=|", ""},
        {"a.json", "{\"\\u0061\":\"\\/\\n\\u00e9\\u20AC\\ud83d\\ude00\"}", "a=/\né€😀|", ""},
        {"a.json", "// c\n{\"a\":1, /* d */}", "a=1|",
         "a comment on line 1=// c|a comment on line 2=/* d */|"},
        {"a.json", "\"alone\"", "value=alone|", ""},
    };
    assert_reads(samples, CT_COUNT(samples));
}

static void yaml(void **state)
{
    (void)state;
    static const sample samples[] = {
        {"a.yml", "é: 'a#''b' # c\nd:\n  - \"\\x41\\\n   b\"\n  - {e: 1}\nf:\n",
         "é=a#'b|d.0=Ab|d.1.e=1|f=|", "a comment on line 1=# c|"},
        {"a.yml", "a: | # c\n  x # y\n  z\nb: >-\n  p\n  q\n", "a=x # y\nz\n|b=p q|",
         "a comment on line 1=# c|"},
        {"a.yml", "base: &b {user: u, password: p}\nprod:\n  <<: [*b]\n  password: q\n",
         "base.user=u|base.password=p|prod.password=q|prod.user=u|", ""},
        {"a.yml", "app:\n  environment:\n    - A=1\n    - \"B=2\"\n    - C\n",
         "app.environment.A=1|app.environment.B=2|app.environment.2=C|", ""},
        {"a.yml", "a: 1\n---\na: 2\n", "a=1|document2.a=2|", ""},
        {"a.yml", "# only\n", "", "a comment on line 1=# only|"},
    };
    assert_reads(samples, CT_COUNT(samples));
}

static void toml(void **state)
{
    (void)state;
    static const sample samples[] = {
        {"a.toml", "a.\"b c\" = 'x\\y' # c\n[t . u]\nport = 5_432\nat = 1979-05-27 07:32:00Z\n",
         "a.b c=x\\y|t.u.port=5_432|t.u.at=1979-05-27 07:32:00Z|", "a comment on line 1=# c|"},
        {"a.toml", "[[s]]\na=0xfF\n[[s]]\na=-inf\n[s.l]\nb=false\n",
         "s.0.a=0xfF|s.1.a=-inf|s.1.l.b=false|", ""},
        {"a.toml", "a = [\n 1, # c\n {b = \"\\u00e9\"},\n]\n", "a.0=1|a.1.b=é|",
         "a comment on line 2=# c|"},
        {"a.toml", "a = \"\"\"\r\nx\"y\\\r\n  z\r\n\"\"\"\"\nb = '''\np''q'''\nc = \"\"",
         "a=x\"yz\n\"|b=p''q|c=|", ""},
    };
    assert_reads(samples, CT_COUNT(samples));
}

static void ini_and_pgpass(void **state)
{
    (void)state;
    static const sample samples[] = {
        {"a.ini", "top=1\n[ s ] ; c\nk : a=b ; d\nq = \"x ; y\"\nh = #1\npg://u:p@h\n",
         "top=1|s.k=a=b|s.q=x ; y|s.h=#1|",
         "a comment on line 2=; c|a comment on line 3=; d|the text on line 6=pg://u:p@h|"},
        {"a.ini", "a = p%%40\nb = p ;q\nc = \"p\\\"q\"",
         "a=p%40|a=p%%40|b=p ;q|b=p|c=p\"q|c=p\\\"q|", "a comment on line 2=;q|"},
        {"a.ini", "[DEFAULT]\nU = d\nP = x\n[s]\np = y%%\nl = %(u)s:%(P)s\n[t]\nl = %(p)s",
         "DEFAULT.U=d|DEFAULT.P=x|s.p=y%|s.p=y%%|s.l=d:y%|s.l=d:y%%|t.l=x|", ""},
        {"a.ini", "[s]\np = x\nl = %(here)s %(p)d %(p\nm = %%(p)s\n[t]\nl = %(p)s",
         "s.p=x|s.l=%(here)s %(p)d %(p|s.m=%(p)s|s.m=%%(p)s|t.l=%(p)s|", ""},
        {"a.ini", "l = <%(p)s>\np = x\na = 1%(b)s\nb = 2%(a)s", "p=x|l=<x>|b=2%(a)s|a=12%(a)s|",
         ""},
        {".pgpass", "# c\r\n\\:\\:1:*:d:u:p\\:\\\\q:rest\r\nshort:line\n",
         "line2.host=::1|line2.port=*|line2.database=d|line2.user=u|line2.password=p:\\q|"
         "line2.engine=postgres|",
         "a comment on line 1=# c|the text after the password on line 2=:rest|"
         "the text on line 3=short:line|"},
    };
    assert_reads(samples, CT_COUNT(samples));
}

static void content_decides_without_a_known_name(void **state)
{
    (void)state;
    static const sample samples[] = {
        {"s", "token\r\n", "s=token|", ""},
        {"s", "", "s=|", ""},
        {"s", "token \n\n", "s=token \n|s=token|", ""},
        {"s", "postgres://u:p@h:5432/d\n", "s=postgres://u:p@h:5432/d|", ""},
        {"s", "host=h user=u password=p", "s=host=h user=u password=p|", ""},
        {"s", "AB_CD==\n", "s=AB_CD==|", ""},
        {"s", "{pa:ss\n", "s={pa:ss|", ""},
        {"s", "#pass\n", "s=#pass|", ""},
        {"s", "-----BEGIN-----\nQQ==\n", "s=-----BEGIN-----\nQQ==|", ""},
        {"s", "API_KEY=k\n", "API_KEY=k|", ""},
        {"s", "export A=k\n", "A=k|", ""},
        {"s", "A=1\nB=2\n", "A=1|B=2|", ""},
        {"s", "{\"a\":\"b\"}", "a=b|", ""},
        {"s", "[\n\"b\"]", "0=b|", ""},
        {"s", "a:\n  b: c\n", "a.b=c|", ""},
        {"s", "[t]\na = \"\\u0062\"\n", "t.a=b|", ""},
        {"credentials", "[default]\naws_secret_access_key = 1a/b+\n",
         "default.aws_secret_access_key=1a/b+|", ""},
        {"s", "h:1:d:u:p\n",
         "line1.host=h|line1.port=1|line1.database=d|line1.user=u|line1.password=p|"
         "line1.engine=postgres|",
         ""},
    };
    assert_reads(samples, CT_COUNT(samples));
}

static void the_setting_beats_name_and_content(void **state)
{
    (void)state;
    put("a.json", "A_B=c\n");
    OPENED whole = open_store("./a.json", "secret");
    assert_lists(whole.snapshot.variables, 0, "a.json=A_B=c|");
    OPENED ini = open_store("a.json", "ini");
    assert_lists(ini.snapshot.variables, 0, "A_B=c|");
}

static void assert_refused(const char *file, const char *content, size_t size, const char *message)
{
    put_bytes(file, content, size);
    OPENED o = open_store(file, NULL);
    assert_int_equal(o.error.status, CT_INVALID);
    assert_string_equal(o.error.message, message);
    assert_string_not_equal(o.error.hint, "");
}

static void bad_syntax_is_refused_by_line(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"a.json", "{\n\"a\": \"x\n}", "JSON: line 2: a string is not closed"},
        {"a.json", "{\"a\": hunter2}", "JSON: line 1: expected a value"},
        {"a.json", "{a: 1}", "JSON: line 1: expected a name in double quotes"},
        {"a.json", "{\"a\" 1}", "JSON: line 1: expected a colon"},
        {"a.json", "[1", "JSON: line 1: expected a comma or a closing bracket"},
        {"a.json", "{} x", "JSON: line 1: text follows the end"},
        {"a.json", "[\"\\u12\"]", "JSON: line 1: a backslash starts no known escape"},
        {"a.toml", "a = hunter2", "TOML: line 1: expected a value; text needs quotes"},
        {"a.toml", "\na = '''x\n", "TOML: line 2: a string is not closed"},
        {"a.toml", "[a", "TOML: line 1: expected a closing bracket"},
        {"a.toml", "a", "TOML: line 1: expected an equals sign"},
        {"a.toml", "= 1", "TOML: line 1: expected a key"},
        {"a.toml", "a = ['b' 1]", "TOML: line 1: expected a comma or a closing bracket"},
        {"a.toml", "a = 'b' c", "TOML: line 1: expected the end of the line"},
        {"a.yml", "a: 1\nb: *c\n", "YAML: line 2: found undefined alias"},
        {"unnamed", "a: 1\nb: *c\n", "YAML: line 2: found undefined alias"},
        {"a.yml", "a: 1\nb: \xFF\n", "YAML: line 2: invalid leading UTF-8 octet"},
        {"a.yml", "%TAG ! x\n---\n", "YAML: %TAG directives are not supported"},
        {"a.yml", "a: &a [*a]\n", "YAML: line 1: its aliases nest more than 64 deep"},
    };
    for (size_t i = 0; i < CT_COUNT(cases); i++) {
        CT_SCOPED char *message = ct_format("cannot be read as %s", cases[i][2]);
        assert_refused(cases[i][0], cases[i][1], strlen(cases[i][1]), message);
    }
    assert_refused(".env",
                   "\xFF\xFE"
                   "A\0=\0",
                   6, "is UTF-16 text, which credturn does not rewrite");
    assert_refused(".env", "A=1\nB\0", 6,
                   "cannot be read as a dotenv file: line 2: it holds a NUL byte, so it is not "
                   "UTF-8 text");
}

/* Line N is the four parts of `each`, with N, N - 1 and N - 1 between them. */
static void assert_bomb_refused(const char *file, const char *first, const char *const each[4],
                                int lines, const char *reason)
{
    CT_SCOPED_TEXT text = {0};
    ct_text_puts(&text, first);
    for (int i = 1; i <= lines; i++)
        ct_text_printf(&text, "%s%d%s%d%s%d%s", each[0], i, each[1], i - 1, each[2], i - 1,
                       each[3]);
    put(file, text.data);
    OPENED o = open_store(file, NULL);
    assert_int_equal(o.error.status, CT_INVALID);
    assert_non_null(strstr(o.error.message, reason));
}

static void bombs_are_refused(void **state)
{
    (void)state;
    assert_bomb_refused(".env", "A0=x\n", (const char *[]){"A", "=${A", "}${A", "}\n"}, 60,
                        "64 MiB");
    assert_bomb_refused(".env", "A0=x\n", (const char *[]){"A", "=${A", "}${B", "}\n"}, 70,
                        "64 references");
    assert_bomb_refused("a.ini", "a0=x\n", (const char *[]){"a", "=%(a", ")s%(a", ")s\n"}, 60,
                        "64 MiB");
    assert_bomb_refused("a.yml", "- &a0 []\n", (const char *[]){"- &a", " [*a", ", *a", "]\n"}, 60,
                        "64 MiB");
    assert_bomb_refused("a.yml", "- &a0 {}\n",
                        (const char *[]){"- &a", " {<<: [*a", ", *a", "]}\n"}, 30, "64 MiB");
    assert_bomb_refused("a.yml", "- &a0 x\n", (const char *[]){"- &a", " [*a", ", *a", "]\n"}, 4000,
                        "10,000 anchors");
    static const char *const deep[] = {"a.json", "a.yml", "a.toml"};
    for (size_t i = 0; i < CT_COUNT(deep); i++)
        assert_bomb_refused(deep[i], i == 2 ? "a=" : "", (const char *[]){"[", ",[", ",[", ","},
                            1000, "nested more than 64 deep");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(dotenv_lines),
        IN_FOLDER(dotenv_rare_readings),
        IN_FOLDER(dotenv_references),
        IN_FOLDER(dotenv_readings),
        IN_FOLDER(json),
        IN_FOLDER(yaml),
        IN_FOLDER(toml),
        IN_FOLDER(ini_and_pgpass),
        IN_FOLDER(content_decides_without_a_known_name),
        IN_FOLDER(the_setting_beats_name_and_content),
        IN_FOLDER(bad_syntax_is_refused_by_line),
        IN_FOLDER(bombs_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
