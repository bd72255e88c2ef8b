/* The values of a JSON secret, and edits that leave every other byte of it as it was. */
#ifndef AWS_MEMBERS_H
#define AWS_MEMBERS_H

#include <credturn/store.h>

typedef struct {
    size_t start, end; /* in the text; of a string, inside its quotes */
    bool is_string;
} aws_member;

/* Adds each string and number of a JSON object to `variables`, which must be empty, and gives
 * where each one stands (ct_free). NULL if the text is no JSON object, or nests too deeply. */
aws_member *aws_members_read(const char *text, size_t size, ct_variables *variables);
/* The bytes that spell an edit's old value. */
ct_secret *aws_members_spelling(const char *text, const aws_member *members, const ct_edit *edit);
/* Adds the text with the edits made. All must be of strings. */
void aws_members_edit(const char *text, size_t size, const aws_member *members,
                      const ct_edit *edits, size_t count, ct_text *edited);

#endif
