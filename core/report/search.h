/* Finds known secrets in text of any format, however that text escapes them. */
#ifndef CORE_REPORT_SEARCH_H
#define CORE_REPORT_SEARCH_H

#include "core/util/span.h"
#include "core/util/util.h"

/* Adds each spelling of `secret` that no decoding of the text would undo. */
void ct_wanted_add(ct_needles *wanted, ct_span secret, void *owner);
/* Searches `text` as it is, and with each layer of its escapes undone. The time is linear in the
 * text, whatever the number of secrets. An offset is one in the layer that had the hit. */
void ct_wanted_search(const ct_needles *wanted, ct_span text, ct_needle_hit *hit, void *context);
/* `text` with its escapes undone, and stars for the secrets in it. Caller drops. */
ct_text ct_wanted_blank(const ct_needles *wanted, ct_span text);

#endif
