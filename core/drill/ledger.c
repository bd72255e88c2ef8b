#include "core/drill/ledger.h"
#include "core/state/runs.h"

#include <stdio.h>

/* One document holds each intent under its drill's id. */
static const char INTENTS[] = "under-drill";

/* Sets the id and its tag. The tag says what will be removed, and the document is not signed, so it
 * is a keyed digest: no entry can be made to name something else. */
static void set_id(const ct_state *state, ct_exercise *exercise, const char *id)
{
    (void)snprintf(exercise->id, sizeof exercise->id, "%s", id);
    (void)snprintf(exercise->tag, sizeof exercise->tag, "%.12s",
                   ct_state_fingerprint(state, INTENTS, exercise->id, NULL).hex);
}

void ct_ledger_name(const ct_state *state, ct_exercise *exercise)
{
    char id[sizeof exercise->id];
    ct_random_tag(id, sizeof id);
    set_id(state, exercise, id);
}

/* Copies the members of the exercise's result that have a value. `names` ends in NULL. */
static json_t *fields_of(const ct_exercise *exercise, const char *const *names)
{
    json_t *fields = json_pack("{s:s}", "drill", exercise->id);
    for (; *names; names++)
        if (!json_is_null(json_object_get(exercise->result, *names)))
            json_object_set(fields, *names, json_object_get(exercise->result, *names));
    return fields;
}

ct_status ct_ledger_commit_intent(ct_state *state, const ct_exercise *exercise, ct_error *error)
{
    static const char *const names[] = {"provider", "service", "principal", "changes", NULL};
    json_t *intent = fields_of(exercise, names);
    ct_changes *changes = ct_changes_new();
    ct_changes_record(changes, "drill-started", json_copy(intent));
    json_object_update_new(intent, json_pack("{s:s,s:o,s:O}", "run", ct_state_run(state), "parent",
                                             ct_json_text(exercise->parent), "journal",
                                             exercise->drill.journal));
    ct_changes_merge_credential(changes, INTENTS, json_pack("{s:o}", exercise->id, intent));
    return ct_state_commit(state, changes, error);
}

ct_status ct_ledger_commit_outcome(ct_state *state, const ct_exercise *exercise, ct_error *error)
{
    static const char *const names[] = {"provider",   "service",     "principal", "state",
                                        "lockout_ms", "proofs",      "warnings",  "step",
                                        "error",      "left_behind", NULL};
    ct_changes *changes = ct_changes_new();
    ct_changes_record(changes, "drill", fields_of(exercise, names));
    if (!json_is_true(json_object_get(exercise->result, "left_behind")))
        ct_changes_merge_credential(changes, INTENTS, json_pack("{s:n}", exercise->id));
    return ct_state_commit(state, changes, error);
}

static ct_exercise *exercise_of(const ct_state *state, const char *id, const json_t *intent)
{
    ct_exercise *exercise =
        ct_exercise_new(ct_json_string(intent, "provider"), ct_json_string(intent, "service"));
    set_id(state, exercise, id);
    json_object_set(exercise->result, "principal", json_object_get(intent, "principal"));
    json_object_set_new(exercise->result, "left_behind", json_true());
    json_object_update(exercise->drill.journal, json_object_get(intent, "journal"));
    exercise->parent = ct_strdup(ct_json_string(intent, "parent"));
    exercise->leftover = exercise->drill.made = true;
    return exercise;
}

ct_status ct_ledger_leftovers(ct_state *state, ct_list *exercises, ct_error *error)
{
    json_auto_t *intents = NULL;
    if (ct_state_credential(state, INTENTS, &intents, error))
        return error->status;
    const char *id;
    const json_t *intent;
    json_object_foreach (intents, id, intent) {
        const char *run = ct_json_string(intent, "run");
        json_auto_t *now = NULL; /* its run may have finished it since the first look */
        bool alive = false;
        if ((run && ct_state_run_is_alive(state, run, &alive, error)) ||
            ct_state_credential(state, INTENTS, &now, error))
            return error->status;
        if (!alive && json_object_get(now, id))
            ct_list_add(exercises, exercise_of(state, id, intent));
    }
    return CT_OK;
}
