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

static bool descends_from(ct_lives *lives, const ct_life *life, const ct_life *ancestor)
{
    while (life && life != ancestor)
        life = ct_lives_at(lives, life->previous);
    return life != NULL;
}

static void link_successor(ct_lives *lives, ct_life *life)
{
    const char *fingerprint = ct_life_text(life, "new_fingerprint");
    if (!life->replaced || !*fingerprint)
        return;
    ct_life *next = ct_lives_find(lives, fingerprint, ct_life_text(life, "service"));
    if (next == life || next->previous || (next->next && descends_from(lives, life, next)))
        return;
    life->next = next->id;
    next->previous = life->id;
    fill(next, "replaces", json_object_get(life->facts, "fingerprint"));
    fill_time(&next->born, life->issued ? life->issued : life->replaced);
    fill(next, "variables", json_object_get(life->facts, "variables"));
    fill(next, "provider", json_object_get(life->facts, "provider"));
    fill(next, "principal", json_object_get(life->facts, "new_principal"));
    fill(next, "principal", json_object_get(life->facts, "principal"));
}

static void add_document(void *context, const char *key, json_t *document)
{
    (void)key;
    ct_lives *lives = context;
    ct_lives_shelve(lives);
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

ct_status ct_lives_link(ct_lives *lives, ct_state *state, ct_error *error)
{
    for (int64_t id = 1; id <= lives->count; id++) {
        ct_lives_shelve(lives);
        link_successor(lives, ct_lives_at(lives, id));
    }
    return ct_state_each_document(state, "fingerprint", add_document, lives, error);
}

void ct_life_settle(ct_life *life, int64_t inherited_max_age_ms, const ct_config *config)
{
    fill_time(&life->ended, life->acked);
    fill_time(&life->max_age_ms, inherited_max_age_ms);
    if (!life->max_age_ms)
        life->max_age_ms = ct_config_rule(config, json_object_get(life->facts, "variables"),
                                          ct_json_string(life->facts, "provider"),
                                          ct_json_string(life->facts, "principal"))
                               .max_age_ms;
}
