/* Where the default profile fails the check and there is no way back, a second rotation gives the
 * rights back. The result shows the two as one. */
#ifndef CORE_ENGINE_SECOND_TRY_H
#define CORE_ENGINE_SECOND_TRY_H

#include "core/job/job.h"

void ct_run_start_second_tries(ct_run *run);
void ct_run_merge_second_tries(ct_run *run);

#endif
