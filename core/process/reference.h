/* The host's own side of the secrets that settings refer to. */
#ifndef CORE_PROCESS_REFERENCE_H
#define CORE_PROCESS_REFERENCE_H

#include <credturn/host.h>

/* Makes ct_secret_resolve fail for {command: ...} from now on, since such a command may contact
 * anything. Call it before any thread starts. */
void ct_settings_go_offline(void);

/* Does what ct_secret_resolve does, even offline. For a secret that an offline command needs. */
ct_status ct_secret_fetch(const json_t *reference, ct_secret **secret, ct_error *error);

#endif
