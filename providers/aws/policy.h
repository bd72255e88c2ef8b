/* IAM policy documents: the ones that credturn writes, and questions about those it reads.
 * A list of statements is a JSON array. Nothing here contacts AWS. */
#ifndef AWS_POLICY_H
#define AWS_POLICY_H

#include <credturn/provider.h>

/* IAM's quota for all the inline policies of one user. */
enum { AWS_INLINE_QUOTA = 2048 };

/* Parses a document as IAM returns it, which may be percent-encoded. NULL if it is none. */
json_t *aws_policy_parse(const char *text);
json_t *aws_policy_of(json_t *statements);             /* a new document; takes over the list */
json_t *aws_policy_statements(const json_t *document); /* a new list; NULL gives an empty one */
size_t aws_policy_size(const json_t *document);        /* as the quota counts; NULL is 0 */

/* Whether all that `inner` matches is matched by `outer`. Both may have * and ?. */
bool aws_pattern_covers(const char *outer, const char *inner, bool ignore_case);
/* The first of these patterns that covers the action, or NULL. */
const char *aws_pattern_find(const json_t *patterns, const char *action);
bool aws_statement_allows(const json_t *statement);
/* False only if the statements surely do not allow `action` on `resource`. NULL stands for any
 * resource. The action may be a pattern, and then the answer is a good guess. */
bool aws_policy_may_allow(const json_t *statements, const char *action, const char *resource);
/* The first action that `wanted` allows and `held` does not plainly allow too, or NULL. */
const char *aws_policy_excess(const json_t *wanted, const json_t *held);
/* Whether a role's trust policy lets this principal, an ARN or an account, call AssumeRole. */
bool aws_policy_trusts(const json_t *statements, const char *principal);
/* Adds the allowed actions, for people. */
void aws_policy_describe(const json_t *statements, ct_text *text);

/* The deny that narrows a user, for CT_WORKLOAD or CT_READ_ONLY. */
#define AWS_LIMITS_POLICY "credturn-limits"
typedef enum { AWS_ADMINISTRATION, AWS_DESTRUCTION } aws_harm;
/* A new list of the actions of this kind that CT_WORKLOAD denies. */
json_t *aws_workload_patterns(aws_harm kind);
/* The first kind of administration that the statements may allow, in words; or NULL. */
const char *aws_administration_among(const json_t *statements);
/* The document that `current`, which may be NULL, must become. It never denies less, and adds none
 * of the patterns in `spared`, which may be NULL too. */
json_t *aws_limits_document(const json_t *current, ct_profile profile, const json_t *spared);
/* Notes what the deny takes from a user with these statements; NULL if they are unknown. Returns
 * whether that user holds any of `spared`. */
bool aws_limits_note_losses(ct_rotation *rotation, const json_t *statements, const json_t *spared);

/* The deny of every session issued before `cutoff`. */
#define AWS_USER_SESSIONS_POLICY "credturn-revoke-sessions"
#define AWS_ROLE_SESSIONS_POLICY "AWSRevokeOlderSessions"
json_t *aws_sessions_document(int64_t cutoff);
/* The cutoff of a document that is such a deny, else 0. */
int64_t aws_sessions_cutoff(const json_t *document);

#endif
