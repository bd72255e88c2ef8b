#include "lineage.h"

static void fill(ct_life *life, const char *name, json_t *value)
{
    if (value && !json_is_null(value) && !json_object_get(life->facts, name))
        json_object_set(life->facts, name, value);
}

static void fill_time(int64_t *time, int64_t fallback)
{
    if (!*time)
        *time = fallback;
}

static bool descends_from(const ct_life *life, const ct_life *ancestor)
{
    while (life && life != ancestor)
        life = life->previous;
    return life != NULL;
}

static void link_successor(ct_lives *lives, ct_life *life)
{
    const char *fingerprint = ct_life_text(life, "new_fingerprint");
    if (!life->replaced || !*fingerprint)
        return;
    ct_life *next = ct_lives_find(lives, fingerprint, ct_life_text(life, "service"));
    if (next == life || next->previous || (next->next && descends_from(life, next)))
        return;
    life->next = next;
    next->previous = life;
    fill_time(&next->born, life->issued ? life->issued : life->replaced);
    fill(next, "variables", json_object_get(life->facts, "variables"));
    fill(next, "provider", json_object_get(life->facts, "provider"));
    fill(next, "principal", json_object_get(life->facts, "new_principal"));
    fill(next, "principal", json_object_get(life->facts, "principal"));
}

static void add_document(ct_lives *lives, const json_t *document)
{
    const char *fingerprint = ct_json_string(document, "fingerprint");
    if (!fingerprint || json_is_true(json_object_get(document, "withdrawn")))
        return;
    ct_life *life = ct_lives_find(lives, fingerprint, ct_record_text(document, "service"));
    fill(life, "variables", json_object_get(document, "variables"));
    fill(life, "provider", json_object_get(document, "provider"));
    fill(life, "principal", json_object_get(document, "principal"));
    fill_time(&life->born, ct_seconds_member_ms(document, "created_at"));
    fill_time(&life->max_age_ms, ct_seconds_member_ms(document, "max_age"));
    int64_t first_seen = ct_seconds_member_ms(document, "first_seen");
    if (first_seen && (!life->first_seen || first_seen < life->first_seen))
        life->first_seen = first_seen;
}

void ct_lives_settle(ct_lives *lives, json_t *documents, const ct_config *config)
{
    CT_EACH (ct_life, life, &lives->all)
        link_successor(lives, life);
    const char *key;
    const json_t *document;
    json_object_foreach (documents, key, document)
        add_document(lives, document);
    CT_EACH (ct_life, life, &lives->all) {
        fill_time(&life->ended, life->acked);
        if (life->previous)
            fill_time(&life->max_age_ms, life->previous->max_age_ms);
        if (!life->max_age_ms)
            life->max_age_ms = ct_config_rule(config, json_object_get(life->facts, "variables"),
                                              ct_json_string(life->facts, "provider"),
                                              ct_json_string(life->facts, "principal"))
                                   .max_age_ms;
    }
}
