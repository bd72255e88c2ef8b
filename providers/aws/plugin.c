#include "tables.h"

static const ct_provider *const providers[] = {&aws_provider, NULL};
static const ct_store_type *const stores[] = {&aws_secrets_manager, &aws_ssm, NULL};

CT_PLUGIN(aws) = {CT_VERSION, providers, stores};
