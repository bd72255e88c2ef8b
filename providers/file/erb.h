/* Rails runs its YAML files through ERB first, so on disk they need not be YAML. */
#ifndef PROVIDERS_FILE_ERB_H
#define PROVIDERS_FILE_ERB_H

#include "document.h"

/* A copy of the text, of the same size, with letters for each tag that prints a value, and blanks
 * for the other tags, which become remarks. Caller frees. */
char *erb_hide(document *doc);

#endif
