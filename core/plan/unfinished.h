/* The old secret of an unfinished rotation may be live, though no store holds it any more. */
#ifndef CORE_PLAN_UNFINISHED_H
#define CORE_PLAN_UNFINISHED_H

#include "core/plan/admission.h"

/* Searches the reports for those secrets, and adds the ones that they show to what was found. */
ct_status ct_match_unfinished(ct_intake *all, ct_error *error);

#endif
