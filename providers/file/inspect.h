/* Whether a file is a safe place for a new secret. */
#ifndef PROVIDERS_FILE_INSPECT_H
#define PROVIDERS_FILE_INSPECT_H

#include <credturn/host.h>

/* CT_REFUSED if git would commit it in the clear; CT_MANUAL if every user can read it, or if it is
 * in a work tree and git does not answer. A file that is missing passes. */
ct_status file_inspect(const char *path, ct_error *error);

#endif
