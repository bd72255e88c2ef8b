/* The policies that credturn writes. docs/aws.md publishes both lists of actions. */
#include "policy.h"

#include "wire.h"

#include <string.h>

/* Every character counts against the user's inline quota. Deleting an object, a message or an
 * item is everyday work, and stays allowed. */
static const struct {
    const char *loss, *actions;
} workload_denies[] = {
    {"change users, roles, keys or policies",
     "iam:Add* iam:Attach* iam:Change* iam:Create* iam:De* iam:Enable* iam:Put* iam:Re* iam:Set* "
     "iam:Tag* iam:Untag* iam:Up* sts:GetFederationToken sso:* identitystore:Create*"},
    {"administer the account or its organization", "organizations:* account:*"},
    {"stop or erase audit logs",
     "cloudtrail:Delete* cloudtrail:Put* cloudtrail:Stop* cloudtrail:Update* config:Delete* "
     "config:Stop* guardduty:Delete* guardduty:Update* logs:Delete*"},
    {"delete buckets, or change their policies or expiry",
     "s3:DeleteBucket* s3:PutBucketPolicy s3:PutBucketAcl s3:PutLifecycleConfiguration"},
    {"delete databases, tables, file systems or backups",
     "rds:Delete* dynamodb:DeleteTable* dynamodb:DeleteBackup redshift:Delete* "
     "elasticache:Delete* elasticfilesystem:Delete* backup:Delete*"},
    {"delete or purge queues, topics or streams",
     "sqs:DeleteQueue sqs:PurgeQueue sns:DeleteTopic kinesis:DeleteStream"},
    {"destroy encryption keys or secrets",
     "kms:ScheduleKeyDeletion kms:DisableKey kms:PutKeyPolicy secretsmanager:DeleteSecret"},
    {"delete servers, networks, functions or stacks",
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

static json_t *workload_statement(void)
{
    json_t *actions = json_array();
    for (size_t at = 0; at < CT_COUNT(workload_denies); at++) {
        json_auto_t *group = split(workload_denies[at].actions);
        json_array_extend(actions, group);
    }
    return deny(NULL, "Action", actions);
}

json_t *aws_limits_document(const json_t *current, ct_profile profile)
{
    json_auto_t *workload = workload_statement();
    json_auto_t *read_only = deny(NULL, "NotAction", split(reads));
    json_auto_t *statements = aws_policy_statements(current);
    json_t *wanted = profile == CT_READ_ONLY ? read_only : workload;
    json_auto_t *kept = json_array();
    size_t at;
    json_t *statement;
    json_array_foreach (statements, at, statement) {
        if (json_equal(statement, wanted) || json_equal(statement, read_only))
            return json_deep_copy(current);
        if (!json_equal(statement, workload))
            json_array_append(kept, statement);
    }
    json_array_append(kept, wanted);
    return aws_policy_of(json_incref(kept));
}

static bool holds_any(const json_t *statements, const char *words)
{
    json_auto_t *actions = split(words);
    size_t at;
    const json_t *action;
    json_array_foreach (actions, at, action)
        if (aws_policy_may_allow(statements, json_string_value(action), NULL))
            return true;
    return false;
}

void aws_limits_note_losses(ct_rotation *rotation, const json_t *statements)
{
    if (rotation->profile == CT_READ_ONLY) {
        ct_rotation_note(rotation, CT_NOTE_DROPPED,
                         "can no longer write, delete, invoke or assume roles; only reads of the "
                         "common data services remain");
        return;
    }
    for (size_t at = 0; at < CT_COUNT(workload_denies); at++)
        if (!statements || holds_any(statements, workload_denies[at].actions))
            ct_rotation_note(rotation, CT_NOTE_DROPPED, "can no longer %s",
                             workload_denies[at].loss);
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

/* The console writes "*" as a list of one. */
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
    const char *text = aws_field(before, "aws:TokenIssueTime");
    json_auto_t *expected = sessions_statement(text);
    int64_t cutoff;
    return json_equal(statement, expected) && ct_time_parse(text, &cutoff) ? cutoff : 0;
}
