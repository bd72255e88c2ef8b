/* The incident report: one run's credentials, followed through every run that touched them. */
#include "compose.h"

#include <string.h>

typedef struct {
    const char *run;
    ct_map wanted;   /* the keys of the lives that the run names */
    json_t *started; /* its first record */
    bool finished;
    json_t *events;
    ct_lives lives;
} incident;

/* Spares most lines the parser. Within a string, these quotes would be escaped. */
static bool may_matter(const incident *story, const char *line)
{
    static const char member[] = "\"fingerprint\":\"";
    const char *found = strstr(line, member);
    if (strstr(line, story->run))
        return true;
    if (!found)
        return strstr(line, "\"variables\":") != NULL;
    found += strlen(member);
    return ct_map_get(&story->wanted, found, strcspn(found, "\"")) != NULL;
}

static ct_status note_credential(void *context, const char *line, size_t size, ct_error *error)
{
    incident *story = context;
    if (!strstr(line, story->run))
        return CT_OK;
    json_auto_t *record = NULL;
    if (ct_record_parse(line, size, &record, error))
        return error->status;
    CT_SCOPED char *key = ct_life_key(record);
    if (key && ct_record_is(record, "run", story->run))
        *ct_map_slot(&story->wanted, key, strlen(key)) = story;
    return CT_OK;
}

/* The words for an event that belongs on a timeline; NULL for the steps in between. */
static const char *milestone(const json_t *record)
{
    static const char *const words[][2] = {
        {"audit", "Runner audited"},
        {"exposed", "Exposure recorded"},
        {"issued", "Replacement issued"},
        {"delivered", "Replaced"},
        {"revoked", "Revoked"},
        {"proven", "Proven dead"},
        {"rolled-back", "Rolled back"},
        {"withdrawn", "Replacement withdrawn"},
        {"ack", "Closed by hand"},
        {"resumed", "Resumed"},
        {"notify-failed", "Notification failed"},
    };
    if (ct_record_is(record, "event", "outcome"))
        return ct_record_is(record, "state", "rotated") || ct_record_is(record, "state", "revoked")
                   ? NULL
                   : "Outcome";
    for (size_t at = 0; at < CT_COUNT(words); at++)
        if (ct_record_is(record, "event", words[at][0]))
            return words[at][1];
    return NULL;
}

static void add_event(incident *story, const json_t *record)
{
    const char *words = milestone(record);
    if (!words)
        return;
    CT_SCOPED char *subject = ct_record_subject(record);
    CT_SCOPED char *detail = ct_record_detail(record);
    CT_SCOPED char *elsewhere =
        ct_record_is(record, "run", story->run)
            ? ct_strdup("")
            : ct_format("%s(run %s)", *detail ? " " : "", ct_record_text(record, "run"));
    ct_evidence_table table = {.rows = story->events};
    CT_ROW(&table, ct_cell_moment(ct_record_time_ms(record)), json_string(subject),
           json_string(words), json_sprintf("%s%s", detail, elsewhere));
}

static ct_status add_record(void *context, const char *line, size_t size, ct_error *error)
{
    incident *story = context;
    if (!may_matter(story, line))
        return CT_OK;
    json_auto_t *record = NULL;
    if (ct_record_parse(line, size, &record, error))
        return error->status;
    bool ours = ct_record_is(record, "run", story->run);
    CT_SCOPED char *key = ct_life_key(record);
    if (!ours && !(key && ct_map_get(&story->wanted, key, strlen(key))))
        return CT_OK;
    if (ours && !story->started)
        story->started = json_incref(record);
    story->finished |= ours && ct_record_is(record, "event", "run-finished");
    ct_lives_add_record(&story->lives, record);
    add_event(story, record);
    return CT_OK;
}

static const char *state_of(const ct_life *life)
{
    if (*ct_life_text(life, "state"))
        return ct_life_text(life, "state");
    return life->planned ? "unfinished" : "exposed";
}

static int64_t start_of(const ct_life *life)
{
    return life->exposed ? life->exposed : life->first_seen;
}

static bool has_review(const ct_life *life)
{
    return json_array_size(json_object_get(life->facts, "review")) > 0;
}

/* What a person still has to do; NULL if nothing. */
static json_t *open_work(const ct_life *life)
{
    const char *error = ct_life_text(life, "error"), *next = ct_life_text(life, "next");
    bool awaits_ack = *ct_life_text(life, "open");
    if (life->acked ||
        (life->ended && !awaits_ack && !*error && strcmp(state_of(life), "unfinished") != 0))
        return NULL;
    CT_SCOPED_TEXT work = {0};
    if (!life->ended)
        ct_text_puts(&work, json_is_true(json_object_get(life->facts, "old_live"))
                                ? "Still live. "
                                : "Not proven dead. ");
    if (*error)
        ct_text_printf(&work, "Cause: %s. ", error);
    if (has_review(life)) {
        ct_text_puts(&work, "To review: ");
        ct_text_join(&work, json_object_get(life->facts, "review"), "; ");
        ct_text_puts(&work, ". ");
    }
    if (!*next && !strcmp(state_of(life), "unfinished"))
        next = "credturn resume";
    if (*next)
        ct_text_printf(&work, "Next: %s ", next);
    return work.size ? json_stringn(work.data, work.size - 1) : json_string("See: credturn status");
}

static json_t *containment(const ct_life *life)
{
    if (life->proven)
        return ct_cell_span(life->proven - start_of(life));
    if (life->found_dead)
        return json_string("already dead");
    return json_string(life->acked ? "closed by hand" : "still open");
}

/* Rights count as removed only once the service has confirmed the narrower profile. */
static json_t *rights_removed(const ct_life *life)
{
    const json_t *privileges = json_object_get(life->facts, "privileges");
    if (!life->replaced || !json_is_true(json_object_get(privileges, "applied")))
        return json_null();
    return ct_cell_list(json_object_get(privileges, "dropped"), "; ");
}

static json_t *identity_of(const ct_life *life, const char *principal, const char *key)
{
    const char *name = ct_life_text(life, principal), *id = ct_life_text(life, key);
    bool both = *name && *id && strcmp(name, id) != 0;
    return json_sprintf("%s%s%s", name, both ? ", " : "", both || !*name ? id : "");
}

static void add_credentials(ct_evidence *report, const ct_list *lives)
{
    CT_COLUMNS(columns, "Credential", "Provider", "Old", "New", "Result", "Time to containment");
    ct_evidence_table *table =
        ct_evidence_add_table(report, "Credentials", columns, "This run handled no credential.");
    CT_EACH (ct_life, life, lives)
        CT_ROW(table, ct_cell_name(life), ct_cell_fact(life, "provider"),
               identity_of(life, "principal", "old_key"),
               identity_of(life, "new_principal", "new_key"), json_string(state_of(life)),
               containment(life));
}

static size_t add_open_work(ct_evidence *report, const ct_list *lives)
{
    CT_COLUMNS(columns, "Credential", "Result", "What is left");
    ct_evidence_table *table = ct_evidence_add_table(report, "What is open", columns, "Nothing.");
    CT_EACH (ct_life, life, lives) {
        json_t *work = open_work(life);
        if (work)
            CT_ROW(table, ct_cell_name(life), json_string(state_of(life)), work);
    }
    return json_array_size(table->rows);
}

/* What an intruder may have done, where nothing waits for an `ack`. */
static void add_advice(ct_evidence *report, const ct_list *lives)
{
    CT_COLUMNS(columns, "Credential", "Advice");
    ct_evidence_table *table = ct_evidence_add_table(report, "Worth a look", columns, "Nothing.");
    CT_EACH (ct_life, life, lives) {
        json_auto_t *work = open_work(life);
        if (!work && has_review(life))
            CT_ROW(table, ct_cell_name(life),
                   ct_cell_list(json_object_get(life->facts, "review"), "; "));
    }
}

static void add_rights(ct_evidence *report, const ct_list *lives)
{
    CT_COLUMNS(columns, "Credential", "Profile", "Removed", "Warnings");
    ct_evidence_table *table =
        ct_evidence_add_table(report, "Rights removed", columns, "No replacement is in use.");
    CT_EACH (ct_life, life, lives) {
        const json_t *privileges = json_object_get(life->facts, "privileges");
        if (!life->replaced)
            continue;
        json_t *removed = rights_removed(life);
        CT_ROW(table, ct_cell_name(life), ct_json_text(ct_json_string(privileges, "profile")),
               json_is_null(removed) ? json_string("none") : removed,
               ct_cell_list(json_object_get(life->facts, "warnings"), "; "));
    }
}

static void add_data(ct_evidence *report, const ct_list *lives)
{
    CT_COLUMNS(columns, "variables", "provider", "service", "principal", "fingerprint", "old_key",
               "new_principal", "new_key", "admin", "state", "exposed_at", "replaced_at",
               "proven_dead_at", "seconds_to_containment", "proof", "rights_removed", "open");
    report->data.columns = columns;
    CT_EACH (ct_life, life, lives) {
        json_t *work = open_work(life);
        CT_ROW(&report->data, ct_cell_list(json_object_get(life->facts, "variables"), " "),
               ct_cell_fact(life, "provider"), ct_cell_fact(life, "service"),
               ct_cell_fact(life, "principal"), ct_cell_fact(life, "fingerprint"),
               ct_cell_fact(life, "old_key"), ct_cell_fact(life, "new_principal"),
               ct_cell_fact(life, "new_key"), ct_cell_fact(life, "admin"),
               json_string(state_of(life)), ct_cell_moment(life->exposed),
               ct_cell_moment(life->replaced), ct_cell_moment(life->proven),
               life->proven ? json_real((double)(life->proven - start_of(life)) / 1000)
                            : json_null(),
               ct_cell_fact(life, "proof"), rights_removed(life), work ? work : json_null());
    }
}

static int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static void add_picture(ct_evidence *report, const ct_list *lives, bool exposure)
{
    int64_t from = INT64_MAX, to = 0;
    CT_EACH (ct_life, life, lives) {
        from = start_of(life) < from ? start_of(life) : from;
        to = later(later(to, start_of(life)),
                   later(life->replaced, life->ended ? life->ended : life->acked));
    }
    if (!lives->count)
        return;
    /* What is still open runs off the end. */
    report->picture.from_ms = from;
    report->picture.to_ms = to + later((to - from) / 12, 10);
    ct_shape_kind bar = exposure ? CT_SHAPE_AT_RISK : CT_SHAPE_IN_USE;
    report->picture.legend[bar] = exposure ? "exposed, not yet proven dead" : "not yet proven dead";
    report->picture.legend[CT_SHAPE_REPLACED] = "replaced";
    report->picture.legend[CT_SHAPE_DEAD] = "proven dead";
    CT_EACH (ct_life, life, lives) {
        ct_lane *lane = ct_evidence_add_lane(report, life, containment(life));
        int64_t end = life->ended ? life->ended : life->acked;
        ct_lane_add(lane, bar, start_of(life), end ? end : INT64_MAX);
        if (life->replaced)
            ct_lane_add(lane, CT_SHAPE_REPLACED, life->replaced, life->replaced);
        if (life->proven)
            ct_lane_add(lane, CT_SHAPE_DEAD, life->proven, life->proven);
    }
}

static void add_finding(ct_evidence *report, const ct_list *lives, size_t open)
{
    size_t proven = 0, found_dead = 0, by_hand = 0;
    int64_t slowest = 0;
    CT_EACH (ct_life, life, lives) {
        proven += life->proven != 0;
        found_dead += !life->proven && life->found_dead;
        by_hand += !life->ended && life->acked;
        slowest = later(slowest, life->proven ? life->proven - start_of(life) : 0);
    }
    json_auto_t *count = ct_cell_count(lives->count, "credential");
    json_auto_t *span = ct_cell_span(slowest);
    ct_text text = {0};
    ct_text_printf(&text, "%zu of %s proven dead", proven, json_string_value(count));
    if (proven)
        ct_text_printf(&text, ", within %s", json_string_value(span));
    if (found_dead)
        ct_text_printf(&text, "; %zu already dead", found_dead);
    if (by_hand)
        ct_text_printf(&text, "; %zu closed by hand, without proof", by_hand);
    if (open)
        ct_text_printf(&text, ". Work is open on %zu.", open);
    else
        ct_text_puts(&text, ". Nothing is open.");
    report->finding = ct_text_take(&text);
    report->alarming = open > 0;
}

static void add_facts(ct_evidence *report, const incident *story, bool exposure)
{
    const json_t *started = story->started, *source;
    CT_SCOPED char *actor = ct_record_actor(started);
    ct_evidence_add_fact(report, "Started",
                         json_sprintf("%s by %s, with credturn %s%s",
                                      ct_time_format(ct_record_time_ms(started) / 1000).text, actor,
                                      ct_record_text(started, "command"),
                                      story->finished ? "" : ". This run has not finished"));
    ct_evidence_add_fact(report, "Reason", json_string(ct_record_text(started, "reason")));
    CT_SCOPED_TEXT sources = {0};
    size_t at;
    json_array_foreach (json_object_get(started, "reports"), at, source)
        ct_text_printf(&sources, "%s%s (%s, SHA-256 %s)", at ? "; " : "",
                       ct_record_text(source, "source"), ct_record_text(source, "format"),
                       ct_record_text(source, "sha256"));
    ct_evidence_add_fact(report, "Exposure report", json_string(ct_text_string(&sources)));
    json_auto_t *admins = json_array();
    CT_EACH (ct_life, life, &story->lives.all)
        if (*ct_life_text(life, "admin"))
            ct_json_add_once(admins, ct_life_text(life, "admin"));
    ct_evidence_add_fact(report, "Acting as", ct_cell_list(admins, "; "));
    if (exposure)
        ct_evidence_add_fact(report, "Clock",
                             json_string("Containment is timed from credturn's first record of the "
                                         "exposure. The leak itself came earlier."));
}

static void compose(ct_evidence *report, const incident *story)
{
    CT_COLUMNS(columns, "Time (UTC)", "Credential", "Event", "Detail");
    const ct_list *lives = &story->lives.all;
    bool exposure = false;
    CT_EACH (ct_life, life, lives)
        exposure |= life->exposed != 0;
    report->kind = "incident";
    report->title = exposure ? "Credential exposure report" : "Credential rotation report";
    report->subtitle = ct_format("Run %s", story->run);
    add_credentials(report, lives);
    add_finding(report, lives, add_open_work(report, lives));
    add_advice(report, lives);
    add_rights(report, lives);
    json_array_extend(ct_evidence_add_table(report, "Timeline", columns, "Nothing happened.")->rows,
                      story->events);
    add_facts(report, story, exposure);
    add_picture(report, lives, exposure);
    add_data(report, lives);
}

ct_status ct_compose_incident(ct_state *state, const char *run, ct_evidence *report,
                              ct_error *error)
{
    incident story = {.run = run, .events = json_array(), .lives.detailed = true};
    ct_status status = ct_trail_each(state, note_credential, &story, error);
    if (status == CT_OK)
        status = ct_evidence_read(state, add_record, &story, report, error);
    if (status == CT_OK && !story.started) {
        ct_fail(error, CT_INVALID, "the audit trail has no such run");
        status = ct_hint(error, "to see the runs: credturn log --since 7d");
    }
    if (status == CT_OK)
        compose(report, &story);
    ct_map_drop(&story.wanted);
    ct_lives_drop(&story.lives);
    json_decref(story.started);
    json_decref(story.events);
    return status;
}
