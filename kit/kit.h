/* What the built-in providers share. The kit sees only include/, is linked in, and is no part of
 * the ABI. */
#ifndef KIT_H
#define KIT_H

#include "cache.h"
#include "json.h"
#include "limiter.h"
#include "login.h"
#include "rest.h"
#include "span.h"
#include "step.h"

#endif
