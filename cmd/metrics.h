#ifndef CMD_METRICS_H
#define CMD_METRICS_H

#include "cmd/cmd.h"

/* A status result in Prometheus's text format, on standard output. */
void cmd_print_metrics(const json_t *result);

#endif
