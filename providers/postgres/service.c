#include "service.h"

#include "connection.h"
#include "recognise.h"

#include <string.h>

const ct_setting pg_settings[] = {
    {"admin", CT_SETTING_SECRET, true,
     "The administrator's connection URL, for a direct connection to the primary.", NULL},
    {"aliases", CT_SETTING_TEXT_LIST, false,
     "Other addresses of this server, such as a pooler's, each as host:port.", NULL},
    {"standbys", CT_SETTING_TEXT_LIST, false,
     "Its streaming standbys, each as host:port; sessions there are ended too.", NULL},
    {"project", CT_SETTING_TEXT, false,
     "The reference that a shared pooler wants after user names, as in Supabase's app.PROJECT.",
     NULL},
    {"plaintext_passwords", CT_SETTING_BOOLEAN, false,
     "Send new passwords as they are, to a server that refuses verifiers; default false.", NULL},
    {"timeout", CT_SETTING_DURATION, false, "The limit on each login and statement; default 15s.",
     NULL},
    {0},
};

json_t *pg_from_environment(void)
{
    if (!ct_getenv(PG_ADMIN_VARIABLE))
        return NULL;
    return json_pack("{s{ss}}", "admin", "env", PG_ADMIN_VARIABLE);
}

static bool add_endpoint(ct_service *service, pg_endpoint_kind kind, const char *text, int port)
{
    kit_span host;
    if (!port || !kit_address_split(kit_span_of(text), &host, &port))
        return false;
    service->endpoints =
        ct_resize(service->endpoints, service->endpoint_count + 1, sizeof *service->endpoints);
    service->endpoints[service->endpoint_count++] =
        (pg_endpoint){kind, ct_strndup(host.data, host.size), ct_format("%d", port),
                      kit_address_format(host, port)};
    return true;
}

static ct_status add_endpoints(ct_service *service, pg_endpoint_kind kind, const json_t *settings,
                               const char *key, ct_error *error)
{
    const json_t *list = json_object_get(settings, key);
    for (size_t at = 0; at < json_array_size(list); at++) {
        const char *text = json_string_value(json_array_get(list, at));
        if (!text || !*text || !add_endpoint(service, kind, text, PG_DEFAULT_PORT)) {
            ct_fail(error, CT_INVALID, "entry %zu of the PostgreSQL %s is no address", at + 1, key);
            return ct_hint(error, "write it as host:port, such as db.internal:5432");
        }
    }
    return CT_OK;
}

static ct_status read_admin(ct_service *service, const json_t *reference, ct_error *error)
{
    CT_SCOPED_SECRET url = NULL;
    if (ct_secret_resolve(reference, &url, error) != CT_OK)
        return ct_wrap(error, "cannot read the PostgreSQL administrator's URL");
    /* libpq's own explanation can quote the password, so it is not asked for. */
    service->options = PQconninfoParse(ct_secret_expose(url), NULL);
    const char *host = NULL, *port = NULL;
    if (service->options) {
        host = pg_option(service, "host") ? pg_option(service, "host")
                                          : pg_option(service, "hostaddr");
        port = pg_option(service, "port");
    }
    if (!service->options || !pg_option(service, "user") || pg_option(service, "service") ||
        (pg_option(service, "dbname") && strchr(pg_option(service, "dbname"), '@')) ||
        !add_endpoint(service, PG_PRIMARY, host ? host : "",
                      port ? kit_port_parse(kit_span_of(port)) : PG_DEFAULT_PORT)) {
        ct_fail(error, CT_INVALID, "the PostgreSQL administrator's URL is malformed");
        return ct_hint(error, "write it as postgresql://USER:PASSWORD@HOST:PORT/postgres, with one "
                              "host, and percent-encode any @, / or %% in the password");
    }
    service->admin_from_environment = json_object_get(reference, "env") != NULL;
    service->admin.id = ct_strdup(pg_option(service, "user"));
    const char *password = pg_option(service, "password");
    if (password) {
        service->admin.secret = ct_secret_new(password, strlen(password));
        ct_secret_guard(service->admin.secret);
    }
    return CT_OK;
}

static ct_status configure(ct_service *service, const json_t *settings, ct_error *error)
{
    if (read_admin(service, json_object_get(settings, "admin"), error) != CT_OK ||
        add_endpoints(service, PG_ALIAS, settings, "aliases", error) != CT_OK ||
        add_endpoints(service, PG_STANDBY, settings, "standbys", error) != CT_OK)
        return error->status;
    service->sslmode = pg_option(service, "sslmode");
    service->timeout_ms = ct_setting_integer(settings, "timeout", CT_TIMEOUT_MS);
    service->plaintext = kit_flag(settings, "plaintext_passwords");
    if (ct_json_string(settings, "project"))
        service->suffix = ct_format(".%s", ct_json_string(settings, "project"));
    if (service->timeout_ms <= 0 || service->timeout_ms > 3600 * 1000L)
        return ct_fail(error, CT_INVALID, "the PostgreSQL timeout must be from 1ms to 1h");
    if (service->plaintext && service->sslmode && strcmp(service->sslmode, "verify-full") != 0 &&
        !kit_address_is_local(service->endpoints->address)) {
        ct_fail(error, CT_INVALID, "plaintext_passwords needs verified TLS");
        return ct_hint(error, "put sslmode=verify-full in the administrator's URL");
    }
    return CT_OK;
}

ct_status pg_open(const json_t *settings, ct_service **service, char **name, ct_error *error)
{
    ct_service *opened = ct_alloc(1, sizeof *opened);
    pthread_mutex_init(&opened->lock, NULL);
    pthread_mutex_init(&opened->granting, NULL);
    if (configure(opened, settings, error) != CT_OK) {
        pg_close(opened);
        return error->status;
    }
    *service = opened;
    *name = ct_format("%s%s", opened->endpoints->address, opened->suffix ? opened->suffix : "");
    return CT_OK;
}

void pg_close(ct_service *service)
{
    if (!service)
        return;
    pg_connections_close_idle(service);
    for (size_t at = 0; at < service->endpoint_count; at++) {
        ct_free(service->endpoints[at].host);
        ct_free(service->endpoints[at].port);
        ct_free(service->endpoints[at].address);
    }
    for (PQconninfoOption *option = service->options; option && option->keyword; option++)
        if (option->val)
            explicit_bzero(option->val, strlen(option->val));
    PQconninfoFree(service->options);
    ct_login_drop(&service->admin);
    pthread_mutex_destroy(&service->lock);
    pthread_mutex_destroy(&service->granting);
    ct_free(service->endpoints);
    ct_free(service->suffix);
    ct_free(service);
}

bool pg_facts_name(const json_t *facts, const pg_endpoint *endpoint)
{
    const json_t *addresses = json_object_get(facts, "addresses");
    for (size_t at = 0; at < json_array_size(addresses); at++) {
        const char *address = json_string_value(json_array_get(addresses, at));
        if (address && strcmp(address, endpoint->address) == 0)
            return true;
    }
    return false;
}

static bool selects(const json_t *facts, const pg_endpoint *endpoint)
{
    if (json_object_get(facts, "addresses"))
        return pg_facts_name(facts, endpoint);
    const json_t *port = json_object_get(facts, "port");
    return !port || json_integer_value(port) == kit_port_parse(kit_span_of(endpoint->port));
}

static bool ends_with(const char *bytes, size_t size, const char *suffix)
{
    size_t length = strlen(suffix);
    return size > length && memcmp(bytes + size - length, suffix, length) == 0;
}

/* Leaves the suffix outside the id and its places, so that the new name gets it too. */
static bool strip_suffix(ct_finding *finding, const char *suffix)
{
    char *id = finding->login.id;
    if (!ends_with(id, strlen(id), suffix))
        return false;
    for (size_t at = 0; at < finding->place_count; at++) {
        const ct_place *place = &finding->places[at];
        const char *bytes = ct_secret_expose(place->variable->value) + place->offset;
        if (place->field == CT_FIELD_ID && !ends_with(bytes, place->size, suffix))
            return false;
    }
    for (size_t at = 0; at < finding->place_count; at++)
        if (finding->places[at].field == CT_FIELD_ID)
            finding->places[at].size -= strlen(suffix);
    id[strlen(id) - strlen(suffix)] = '\0';
    json_object_set_new(finding->facts, "suffixed", json_true());
    return true;
}

bool pg_serves(ct_service *service, ct_finding *finding)
{
    const pg_endpoint *endpoint = service->endpoints, *end = endpoint + service->endpoint_count;
    while (endpoint < end && !selects(finding->facts, endpoint))
        endpoint++;
    if (endpoint == end)
        return false;
    if (!service->suffix || !finding->login.id || json_object_get(finding->facts, "suffixed"))
        return true;
    /* A shared pooler has one address for many projects, and only the suffix tells them apart. */
    return strip_suffix(finding, service->suffix) || endpoint->kind != PG_ALIAS ||
           !strchr(finding->login.id, '.');
}
