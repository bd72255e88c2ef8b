/* What intake.c has found, on its way to becoming jobs. */
#ifndef CORE_ENGINE_ADMISSION_H
#define CORE_ENGINE_ADMISSION_H

#include "core/engine/recall.h"

typedef struct {
    ct_run *run;
    ct_discovery found;
    ct_list matches; /* of ct_match, one for each report */
    ct_map by_key;   /* the jobs so far */
} ct_intake;

/* Fails if there are more secrets than one run takes. */
ct_status ct_check_count(const ct_list *reports, const ct_discovery *found, ct_error *error);
/* The run's state must be open. */
ct_status ct_make_jobs(ct_intake *all, ct_error *error);

#endif
