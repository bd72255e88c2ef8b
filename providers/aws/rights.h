/* Reads what a user or a role may do. */
#ifndef AWS_RIGHTS_H
#define AWS_RIGHTS_H

#include "iam.h"

typedef struct {
    json_t *inline_policies; /* name to document */
    json_t *attached;        /* array of objects with PolicyName and PolicyArn */
    json_t *groups;          /* array of objects with GroupName */
    json_t *statements;      /* of all these, and of the groups' policies */
    ct_error gap;            /* why some of it is missing; CT_OK if none is */
    bool knows_inline;       /* none of the inline policies is */
} aws_rights;

void aws_rights_drop(aws_rights *rights);
#define AWS_SCOPED_RIGHTS __attribute__((cleanup(aws_rights_drop))) aws_rights

/* Reads all that it can. What fails leaves a gap. */
void aws_rights_read(ct_service *service, aws_entity entity, aws_rights *rights);

/* A new list of the statements, in which what could not be read allows everything. */
json_t *aws_rights_at_most(const aws_rights *rights);

/* Whether credturn may do this. False only if credturn's own policies can be read, and surely do
 * not allow this. */
bool aws_admin_may(ct_service *service, const char *action, const char *resource);
/* Gives the statements of credturn's own policies. Borrowed; NULL if they cannot be read. */
const json_t *aws_admin_statements(ct_service *service);

/* The account's roles, each with its trust policy's statements as `Trust`. Borrowed; NULL if they
 * cannot be listed. */
const json_t *aws_roles(ct_service *service);
/* Whether it was throttling that kept them from being listed. */
bool aws_roles_were_throttled(ct_service *service);
/* The names of this account's roles that the user could assume; NULL if roles cannot be listed. */
json_t *aws_assumable_roles(ct_service *service, const char *user_arn, const aws_rights *rights);

#endif
