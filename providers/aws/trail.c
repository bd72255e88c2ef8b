#include "trail.h"

#include "rights.h"

#include <string.h>

enum {
    REGION_LIMIT = 24,
    HELPER_LIMIT = 48,   /* threads, for all the looks of a service together */
    PAGE_PAUSE_MS = 500, /* CloudTrail answers two calls a second in a region */
};

typedef struct {
    const char *name;
    json_t *events;
    bool has_answered;
    int64_t deadline_ms;
    ct_error error;
} region;

typedef struct {
    ct_service *service;
    const aws_trail_query *query;
    region regions[REGION_LIMIT];
    size_t count;
    atomic_size_t next;
} look;

void aws_trail_drop(aws_trail *trail)
{
    json_decref(trail->events);
    *trail = (aws_trail){0};
}

/* Names the IAM action of an event. Some events add an API's date to it, which stays. */
static json_t *action_of(const json_t *event)
{
    const char *source = kit_text(event, "EventSource"), *name = kit_text(event, "EventName");
    if (kit_starts_with(name, "PutBucketLifecycle") || strcmp(name, "DeleteBucketLifecycle") == 0)
        name = "PutLifecycleConfiguration";
    CT_SCOPED char *action = ct_format("%.*s:%s", (int)strcspn(source, "."), source, name);
    return ct_json_text(action);
}

static void add_events(region *place, const json_t *page)
{
    size_t at;
    const json_t *event;
    json_array_foreach (json_object_get(page, "Events"), at, event) {
        json_auto_t *record = json_loads(kit_text(event, "CloudTrailEvent"), 0, NULL);
        double time = json_number_value(json_object_get(event, "EventTime"));
        json_int_t seconds = time > 0 && time < 1e11 ? (json_int_t)time : 0;
        json_array_append_new(place->events,
                              json_pack("{s:I, s:s, s:o, s:s, s:O?}", "time", seconds, "region",
                                        place->name, "action", action_of(event), "error",
                                        kit_text(record, "errorCode"), "record", record));
    }
}

static ct_status read_page(const look *self, region *place, const char *token, aws_reply *reply)
{
    const aws_trail_query *query = self->query;
    bool waits = query->is_patient && !token;
    aws_options options = {
        place->name, waits ? AWS_TRAIL_TIMEOUT_MS : place->deadline_ms - ct_clock_ms(), !waits};
    if (options.timeout_ms <= 0)
        return ct_fail(&place->error, CT_TRANSIENT, "no time was left");
    json_t *parameters = json_pack("{s:[{s:s, s:s}], s:I, s:s*}", "LookupAttributes",
                                   "AttributeKey", query->attribute, "AttributeValue", query->value,
                                   "StartTime", (json_int_t)query->since, "NextToken", token);
    aws_call_with(self->service->client, options, AWS_CLOUDTRAIL, "LookupEvents", parameters, reply,
                  &place->error);
    if (waits)
        place->deadline_ms = ct_clock_ms() + AWS_TRAIL_TIMEOUT_MS;
    return place->error.status;
}

static void read_region(const look *self, region *place)
{
    CT_SCOPED char *token = NULL;
    for (;;) {
        AWS_SCOPED_REPLY reply = {0};
        if (!read_page(self, place, token, &reply)) {
            place->has_answered = true;
            add_events(place, reply.result);
            if (!*kit_text(reply.result, "NextToken"))
                return;
            ct_free(token);
            token = ct_strdup(kit_text(reply.result, "NextToken"));
        } else if (!token || place->error.status != CT_TRANSIENT) {
            return;
        } else if (ct_clock_ms() + PAGE_PAUSE_MS < place->deadline_ms) {
            kit_forgive(&place->error);
            ct_sleep_ms(PAGE_PAUSE_MS);
        } else {
            ct_fail(&place->error, CT_FAILED, "it has more events than could be read in time");
            return;
        }
    }
}

static void *read_regions(void *context)
{
    look *self = context;
    for (size_t at; (at = atomic_fetch_add(&self->next, 1)) < self->count;)
        read_region(self, &self->regions[at]);
    return NULL;
}

static void read_side_by_side(look *self)
{
    atomic_int *busy = &self->service->trail_helpers;
    pthread_t helpers[REGION_LIMIT];
    size_t started = 0;
    for (; started + 1 < self->count; started++) {
        if (atomic_fetch_add(busy, 1) >= HELPER_LIMIT ||
            pthread_create(&helpers[started], NULL, read_regions, self) != 0) {
            atomic_fetch_sub(busy, 1);
            break;
        }
    }
    read_regions(self);
    while (started) {
        pthread_join(helpers[--started], NULL);
        atomic_fetch_sub(busy, 1);
    }
}

static void add_region(look *self, const char *name)
{
    for (size_t at = 0; at < self->count; at++)
        if (strcmp(self->regions[at].name, name) == 0)
            return;
    if (self->count < REGION_LIMIT)
        self->regions[self->count++] =
            (region){.name = name, .events = json_array(), .deadline_ms = self->query->deadline_ms};
}

/* Whether it is a region's name. Only a name like eu-west-1 may become part of a host's. IAM says
 * "N/A" for none. */
static bool is_region(const char *name)
{
    size_t letters = strspn(name, "abcdefghijklmnopqrstuvwxyz-");
    size_t digits = strspn(name + letters, "0123456789");
    return letters > 3 && name[letters - 1] == '-' && digits > 0 && !name[letters + digits];
}

/* The site, if CloudTrail may be asked. An emulator's keys are never shown to AWS itself. */
static const aws_site *usable_site(ct_service *service, ct_error *error)
{
    const aws_site *site = aws_client_site(service->client, error);
    if (!site)
        return NULL;
    if (!site->endpoints[AWS_CLOUDTRAIL] && aws_site_is_emulated(site))
        ct_fail(error, CT_FAILED, "AWS_ENDPOINT_URL_CLOUDTRAIL is not set, while others are");
    else if (!aws_admin_may(service, "cloudtrail:LookupEvents", NULL))
        ct_fail(error, CT_FAILED, "credturn is not allowed cloudtrail:LookupEvents");
    return error->status ? NULL : site;
}

static void keep_first(ct_error *gap, const ct_error *error)
{
    if (!gap->status)
        *gap = *error;
}

void aws_trail_read(ct_service *service, const aws_trail_query *query, aws_trail *trail)
{
    ct_error error = {0};
    const aws_site *site = usable_site(service, &error);
    keep_first(&trail->gap, &error);
    keep_first(&trail->near_gap, &error);
    if (!site)
        return;

    CT_SCOPED look *self = ct_alloc(1, sizeof *self);
    self->service = service;
    self->query = query;
    const char *const *usual = aws_site_regions(site);
    if (is_region(query->used_in))
        add_region(self, query->used_in);
    add_region(self, site->region);
    add_region(self, usual[0]);
    size_t near = self->count;
    for (; query->everywhere && *usual; usual++)
        add_region(self, *usual);
    read_side_by_side(self);

    if (!trail->events)
        trail->events = json_array();
    for (size_t at = 0; at < self->count; at++) {
        region *place = &self->regions[at];
        json_array_extend(trail->events, place->events);
        json_decref(place->events);
        if (!place->error.status)
            continue;
        ct_wrap(&place->error, "%s", place->name);
        keep_first(&trail->gap, &place->error);
        if (at < near || place->has_answered)
            keep_first(&trail->near_gap, &place->error);
    }
}
