#include "core/setup/doctor.h"

#include "core/deliver/hooks.h"
#include "core/discover/discover.h"
#include "core/engine/engine.h"
#include "core/setup/programs.h"
#include "core/state/folder.h"
#include "core/state/trail.h"

#include <inttypes.h>
#include <string.h>

/* Signed requests are refused at five minutes. */
enum { SKEW_WARNING_S = 30, SKEW_FAILURE_S = 300, RETRIES = 2 };

typedef struct {
    const ct_doctor_request *request;
    ct_backends backends;
    json_t *checks;
    json_t *failed_types;        /* of the providers that failed their check */
    json_t *plan;                /* for all that the stores hold; NULL if there is none */
    const char *check, *subject; /* what is being looked at */
    const char *clock_source;    /* the service that our clock is furthest from, or NULL */
    int64_t skew;                /* seconds that we are ahead of it */
} doctor;

static void look_at(doctor *d, const char *check, const char *subject)
{
    d->check = check;
    d->subject = subject;
    CT_SCOPED char *line = ct_format("checking %s", subject);
    d->request->progress(line);
}

CT_PRINTF(4, 5)
static void report(const doctor *d, const char *status, const char *fix, const char *format, ...)
{
    CT_SCOPED_TEXT detail = {0};
    va_list arguments;
    va_start(arguments, format);
    ct_text_vprintf(&detail, format, arguments);
    va_end(arguments);
    json_array_append_new(d->checks, json_pack("{ss so ss so so}", "check", d->check, "subject",
                                               ct_json_text(d->subject), "status", status, "detail",
                                               ct_json_text(ct_text_string(&detail)), "fix",
                                               ct_json_text(fix)));
}

static void report_error(const doctor *d, const ct_error *error, const char *usual_fix)
{
    const char *fix = ct_is_retryable(error->status)
                          ? "check that it is running, and that this machine can reach its address"
                          : usual_fix;
    report(d, "failed", *error->hint ? error->hint : fix, "%s", error->message);
}

static void check_configuration(doctor *d)
{
    const ct_config *config = d->request->config;
    look_at(d, "configuration", config->path ? config->path : "the environment");
    if (!json_array_size(config->providers))
        report(d, "failed",
               config->path ? "add one under providers; see credturn.yaml(5)"
                            : "run: credturn init REPORT --store PATH",
               "there is no provider, so nothing can be rotated");
    else if (!d->backends.stores.count)
        report(d, "warning", "add one under stores, or give --store PATH",
               "there is no store, so a replacement has nowhere to go");
    else
        report(d, "ok", NULL, "valid");
}

static void note_clock(doctor *d, int64_t asked, int64_t theirs)
{
    int64_t answered = ct_now();
    int64_t skew = 0;
    if (theirs < asked)
        skew = asked - theirs;
    else if (theirs > answered)
        skew = answered - theirs;
    if (!d->clock_source || imaxabs(skew) > imaxabs(d->skew)) {
        d->clock_source = d->subject;
        d->skew = skew;
    }
}

/* Returns whether it passed. */
static bool check_service(doctor *d, const ct_service_handle *each)
{
    const ct_provider *provider = each->provider;
    const char *fix = provider->setup ? provider->setup : "check this provider's settings";
    look_at(d, "provider", each->name);
    if (!each->service) {
        report_error(d, &each->error, fix);
        return false;
    }
    if (!provider->examine) {
        report(d, "ok", NULL, "its settings are valid; it was not contacted");
        return true;
    }
    for (unsigned failures = 0;; failures++) {
        CT_SCOPED_TEXT summary = {0};
        ct_error error = {0};
        int64_t asked = ct_now();
        int64_t clock = 0;
        ct_status status = provider->examine(each->service, &summary, &clock, &error);
        if (clock)
            note_clock(d, asked, clock);
        if (status == CT_OK) {
            report(d, "ok", NULL, "%s", ct_text_string(&summary));
            return true;
        }
        if (!ct_is_retryable(status) || failures == RETRIES || ct_now() - asked > 2 ||
            error.delay_ms > CT_TIMEOUT_MS) {
            report_error(d, &error, fix);
            return false;
        }
        ct_sleep_ms(ct_backoff_ms(failures, &error));
    }
}

static void check_clock(doctor *d)
{
    if (!d->clock_source)
        return;
    look_at(d, "clock", "this machine");
    intmax_t seconds = imaxabs(d->skew);
    if (seconds <= SKEW_WARNING_S)
        report(d, "ok", NULL, "agrees with the services");
    else
        report(d, seconds < SKEW_FAILURE_S ? "warning" : "failed",
               "set the time by the network, as with: timedatectl set-ntp true", "%jd s %s %s",
               seconds, d->skew > 0 ? "ahead of" : "behind", d->clock_source);
}

/* Asks the engine what `plan` would say of every stored credential. Providers that have failed are
 * left out, since each of their credentials would only fail again, and slowly. */
static ct_status make_plan(doctor *d, ct_error *error)
{
    ct_config config = *d->request->config;
    json_auto_t *providers = json_array();
    size_t index;
    json_t *provider;
    json_array_foreach (config.providers, index, provider)
        if (!ct_json_has(d->failed_types, ct_json_string(provider, "type")))
            json_array_append(providers, provider);
    config.providers = providers;
    d->request->progress("planning a rotation of each credential");
    ct_request request = {.task = CT_TASK_PLAN, .command = "plan", .config = &config};
    return ct_engine_run(&request, &d->plan, error);
}

static bool is_in_state(const json_t *credential, const char *state)
{
    return strcmp(ct_json_string(credential, "state"), state) == 0;
}

static void report_obstacle(const doctor *d, const json_t *credential)
{
    const char *name =
        json_string_value(json_array_get(json_object_get(credential, "variables"), 0));
    const char *why = is_in_state(credential, "already-dead") ? "it no longer logs in"
                                                              : ct_json_string(credential, "error");
    const char *next = ct_json_string(credential, "next");
    report(d, is_in_state(credential, "manual") ? "warning" : "failed",
           next ? next : "see what `credturn plan --variable NAME` says of it",
           "cannot rotate %s%s%s", name ? name : "a credential", why ? ": " : "", why ? why : "");
}

/* Reports whether a secret is safe in the store. False if no rotation would write to it. */
static bool report_safety(const doctor *d, ct_store_handle *store)
{
    CT_SCOPED_SURVEY survey = ct_survey_new(&d->backends, store->snapshot.variables, NULL);
    bool has_secret = false;
    const ct_list *lists[] = {&survey->sightings, &survey->copies};
    for (size_t i = 0; i < CT_COUNT(lists); i++)
        CT_EACH (const ct_sighting, seen, lists[i])
            has_secret |= seen->finding->login.secret != NULL;
    if (!has_secret) /* a user name or key id alone is safe anywhere */
        return true;
    const ct_error *found = ct_store_inspect(store);
    bool goes_on = found->status == CT_OK || found->status == CT_MANUAL;
    if (found->status != CT_OK)
        report(d, goes_on ? "warning" : "failed",
               *found->hint ? found->hint : "keep secrets elsewhere", "%s", found->message);
    return goes_on;
}

/* Reports what the plan says of the credentials in a store. */
static void report_plan(const doctor *d, ct_store_handle *store)
{
    CT_SCOPED_LIST stuck = {0};
    size_t planned = 0;
    size_t index;
    json_t *credential;
    json_array_foreach (json_object_get(d->plan, "credentials"), index, credential) {
        if (!json_object_get(credential, "service") ||
            json_is_true(json_object_get(credential, "unfinished")) ||
            !ct_json_has(json_object_get(credential, "stores"), store->info.name))
            continue;
        if (is_in_state(credential, "planned"))
            planned++;
        else
            ct_list_add(&stuck, credential);
    }
    if (d->plan && (planned || !stuck.count))
        report(d, "ok", NULL, "can be read and written; credturn can rotate %zu credential%s in it",
               planned, planned == 1 ? "" : "s");
    else
        report(d, "ok", NULL, "can be read and written");
    if ((planned || stuck.count) && !report_safety(d, store))
        return; /* that is what stands in the way of each */
    CT_EACH (const json_t, each, &stuck)
        report_obstacle(d, each);
}

static void report_unserved(doctor *d, const ct_store_handle *store)
{
    ct_survey *survey = ct_survey_new(&d->backends, store->snapshot.variables, NULL);
    CT_SCOPED_LIST surveys = {0};
    ct_list_add(&surveys, survey);
    ct_discovery found = {0};
    ct_discover(&surveys, &(ct_list){0}, &found);
    CT_EACH (const ct_credential, each, &found.credentials) {
        if (!each->provider || each->service || each->other_reading_of ||
            ct_json_has(d->failed_types, each->provider->name))
            continue;
        CT_SCOPED char *fix =
            ct_format("add a provider of type %s that serves it", each->provider->name);
        report(d, "warning", fix, "no provider matches %s",
               json_string_value(json_array_get(each->variables, 0)));
    }
    ct_discovery_drop(&found);
    ct_survey_drop(&survey);
}

/* Reads a store and rehearses a write. Returns NULL, or the usual fix for the store's error. */
static const char *try_store(const doctor *d, ct_store_handle *store)
{
    if (!store->store)
        return "correct this store's settings";
    if (d->request->offline)
        return NULL;
    if (ct_store_read(store, RETRIES))
        return "check that it exists, and that this user may read it";
    if (store->type->prepare &&
        store->type->prepare(store->store, &store->snapshot, NULL, 0, &store->error))
        return "run credturn as a user who may write to it";
    return NULL;
}

static void report_owner(const doctor *d, const ct_store_handle *store)
{
    ct_owner owner = ct_store_owner(store);
    CT_SCOPED char *fix = ct_format("list its source, %s, under `stores` too", owner.source);
    if (owner.kind == CT_OWNER_KEEPS_USER)
        report(d, "ok", NULL, "%s owns it, so a login is rotated in place", owner.name);
    else if (owner.kind == CT_OWNER_REVERTS)
        report(d, "ok", NULL, "%s owns it, so credturn writes its source and waits", owner.name);
    else if (owner.kind != CT_OWNER_NONE)
        report(d, "warning", fix, "%s owns it, and its next deploy undoes a rotation", owner.name);
}

static void report_store(doctor *d, ct_store_handle *store, const char *fix)
{
    look_at(d, "store", store->info.name);
    if (fix) {
        report_error(d, &store->error, fix);
    } else if (d->request->offline) {
        report(d, "ok", NULL, "its settings are valid; it was not read");
    } else if (store->info.write_only) {
        report(d, "ok", NULL, "write-only, so it cannot be tried");
    } else {
        report_owner(d, store);
        report_plan(d, store);
        report_unserved(d, store);
    }
}

static void check_hook(doctor *d, const ct_store_handle *store, const char *hook)
{
    const json_t *argv = json_object_get(store->settings, hook);
    if (!json_is_array(argv) || d->request->offline)
        return;
    look_at(d, "hook", store->info.name);
    bool runs = d->request->run_checks && strcmp(hook, "check") == 0;
    ct_error error = {0};
    if (ct_program_examine(argv, &error) ||
        (runs && ct_hook_run(store, hook, "", "doctor", &error))) {
        ct_wrap(&error, "%s", hook);
        report_error(d, &error, "mend the application or the hook: every rotation would be undone");
    } else {
        report(d, "ok", NULL, "%s: %s", hook, runs ? "passes" : "can be started; it was not run");
    }
}

static void check_hooks(doctor *d, const ct_store_handle *store)
{
    if (store->store && ct_store_keeps_environment(store)) {
        look_at(d, "hook", store->info.name);
        report(d, "warning", "have reload recreate it, as with: docker compose up -d",
               "reload: a restarted container keeps its old environment%s",
               ct_store_reloads(store) ? ", so this works only if it reads a mounted folder"
                                       : ", so this counts as no reload");
    } else if (store->store && !ct_store_reloads(store)) {
        look_at(d, "hook", store->info.name);
        report(d, "warning",
               "set reload to a command, or to none if the application reads changes by itself",
               "no reload: a running application keeps the old values, and a schedule needs grace");
    }
    check_hook(d, store, "reload");
    check_hook(d, store, "check");
    /* Reading tried only the commands that read. */
    for (const ct_setting *key = store->type->settings; key && key->name; key++) {
        if (key->type == CT_SETTING_COMMAND)
            check_hook(d, store, key->name);
    }
}

/* Tries each store and its hooks. A store that fails may hold any credential, so then nothing is
 * planned. */
static void check_stores(doctor *d, ct_error *plan_error)
{
    CT_SCOPED const char **fixes = ct_alloc(d->backends.stores.count + 1, sizeof *fixes);
    bool plans = d->backends.stores.count && !d->request->offline;
    CT_EACH (ct_store_handle, store, &d->backends.stores) {
        look_at(d, "store", store->info.name);
        fixes[store_at] = try_store(d, store);
        plans &= !fixes[store_at];
    }
    if (plans)
        make_plan(d, plan_error);
    CT_EACH (ct_store_handle, store, &d->backends.stores) {
        report_store(d, store, fixes[store_at]);
        check_hooks(d, store);
    }
}

/* Returns whether it passed. */
static bool check_state(doctor *d)
{
    const char *folder = d->request->config->state_directory;
    look_at(d, "state", folder ? folder : "PostgreSQL");
    CT_SCOPED_STATE state = NULL;
    json_auto_t *rotations = NULL;
    ct_verdict verdict = {0};
    ct_error error = {0};
    if (ct_state_open(d->request->config, CT_STATE_READ, &state, &error) ||
        (!ct_state_is_new(state) &&
         (ct_trail_verify(state, &(ct_trail_check){0}, &verdict, &error) ||
          ct_verdict_require(&verdict, &error) || ct_state_rotations(state, &rotations, &error))) ||
        ct_state_check_writable(state, d->request->config, &error))
        report_error(d, &error, "check state and state_key in the configuration");
    else if (json_array_size(rotations))
        report(d, "warning", "see credturn status, then run: credturn resume",
               "unfinished rotations: %zu", json_array_size(rotations));
    else if (ct_state_is_new(state))
        report(d, "ok", NULL, "none yet; the first rotation creates it");
    else
        report(d, "ok", NULL, "the audit trail of %" PRId64 " records is intact", verdict.records);
    if (folder && ct_folder_shows_key(folder))
        report(d, "warning", "run chmod 600 on the file `key` there",
               "other users can read its key, and with it sign a forged trail");
    return error.status == CT_OK;
}

static void check_webhooks(doctor *d)
{
    const json_t *webhooks = d->request->config->notify;
    for (size_t i = 0; i < json_array_size(webhooks); i++) {
        CT_SCOPED char *name = ct_format("webhook %zu", i + 1);
        look_at(d, "notify", name);
        CT_SCOPED_SECRET url = NULL;
        ct_error error = {0};
        if (ct_secret_resolve(json_object_get(json_array_get(webhooks, i), "url"), &url, &error))
            report_error(d, &error, "make its url available to credturn");
        else if (ct_url_check(ct_secret_expose(url), &error))
            report(d, "failed", "give it an https:// URL with no user name",
                   "its URL is not valid");
        else
            report(d, "ok", NULL, "its URL is valid; nothing was posted");
    }
}

json_t *ct_doctor(const ct_doctor_request *request)
{
    doctor d = {.request = request, .checks = json_array(), .failed_types = json_array()};
    /* Opening a provider may run the command that fetches its administrator's secret. */
    ct_config opened = *request->config;
    if (request->offline)
        opened.providers = NULL;
    ct_backends_open(&d.backends, &opened);
    check_configuration(&d);
    for (size_t i = 0; request->offline && i < json_array_size(request->config->providers); i++) {
        look_at(&d, "provider",
                ct_json_string(json_array_get(request->config->providers, i), "type"));
        report(&d, "ok", NULL, "its keys are valid; it was not contacted");
    }
    CT_EACH (const ct_service_handle, service, &d.backends.services)
        if (!check_service(&d, service))
            ct_json_add_once(d.failed_types, service->provider->name);
    check_clock(&d);
    ct_error plan_error = {0};
    check_stores(&d, &plan_error);
    if (!request->offline) {
        /* A bad state fails the plan too, and is reported once. */
        if (check_state(&d) && plan_error.status) {
            look_at(&d, "store", "all stores");
            report_error(&d, &plan_error, "mend that, and run this again");
        }
        check_webhooks(&d);
    }
    json_decref(d.plan);
    json_decref(d.failed_types);
    request->progress(NULL);
    ct_backends_close(&d.backends);
    return d.checks;
}
