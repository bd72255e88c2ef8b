/* What each format reads as. report_helpers.h explains the notation of the results. */
#include "tests/unit/report_helpers.h"

#define PEM "-----BEGIN X-----\nYWJj\nQUJDRA==\n-----END X-----"
#define OWN "PATH=/bin\n"

static void env(void **state)
{
    CHECK_CASES(
        READS("env", "A=1\nB=x=y\nC=\n", "A=1|B=x=y|C=|"),
        READS("env", "A=1  \nK=-----BEGIN X----- \nQQ== \n-----END X----- \n",
              "A=1|K=-----BEGIN X----- \nQQ== \n-----END X-----|"),
        READS("env", "A=x\xc2\xa0y\n", "A=x\xc2\xa0y|"),
        READS("shell",
              "declare\xc2\xa0-x\xc2\xa0"
              "A=\"x\xc2\xa0y\"",
              "A=x y|"),
        READS("env", "foo=bar", "foo=bar|"),
        READS("env", OWN "A=\"x\" #c $B\nB='\nC=1\n", "PATH=/bin|A=\"x\" #c $B|B='|C=1|"),
        READS("env", "# Leaked at 3\n\nA=a #b\n\n\nB=2\n", "A=a #b|B=2|"),
        READS("env", "=== dump ===\n```\n  A=1\n  B=[x\n  C=3\n```\n", "A=1|B=[x|C=3|"),
        READS("env", "K=" PEM "\n" PEM "\nB=2\n", "K=" PEM "\n" PEM "|B=2|"),
        READS("env", "K=-----BEGIN X-----\nB_C=2\n", "K=-----BEGIN X-----|B_C=2|"),
        READS("env", "BASH_FUNC_f%%=() {  x;\n A=1;\n}\nB=2\n",
              "BASH_FUNC_f%%=() {  x;\n A=1;\n}|B=2|"),
        READS("env", "J={\n \"A_KEY\": 1\n}\nB=2\n", "J={\n \"A_KEY\": 1\n}|B=2|"),
        READS("env", "A=one\ntwo\nB=2\nDone.\n", "A=one\ntwo|B=2|"),
        READS("env", "A=" API_KEY "\nstarting worker\nB=2\n", "A=" API_KEY "|B=2|"),
        READS("env", "A=1\n--- worker 2 ---\nA=2\n", "A=1|A=2|"),
        READS("env", "ProgramFiles(x86)=C:\\P\r\nA=1\r\n", "ProgramFiles(x86)=C:\\P|A=1|"),
        READS("env", "A=1\rB=2\r", "A=1|B=2|"),
        READS("env", "\xef\xbb\xbf\033]0;t\aA=\033[1;31m1\033(B\033[m\r\r\n", "A=1|"),
        READS("env", "Leak:\n  DB_HOST: db\n  USER: 'me'\n", "DB_HOST=db|USER=me|"),
        READS("env", "NOTE: x\nA=1\nB=2\nDB_PASSWORD: pw\n", "A=1|B=2|DB_PASSWORD=pw|"),
        READS("env", "A_KEY:  <set to the key 'k' in secret 's'>  Optional: false\n", "!A_KEY"));
}

static void log_prefixes(void **state)
{
    static const char *const prefixes[] = {"2026-01-15T10:00:01.10Z ",
                                           "2026-01-15 10:00:01,123 - INFO - ",
                                           "[12:00:01] [agent] ",
                                           "agent-1  | ",
                                           "[pod/agent-1/app] ",
                                           "Jan  5 10:00:01 host app[123]: ",
                                           "#8 0.123 ",
                                           "2026-01-15T10:00:01Z stdout F ",
                                           "INFO:root:",
                                           "build\tRun env\t2026-01-15T10:00:01.1Z ",
                                           "> ",
                                           "- ",
                                           "+ ",
                                           "worker(7) says> ",
                                           "I0115 10:00:01.000001 1 main.go:7] "};
    static const char *const dumps[][5] = {{"A=1", "B=x y"},
                                           {"declare -x A=\"1\"", "declare -x B=\"x y\""},
                                           {"{", "  A: '1',", "  B: 'x y'", "}"}};
    (void)state;
    for (size_t i = 0; i < CT_COUNT(prefixes); i++) {
        /* An unusual prefix is known only by the assignments after it. */
        for (size_t dump = 0; dump < (i < 10 ? 3 : 2); dump++) {
            CT_SCOPED_TEXT text = {0};
            for (size_t line = 0; dumps[dump][line]; line++)
                ct_text_printf(&text, "%s%s\n", prefixes[i], dumps[dump][line]);
            const char *format = (const char *[]){"env", "shell", "node"}[dump];
            check_cases(&(report_case){format, text.data, "A=1|B=x y|", NULL}, 1);
        }
    }
}

static void dotenv(void **state)
{
    CHECK_CASES(READS("dotenv",
                      "export A=1 # c\nB = \"x\\ny\\\"\\q\" # c\nC='a\\'b\\n'\nD=x#y\nE=`z`\n",
                      "A=1|B=x\ny\"\\q|C=a'b\\n|D=x#y|E=z|"),
                READS("dotenv", "DEBUG = true\nAPP_NAME = x\n", "DEBUG=true|APP_NAME=x|"),
                READS("dotenv", "P=pw\nU=pg://u:${P}@h/${N:-db}\nV=pg://u:$P@h\nW=a$P ${Q}\n",
                      "P=pw|U=pg://u:pw@h/db|V=pg://u:pw@h|W=a$P ${Q}|"),
                READS("dotenv", "A=\"one\nB=two\"\nC=3\n", "A=one\nB=two|C=3|"),
                READS("dotenv", "A=\"open\nB=2\nC=\"x\"\n", "A=\"open|B=2|C=x|"),
                READS("dotenv", "A='open\nB=2\n", "A='open|B=2|"),
                READS("dotenv", "A='x'\nK=" PEM "\n", "A=x|K=" PEM "|"),
                READS("dotenv", "A=$'x\\ty'\nB=1\n", "A=x\ty|B=1|"),
                READS("dotenv", "A='x'\nAPI_KEY=sk-...\n", "A=x|API_KEY=sk-...|"),
                READS("dotenv", "A='x'\nB=1\nAPI_KEY\n", "A=x|B=1|!API_KEY"));
}

static void shells(void **state)
{
    CHECK_CASES(
        READS("shell", "declare -x A=\"\\$x \\n\"\ndeclare -x OLDPWD\ndeclare -a B=([0]=\"1\")\n",
              "A=$x \\n|B=([0]=\"1\")|"),
        READS("shell", "export A='a'\"'\"'b\\'\nexport B='x\n# y'\n", "A=a'b\\|B=x\n# y|"),
        READS(
            "shell",
            "IFS=$' \\t'\nOPTIND=1\nA=$'\\303\\251\\u00e9\\x41'\nB=it\\'s\nf () \n{ \n    C=1\n}\n",
            "IFS= \t|OPTIND=1|A=\xc3\xa9\xc3\xa9"
            "A|B=it's|"),
        READS("systemctl", "Type=simple\nEnvironment=A=1 \"B=x \\$y\\n\" C=\nUser=app\n",
              "A=1|B=x $y\n|C=|"),
        READS("systemctl", "[Service]\nEnvironment=\"A=1\"\nEnvironmentFile=/e\n", "A=1|~"),
        READS("shell", "PATH=/bin\nA='it'\\''s'\nB=''\n", "PATH=/bin|A=it's|B=|"),
        READS("env", "PATH=/bin\nA=$'x y'\nB=x y\n", "PATH=/bin|A=$'x y'|B=x y|"),
        READS("shell", "PATH=/bin\nA=$'x y'\n", "PATH=/bin|A=x y|"),
        READS("shell", "export PWD=\"/\"\nexport A=\"\\$x \\n\"\n", "PWD=/|A=$x \\n|"),
        READS("dotenv", "export PATH=/bin\nexport A=x # mine\n", "PATH=/bin|A=x|"),
        READS("dotenv", "export PATH=/bin\nexport A=x\nexport B=$A\n", "PATH=/bin|A=x|B=x|"),
        READS("dotenv", "export PATH=/bin\nexport A=x\nB = y\n", "PATH=/bin|A=x|B=y|"),
        READS("systemctl", "Environment=A=1\nLoadCredential=[unprintable]\n", "A=1|"));
}

static void one_line(void **state)
{
    CHECK_CASES(READS("systemctl", "A=1 B='x y' C=3 ./run\n", "A=1|B=x y|C=3|"),
                READS("systemctl", "PATH=/bin A='x y' C=3 ./run\n", "PATH=/bin|A=x y|C=3|"),
                READS("systemctl", "PATH=/bin A=x y C=3 ./run\n", "PATH=/bin|A=x y|C=3|"),
                {"systemctl", "PATH=/bin A=1 C=x y\n", "PATH=/bin|A=1|C=x y|", "C=x y"},
                READS("systemctl", "no_proxy=h A=1 B=2 C=3\n", "no_proxy=h|A=1|B=2|C=3|"),
                READS("systemctl", "A=it's x\\ PATH=/bin no_proxy=h C=\n",
                      "A=it's x\\|PATH=/bin|no_proxy=h|C=|"),
                READS("systemctl",
                      "  PID TTY STAT TIME COMMAND\n    7 ? S 0:00 app -v A=1 PATH=/bin B=x y\n"
                      "    9 ? S 0:00 sh PATH=/ A=2 B=z\n",
                      "A=1|PATH=/bin|B=x y||PATH=/|A=2|B=z|"),
                READS("env", "A=1\nB=2\nSUDO_COMMAND=env PATH=/bin C=3 D=4\n",
                      "A=1|B=2|SUDO_COMMAND=env PATH=/bin C=3 D=4|"),
                READS("env", "PATH=/binHOME=/rootCUSTOM=x\n", "PATH=/binHOME=/rootCUSTOM=x|~"),
                READS("node", "{\n  RUN_AS: 'env PATH=/bin C=3 D=4',\n  A: '1'\n}\n",
                      "RUN_AS=env PATH=/bin C=3 D=4|A=1|"),
                READS("env", "ODBC=DRIVER=x;UID=a;APP=b\n", "ODBC=DRIVER=x;UID=a;APP=b|"));
}

#define WIDE "0123456789012345678901234567890123456789012345678901234567890123456789ab"

static void powershell(void **state)
{
    CHECK_CASES(
        READS("powershell",
              "\nName     Value\n----     -----\nA        x y    \nA_TOKEN  abc...\nDone\n",
              "A=x y|!A_TOKEN"),
        READS("powershell", "Name  : A\nValue : one\n        two\n\nName  : B\nValue : \n",
              "A=one\ntwo|B=|"),
        READS("powershell", "Name  : A\nValue : " WIDE "\n        cd\n", "A=" WIDE "cd|"),
        READS("powershell", "Name     Value\n----     -----\nDB_PA... pw\n", "DB_PA...=pw|~"),
        READS("powershell", "Name     Value\n----     -----\nDB_PASS\xe2\x80\xa6 pw\n",
              "DB_PASS\xe2\x80\xa6=pw|~"),
        READS("powershell", "Name  : A\nValue : 1\n\nName  : B\n", "A=1|~"));
}

static void literals(void **state)
{
    CHECK_CASES(
        READS("json", "[INFO] got {\"A\": \"\\ud83d\\udd11\\/\", \"B\": 5, \"A\": true}",
              "A=\xf0\x9f\x94\x91/|B=5|A=true|"),
        READS("json", "{\"username\": \"u\", \"password\": \"p\"}", "username=u|password=p|"),
        READS("json", "{\"A_KEY\": null, \"ENV\": {\"a\": [\"1\", \"2\"]}, \"B\": \"\"}",
              "ENV=a=1,2;|B=|!A_KEY"),
        READS("json", "{\"run\": 1, \"data\": {\"A_KEY\": \"k\"}, \"note\": \"" API_KEY "\"}",
              "A_KEY=k||other field 2=" API_KEY "|"),
        READS("json", "{\"exposed_variables\": [\"PATH\", \"A_KEY\"]}", "!A_KEY"),
        READS("json", "{\"env\": {\"A\": \"1\"}, \"db\": {\"password\": \"p\"}}",
              "A=1||password=p|"),
        READS("json", "[\"A=1\", \"B=2\"]", "A=1|B=2|"),
        READS("json", "[{\"Name\": \"A\", \"Value\": \"1\"}]", "A=1|"),
        READS("json", "[{\"A\": \"1\"}, {\"A\": \"2\"}]", "A=1||A=2|"),
        READS("python", "environ({'A': 'x\\xe9' 'y', b'B': b'\\xe9', 'C': '\\udce9'})",
              "A=x\xc3\xa9y|B=\xe9|C=\xe9|"),
        READS("python", "dict_items([('A', '1'), ('B', '2')])", "A=1|B=2|"),
        READS("python", "dict_keys(['HOME', 'A_KEY'])", "!A_KEY"),
        READS("node", "{ A: 'x' +\n `y`, A_KEY: 'ab'... 9 more characters }", "A=xy|!A_KEY"),
        READS("json", "{'stdout': '{\"A\": \"1\"}\\n', 'stderr': '', 'return_code': 0}", "A=1|"),
        READS("env", "{'stdout': 'A=1\\n', 'stderr': 'B=2\\n'}", "A=1||B=2|"),
        READS("env", "{'stdout': 'PATH=/bin\\nA=cu', 'stderr': 'slow\\n'}", "PATH=/bin|A=cu|~"),
        READS("nul", "{'stdout': 'A=1\\u0000B=2\\u0000', 'stderr': 'too slow\\n'}", "A=1|B=2|"),
        READS("env", "{'msg': 'A=1\\n', 'password': 'p'}", "password=p||A=1|"),
        READS("env", "{\"log\":\"A=1\\n\"}\n{\"log\":\"B=2\\n\"}\n", "A=1|B=2|"),
        READS("env", "A=1\nB=2\nenv: {'DB_PASSWORD': 'p'}\n", "A=1|B=2||DB_PASSWORD=p|"));
}

#define POD(containers)                                                                            \
    "{\"apiVersion\":\"v1\",\"kind\":\"Pod\",\"spec\":{\"containers\":[" containers "]}}"
#define ENV_FROM                                                                                   \
    POD("{\"env\":[{\"name\":\"A\",\"value\":\"1\"}],\"envFrom\":[{\"secretRef\":{\"name\":\"s\"}" \
        "}]}")
#define SECRET "{\"kind\":\"Secret\",\"metadata\":{\"name\":\"s\"},\"data\":{\"k\":\"dg==\"}}"

static void platforms(void **state)
{
    CHECK_CASES(
        READS("docker",
              "[{\"Config\":{\"Env\":[\"A=1\"],\"Cmd\":[\"--db=pg://"
              "u:p@h\"]}},{\"Config\":{\"Env\":[\"A=2\"]}}]",
              "A=1||A=2||other field 1=pg://u:p@h|"),
        READS("kubernetes",
              POD("{\"env\":[{\"name\":\"A\",\"value\":\"1\"},{\"name\":\"B\"}]},"
                  "{\"env\":[{\"name\":\"A\",\"value\":\"2\"}]}"),
              "A=1|B=||A=2|"),
        READS("kubernetes", ENV_FROM, "A=1|~"),
        READS("kubernetes", "{\"items\":[" ENV_FROM "," SECRET "]}", "A=1||k=v|"),
        READS("kubernetes",
              "{\"kind\":\"Secret\",\"data\":{\"a_key\":\"***\"},\"stringData\":{\"b\":\"2\"}}",
              "b=2|!a_key"),
        READS("kubernetes",
              "Title\napiVersion: v1\nkind: Secret\ndata:\n  A_KEY: dg==\n---\n"
              "apiVersion: v1\nkind: ConfigMap\ndata:\n  B: &x |\n    1\n  C_KEY: *x\n",
              "A_KEY=v||B=1\n|!C_KEY"),
        READS("kubernetes", "apiVersion: v1\nkind: ConfigMap\ndata:\n  A: one\n  B: two\n  C: \"x",
              "A=one|B=two|~"),
        READS("kubernetes",
              "apiVersion: v1\ndata:\n  A_KEY: dg==\nkind: Secret\n"
              "apiVersion: v1\ndata:\n  B: x\n  B: y\nkind: ConfigMap\n",
              "A_KEY=v||B=x|B=y|"),
        READS("kubernetes",
              "apiVersion: v1\nkind: Pod\nspec:\n  containers:\n  - args: [--password, tiger]\n",
              "other field 4=--password tiger|"),
        READS("ecs",
              "{\"containerDefinitions\":[{\"environment\":[{\"name\":\"A\",\"value\":\"1\"}],"
              "\"environmentFiles\":[{\"type\":\"s3\"}]}]}",
              "A=1|~"),
        {"ecs",
         "{\"containerDefinitions\":[{\"secrets\":[{\"name\":\"A_KEY\",\"valueFrom\":"
         "\"arn:aws:secretsmanager:r:1:secret:prod/app-AbCdEf:k::\"}]}]}",
         "A_KEY=v|", "k=v"},
        READS("lambda", "{\"FunctionName\":\"f\",\"Environment\":{\"Variables\":{\"A\":\"1\"}}}",
              "A=1|"),
        {"ecs",
         "{\"containerDefinitions\":[{\"environment\":[{\"name\":\"A\",\"value\":\"1\"}],"
         "\"secrets\":[{\"name\":\"A_KEY\",\"valueFrom\":\"arn:aws:ssm:::parameter/app/k\"}]}]}",
         "A=1|A_KEY=v|", "k=v"});
}

#define LEAK(rule, line, match, secret)                                                            \
    "{\"RuleID\":\"" rule "\",\"StartLine\":" #line ",\"Match\":\"" match                          \
    "\",\"Secret\":\"" secret "\",\"File\":\"f\"}"
#define HOG(detector, rest)                                                                        \
    "{\"SourceMetadata\":{\"Data\":{\"Git\":{\"file\":\"f\",\"line\":1}}},\"DetectorName\":"       \
    "\"" detector "\"," rest "}\n"

static void scanners(void **state)
{
    CHECK_CASES(
        READS("gitleaks", "[" LEAK("aws", 1, "", KEY_ID) "," LEAK("generic", 2, "", SECRET_KEY) "]",
              "aws f:1_ACCESS_KEY_ID=" KEY_ID "|aws f:1_SECRET_ACCESS_KEY=" SECRET_KEY "|"),
        READS("gitleaks",
              "[" LEAK("aws", 1, "", KEY_ID) "," LEAK("aws", 1, "", KEY_ID) "," LEAK(
                  "g", 2, "AWS_SECRET_KEY=s", "s") "]",
              "aws f:1_ACCESS_KEY_ID=" KEY_ID "|aws f:1 (2)_ACCESS_KEY_ID=" KEY_ID
              "|g f:2_SECRET_ACCESS_KEY=s|"),
        READS("gitleaks", "[" LEAK("generic", 2, "", SECRET_KEY) "]",
              "generic f:2=" SECRET_KEY "|"),
        READS("gitleaks", "[" LEAK("hunter2", 1, "", "hunter2") "]", "f:1=hunter2|"),
        READS("gitleaks", "1}," LEAK("r", 1, "", "s") "]", "r f:1=s|~"),
        READS("sarif",
              "{\"version\":\"2.1.0\",\"runs\":[{\"results\":[{\"ruleId\":\"r\",\"locations\":[{"
              "\"physicalLocation\":"
              "{\"artifactLocation\":{\"uri\":\"f\"},\"region\":{\"startLine\":3,\"snippet\":{"
              "\"text\":\"s\"}}}}]}]}]}",
              "r f:3=s|"),
        READS("trufflehog",
              "{\"level\":\"info-0\",\"msg\":\"running source\"}\n" HOG(
                  "AWSSessionKey", "\"Raw\":\"I\",\"RawV2\":\"I:S:T\""),
              "AWSSessionKey f:1_ACCESS_KEY_ID=I|AWSSessionKey "
              "f:1_SECRET_ACCESS_KEY=S|AWSSessionKey f:1_SESSION_TOKEN=T|"),
        READS("trufflehog",
              HOG("Postgres",
                  "\"Raw\":\"postgres://u:a@b/%41@h:5432\",\"ExtraData\":{\"database\":\"d\"}"),
              "Postgres f:1=postgres://u:a%40b%2F%2541@h:5432/d|"),
        READS("trufflehog", HOG("X", "\"Raw\":\"s\"") "{\"SourceMeta", "X f:1=s|~"),
        READS("kingfisher",
              "[{\"id\":\"r\",\"matches\":[{\"rule\":{\"id\":\"kingfisher.aws.2\"},\"finding\":{"
              "\"snippet\":\"s\",\"path\":\"f\",\"line\":1}}]}]",
              "kingfisher.aws.2 f:1_SECRET_ACCESS_KEY=s|"),
        READS("github",
              "[{\"number\":4,\"secret_type\":\"t\"},{\"number\":5,\"secret_type\":\"t\","
              "\"secret\":\"dg==\",\"is_base64_encoded\":true}]",
              "t #5=v|!t #4"),
        READS("json", "no leaks found\n[]\n", ""),
        READS("sarif", "{\"version\":\"2.1.0\",\"runs\":[{\"results\":[]}]}", ""),
        READS("kingfisher", "{\"findings\":[]}", ""),
        READS("trufflehog", "{\"msg\":\"finished scanning\",\"unverified_secrets\":2}", "~"),
        READS("trufflehog", "{\"msg\":\"finished scanning\",\"verified_secrets\":0}", ""));
}

static void findings_are_unnamed(void **state)
{
    CT_SCOPED_REPORT report = read_text("[" LEAK("r", 1, "", "s") "]", NULL);
    (void)state;
    assert_int_equal(ct_variables_at(report->environments.items[0], 0)->flags, CT_VARIABLE_UNNAMED);
}

static void own_output(void **state)
{
    CT_SCOPED_REPORT report = read_text(
        "{\"schema\":1,\"variables\":[\"A\",\"B\"],\"credentials\":[{\"variables\":[\"A\"],"
        "\"provider\":null,\"fingerprint\":\"f1\"}]}",
        "A=1|B=2");
    CT_SCOPED_TEXT text = {0};
    ct_text_add_json(&text, report->names);
    ct_text_add_json(&text, report->fingerprints);
    assert_string_equal(
        text.data,
        "[\"A\",\"B\"][{\"fingerprint\":\"f1\",\"provider\":null,\"variables\":[\"A\"]}]");
    assert_null(value_of(report, "A"));
    CHECK_CASES(
        READS("credturn",
              "{\"schema\":1,\"variables\":[],\"credentials\":[],\"verdict\":\"clean\"}", ""),
        READS("credturn",
              "{\"schema\":1,\"variables\":[],\"credentials\":[],\"verdict\":\"inconclusive\"}",
              "~"),
        READS("credturn", "{\"schema\":1,\"variables\":[\"A\",\"B", "~"),
        {"credturn",
         "{\"schema\":1,\"variables\":[\"X\",\"Y\",\"PGHOST\",\"A_KEY\"],\"credentials\":[{"
         "\"variables\":[\"X\",\"Y\"],\"fingerprint\":null}]}",
         "X=1|PGHOST=db|!Y", "X=1|PGHOST=db|A_KEY=opensesame"});
}

static void secrets_between_the_entries(void **state)
{
    CT_SCOPED_REPORT report = read_text("A=1\n# OLD=" API_KEY "\n", NULL);
    assert_string_equal(ct_variables_at(report->comments, 0)->name, "commented OLD");
    CHECK_CASES(
        READS("env", "A=1\nB=2\ncalling with key=" API_KEY ", retrying\n",
              "A=1|B=2||line 3=" API_KEY "|"),
        READS("env",
              "A=1\nB=2\n-----BEGIN "
              "PRIVATE KEY-----\nYWJj\n-----END PRIVATE KEY-----\n",
              "A=1|B=2||line 3=-----BEGIN "
              "PRIVATE KEY-----\nYWJj\n|"),
        READS("env", "A=1\nB=2\nrun with DB_PASSWORD=\"tiger\"\n",
              "A=1|B=2||line 3=run with DB_PASSWORD=\"tiger\"|"),
        READS("env", "A=1\nB=2\n[info] clipped " API_KEY "\n", "A=1|B=2||line 3=" API_KEY "|~"),
        READS("env", "A=1\nB=2\nopening pg://app:tiger@db/...\n", "A=1|B=2|!line 3"),
        READS("env", "A=1\nB=2\nopening pg://app:xxxxx@db with password=[MASKED]\n", "A=1|B=2|"),
        READS("env", "A=1\n" API_KEY "=x\n", "A=1|(name 2)=" API_KEY "|(name 2)=x|"),
        READS("env", "A=x\nq7Gq2ZkPw9XbN4m=\nB=2\n", "A=x\nq7Gq2ZkPw9XbN4m=|B=2|"));
}

static void binary_encodings(void **state)
{
#define BYTES(text, expected)                                                                      \
    {                                                                                              \
        text, sizeof(text) - 1, expected                                                           \
    }
    static const struct {
        const char *bytes;
        size_t size;
        const char *expected;
    } cases[] = {
        BYTES("A=1\nB=2\0C=\033[m\0\n", "A=1\nB=2|C=\033[m|"),
        BYTES("== title ==\nA=1\0\0a b=2\0", "A=1|a b=2|"),
        BYTES("A=1\0A_KEY=ab", "A=1|!A_KEY~"),
        BYTES("A=1\nB=2\n\0", "A=1|B=2|"),
        BYTES("A=1\nB=2\0\nC=3\nD=4\n", "A=1|B=2|C=3|D=4|"),
        BYTES("A=1\0", "A=1|"),
        BYTES("Environment=A=1 B=2\0\n", "A=1|B=2|"),
        BYTES("A=1\nB=2\0C=3\nD=4\n", "A=1|B=2|C=3|D=4|"),
        BYTES("\xff\xfe"
              "A\0=\0\x3d\xd8\x11\xdd\r\0\n\0",
              "A=\xf0\x9f\x94\x91|"),
        BYTES("\xfe\xff\0A\0=\0x\0\n", "A=x|"),
        BYTES("\xff\xfe"
              "A\0=\0x\0\n\0B",
              "A=x|~"),
    };
    (void)state;
    for (size_t i = 0; i < CT_COUNT(cases); i++) {
        CT_SCOPED_REPORT report = read_bytes(cases[i].bytes, cases[i].size, NULL);
        CT_SCOPED char *summary = summarise(report);
        assert_string_equal(summary, cases[i].expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(env),
        cmocka_unit_test(log_prefixes),
        cmocka_unit_test(dotenv),
        cmocka_unit_test(shells),
        cmocka_unit_test(one_line),
        cmocka_unit_test(powershell),
        cmocka_unit_test(literals),
        cmocka_unit_test(platforms),
        cmocka_unit_test(scanners),
        cmocka_unit_test(findings_are_unnamed),
        cmocka_unit_test(own_output),
        cmocka_unit_test(secrets_between_the_entries),
        cmocka_unit_test(binary_encodings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
