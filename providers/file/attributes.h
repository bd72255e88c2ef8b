/* Makes a new file look like the one that it replaces. */
#ifndef PROVIDERS_FILE_ATTRIBUTES_H
#define PROVIDERS_FILE_ATTRIBUTES_H

#include "place.h"

/* Whether this process could give a file in that folder the same owner and group. */
bool file_may_keep_owner(const file_place *place);

/* Owner, group, extended attributes (so also ACL and SELinux label) and mode. */
ct_status file_copy_attributes(const file_place *from, int to, ct_error *error);

#endif
