/* Code that saw a variable could also read the key file that it points to. */
#ifndef CORE_DISCOVER_KEY_FILES_H
#define CORE_DISCOVER_KEY_FILES_H

#include "core/discover/discover.h"
#include "core/report/report.h"

/* Turns each pointer of the report to a file that exists into a credential for a person to rotate.
 * Its secret is the file's path, size and time of change: the file itself is never opened. */
void ct_find_key_files(const ct_backends *backends, const ct_report *report, ct_discovery *found);

#endif
