/* Where credturn's own files are, and whether they can be trusted. The caller frees each path. */
#ifndef CORE_CONFIG_PATHS_H
#define CORE_CONFIG_PATHS_H

#include <credturn/base.h>

#define CT_SYSTEM_CONFIG "/etc/credturn/credturn.yaml"

/* `path` from `folder`, or from the working directory if that is NULL; "~/" is the home folder.
 * NULL only if one of these cannot be found. Links are not followed. */
char *ct_path_absolute(const char *folder, const char *path);
char *ct_path_folder(const char *absolute_path);

/* Both are NULL for a user with no home folder. */
char *ct_user_config_path(void);
char *ct_user_state_path(void);

/* CT_INVALID unless only root and this user can change the file, or put another in its place. */
ct_status ct_path_check_trusted(const char *absolute_path, ct_error *error);

#endif
