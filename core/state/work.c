#include "core/state/work.h"

#include <stdio.h>
#include <string.h>

ct_work_key ct_work_key_of(const ct_state *state, const char *kind, const char *id)
{
    CT_SCOPED_SECRET bytes = ct_secret_new(id, strlen(id));
    ct_work_key key;
    (void)snprintf(key.text, sizeof key.text, CT_WORK_PREFIX "%s",
                   ct_state_fingerprint(state, "work", kind, bytes).hex);
    return key;
}

static void record(ct_changes *changes, const char *key, const json_t *document, bool open)
{
    const json_t *about = json_object_get(document, "open");
    ct_changes_record(changes, "work",
                      json_pack("{s:s,s:b,s:O,s:O,s:O,s:O*}", "work", key, "open", open, "kind",
                                json_object_get(about, "kind"), "variables",
                                json_object_get(document, "variables"), "text",
                                json_object_get(about, "detail"), "fingerprint",
                                json_object_get(document, "fingerprint")));
}

void ct_changes_open_work(ct_changes *changes, const char *key, const json_t *work,
                          const json_t *known)
{
    json_t *document = json_deep_copy(work);
    int64_t since = ct_setting_integer(json_object_get(known, "open"), "since", ct_now());
    json_object_set_new(document, "open",
                        json_pack("{s:O,s:O,s:I}", "kind", json_object_get(document, "kind"),
                                  "detail", json_object_get(document, "text"), "since",
                                  (json_int_t)since));
    json_object_del(document, "text");
    json_object_set_new(document, "acked_at", json_null());
    record(changes, key, document, true);
    ct_changes_merge_credential(changes, key, document);
}

void ct_changes_close_work(ct_changes *changes, const char *key, const json_t *known)
{
    record(changes, key, known, false);
    ct_changes_merge_credential(changes, key, json_pack("{s:n}", "open"));
}
