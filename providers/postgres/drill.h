/* The steps of `credturn drill`. */
#ifndef POSTGRES_DRILL_H
#define POSTGRES_DRILL_H

#include <credturn/drill.h>

extern const ct_drill_steps pg_drill;

#endif
