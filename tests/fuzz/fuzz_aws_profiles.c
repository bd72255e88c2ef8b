#include "providers/aws/profiles.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CT_SCOPED char *text = ct_strndup((const char *)data, size);
    json_auto_t *profiles = json_object();
    aws_profiles_parse(profiles, text, size, true);
    aws_profiles_parse(profiles, text, size, false);
    ct_free(aws_profiles_endpoint(profiles, json_object_get(profiles, "default"), "iam"));
    json_decref(aws_command_split(text));
    return 0;
}
