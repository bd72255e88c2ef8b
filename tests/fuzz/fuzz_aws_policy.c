#include "providers/aws/policy.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CT_SCOPED char *text = ct_strndup((const char *)data, size);
    json_auto_t *document = aws_policy_parse(text);
    json_auto_t *statements = aws_policy_statements(document);
    CT_SCOPED_TEXT description = {0};
    aws_policy_describe(statements, &description);
    aws_policy_may_allow(statements, "s3:Delete*", "arn:aws:s3:::bucket");
    aws_policy_excess(statements, statements);
    aws_policy_trusts(statements, "arn:aws:iam::111122223333:user/app");
    aws_sessions_cutoff(document);
    json_decref(aws_limits_document(document, CT_WORKLOAD, NULL));
    return 0;
}
