/* Finds which stores hold each job's credential. */
#ifndef CORE_PLAN_PLACEMENT_H
#define CORE_PLAN_PLACEMENT_H

#include "core/job/job.h"

void ct_find_placement(ct_run *run, const ct_list *all);

#endif
