/* Turns edits of values into changes to a file's bytes, whatever its format. */
#ifndef PROVIDERS_FILE_REWRITE_H
#define PROVIDERS_FILE_REWRITE_H

#include "formats.h"

/* Fills each edit's spelling and refusal. */
void file_assess(const document *doc, ct_edit *edits, size_t count);

/* Gives the new content, once it has been parsed again and every value compared with what it
 * should be. CT_REFUSED if an edit cannot be made, or would not read back. */
ct_status file_rewrite(const file_kind *kind, const document *doc, const ct_edit *edits,
                       size_t count, ct_text *content, ct_error *error);

/* Fails where file_rewrite would, for the edits that file_assess did not refuse. */
ct_status file_rehearse(const file_kind *kind, const document *doc, const ct_edit *edits,
                        size_t count, ct_error *error);

#endif
