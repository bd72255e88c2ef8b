/* A store may hold a password in text that no reader understands, as settings.py or a crontab does.
 * Nothing says whose it is, but a report that shows it has leaked it. */
#ifndef CORE_DISCOVER_LITERALS_H
#define CORE_DISCOVER_LITERALS_H

#include "core/discover/discover.h"

/* The words of the stores' text that may be passwords. Starts as {0}. */
typedef struct {
    ct_list all;
    ct_map by_text;
    ct_needles wanted;
} ct_literals;

/* `stores` is a list of ct_survey, which must outlive the result. */
void ct_literals_gather(ct_literals *literals, const ct_list *stores);
/* Adds to `found` a credential for a person to rotate for each such word in `text`, unless one
 * there accounts for it. Returns those that this text shows; caller drops the list. */
ct_list ct_literals_expose(ct_literals *literals, const ct_text *text, ct_discovery *found);
void ct_literals_drop(ct_literals *literals);

#endif
