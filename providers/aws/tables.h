/* What this folder gives the host. */
#ifndef AWS_TABLES_H
#define AWS_TABLES_H

#include <credturn/plugin.h>

extern const ct_provider aws_provider;
extern const ct_store_type aws_secrets_manager, aws_ssm;

#endif
