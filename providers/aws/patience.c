#include "steps.h"

bool aws_settle(ct_service *service, ct_rotation *rotation, const char *name, bool agrees,
                const char *otherwise)
{
    bool is_settled = (agrees && json_is_true(json_object_get(rotation->journal, name))) ||
                      ct_rotation_settle(rotation, agrees, service->settle_ms, otherwise);
    json_object_set_new(rotation->journal, name, json_boolean(is_settled));
    return is_settled;
}

bool aws_has_tries_left(ct_rotation *rotation, const char *name, int64_t limit)
{
    int64_t tries = (aws_integer(rotation->journal, name) + 1) % limit;
    json_object_set_new(rotation->journal, name, json_integer(tries));
    return tries > 0;
}
