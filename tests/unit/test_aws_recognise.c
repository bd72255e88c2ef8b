#include "core/util/findings.h"
#include "providers/aws/steps.h"

#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

/* In pieces, so that no scanner takes them for keys. */
// clang-format off
#define ID "AKIA" "TEST0123456789AB"
#define ID2 "AKIA" "TEST0123456789CD"
#define SESSION_ID "ASIA" "TEST0123456789AB"
#define TAIL "realSecretButFortyCharactersLong00"
#define SECRET "not/a+" TAIL
#define SECRET2 "second" TAIL
#define TOKEN SECRET SECRET SECRET "=="
// clang-format on

/* "NAME=value" lines, where a name that starts with "?" is a scanner's label. Each finding is
 * shown as "id secret", then " %" if its secret is percent-encoded, its token, and its endpoint. */
static void check(const char *lines, const char *expected)
{
    CT_SCOPED char *text = ct_strdup(lines);
    CT_SCOPED_VARIABLES seen = ct_variables_new();
    for (char *rest = text; rest;) {
        char *value = strsep(&rest, "\n");
        const char *name = strsep(&value, "=");
        ct_variables_add(seen, name, value, strlen(value))->flags =
            *name == '?' ? CT_VARIABLE_UNNAMED : 0;
    }
    ct_findings found = {0};
    aws_recognise(seen, &found);
    CT_SCOPED_TEXT shown = {0};
    CT_EACH (ct_finding, each, &found.list) {
        ct_text_printf(&shown, "%s%s %s", shown.size ? "; " : "",
                       each->login.id ? each->login.id : "-",
                       each->login.secret ? ct_secret_expose(each->login.secret) : "-");
        if (each->place_count > 1 && each->places[1].encoding == CT_PERCENT)
            ct_text_puts(&shown, " %");
        if (each->extra)
            ct_text_printf(&shown, " %s", ct_secret_expose(each->extra));
        if (each->tentative)
            ct_text_printf(&shown, " at %s", ct_json_string(each->facts, "endpoint"));
    }
    ct_findings_drop(&found);
    assert_string_equal(ct_text_string(&shown), expected);
}

static void pairs_by_name(void **state)
{
    (void)state;
    check("AWS_SECRET_ACCESS_KEY=" SECRET "\nAWS_ACCESS_KEY_ID=" ID, ID " " SECRET);
    check("S3_ACCESS_KEY=" ID "\nSES_KEY=" ID2 "\nSES_SECRET=" SECRET2 "\nS3_SECRET_KEY=" SECRET,
          ID2 " " SECRET2 "; " ID " " SECRET);
    check("s3.accessKeyId=" ID "\ns3.secretAccessKey= " SECRET " ", ID " " SECRET);
    check("ACCESS_KEY_ID=" ID "\nSECRET_ACCESS_KEY=" SECRET "\nSECRET_KEY=" SECRET2, ID " " SECRET);
    check("AWS_ACCESS_KEY_ID=" ID "\nAWS_SECRET_ACCESS_KEY=cut/short+by+a+logger",
          ID " cut/short+by+a+logger");
    check("BUCKET_LOGIN=" ID "\nUPLOAD_SECRET=" SECRET, ID " " SECRET);
    check("A_KEY=" ID "\nA_SECRET=" SECRET "\nA_KEY=" ID2 "\nA_SECRET=" SECRET2,
          ID2 " " SECRET2 "; " ID " " SECRET);
    check("AWS_ACCESS_KEY_ID=" SESSION_ID "\nAWS_SECRET_ACCESS_KEY=" SECRET
          "\nAWS_SESSION_TOKEN=" TOKEN,
          SESSION_ID " " SECRET " " TOKEN);
}

static void pairs_inside_a_value(void **state)
{
    (void)state;
    check("C={\"secretAccessKey\":\"not\\/a+" TAIL "\",\"accessKeyId\":\"" ID "\"}", ID " " SECRET);
    check("C=[{\"i\":\"" ID "\",\"s\":\"" SECRET "\"},{\"i\":\"" ID2 "\",\"s\":\"" SECRET2 "\"}]",
          ID " " SECRET "; " ID2 " " SECRET2);
    check("C={\"i\":\"" SESSION_ID "\",\"s\":\"" SECRET "\",\"t\":\"" TOKEN "\"}",
          SESSION_ID " " SECRET " " TOKEN);
    check("BROKER=sqs://" ID ":not%2Fa%2b" TAIL "@", ID " " SECRET " %");
    check("BROKER=sqs://" ID ":" SECRET2 "@queue", ID " " SECRET2 " %");
    check("U=s3://b?access_key=" ID "&secret_key=" SECRET2, ID " " SECRET2 " %");
    check("C=id=" ID ";secret=" SECRET, ID " " SECRET);
    check("C=app\\t" ID "\\t" SECRET "\\r\\n", ID " " SECRET);
}

static void halves(void **state)
{
    (void)state;
    check("AWS_ACCESS_KEY_ID=" ID "\nAWS_SECRET_ACCESS_KEY=", ID " -");
    check("AWS_ACCESS_KEY_ID=" ID "\nAWS_SECRET_ACCESS_KEY=" TOKEN TOKEN TOKEN TOKEN TOKEN,
          ID " -");
    check("AWS_SECRET_ACCESS_KEY=" SECRET, "- " SECRET);
    check("?rule=key = " ID, ID " -");
    check("LINK=https://b.s3.amazonaws.com/k?X-Amz-Credential=" ID "%2F2026", "");
    check("AWS_ACCESS_KEY_ID=" ID "\nSECRET=0123456789abcdef0123456789abcdef01234567", ID " -");
}

static void other_vendors_and_placeholders(void **state)
{
    (void)state;
    check("AWS_ACCESS_KEY_ID=minio\nAWS_SECRET_ACCESS_KEY=" SECRET, "");
    check("AWS_ACCESS_KEY_ID=AKIAXXXXXXXXXXXXXXXX\nAWS_SECRET_ACCESS_KEY=" SECRET, "");
    check("AWS_ACCESS_KEY_ID=AKIA000000001EXAMPLE\nREGION=ASIAPACIFIC", "");
    check("S3_KEY=" ID "\nS3_SECRET=" SECRET "\nS3_ENDPOINT=https://u:p@MinIO.internal:9000/x",
          ID " " SECRET " at minio.internal:9000");
    check("S3_KEY=" ID "\nS3_SECRET=" SECRET "\nS3_ENDPOINT=https://s3.eu-west-1.amazonaws.com",
          ID " " SECRET);
    check("S3_KEY=" ID "\nS3_SECRET=" SECRET "\nS3_ENDPOINT=https://s3.amazonaws.com\r",
          ID " " SECRET);
    check("S3_KEY=" ID "\nS3_SECRET=" SECRET "\nR2_ENDPOINT=https://r2.example", ID " " SECRET);
    check("AWS_KEY=" ID "\nAWS_SECRET=" SECRET "\nAWS_ENDPOINT_URL=http://localhost:5000",
          ID " " SECRET);
}

int main(void)
{
    ct_runtime_init();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pairs_by_name),
        cmocka_unit_test(pairs_inside_a_value),
        cmocka_unit_test(halves),
        cmocka_unit_test(other_vendors_and_placeholders),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
