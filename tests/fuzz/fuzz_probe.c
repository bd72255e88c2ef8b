#include "core/audit/probe.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ct_probe probe = {.nonce = "n", .files = json_pack("[ss]", "/a", "/b")};
    ct_probe_answer answer = {0};
    ct_probe_parse(&probe, (const char *)data, size, &answer);
    if (answer.ended && !memmem(data, size, "credturn-end-n", strlen("credturn-end-n")))
        __builtin_trap();
    ct_probe_answer_drop(&answer);
    ct_probe_drop(&probe);
    return 0;
}
