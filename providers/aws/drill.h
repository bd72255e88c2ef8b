/* The steps of `credturn drill`. */
#ifndef AWS_DRILL_H
#define AWS_DRILL_H

#include <credturn/drill.h>

extern const ct_drill_steps aws_drill;

#endif
