/* A kept checkpoint: what parses must print as a line that parses to the same. */
#include "core/state/chain.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ct_checkpoint first, second;
    if (!ct_checkpoint_parse((const char *)data, size, &first))
        return 0;
    CT_SCOPED char *line = ct_checkpoint_line(&first);
    if (!ct_checkpoint_parse(line, strlen(line), &second) ||
        !ct_link_equal(&first.link, &second.link) ||
        memcmp(first.signature, second.signature, sizeof first.signature) != 0)
        abort();
    return 0;
}
