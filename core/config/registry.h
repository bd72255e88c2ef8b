#ifndef CORE_CONFIG_REGISTRY_H
#define CORE_CONFIG_REGISTRY_H

#include "core/config/config.h"

/* Adds a shared object's tables for the rest of the process: all of them, or on CT_INVALID none.
 * Loading the same one again does nothing. Call it before any thread starts. */
ct_status ct_plugin_load(const char *absolute_path, ct_error *error);

#endif
