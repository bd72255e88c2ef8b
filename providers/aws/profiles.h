/* The profiles in AWS's shared config and credentials files. */
#ifndef AWS_PROFILES_H
#define AWS_PROFILES_H

#include <credturn/host.h>

/* Adds one file's text to `profiles`, an object of profile name to object of settings. In the
 * config file a section is "[profile NAME]". */
void aws_profiles_parse(json_t *profiles, const char *text, size_t size, bool is_config);
/* Reads both files, where they exist. The credentials file wins. */
ct_status aws_profiles_load(json_t *profiles, ct_error *error);
bool aws_profiles_exist(void);
/* The profile's endpoint for a service such as "secrets_manager": from the "[services NAME]"
 * section that it names, or else its own (ct_free); or NULL. */
char *aws_profiles_endpoint(const json_t *profiles, const json_t *profile, const char *service);

/* The words of a `credential_process` line, as a shell would split them; NULL if it has none or
 * leaves a quote open. */
json_t *aws_command_split(const char *line);

#endif
