/* The steps of `credturn drill`. */
#ifndef PROVIDERS_OPENAI_DRILL_H
#define PROVIDERS_OPENAI_DRILL_H

#include <credturn/drill.h>

extern const ct_drill_steps openai_drill;

#endif
