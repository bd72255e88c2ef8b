#include "core/config/reader.h"

#include <stdlib.h>

/* No input may make the fuzzer load a file. */
static ct_status load_nothing(const char *path, ct_error *error)
{
    (void)path;
    (void)error;
    return CT_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool started;
    if (!started)
        ct_runtime_init();
    started = true;

    ct_error error = {0};
    json_auto_t *secret_variables = json_array();
    ct_config_reader reader = {"fuzz.yaml", "/nonexistent", load_nothing, secret_variables, &error};
    json_auto_t *settings = ct_read_config(&reader, (const char *)data, size);
    if (!settings && (error.status != CT_INVALID || !*error.message))
        abort();
    ct_config config = {.rules = json_object_get(settings, "rules")};
    json_auto_t *variables = json_pack("[s]", "DATABASE_URL");
    ct_rule rule = ct_config_rule(&config, variables, "postgres", "app");
    if (rule.max_age_ms < 0 || rule.grace_ms < 0 || (rule.profile == CT_EXPLICIT && !rule.rights))
        abort();
    return 0;
}
