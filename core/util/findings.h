/* The host's side of the list that a provider's `recognise` fills. */
#ifndef CORE_UTIL_FINDINGS_H
#define CORE_UTIL_FINDINGS_H

#include "core/util/util.h"
#include <credturn/variables.h>

struct ct_findings {
    ct_list list; /* of ct_finding; starts as {0} */
};

void ct_findings_drop(ct_findings *found);

#endif
