/* The compliance report: each credential's rotations, and its age against the policy. */
#include "lineage.h"
#include "open.h"

#include <string.h>

typedef struct {
    int64_t from, to; /* milliseconds; `to` is never in the future */
    int64_t earliest; /* start of any life */
    const ct_config *config;
    ct_lives lives;
    ct_evidence_table *credentials, *lapses, *rotations, *setbacks, *drills;
    json_t *drill_data; /* borrowed from the report */
    size_t open_lapses, unknown_ages;
} period;

static bool is_within(const period *span, int64_t time)
{
    return time && time >= span->from && time <= span->to;
}

static void add_drill(period *span, const json_t *record, int64_t time)
{
    static const char *const names[] = {"run",        "provider", "service", "state",
                                        "lockout_ms", "step",     "error"};
    json_t *data = json_pack("{s:o}", "time", ct_cell_time(time));
    for (size_t at = 0; at < CT_COUNT(names); at++) {
        json_t *value = json_object_get(record, names[at]);
        json_object_set(data, names[at], value ? value : json_null());
    }
    json_array_append_new(span->drill_data, data);
    const json_t *lockout = json_object_get(record, "lockout_ms");
    CT_ROW(span->drills, ct_cell_time(time), ct_json_text(ct_json_string(record, "provider")),
           ct_json_text(ct_json_string(record, "service")),
           ct_json_text(ct_json_string(record, "state")),
           lockout ? ct_cell_span(json_integer_value(lockout)) : json_null(),
           ct_json_text(ct_json_string(record, "error")));
}

static ct_status add_record(void *context, const char *line, size_t size, ct_error *error)
{
    period *span = context;
    if (ct_line_has_event(line, "progress run-started run-finished"))
        return CT_OK;
    json_auto_t *record = NULL;
    if (ct_record_parse(line, size, &record, error))
        return error->status;
    ct_lives_add_record(&span->lives, record, false);
    int64_t time = ct_record_time_ms(record);
    if (is_within(span, time) && ct_record_is(record, "event", "drill"))
        add_drill(span, record, time);
    if (is_within(span, time) && ct_record_is(record, "event", "outcome") &&
        (ct_record_is(record, "state", "failed") || ct_record_is(record, "state", "refused"))) {
        CT_SCOPED char *subject = ct_record_subject(record);
        CT_SCOPED char *detail = ct_record_detail(record);
        CT_ROW(span->setbacks, ct_cell_time(time), json_string(subject), json_string(detail));
    }
    return CT_OK;
}

/* One life as the period sees it. */
typedef struct {
    bool shown, managed, live; /* live at the period's end */
    int64_t start, end, age;   /* without a birth, the age is a lower bound */
    int64_t lapse_from;        /* or 0; the lapse lasts until `end` */
} view;

static view view_of(const period *span, const ct_life *life)
{
    view seen = {.managed = *ct_life_text(life, "provider") != '\0',
                 .live = !life->ended || life->ended > span->to,
                 .start = life->born ? life->born : life->first_seen};
    seen.end = seen.live ? span->to : life->ended;
    seen.shown = seen.start <= span->to && seen.end >= span->from;
    seen.age = seen.start && seen.end > seen.start ? seen.end - seen.start : 0;
    if (seen.managed && seen.age > life->max_age_ms)
        seen.lapse_from = seen.start + life->max_age_ms;
    return seen;
}

static json_t *age_cell(const ct_life *life, const view *seen)
{
    json_auto_t *age = ct_cell_span(seen->age);
    if (life->born)
        return json_incref(age);
    return seen->age < 86400000 ? json_string("unknown")
                                : json_sprintf("at least %s", json_string_value(age));
}

static const char *ending_of(const ct_life *life)
{
    if (life->proven)
        return life->replaced ? "rotated" : "revoked";
    return life->found_dead ? "found dead" : "closed by hand";
}

static json_t *days(bool known, int64_t ms)
{
    int64_t hundredths = (ms + 863999) / 864000;
    return known ? json_real((double)hundredths / 100) : json_null();
}

static void add_data_row(ct_evidence *report, const period *span, const ct_life *life,
                         const view *seen)
{
    CT_ROW(&report->data, ct_cell_list(json_object_get(life->facts, "variables"), " "),
           ct_cell_fact(life, "provider"), ct_cell_fact(life, "service"),
           ct_cell_fact(life, "principal"), ct_cell_fact(life, "fingerprint"),
           ct_cell_fact(life, "replaces"), ct_cell_time(life->born),
           ct_cell_time(seen->live ? 0 : life->ended),
           json_string(seen->live ? "in use" : ending_of(life)),
           seen->live ? json_null() : ct_cell_fact(life, "trigger"),
           seen->live ? json_null() : ct_cell_fact(life, "run"), days(life->born, seen->age),
           days(seen->managed, life->max_age_ms), ct_cell_time(seen->lapse_from),
           days(seen->lapse_from, seen->end - seen->lapse_from), ct_cell_open(&span->lives, life),
           ct_cell_still_in(life));
}

static void add_life(period *span, const ct_life *life, const view *seen, ct_lane *lane)
{
    ct_lane_add(lane, CT_MARK_IN_USE, seen->start, seen->end);
    if (seen->lapse_from) {
        lane->is_bad = true;
        ct_lane_add(lane, CT_MARK_AT_RISK, seen->lapse_from, seen->end);
        CT_ROW(span->lapses, ct_cell_name(life), ct_cell_fact(life, "principal"),
               ct_cell_span(life->max_age_ms), ct_cell_time(seen->lapse_from),
               seen->live ? json_string("not ended") : ct_cell_time(seen->end),
               ct_cell_span(seen->end - seen->lapse_from));
        span->open_lapses += seen->live;
    }
    if (seen->live)
        return;
    if (life->proven)
        ct_lane_add(lane, CT_MARK_DEAD, life->proven, life->proven);
    CT_ROW(span->rotations, ct_cell_time(life->ended), ct_cell_name(life),
           json_string(ending_of(life)), ct_cell_fact(life, "trigger"), age_cell(life, seen),
           ct_cell_fact(life, "run"));
}

static json_t *judgement(const ct_life *latest, const view *seen, size_t lapses)
{
    if (lapses)
        return ct_cell_count(lapses, "lapse");
    if (!seen->managed)
        return json_string("not managed");
    return json_string(latest->born ? "within policy" : "age unknown");
}

static void add_credential(ct_evidence *report, period *span, const ct_life *latest,
                           size_t rotations, size_t lapses, ct_lane lane)
{
    view last = view_of(span, latest);
    span->unknown_ages += !lapses && (!last.managed || !latest->born);
    CT_ROW(span->credentials, ct_cell_name(latest), ct_cell_fact(latest, "provider"),
           ct_cell_fact(latest, "principal"), json_sprintf("%zu", rotations),
           last.live ? age_cell(latest, &last) : json_string(ending_of(latest)),
           last.managed ? ct_cell_span(latest->max_age_ms) : json_null(),
           judgement(latest, &last, lapses));
    ct_evidence_add_lane(report, lane, ct_cell_name(latest), judgement(latest, &last, lapses));
}

/* Settles and reports the lives of one lineage, from its first on. */
static void add_lineage(ct_evidence *report, period *span, const ct_life *first)
{
    bool has_value = *ct_life_text(first, "fingerprint");
    ct_life latest = {0}; /* a copy, since the life may be shelved */
    ct_lane lane = {0};
    size_t rotations = 0, lapses = 0;
    for (int64_t id = first->id, max_age_ms = 0; id;) {
        ct_lives_shelve(&span->lives);
        ct_life *life = ct_lives_at(&span->lives, id);
        ct_life_settle(life, max_age_ms, span->config);
        ct_lives_note(&span->lives, life);
        id = life->next;
        max_age_ms = life->max_age_ms;
        view seen = view_of(span, life);
        if (seen.start && seen.start < span->earliest)
            span->earliest = seen.start;
        if (!seen.shown || !has_value)
            continue;
        json_decref(latest.facts);
        latest = *life;
        json_incref(latest.facts);
        rotations += life->replaced && is_within(span, life->proven);
        lapses += seen.lapse_from != 0;
        add_life(span, life, &seen, &lane);
        add_data_row(report, span, life, &seen);
    }
    if (latest.id)
        add_credential(report, span, &latest, rotations, lapses, lane);
    json_decref(latest.facts);
}

static void add_finding(ct_evidence *report, const period *span)
{
    size_t lapses = span->lapses->count;
    json_auto_t *credentials = ct_cell_count(span->credentials->count, "credential");
    json_auto_t *count = ct_cell_count(lapses, "lapse");
    ct_text text = {0};
    ct_text_printf(&text, "%s, with %s past the maximum age", json_string_value(credentials),
                   lapses ? json_string_value(count) : "no lapse");
    if (span->open_lapses)
        ct_text_printf(&text, " (%zu not ended)", span->open_lapses);
    ct_text_putc(&text, '.');
    if (span->unknown_ages)
        ct_text_printf(&text, " The age of %zu cannot be judged.", span->unknown_ages);
    report->alarming = lapses > 0;
    ct_evidence_conclude(report, &span->lives, &text);
}

static void add_tables(ct_evidence *report, period *span)
{
    CT_COLUMNS(credentials, "Credential", "Provider", "Principal", "Rotations", "Age at the end",
               "Maximum age", "Result");
    CT_COLUMNS(lapses, "Credential", "Principal", "Maximum age", "From (UTC)", "Until (UTC)",
               "Length");
    CT_COLUMNS(rotations, "Time (UTC)", "Credential", "Result", "Trigger", "Age", "Run");
    CT_COLUMNS(setbacks, "Time (UTC)", "Credential", "Detail");
    CT_COLUMNS(drills, "Time (UTC)", "Provider", "Service", "Result", "Time to lock-out", "Error");
    CT_COLUMNS(data, "variables", "provider", "service", "principal", "fingerprint", "replaces",
               "created_at", "retired_at", "state", "trigger", "run", "age_days", "max_age_days",
               "lapsed_at", "lapse_days", "open", "still_in");
    span->credentials =
        ct_evidence_add_table(report, "Credentials", credentials, "None is known in this period.");
    span->lapses = ct_evidence_add_table(report, "Lapses", lapses, "None.");
    span->rotations = ct_evidence_add_table(report, "Rotations", rotations, "None.");
    span->setbacks = ct_evidence_add_table(report, "Failures and refusals", setbacks, "None.");
    span->drills = ct_evidence_add_table(report, "Drills", drills, "None.");
    span->drill_data = report->drills = json_array();
    report->data.columns = data;
}

static void compose(ct_evidence *report, period *span)
{
    ct_lives_freeze(&span->lives);
    span->earliest = span->to;
    for (int64_t id = 1; id <= span->lives.count; id++) {
        ct_lives_shelve(&span->lives);
        const ct_life *life = ct_lives_at(&span->lives, id);
        if (!life->previous)
            add_lineage(report, span, life);
    }
    if (span->from == INT64_MIN)
        span->from = span->earliest;
    report->kind = "compliance";
    report->title = "Credential rotation compliance report";
    report->subtitle = ct_format("%s to %s", ct_time_format(span->from / 1000).text,
                                 ct_time_format(span->to / 1000).text);
    report->picture.from_ms = span->from;
    report->picture.to_ms = span->to;
    report->picture.legend[CT_MARK_IN_USE] = "in use";
    report->picture.legend[CT_MARK_AT_RISK] = "past its maximum age";
    report->picture.legend[CT_MARK_DEAD] = "old value proven dead";
    ct_evidence_add_open(report, &span->lives, false);
    add_finding(report, span);
    ct_evidence_add_fact(
        report, "Method",
        json_string("A lapse is the time from a value's passing its maximum age to the proof that "
                    "it is dead. Only credentials that credturn has seen are listed. Where the "
                    "trail gives no age or policy, as before a first rotation, they come from the "
                    "state's unsigned notes and the configuration. Open work is as of today."));
}

ct_status ct_compose_compliance(ct_state *state, const ct_config *config,
                                const ct_evidence_request *request, ct_evidence *report,
                                ct_error *error)
{
    int64_t now = ct_now();
    if (request->since > now) {
        ct_fail(error, CT_INVALID, "--since is in the future");
        return ct_hint(error, "it is now %s", ct_time_format(now).text);
    }
    period span = {.from = request->since == INT64_MIN ? INT64_MIN : request->since * 1000,
                   .to = (request->until < now ? request->until : now) * 1000 + 999,
                   .config = config,
                   .lives.scratch = &report->scratch};
    add_tables(report, &span);
    ct_status status = ct_evidence_read(state, add_record, &span, report, error);
    if (status == CT_OK)
        status = ct_lives_link(&span.lives, state, error);
    if (status == CT_OK)
        compose(report, &span);
    ct_lives_drop(&span.lives);
    return status;
}
