/* Replaces a file's content atomically and durably. Errors do not name the path. */
#ifndef PROVIDERS_FILE_REPLACE_H
#define PROVIDERS_FILE_REPLACE_H

#include <credturn/base.h>

/* Fails where file_replace plainly would. Changes nothing. */
ct_status file_check_replaceable(const char *path, ct_error *error);

/* CT_CONFLICT unless the file still holds `before`. At every instant the path gives all of the
 * old content or all of the new. A failure leaves the old, unless the disk fails for good
 * after the rename. */
ct_status file_replace(const char *path, const ct_text *before, const ct_text *after,
                       ct_error *error);

#endif
