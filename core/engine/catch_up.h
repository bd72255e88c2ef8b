/* Brings adopted jobs into line with what people have done since their run. */
#ifndef CORE_ENGINE_CATCH_UP_H
#define CORE_ENGINE_CATCH_UP_H

#include "core/deliver/round.h"

void ct_catch_up(ct_run *run, const ct_round *round);

#endif
