/* `ack`: a person's word that a step was done by hand. */
#ifndef CORE_STATUS_ACK_H
#define CORE_STATUS_ACK_H

#include "core/config/config.h"

/* Records that a person dealt with the variable `name`, and closes its open work. */
ct_status ct_acknowledge(const ct_config *config, const char *name, const char *note,
                         json_t **result, ct_error *error);

#endif
