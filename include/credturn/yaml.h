/* YAML as jansson values, for tables that must read another tool's configuration. */
#ifndef CREDTURN_YAML_H
#define CREDTURN_YAML_H

#include <credturn/base.h>

/* Reads one YAML or JSON document, under the limits of credturn's own configuration. An unquoted
 * true, false or null is that; every other scalar is a string, numbers included. A mistake is
 * CT_INVALID, named by its line and never quoted. The caller owns `*value`. */
CT_API ct_status ct_yaml_read_file(const char *path, json_t **value, ct_error *error);

#endif
