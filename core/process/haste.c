/* Tells built-in providers when to stop waiting. */
#include "core/util/util.h"

#include <builtin/host.h>

ct_haste ct_current_haste(void)
{
    if (ct_cancelled())
        return CT_CANCELLED;
    return ct_stopping() ? CT_SIGNALLED : CT_UNHURRIED;
}
