#include "selection.h"

#include <string.h>

static pthread_mutex_t open_lock = PTHREAD_MUTEX_INITIALIZER;
static ct_service *open_services;

void pg_selection_add(ct_service *service)
{
    pthread_mutex_lock(&open_lock);
    service->next_open = open_services;
    open_services = service;
    pthread_mutex_unlock(&open_lock);
}

void pg_selection_remove(ct_service *service)
{
    pthread_mutex_lock(&open_lock);
    ct_service **slot = &open_services;
    while (*slot && *slot != service)
        slot = &(*slot)->next_open;
    if (*slot)
        *slot = service->next_open;
    pthread_mutex_unlock(&open_lock);
}

static bool share_local_port(const char *one, const char *other)
{
    return kit_address_is_local(one) && kit_address_is_local(other) &&
           kit_same(strrchr(one, ':'), strrchr(other, ':'));
}

/* Whether no other configured address on this machine has the endpoint's port number. */
static bool is_alone(const pg_endpoint *endpoint)
{
    bool alone = true;
    pthread_mutex_lock(&open_lock);
    for (const ct_service *service = open_services; service; service = service->next_open)
        for (size_t at = 0; at < service->endpoint_count; at++) {
            const char *other = service->endpoints[at].address;
            alone &=
                kit_same(other, endpoint->address) || !share_local_port(other, endpoint->address);
        }
    pthread_mutex_unlock(&open_lock);
    return alone;
}

/* Whether an address means the endpoint. Two socket folders are two servers. A folder and localhost
 * are one where nothing else could be meant, unless the folder has colons, as an instance of Cloud
 * SQL has. */
static bool means(const char *address, const pg_endpoint *endpoint)
{
    if (!address || kit_same(address, endpoint->address))
        return address != NULL;
    return (*address == '/') != (*endpoint->address == '/') &&
           strchr(address, ':') == strrchr(address, ':') &&
           share_local_port(address, endpoint->address) && is_alone(endpoint);
}

bool pg_facts_name(const json_t *facts, const pg_endpoint *endpoint)
{
    const json_t *addresses = json_object_get(facts, "addresses");
    for (size_t at = 0; at < json_array_size(addresses); at++)
        if (means(json_string_value(json_array_get(addresses, at)), endpoint))
            return true;
    return false;
}

/* Whether the address is a socket folder in which a system's own server listens. */
static bool is_usual_folder(const char *address)
{
    return kit_starts_with(address, "/run/postgresql:") || kit_starts_with(address, "/tmp:");
}

const char *pg_unlisted_folder(const ct_service *service, const json_t *all_facts)
{
    const char *folder = NULL;
    for (size_t at = 0; at < json_array_size(all_facts); at++) {
        const json_t *addresses = json_object_get(json_array_get(all_facts, at), "addresses");
        folder = json_string_value(json_array_get(addresses, 0));
        if (!folder || *folder != '/' || is_usual_folder(folder))
            return NULL;
        for (size_t next = 0; next < service->endpoint_count; next++)
            if (kit_list_has(addresses, service->endpoints[next].address))
                return NULL;
    }
    return folder;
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
    return strip_suffix(finding, service->suffix) ||
           (endpoint->kind != PG_ALIAS && !endpoint->shared) || !strchr(finding->login.id, '.');
}
