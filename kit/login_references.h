/* References in a value, as a program sees them when nothing is set:
 *
 *   ${NAME:text}, ${NAME:-text}, <%= ENV.fetch("NAME", "text") %>        read as the text
 *   ${NAME}, ${NAME:?why}, $(NAME), $SOME_NAME, {{ name }}, <%= code %>  read as KIT_REFERENCE
 *
 * Only a reference that is a whole field counts, since a password may hold any of these signs. */
#ifndef KIT_LOGIN_REFERENCES_H
#define KIT_LOGIN_REFERENCES_H

#include "address.h"

#include <credturn/variables.h>

#define KIT_REFERENCE "${_}"

typedef struct {
    const ct_variables *written;
    const ct_variables *read; /* one for each that is written; the same list if none differs */
    uint32_t **offsets;       /* for each variable that differs, where each byte is written */
} kit_resolved;

kit_resolved kit_resolve(const ct_variables *written);
void kit_resolved_drop(kit_resolved *values);

/* Turns a place in a value as read into the place as written. Where that is not one stretch of
 * text, it becomes a CT_FIELD_EXTRA. */
ct_place kit_written_place(const kit_resolved *values, ct_place place);
bool kit_is_reference(kit_span text);

#endif
