/* The policies that credturn writes. docs/aws.md publishes both lists of actions. */
#include "policy.h"

#include "wire.h"

#include <string.h>

/* Every character counts against the user's inline quota. Deleting an object, a message or an
 * item is everyday work, and stays allowed. */
static const struct {
    aws_harm kind;
    const char *loss, *actions;
} workload_denies[] = {
    {AWS_ADMINISTRATION, "change users, roles, keys or policies",
     "iam:Add* iam:Attach* iam:Change* iam:Create* iam:De* iam:Enable* iam:Put* iam:Re* iam:Set* "
     "iam:Tag* iam:Untag* iam:Up* sts:GetFederationToken sso:* identitystore:Create*"},
    {AWS_ADMINISTRATION, "administer the account or its organization", "organizations:* account:*"},
    {AWS_ADMINISTRATION, "stop or erase audit logs",
     "cloudtrail:Delete* cloudtrail:Put* cloudtrail:Stop* cloudtrail:Update* config:Delete* "
     "config:Stop* guardduty:Delete* guardduty:Update* logs:Delete*"},
    {AWS_DESTRUCTION, "delete buckets, or change their policies or expiry",
     "s3:DeleteBucket* s3:PutBucketPolicy s3:PutBucketAcl s3:PutLifecycleConfiguration"},
    {AWS_DESTRUCTION, "delete databases, tables, file systems or backups",
     "rds:Delete* dynamodb:DeleteTable* dynamodb:DeleteBackup redshift:Delete* "
     "elasticache:Delete* elasticfilesystem:Delete* backup:Delete*"},
    {AWS_DESTRUCTION, "delete or purge queues, topics or streams",
     "sqs:DeleteQueue sqs:PurgeQueue sns:DeleteTopic kinesis:DeleteStream"},
    {AWS_DESTRUCTION, "destroy encryption keys or secrets",
     "kms:ScheduleKeyDeletion kms:DisableKey kms:PutKeyPolicy secretsmanager:DeleteSecret"},
    {AWS_DESTRUCTION, "delete servers, networks, functions or stacks",
     "ec2:Delete* ec2:Terminate* ecs:Delete* eks:Delete* ecr:DeleteRepository* lambda:Delete* "
     "cloudformation:Delete* route53:Delete*"},
};

/* IAM takes no wildcard in a service's name, so reads are listed service by service. None of
 * these is in the list above, which this one therefore replaces. */
static const char reads[] =
    "s3:Get* s3:List* dynamodb:BatchGet* dynamodb:Describe* dynamodb:Get* dynamodb:List* "
    "dynamodb:Query dynamodb:Scan dynamodb:PartiQLSelect sqs:Get* sqs:List* sqs:Receive* sns:Get* "
    "sns:List* kinesis:Describe* kinesis:Get* kinesis:List* secretsmanager:BatchGet* "
    "secretsmanager:Describe* secretsmanager:Get* secretsmanager:List* ssm:Describe* ssm:Get* "
    "ssm:List* kms:Decrypt kms:Describe* kms:List* logs:Describe* logs:Filter* logs:Get* "
    "cloudwatch:Describe* cloudwatch:Get* cloudwatch:List* ec2:Describe* ecs:Describe* ecs:List* "
    "ecr:BatchGet* ecr:Describe* ecr:Get* ecr:List* rds:Describe* lambda:Get* lambda:List* "
    "glue:Get* bedrock:Get* bedrock:List* es:ESHttpGet es:ESHttpHead iam:Get* iam:List*";

static json_t *split(const char *words)
{
    json_t *list = json_array();
    while (*words) {
        size_t size = strcspn(words, " ");
        json_array_append_new(list, json_stringn(words, size));
        words += size + (words[size] == ' ');
    }
    return list;
}

static json_t *deny(const char *id, const char *element, json_t *actions)
{
    return json_pack("{s:s*, s:s, s:o, s:s}", "Sid", id, "Effect", "Deny", element, actions,
                     "Resource", "*");
}

json_t *aws_workload_patterns(aws_harm kind)
{
    json_t *patterns = json_array();
    for (size_t at = 0; at < CT_COUNT(workload_denies); at++) {
        json_auto_t *group = split(workload_denies[at].actions);
        if (workload_denies[at].kind == kind)
            json_array_extend(patterns, group);
    }
    return patterns;
}

/* Whether the statements may allow a change that the pattern covers. Where it names a whole
 * service, it covers reads too, which are no administration. */
static bool allows_change(const json_t *statements, const char *pattern)
{
    static const char *const verbs[] = {"Attach", "Close",  "Create", "Delete", "Detach",
                                        "Enable", "Invite", "Leave",  "Put",    "Update"};
    const char *name = strchr(pattern, ':') + 1;
    if (strcmp(name, "*") != 0)
        return aws_policy_may_allow(statements, pattern, NULL);
    for (size_t at = 0; at < CT_COUNT(verbs); at++) {
        CT_SCOPED char *change = ct_format("%.*s%s*", (int)(name - pattern), pattern, verbs[at]);
        if (aws_policy_may_allow(statements, change, NULL))
            return true;
    }
    return false;
}

const char *aws_administration_among(const json_t *statements)
{
    for (size_t row = 0; row < CT_COUNT(workload_denies); row++) {
        json_auto_t *patterns = split(workload_denies[row].actions);
        size_t at;
        const json_t *pattern;
        json_array_foreach (patterns, at, pattern)
            if (workload_denies[row].kind == AWS_ADMINISTRATION &&
                allows_change(statements, json_string_value(pattern)))
                return workload_denies[row].loss;
    }
    return NULL;
}

/* Leaves out what is `spared`, unless it is `denied` already. */
static json_t *workload_statement(const json_t *spared, const json_t *denied)
{
    json_t *actions = aws_workload_patterns(AWS_ADMINISTRATION);
    json_auto_t *destruction = aws_workload_patterns(AWS_DESTRUCTION);
    size_t at;
    json_t *pattern;
    json_array_foreach (destruction, at, pattern)
        if (!aws_pattern_find(spared, json_string_value(pattern)) ||
            aws_pattern_find(denied, json_string_value(pattern)))
            json_array_append(actions, pattern);
    return deny(NULL, "Action", actions);
}

/* Whether credturn wrote it for CT_WORKLOAD, whatever it spared then. */
static bool is_workload(const json_t *statement)
{
    json_auto_t *destruction = aws_workload_patterns(AWS_DESTRUCTION);
    json_auto_t *rebuilt = workload_statement(destruction, json_object_get(statement, "Action"));
    return json_equal(statement, rebuilt);
}

json_t *aws_limits_document(const json_t *current, ct_profile profile, const json_t *spared)
{
    json_auto_t *read_only = deny(NULL, "NotAction", split(reads));
    json_auto_t *statements = aws_policy_statements(current);
    json_auto_t *kept = json_array(), *denied = json_array();
    size_t at;
    json_t *statement;
    json_array_foreach (statements, at, statement) {
        if (json_equal(statement, read_only))
            return json_deep_copy(current);
        if (is_workload(statement))
            json_array_extend(denied, json_object_get(statement, "Action"));
        else
            json_array_append(kept, statement);
    }
    json_auto_t *wanted =
        profile == CT_READ_ONLY ? json_incref(read_only) : workload_statement(spared, denied);
    json_array_foreach (statements, at, statement)
        if (json_equal(statement, wanted))
            return json_deep_copy(current);
    json_array_append(kept, wanted);
    return aws_policy_of(json_incref(kept));
}

/* Notes the loss of one row of the table. Returns whether the user keeps a part of it. */
static bool note_loss(ct_rotation *rotation, size_t row, const json_t *statements,
                      const json_t *spared)
{
    json_auto_t *patterns = split(workload_denies[row].actions);
    CT_SCOPED_TEXT kept = {0};
    bool loses = false;
    size_t at;
    const json_t *item;
    json_array_foreach (patterns, at, item) {
        const char *pattern = json_string_value(item);
        if (statements && !aws_policy_may_allow(statements, pattern, NULL))
            continue;
        if (aws_pattern_find(spared, pattern))
            ct_text_printf(&kept, "%s%s", kept.size ? ", " : ", except by ", pattern);
        else
            loses = true;
    }
    if (loses)
        ct_rotation_note(rotation, CT_NOTE_DROPPED, "can no longer %s%s", workload_denies[row].loss,
                         ct_text_string(&kept));
    return kept.size > 0;
}

bool aws_limits_note_losses(ct_rotation *rotation, const json_t *statements, const json_t *spared)
{
    if (rotation->profile == CT_READ_ONLY) {
        ct_rotation_note(rotation, CT_NOTE_DROPPED,
                         "can no longer write, delete, invoke or assume roles; only reads of the "
                         "common data services remain");
        return false;
    }
    bool keeps = false;
    for (size_t row = 0; row < CT_COUNT(workload_denies); row++)
        keeps |= note_loss(rotation, row, statements, spared);
    return keeps;
}

static json_t *sessions_statement(const char *cutoff)
{
    json_t *statement = deny(NULL, "Action", json_string("*"));
    json_object_set_new(statement, "Condition",
                        json_pack("{s:{s:s}}", "DateLessThan", "aws:TokenIssueTime", cutoff));
    return statement;
}

json_t *aws_sessions_document(int64_t cutoff)
{
    return aws_policy_of(json_pack("[o]", sessions_statement(ct_time_format(cutoff).text)));
}

/* Takes the item out of a list of one. The console writes "*" as a list of one. */
static void unwrap(json_t *statement, const char *element)
{
    const json_t *list = json_object_get(statement, element);
    if (json_array_size(list) == 1)
        json_object_set(statement, element, json_array_get(list, 0));
}

int64_t aws_sessions_cutoff(const json_t *document)
{
    json_auto_t *statements = aws_policy_statements(document);
    json_t *statement = json_array_get(statements, 0);
    unwrap(statement, "Action");
    unwrap(statement, "Resource");
    const json_t *before = json_object_get(json_object_get(statement, "Condition"), "DateLessThan");
    const char *text = kit_text(before, "aws:TokenIssueTime");
    json_auto_t *expected = sessions_statement(text);
    int64_t cutoff;
    return json_equal(statement, expected) && ct_time_parse(text, &cutoff) ? cutoff : 0;
}
