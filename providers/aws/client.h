/* Calls AWS with credturn's own credentials, which it finds at the first call. Thread-safe. */
#ifndef AWS_CLIENT_H
#define AWS_CLIENT_H

#include "wire.h"

/* The settings that the provider and both stores share. */
// clang-format off
#define AWS_CLIENT_SETTINGS \
    {"region", CT_SETTING_TEXT, false, \
     "The region, which also selects the partition; default AWS_REGION, the profile's, then " \
     "us-east-1.", NULL}, \
    {"profile", CT_SETTING_TEXT, false, \
     "The profile to sign in with; default the standard credential chain.", NULL}, \
    {"access_key_id", CT_SETTING_SECRET, false, \
     "With secret_access_key, a key to sign in with instead of the chain.", NULL}, \
    {"secret_access_key", CT_SETTING_SECRET, false, "The secret of access_key_id.", NULL}, \
    {"endpoint", CT_SETTING_URL, false, \
     "An emulator's address; default AWS_ENDPOINT_URL, then AWS itself.", NULL}
// clang-format on

extern const char *const aws_admin_variables[];

typedef struct aws_client aws_client;

/* New settings that mean what the environment's variables do, where a setting can. */
json_t *aws_client_environment(void);
/* Contacts nothing. `region`, unless NULL, overrides the settings. */
ct_status aws_client_open(const json_t *settings, const char *region, aws_client **client,
                          ct_error *error);
void aws_client_close(aws_client *client);
/* Borrows the site. NULL, with an error, if the environment names a bad region, endpoint or
 * file. */
const aws_site *aws_client_site(const aws_client *client, ct_error *error);
/* `subject`, and what the settings say of where it is: "prod/agent (eu-west-1)". ct_free. */
char *aws_client_label(const json_t *settings, const char *subject);
/* After a call: the id of the key at the root of the chain (ct_free), or NULL. */
char *aws_client_source_id(aws_client *client);
/* After a call: whether it signs with temporary credentials. */
bool aws_client_has_session(aws_client *client);

/* Advises `grant`, with a caution: run in the application's environment, the chain finds the
 * application's identity, which may be the leaked one and must gain nothing. */
ct_status aws_hint_grant(ct_error *error, const char *grant);

/* aws_send, signed by credturn. */
ct_status aws_call(aws_client *client, aws_api api, const char *action, json_t *parameters,
                   aws_reply *reply, ct_error *error);
typedef struct {
    const char *region; /* NULL means the client's */
    int64_t timeout_ms; /* this and the next are as in aws_site */
    bool sends_once;
} aws_options;
ct_status aws_call_with(aws_client *client, aws_options options, aws_api api, const char *action,
                        json_t *parameters, aws_reply *reply, ct_error *error);
/* AWS's time at the last reply to one of those calls. */
int64_t aws_client_time(aws_client *client);
/* aws_call for every page. On CT_OK the result is one array of all pages' `member` items. */
ct_status aws_list(aws_client *client, aws_api api, const char *action, json_t *parameters,
                   const char *member, aws_reply *reply, ct_error *error);

#endif
