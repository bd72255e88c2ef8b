#include "core/util/util.h"
#include "providers/aws/policy.h"
#include "providers/aws/profiles.h"
#include "providers/aws/wire.h"
#include "providers/aws/xml.h"

#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

/* JSON with ' for ". */
static json_t *parse(const char *text)
{
    CT_SCOPED char *copy = ct_strdup(text);
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    json_t *value = json_loads(copy, 0, NULL);
    assert_non_null(value);
    return value;
}

static void assert_json(json_t *actual, const char *expected)
{
    json_auto_t *wanted = parse(expected);
    assert_true(json_equal(actual, wanted));
    json_decref(actual);
}

static json_t *xml(const char *text)
{
    return aws_xml_parse(text, strlen(text));
}

static void xml_becomes_json(void **state)
{
    (void)state;
    assert_json(xml("<a xmlns='x'> <b>1 &amp; <![CDATA[<2>]]></b> <c><member>x</member>"
                    "<member><d/></member></c></a>"),
                "{'a': {'b': '1 & <2>', 'c': ['x', {'d': ''}]}}");
    assert_null(xml(""));
    assert_null(xml("<a><b>cut"));
    assert_null(xml("<!DOCTYPE a [<!ENTITY e 'x'>]><a>&e;</a>"));
}

static void xml_is_bounded(void **state)
{
    (void)state;
    CT_SCOPED_TEXT deep = {0};
    CT_SCOPED_TEXT wide = {0};
    for (int at = 0; at < 80; at++)
        ct_text_puts(&deep, at < 40 ? "<a>" : "</a>");
    ct_text_puts(&wide, "<a>");
    for (int at = 0; at < 200000; at++)
        ct_text_puts(&wide, "<b/>");
    ct_text_puts(&wide, "</a>");
    assert_null(xml(deep.data));
    assert_null(xml(wide.data));
}

static json_t *both_files(const char *config, const char *credentials)
{
    json_t *profiles = json_object();
    aws_profiles_parse(profiles, config, strlen(config), true);
    aws_profiles_parse(profiles, credentials, strlen(credentials), false);
    return profiles;
}

static void profiles_merge(void **state)
{
    (void)state;
    const char *config = "\xef\xbb\xbf[default]\r\nRegion = a\r\ns3 =\r\n  region = b\r\n# c = d\n"
                         "[sso-session x]\nk = v\n[profile \"a b\"] ; note\n  k: v=1\n  j = 2";
    const char *credentials = "stray = 1\n[a b]\nj = 3\nno sign\n";
    assert_json(both_files(config, credentials), "{'default': {'region': 'a', 's3': 'region = b'},"
                                                 " 'a b': {'k': 'v=1', 'j': '3'}}");
}

static void settings_span_lines(void **state)
{
    (void)state;
    assert_json(both_files("[default]\ncredential_process = get\n\n  # c\n  --as [a]\n  [b]\n"
                           "no sign\n  k = v",
                           ""),
                "{'default': {'credential_process': 'get\\n--as [a]\\n[b]'}}");
}

static void keys_come_from_one_file(void **state)
{
    (void)state;
    const char *session = "[default]\naws_access_key_id = a\naws_session_token = t";
    assert_json(both_files(session, "[default]\naws_access_key_id = b"),
                "{'default': {'aws_access_key_id': 'b'}}");
    assert_json(both_files(session, "[default]\ncredential_process = p"),
                "{'default': {'credential_process': 'p'}}");
    const char *both = "[default]\naws_access_key_id = a\ncredential_process = p";
    assert_json(both_files(both, ""), "{'default': {'credential_process': 'p'}}");
    assert_json(both_files("", both),
                "{'default': {'aws_access_key_id': 'a', 'credential_process': 'p'}}");
}

static void services_have_endpoints(void **state)
{
    (void)state;
    json_auto_t *profiles =
        both_files("[default]\nservices = near\nendpoint_url = http://all\n"
                   "[services near]\niam =\n  k = v\n  endpoint_url = http://i\n"
                   "sts =\n  k = v",
                   "");
    const json_t *profile = json_object_get(profiles, "default");
    CT_SCOPED char *iam = aws_profiles_endpoint(profiles, profile, "iam");
    CT_SCOPED char *sts = aws_profiles_endpoint(profiles, profile, "sts");
    assert_string_equal(iam, "http://i");
    assert_string_equal(sts, "http://all");
    assert_null(aws_profiles_endpoint(profiles, NULL, "iam"));
}

static void commands_split(void **state)
{
    (void)state;
    assert_json(aws_command_split(" \"/a b/c\" d\\ e '$f\\' \"\" g'h'"),
                "['/a b/c', 'd e', '$f\\\\', '', 'gh']");
    assert_null(aws_command_split("a 'b"));
    assert_null(aws_command_split(" "));
}

static void assert_site(char *region, aws_api api, const char *url, const char *signed_for)
{
    const char *signing_region;
    CT_SCOPED char *actual = aws_site_url(&(aws_site){.region = region}, api, &signing_region);
    assert_string_equal(actual, url);
    assert_string_equal(signing_region, signed_for);
}

static void regions_select_partitions(void **state)
{
    (void)state;
    assert_site("eu-west-1", AWS_IAM, "https://iam.amazonaws.com/", "us-east-1");
    assert_site("eu-west-1", AWS_STS, "https://sts.eu-west-1.amazonaws.com/", "eu-west-1");
    assert_site("cn-northwest-1", AWS_IAM, "https://iam.cn-north-1.amazonaws.com.cn/",
                "cn-north-1");
    assert_site("cn-north-1", AWS_SSM, "https://ssm.cn-north-1.amazonaws.com.cn/", "cn-north-1");
    assert_site("us-gov-east-1", AWS_IAM, "https://iam.us-gov.amazonaws.com/", "us-gov-west-1");
}

static void hosts_of_every_partition_are_known(void **state)
{
    (void)state;
    assert_true(aws_is_own_host("s3.us-iso-east-1.c2s.ic.gov"));
    assert_true(aws_is_own_host("ec2.cn-north-1.api.amazonwebservices.com.cn:443"));
    assert_true(aws_is_own_host("ec2.eu-west-1.api.aws"));
    assert_true(aws_is_own_host("s3.amazonaws.com."));
    assert_false(aws_is_own_host("s3.notamazonaws.com"));
    assert_false(aws_is_own_host("s3.amazonaws.com.example"));
    assert_false(aws_is_own_host(""));
}

static void patterns_cover(void **state)
{
    (void)state;
    assert_true(aws_pattern_covers("s3:*", "S3:Get*", true));
    assert_true(aws_pattern_covers("a*b?d*", "axbbcd", false));
    assert_false(aws_pattern_covers("s3:Get*", "s3:*", true));
    assert_false(aws_pattern_covers("a?", "a*", false));
    assert_false(aws_pattern_covers("a", "A", false));
}

static bool exceeds(const char *wanted, const char *held)
{
    json_auto_t *a = parse(wanted), *b = parse(held);
    return aws_policy_excess(a, b);
}

static void wider_policies_are_seen(void **state)
{
    (void)state;
    const char *get = "[{'Effect': 'Allow', 'Action': ['s3:Get*'], 'Resource': 'b/*'}]";
    assert_false(exceeds(get, "[{'Effect': 'Allow', 'Action': 's3:*', 'Resource': '*'}]"));
    assert_false(exceeds(get, "[{'Effect': 'Allow', 'NotAction': 'iam:*', 'Resource': '*'}]"));
    assert_true(exceeds(get, "[{'Effect': 'Allow', 'NotAction': 's3:*Acl', 'Resource': '*'}]"));
    assert_true(exceeds(get, "[{'Effect': 'Allow', 'Action': '*', 'NotResource': 'b/x'}]"));
    assert_true(exceeds(get, "[{'Effect': 'Allow', 'Action': '*', 'Resource': 'b/x*'}]"));
    assert_true(exceeds(get, "[{'Effect': 'Deny', 'Action': '*', 'Resource': '*'}]"));
    assert_true(
        exceeds(get, "[{'Effect': 'Allow', 'Action': '*', 'Resource': '*', 'Condition': {}}]"));
    assert_true(exceeds("[{'Effect': 'Allow', 'NotAction': 's3:Put*', 'Resource': 'b/*'}]", get));
}

static void only_a_sure_denial_counts(void **state)
{
    (void)state;
    json_auto_t *held =
        parse("[{'Effect': 'Allow', 'Action': 'iam:*', 'Resource': ['u/a*', 'g/${aws:username}']},"
              " {'Effect': 'Deny', 'Action': 'iam:Put*', 'Resource': '*'},"
              " {'Effect': 'Deny', 'Action': '*', 'Resource': '*', 'Condition': {}}]");
    assert_true(aws_policy_may_allow(held, "iam:GetUser", NULL));
    assert_true(aws_policy_may_allow(held, "iam:GetUser", "g/anyone"));
    assert_false(aws_policy_may_allow(held, "iam:GetUser", "u/b"));
    assert_false(aws_policy_may_allow(held, "iam:PutUserPolicy", "u/a"));
    assert_false(aws_policy_may_allow(held, "s3:GetObject", NULL));
}

static void limits_only_grow_and_fit_the_quota(void **state)
{
    (void)state;
    json_auto_t *workload = aws_limits_document(NULL, CT_WORKLOAD, NULL);
    json_auto_t *reads = aws_limits_document(workload, CT_READ_ONLY, NULL);
    json_auto_t *again = aws_limits_document(reads, CT_WORKLOAD, NULL);
    json_auto_t *sessions = aws_sessions_document(1800000000);
    assert_true(json_equal(reads, again));
    assert_in_range(aws_policy_size(workload) + aws_policy_size(sessions), 1, 1400);
    assert_in_range(aws_policy_size(reads) + aws_policy_size(sessions), 1, 1400);

    /* Read-only replaces workload, so it may spare nothing that workload denies. */
    json_auto_t *denies = aws_policy_statements(workload), *spares = aws_policy_statements(reads);
    assert_int_equal(json_array_size(spares), 1);
    size_t d, s;
    json_t *denied, *spared;
    json_array_foreach (json_object_get(json_array_get(denies, 0), "Action"), d, denied) {
        json_array_foreach (json_object_get(json_array_get(spares, 0), "NotAction"), s, spared) {
            const char *a = json_string_value(denied), *b = json_string_value(spared);
            assert_false(aws_pattern_covers(a, b, true) || aws_pattern_covers(b, a, true));
        }
    }

    json_auto_t *edited = parse("{'Statement': {'Effect': 'Deny', 'Action': 'a:b'}}");
    json_auto_t *merged = aws_limits_document(edited, CT_WORKLOAD, NULL);
    assert_int_equal(json_array_size(json_object_get(merged, "Statement")), 2);
}

static void a_spared_action_is_denied_later_and_never_spared_again(void **state)
{
    (void)state;
    json_auto_t *buckets = parse("['s3:DeleteBucket*']"), *queues = parse("['sqs:PurgeQueue']");
    json_auto_t *whole = aws_limits_document(NULL, CT_WORKLOAD, NULL);
    json_auto_t *part = aws_limits_document(NULL, CT_WORKLOAD, buckets);
    json_auto_t *same = aws_limits_document(part, CT_WORKLOAD, buckets);
    json_auto_t *other = aws_limits_document(part, CT_WORKLOAD, queues);
    json_auto_t *still = aws_limits_document(whole, CT_WORKLOAD, buckets);
    assert_false(json_equal(part, whole));
    assert_true(json_equal(same, part));
    assert_true(json_equal(other, whole));
    assert_true(json_equal(still, whole));
}

static void cutoffs_are_read_only_from_whole_denies(void **state)
{
    (void)state;
    json_auto_t *ours = aws_sessions_document(1800000000);
    json_auto_t *console =
        parse("{'Statement': [{'Effect': 'Deny', 'Action': ['*'], 'Resource': ['*'], 'Condition':"
              " {'DateLessThan': {'aws:TokenIssueTime': '2027-01-15T08:00:00.000Z'}}}]}");
    assert_int_equal(aws_sessions_cutoff(ours), 1800000000);
    assert_int_equal(aws_sessions_cutoff(console), 1800000000);
    json_object_set_new(json_array_get(json_object_get(console, "Statement"), 0), "Action",
                        json_string("s3:*"));
    assert_int_equal(aws_sessions_cutoff(console), 0);
    assert_int_equal(aws_sessions_cutoff(NULL), 0);
}

int main(void)
{
    ct_runtime_init();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(xml_becomes_json),
        cmocka_unit_test(xml_is_bounded),
        cmocka_unit_test(profiles_merge),
        cmocka_unit_test(settings_span_lines),
        cmocka_unit_test(keys_come_from_one_file),
        cmocka_unit_test(services_have_endpoints),
        cmocka_unit_test(commands_split),
        cmocka_unit_test(regions_select_partitions),
        cmocka_unit_test(hosts_of_every_partition_are_known),
        cmocka_unit_test(patterns_cover),
        cmocka_unit_test(wider_policies_are_seen),
        cmocka_unit_test(only_a_sure_denial_counts),
        cmocka_unit_test(limits_only_grow_and_fit_the_quota),
        cmocka_unit_test(a_spared_action_is_denied_later_and_never_spared_again),
        cmocka_unit_test(cutoffs_are_read_only_from_whole_denies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
