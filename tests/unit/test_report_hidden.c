/* Values that a report hides or cuts, and what the stores make of them. */
#include "tests/unit/report_helpers.h"

#define URL "pg://app:tiger@db/app"

static void masks(void **state)
{
    static const char *const shown[] = {"***",
                                        "sk-ant-...5yHd",
                                        "********5yHd",
                                        "sk-a****",
                                        "[MASKED]",
                                        "<redacted>",
                                        "REDACTED",
                                        "[REDACTED:9f]",
                                        "(sensitive value)",
                                        "sk-\xe2\x80\xa6Hd",
                                        "\xe2\x80\xa2\xe2\x80\xa2\xe2\x80\xa2",
                                        "sk-***W7x***d"};
    (void)state;
    for (size_t i = 0; i < CT_COUNT(shown); i++) {
        CT_SCOPED char *text = ct_format("A_KEY=%s\n", shown[i]);
        report_case cases[] = {{"env", text, "A_KEY=" API_KEY "|", "A_KEY=" API_KEY},
                               {"env", text, "!A_KEY", "OTHER=" API_KEY}};
        check_cases(cases, CT_COUNT(cases));
    }
}

static void by_name(void **state)
{
    CHECK_CASES(
        {"names", "Exposed:\n- PGHOST\n- PGPASSWORD\n1. DB_USER, A_KEY\n",
         "PGHOST=db|PGPASSWORD=pw|!A_KEY", "PGPASSWORD=pw|PGHOST=db"},
        {"env", "X=pg://app:***@db/app\n", "X=" URL "|", "X=" URL},
        {"env", "X=pg://app:xxxxx@db/app\n", "X=" URL "|", "X=" URL},
        {"env", "X=pg://app:***@other/app\n", "!X", "X=" URL},
        {"env", "A_KEY=ab***bc\n", "!A_KEY", "A_KEY=abc"},
        READS("env",
              "X=sk-"
              "ant-...5yHd\nY=***\nZ=wait... go\nW=v1...\n",
              "Z=wait... go|W=v1...|!X"),
        READS("env", "A_KEY=***\nA_KEY=k\n", "A_KEY=k|"),
        {"dotenv", "PW=***\nX=pg://app:${PW}@db/app\n", "PW=tiger|X=" URL "|", "PW=tiger|X=" URL},
        {"env", "A_KEY=Gr\x81n ?\r\n", "A_KEY=Gr\xc3\xbcn \xe4\xb8\x96|",
         "A_KEY=Gr\xc3\xbcn \xe4\xb8\x96"},
        {"env", "A_KEY=a?\r\n", "A_KEY=a\xe4\xb8\x96|", "A_KEY=a\xe4\xb8\x96"},
        READS("env", "A_KEY=Gr\x81n\r\nB=a?b\r\n", "B=a?b|!A_KEY"));
}

static void other_readings(void **state)
{
    CHECK_CASES(
        {"env", "PATH=/\nA=\"k\" # c\nB=k  \nC=k #c\n", "PATH=/|A=k|B=k|C=k|", "A=k|B=k|C=k"},
        {"env", "A=k\nnoise\nB=x\n- y\nC=1\n", "A=k|B=x\n- y|C=1|", "A=k|B=x\n- y"},
        {"env", "A=k #c\nB=k2 \n", "A=k #c|B=k2 |", "A=other|B=k"},
        {"dotenv", "A=k #c\nB='x'\n", "A=k #c|B=x|", "A=k #c"});
}

static void cuts(void **state)
{
    CHECK_CASES(
        READS("json", "{\"A\": \"1\", \"A_KEY\": \"ab", "A=1|!A_KEY~"),
        {"json", "{\"A_KEY\": \"ab... [truncated]\n", "A_KEY=abc|~", "A_KEY=abc"},
        {"json", "{\"A_KEY\": \"ab\\u00", "A_KEY=ab\xc3\xa9|~", "A_KEY=ab\xc3\xa9"},
        {"json", "{\"A_KEY\": \"ab", "!A_KEY~", "A_KEY=xbc"},
        READS("json", "{\"A\": \"1\", \"X\": \"pg://app:tig", "A=1|!X~"),
        READS("json", "{\"A\": \"1\", \"A_K", "A=1|~"),
        READS("docker", "{\"Env\": [\"A=1\", \"A_KEY=a", "A=1|!A_KEY~"),
        {"kubernetes", "{\"apiVersion\": \"v1\", \"data\": {\"A_KEY\": \"YWJjZG", "A_KEY=abcde|~",
         "A_KEY=abcde"},
        READS("shell", "declare -x A=\"1\"\ndeclare -x A_KEY=\"a", "A=1|!A_KEY~"),
        READS("shell", "declare -x A=\"1\"\ndeclare -x A_K", "A=1|~"),
        READS("dotenv", "A=1\nA_KEY=\"a\nb\n", "A=1|!A_KEY~"),
        READS("env", "A=1\nA_KEY=-----BEGIN X-----\nYW\n", "A=1|!A_KEY~"),
        READS("env", "A=1\nB=2\nOPENAI_AP", "A=1|B=2|~"),
        READS("env", "A=1\nX=pg://app:tig", "A=1|!X~"),
        READS("env", "A=1\nA_KEY=ab... [truncated]\n", "A=1|!A_KEY~"),
        READS("env", "A=1\nB=2\n[output truncated]\n", "A=1|B=2|~"),
        READS("env", "A=1\n... (truncated) ...\nB=2\n", "A=1|B=2|~"),
        READS("env", "A=1\n[... 30 lines omitted ...]\nB=2\n", "A=1|B=2|~"),
        READS("env", "A=1 <12 tokens truncated> 2\nB=2\n", "A=1 <12 tokens truncated> 2|B=2|~"),
        READS("dotenv", "A='1'\nDB_PASSWORD='hunter...'\n", "A=1|!DB_PASSWORD"),
        /* With no final line end, it depends on who wrote the text and on what the store holds. */
        READS("env", "A_KEY=ab", "A_KEY=ab|"), {"env", "A_KEY=ab", "A_KEY=abc|~", "A_KEY=abc"},
        READS("env", "PATH=/bin\nA_KEY=ab", "PATH=/bin|A_KEY=ab|~"),
        {"env", "PATH=/bin\nA_KEY=ab", "PATH=/bin|A_KEY=ab|", "A_KEY=ab"},
        READS("env", "PATH=/bin\n_=/bin/env", "PATH=/bin|_=/bin/env|"));
}

#define FINDING(match, secret)                                                                     \
    "[{\"RuleID\":\"r\",\"Match\":\"" match "\",\"Secret\":\"" secret "\"}]"

static void without_a_name(void **state)
{
    CHECK_CASES({"gitleaks", FINDING("", "sk-ant-Z..."), "r=" API_KEY "|",
                 "A=a|X=" API_KEY "|Y=" API_KEY "|Z=sk-x"},
                {"gitleaks", FINDING("", "****cR5yHd"), "r=" API_KEY "|", "A=a|X=" API_KEY},
                {"gitleaks", FINDING("", "sk-ant-..."), "!r", "X=" API_KEY "|Y=" API_KEY "2"},
                {"gitleaks", FINDING("", "sk-..."), "!r", "X=" API_KEY},
                {"gitleaks", FINDING("", "REDACTED"), "!r", "r=" API_KEY},
                {"gitleaks", FINDING("X=REDACTED", "REDACTED"), "r=" API_KEY "|", "X=" API_KEY});
}

#define POD                                                                                        \
    "{\"containers\":[{\"env\":[{\"name\":\"U\",\"value\":\"app\"},"                               \
    "{\"name\":\"DB_PASSWORD\",\"valueFrom\":{\"secretKeyRef\":{\"key\":\"pw\"}}},"                \
    "{\"name\":\"X\",\"value\":\"pg://$(U):$(DB_PASSWORD)@db/$$(U)$(NO)\"}]}]}"

static void references(void **state)
{
    CHECK_CASES(
        {"kubernetes", POD, "U=app|DB_PASSWORD=tiger|X=pg://app:tiger@db/$(U)$(NO)|", "pw=tiger"},
        READS("kubernetes", POD, "U=app|!DB_PASSWORD!X"),
        {"env", "DB_PASSWORD_FILE=/run/secrets/pw\n",
         "DB_PASSWORD_FILE=/run/secrets/pw|DB_PASSWORD=tiger|", "pw=tiger"},
        READS("env", "DB_PASSWORD_FILE=/etc/passwd\nLOG_FILE=/l\nA_KEY_FILE=\n",
              "DB_PASSWORD_FILE=/etc/passwd|LOG_FILE=/l|A_KEY_FILE=|!DB_PASSWORD_FILE"));
}

#define BUILT(value)                                                                               \
    "{\"containers\":[{\"env\":[{\"name\":\"A_KEY\",\"valueFrom\":{}},"                            \
    "{\"name\":\"X\",\"value\":\"" value "\"}]}]}"

static unsigned flags_of(const char *text, const char *store, const char *name)
{
    CT_SCOPED_REPORT report = read_text(text, store);
    return ct_variables_find(report->environments.items[0], name)->flags;
}

/* Users, hosts and database names are printed and sent to servers. */
static void a_stores_secret_cannot_be_given_another_role(void **state)
{
    CHECK_CASES(
        {"kubernetes", BUILT("pg://$(A_KEY):x@db"), "A_KEY=tiger|!X", "A_KEY=tiger"},
        {"kubernetes", BUILT("pg://u:x@db/:$(A_KEY)@"), "A_KEY=tiger|!X", "A_KEY=tiger"},
        {"kubernetes", BUILT("user=password=$(A_KEY) password=x"), "A_KEY=tiger|!X", "A_KEY=tiger"},
        {"kubernetes",
         "{\"containers\":[{\"env\":[{\"name\":\"SORT_KEY\",\"valueFrom\":\"/A_KEY\"},"
         "{\"name\":\"X\",\"value\":\"pg://$(SORT_KEY):x@db\"}]}]}",
         "SORT_KEY=tiger|!X", "A_KEY=tiger"},
        {"kubernetes", BUILT("Uid=password=$(A_KEY);Pwd=x"), "A_KEY=tiger|!X", "A_KEY=tiger"},
        {"kubernetes", BUILT("Uid=u;Pwd=$(A_KEY)"), "A_KEY=tiger|X=Uid=u;Pwd=tiger|",
         "A_KEY=tiger"},
        {"kubernetes", BUILT("Host=db;Password=$(A_KEY)"), "A_KEY=tiger|X=Host=db;Password=tiger|",
         "A_KEY=tiger"});
    assert_int_equal(flags_of(BUILT("$(A_KEY)"), "A_KEY=tiger", "X"), CT_VARIABLE_UNNAMED);
    assert_int_equal(flags_of("PGUSER_FILE=/A_KEY\n", "A_KEY=tiger", "PGUSER"),
                     CT_VARIABLE_UNNAMED);
    assert_int_equal(flags_of("PGUSER_TOKEN_FILE=/pw\n", "pw=tiger", "PGUSER_TOKEN"),
                     CT_VARIABLE_UNNAMED);
    assert_int_equal(flags_of("PGUSER_FILE=/user\n", "user=app", "PGUSER"), 0);
    assert_int_equal(flags_of("db.password_FILE=/pw\n", "pw=tiger", "db.password"), 0);
    assert_int_equal(flags_of("DB_URL_FILE=/url\n", "url=pg://u:tiger@h", "DB_URL"), 0);
    assert_int_equal(flags_of("PGPASSWORD_FILE=/pw\n", "pw=tiger", "PGPASSWORD"), 0);
    assert_int_equal(flags_of("{\"env\":[{\"name\":\"PGHOST\",\"valueFrom\":\"/A_KEY\"}]}",
                              "A_KEY=tiger", "PGHOST"),
                     CT_VARIABLE_UNNAMED);
}

static void check_reason(const char *text, const char *first, const char *second,
                         const char *reason)
{
    CT_SCOPED_REPORT report = NULL;
    ct_error error;
    assert_int_equal(parse_bytes(text, strlen(text), NULL, &report, &error), CT_OK);
    resolve_with(report, first, second);
    assert_int_equal(json_array_size(report->resolved), 0);
    assert_non_null(
        strstr(ct_json_string(json_array_get(report->unresolved, 0), "reason"), reason));
}

static void reasons(void **state)
{
    (void)state;
    check_reason("A_KEY=***\n", NULL, NULL, "masked in the report, and no store was read");
    check_reason("A_KEY\n", "B=1", NULL, "no value for it, and no store holds it");
    check_reason("A_KEY=a***\n", "A_KEY=b", NULL, "the store's value differs");
    check_reason("A_KEY=***\n", "A_KEY=a", "A_KEY=b", "several values");
    check_reason("A_KEY_FILE=/k\n", NULL, NULL, "add that file as a store");
}

static void only_what_came_from_a_store_is_listed(void **state)
{
    CT_SCOPED_REPORT report =
        read_text("A_KEY=***\nB_KEY=a***b\nC=***\nD=1\n", "A_KEY=k|B_KEY=a***b|D=2");
    CT_SCOPED_TEXT text = {0};
    (void)state;
    ct_text_add_json(&text, report->resolved);
    assert_string_equal(text.data, "[\"A_KEY\"]");
    assert_string_equal(value_of(report, "D"), "1");
    assert_int_equal(json_array_size(report->warnings), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(masks),
        cmocka_unit_test(by_name),
        cmocka_unit_test(other_readings),
        cmocka_unit_test(cuts),
        cmocka_unit_test(without_a_name),
        cmocka_unit_test(references),
        cmocka_unit_test(a_stores_secret_cannot_be_given_another_role),
        cmocka_unit_test(reasons),
        cmocka_unit_test(only_what_came_from_a_store_is_listed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
