/* Webhooks. */
#ifndef CORE_ENGINE_NOTIFY_H
#define CORE_ENGINE_NOTIFY_H

#include "core/job/run.h"

/* Posts a run's result to each configured webhook. A failure joins the result's `warnings`. */
void ct_notify(const ct_config *config, json_t *result);

#endif
