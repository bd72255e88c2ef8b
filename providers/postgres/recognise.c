#include "recognise.h"

#include "connstring.h"
#include "groups.h"
#include "references.h"

#include <string.h>

enum { OPEN_LIMIT = 32, PART_LIMIT = 1024 };

#define OTHER_PORTS "3306|1433|1521|27017|6379"

/* What a connection string says besides a password. */
typedef struct {
    const ct_variable *variable;
    char *user, *database;
    json_t *addresses;
    ct_place user_places[2];
    size_t user_place_count;
    bool found, has_password, tentative;
    const ct_secret *own_password; /* that of the group whose URL it is */
} target;

typedef struct {
    ct_findings *found;
    pg_resolved values;
    const ct_variable *variable; /* the one being read */
    target open[OPEN_LIMIT];     /* strings with a user that leave the password to a variable */
    size_t open_count;
} search;

static pg_slice value_of(const ct_variable *variable)
{
    if (!variable)
        return (pg_slice){0};
    return (pg_slice){ct_secret_expose(variable->value), ct_secret_size(variable->value)};
}

/* A reference that was never expanded stands for a password kept elsewhere. */
static bool is_password(pg_slice text)
{
    return text.size && !pg_is_reference(text) && !memchr(text.data, '\0', text.size);
}

static bool has_password(const pg_reading *reading)
{
    return is_password(pg_slice_of_text(&reading->password.value));
}

/* Names are printed and stored, and a slip such as "user= password=x" puts a secret in one. */
static bool is_name(pg_slice text)
{
    return text.size && !pg_slice_contains(text, "=|://|" PG_REFERENCE);
}

static char *copy_name(const ct_text *text)
{
    return is_name(pg_slice_of_text(text)) ? ct_strdup(text->data) : NULL;
}

static ct_place place_of(const ct_variable *variable, const pg_field *field, size_t span,
                         ct_field kind)
{
    pg_slice bytes = field->spans[span].bytes;
    return (ct_place){variable, (size_t)(bytes.data - ct_secret_expose(variable->value)),
                      bytes.size, kind, field->spans[span].encoding};
}

static ct_place whole(const ct_variable *variable, ct_field kind)
{
    return (ct_place){variable, 0, ct_secret_size(variable->value), kind, CT_PLAIN};
}

static void add_place(const search *state, ct_finding *finding, ct_place place)
{
    ct_finding_place(finding, pg_written_place(&state->values, place));
}

static void set_database(ct_finding *finding, const char *database)
{
    if (is_name(pg_slice_of(database)))
        json_object_set_new(finding->facts, "database", ct_json_text(database));
}

static void set_tentative(ct_finding *finding, bool tentative)
{
    finding->tentative = tentative;
    if (tentative)
        json_object_set_new(finding->facts, "guessed", json_true());
}

/* Connection strings */

static ct_finding *add_reading(search *state, const pg_reading *reading)
{
    ct_finding *finding = ct_findings_add(state->found);
    const pg_field *user = &reading->user, *password = &reading->password;
    /* A role's name may hold an equals sign, but not a password's setting. */
    bool named = user->value.size && !pg_slice_contains(pg_slice_of_text(&user->value),
                                                        "password=|pwd=|://|" PG_REFERENCE);
    finding->login.id = named ? ct_strdup(user->value.data) : NULL;
    finding->login.secret = ct_secret_new(password->value.data, password->value.size);
    set_tentative(finding, reading->tentative);
    set_database(finding, reading->database.data);
    json_object_set_new(finding->facts, "addresses",
                        reading->addresses ? json_copy(reading->addresses) : json_array());
    /* With no database named, a new user name would select another database. */
    for (size_t span = 0; named && reading->database.size && span < user->span_count; span++)
        add_place(state, finding, place_of(state->variable, user, span, CT_FIELD_ID));
    for (size_t span = 0; span < password->span_count; span++)
        add_place(state, finding, place_of(state->variable, password, span, CT_FIELD_SECRET));
    return finding;
}

/* A user name whose password is kept elsewhere. It can change only beside a reference, whose value
 * changes with it; a password from nowhere may be looked up by the name, or not be needed. */
static ct_finding *add_user(const search *state, const char *name, ct_place place, bool may_change)
{
    ct_finding *finding = ct_findings_add(state->found);
    finding->only_copy = true;
    finding->login.id = ct_strdup(name);
    place.field = may_change ? CT_FIELD_ID : CT_FIELD_EXTRA;
    add_place(state, finding, place);
    return finding;
}

static void add_string_user(const search *state, const pg_reading *reading)
{
    if (state->variable->flags & CT_VARIABLE_OTHER_READING)
        return;
    const pg_field *user = &reading->user;
    for (size_t span = 0; span < user->span_count; span++) {
        ct_finding *finding =
            add_user(state, user->value.data, place_of(state->variable, user, span, CT_FIELD_ID),
                     reading->password.value.size && reading->database.size);
        json_object_set_new(finding->facts, "addresses",
                            reading->addresses ? json_copy(reading->addresses) : json_array());
    }
}

/* The user is no place of such a line, since a client finds it by the name that it already has. */
static void take_pgpass(void *context, const pg_reading *line, size_t count)
{
    search *state = context;
    if (!count || !has_password(line))
        return;
    ct_finding *finding = add_reading(state, line);
    finding->only_copy = !strcasestr(state->variable->name, "pgpass");
    if (!line->addresses) {
        json_object_del(finding->facts, "addresses");
        json_object_set_new(finding->facts, "guessed", json_true());
    }
}

static void fill_target(void *context, const pg_reading *readings, size_t count)
{
    target *to = context;
    if (to->found || !count)
        return;
    to->found = true;
    to->has_password = has_password(readings);
    to->tentative = readings->tentative;
    to->user = copy_name(&readings->user.value);
    to->database = copy_name(&readings->database);
    to->addresses = json_incref(readings->addresses);
    for (size_t span = 0; span < readings->user.span_count; span++)
        to->user_places[to->user_place_count++] =
            place_of(to->variable, &readings->user, span, CT_FIELD_ID);
}

static void target_drop(target *string)
{
    ct_free(string->user);
    ct_free(string->database);
    json_decref(string->addresses);
}

static void take_readings(void *context, const pg_reading *readings, size_t count)
{
    search *state = context;
    const ct_finding *likeliest = NULL;
    for (size_t at = 0; at < count; at++) {
        if (!has_password(&readings[at]))
            continue;
        ct_finding *finding = add_reading(state, &readings[at]);
        finding->other_reading_of = likeliest;
        likeliest = likeliest ? likeliest : finding;
    }
    if (likeliest || !is_name(pg_slice_of_text(&readings->user.value)))
        return;
    add_string_user(state, readings);
    if (state->open_count < OPEN_LIMIT) {
        target *string = &state->open[state->open_count++];
        string->variable = state->variable;
        fill_target(string, readings, count);
    }
}

static void scan_strings(pg_slice text, pg_reading_sink *sink, void *context)
{
    pg_scan_urls(text, sink, context);
    pg_scan_pairs(text, sink, context);
}

/* Groups of variables */

/* A part's value. In .pgpass, "*" stands for any. */
static pg_slice part_of(const pg_group *group, pg_part part)
{
    pg_slice text = value_of(group->parts[part]);
    bool unusable = text.size > PART_LIMIT || (text.size && memchr(text.data, '\0', text.size));
    if (unusable || pg_slice_is(text, "*|" PG_REFERENCE) ||
        (part == PG_PART_USER && !is_name(text)))
        return (pg_slice){0};
    /* Kubernetes sets POSTGRES_PORT=tcp://10.0.0.1:5432 for a service named postgres. */
    if (part == PG_PART_PORT && pg_slice_contains(text, "tcp://"))
        while (pg_slice_contains(text, ":"))
            pg_slice_cut(&text, ':');
    return text;
}

static pg_claim judge(const pg_group *group, const target *url)
{
    pg_claim engine = pg_engine_claim(part_of(group, PG_PART_ENGINE));
    pg_slice text = part_of(group, PG_PART_URL);
    if (engine != PG_SAYS_NOTHING)
        return engine;
    if (group->claim == PG_SAYS_POSTGRES || group->claim == PG_SAYS_OTHER)
        return group->claim;
    if (url->found)
        return url->tentative ? PG_SAYS_DATABASE : PG_SAYS_POSTGRES;
    if (pg_slice_is(part_of(group, PG_PART_PORT), OTHER_PORTS) ||
        (!group->parts[PG_PART_HOST] && pg_slice_contains(text, "://|jdbc:|sqlite:")))
        return PG_SAYS_OTHER;
    return group->claim;
}

/* NULL where the group names no host, and empty where it cannot be read. */
static json_t *group_addresses(const pg_group *group, const target *url)
{
    pg_slice host = part_of(group, PG_PART_HOST);
    if (!host.size && !url->found)
        return NULL;
    json_t *addresses = host.size ? pg_addresses_parse(host, part_of(group, PG_PART_PORT)) : NULL;
    if (!addresses)
        addresses = json_array();
    if (url->addresses && (!host.size || !group->parts[PG_PART_PORT]))
        json_array_extend(addresses, url->addresses);
    return addresses;
}

/* A string with a password variable of its own takes no other. Names are compared, since a
 * store may list several readings of one variable. */
static void claim_strings(void *context, const pg_group *group)
{
    search *state = context;
    pg_slice user = part_of(group, PG_PART_USER);
    const ct_variable *url = group->inherits_url ? NULL : group->parts[PG_PART_URL];
    for (target *string = state->open; string < state->open + state->open_count; string++)
        if (url && strcmp(string->variable->name, url->name) == 0 &&
            (!user.size || strcmp(user.data, string->user) == 0) &&
            is_password(value_of(group->parts[PG_PART_PASSWORD])))
            string->own_password = group->parts[PG_PART_PASSWORD]->value;
}

static bool may_take_password(const target *string, const pg_group *group)
{
    return !string->own_password ||
           ct_secret_equal(string->own_password, group->parts[PG_PART_PASSWORD]->value);
}

/* The string that a password on its own belongs to, if all such strings agree on the user. */
static const target *sole_open_string(const search *state, const pg_group *group)
{
    const target *first = NULL;
    for (const target *string = state->open; string < state->open + state->open_count; string++) {
        if (!may_take_password(string, group))
            continue;
        if (first && strcmp(string->user, first->user) != 0)
            return NULL;
        if (!first || (first->own_password && !string->own_password))
            first = string;
    }
    return first;
}

static void add_user_places(const search *state, ct_finding *finding, const target *string)
{
    for (size_t at = 0; at < string->user_place_count; at++)
        add_place(state, finding, string->user_places[at]);
}

static bool names_user(const target *string, const char *user)
{
    return string->user && !string->has_password && strcmp(string->user, user) == 0;
}

/* The user name must change in every string that takes this password, or in none. One with
 * a password variable of its own is left to that group, since it may be at another server. */
static void place_user(const search *state, const pg_group *group, const target *url,
                       ct_finding *finding)
{
    const target *strings[OPEN_LIMIT + 1];
    const json_t *addresses = json_object_get(finding->facts, "addresses");
    size_t count = 0, user_count = part_of(group, PG_PART_USER).size ? group->user_count : 0;
    if (names_user(url, finding->login.id))
        strings[count++] = url;
    for (const target *string = state->open; string < state->open + state->open_count; string++)
        if (string->variable != url->variable && names_user(string, finding->login.id) &&
            !string->own_password &&
            (!addresses || !user_count || json_equal(addresses, string->addresses)))
            strings[count++] = string;
    for (size_t at = 0; at < count; at++)
        if (!strings[at]->database && !group->parts[PG_PART_DATABASE])
            return;
    if (!json_object_get(finding->facts, "database") &&
        (group->database_follows_user || url->found))
        return;
    for (size_t at = 0; at < user_count; at++)
        add_place(state, finding, whole(group->users[at], CT_FIELD_ID));
    for (size_t at = 0; at < count; at++)
        add_user_places(state, finding, strings[at]);
}

static void set_address(ct_finding *finding, const pg_group *group, const target *url)
{
    json_t *addresses = group_addresses(group, url);
    int port = pg_port_parse(part_of(group, PG_PART_PORT));
    if (addresses)
        json_object_set_new(finding->facts, "addresses", addresses);
    else
        json_object_set_new(finding->facts, "guessed", json_true());
    if (!addresses && port)
        json_object_set_new(finding->facts, "port", json_integer(port));
}

static ct_finding *add_group(search *state, const pg_group *group, const target *url,
                             pg_claim claim)
{
    pg_slice password = value_of(group->parts[PG_PART_PASSWORD]);
    pg_slice user = part_of(group, PG_PART_USER), database = part_of(group, PG_PART_DATABASE);
    ct_finding *finding = ct_findings_add(state->found);
    finding->login.id = ct_strdup(user.size ? user.data : url->has_password ? NULL : url->user);
    finding->login.secret = ct_secret_new(password.data, password.size);
    set_tentative(finding, claim != PG_SAYS_POSTGRES);
    set_database(finding, database.size ? database.data : url->database);
    set_address(finding, group, url);
    if (finding->login.id)
        place_user(state, group, url, finding);
    add_place(state, finding, whole(group->parts[PG_PART_PASSWORD], CT_FIELD_SECRET));
    return finding;
}

/* A password that may be a login's, under a name that is too little to change it by. */
static ct_finding *add_lookalike(const search *state, const ct_variable *password, pg_slice user)
{
    ct_finding *finding = ct_findings_add(state->found);
    finding->only_copy = true;
    finding->login.id = user.size ? ct_strdup(user.data) : NULL;
    finding->login.secret = ct_secret_copy(password->value);
    add_place(state, finding, whole(password, CT_FIELD_EXTRA));
    return finding;
}

/* A group that says nothing of a database. Just `username` and `password` can only be a copy; under
 * another name, as GRAFANA_USER, the same two may have been used twice. */
static void add_unclaimed(search *state, const pg_group *group, const target *url)
{
    pg_slice user = part_of(group, PG_PART_USER);
    if (user.size && group->is_bare)
        add_group(state, group, url, PG_SAYS_NOTHING)->only_copy = true;
    else if (user.size || group->is_bare)
        set_address(add_lookalike(state, group->parts[PG_PART_PASSWORD], user), group, url);
}

static void add_group_user(const search *state, const pg_group *group, const target *url,
                           bool claimed)
{
    bool refers = pg_is_reference(value_of(group->parts[PG_PART_PASSWORD]));
    bool has_database = group->parts[PG_PART_DATABASE] || url->database ||
                        !(group->database_follows_user || url->found);
    pg_slice user = part_of(group, PG_PART_USER);
    for (size_t at = 0; user.size && (claimed || refers) && at < group->user_count; at++)
        if (!(group->users[at]->flags & (CT_VARIABLE_REFERENCED | CT_VARIABLE_OTHER_READING)))
            set_address(add_user(state, user.data, whole(group->users[at], CT_FIELD_ID),
                                 claimed && refers && has_database),
                        group, url);
}

static void count_lines(void *total, const pg_reading *lines, size_t count)
{
    (void)lines;
    *(size_t *)total += count;
}

/* PGPASS is a password's name too, but one that holds such lines has been read already. */
static bool is_pgpass(const ct_variable *variable)
{
    size_t lines = 0;
    if (strcasestr(variable->name, "pgpass"))
        pg_scan_pgpass(value_of(variable), count_lines, &lines);
    return lines > 0;
}

static void take_group(void *context, const pg_group *group)
{
    search *state = context;
    target url = {.variable = group->parts[PG_PART_URL]};
    if (value_of(url.variable).size <= PG_STRING_LIMIT)
        scan_strings(value_of(url.variable), fill_target, &url);
    pg_claim claim = judge(group, &url);
    pg_slice host = part_of(group, PG_PART_HOST);
    /* A group whose name says nothing counts only if it spells out a server's whole address. */
    bool located = host.size && (group->parts[PG_PART_PORT] || pg_slice_contains(host, ":"));
    bool claimed = claim != PG_SAYS_NOTHING || located;
    bool has_password = is_password(value_of(group->parts[PG_PART_PASSWORD]));
    if (has_password && is_pgpass(group->parts[PG_PART_PASSWORD]))
        claim = PG_SAYS_OTHER;
    if (claim != PG_SAYS_OTHER && !has_password) {
        add_group_user(state, group, &url, claimed);
    } else if (claim != PG_SAYS_OTHER && !claimed) {
        add_unclaimed(state, group, &url);
    } else if (claim != PG_SAYS_OTHER) {
        bool alone = !url.found && !host.size && !group->parts[PG_PART_USER];
        const target *string = alone ? sole_open_string(state, group) : NULL;
        add_group(state, group, string ? string : &url, claim);
    }
    target_drop(&url);
}

void pg_recognise(const ct_variables *seen, ct_findings *found)
{
    search state = {.found = found, .values = pg_resolve(seen)};
    seen = state.values.read;
    for (size_t at = 0; at < ct_variables_count(seen); at++) {
        state.variable = ct_variables_at(seen, at);
        scan_strings(value_of(state.variable), take_readings, &state);
        pg_scan_pgpass(value_of(state.variable), take_pgpass, &state);
        if (pg_names_secret(state.variable->name) && is_password(value_of(state.variable)))
            add_lookalike(&state, state.variable, (pg_slice){0});
    }
    if (state.open_count)
        pg_scan_groups(seen, claim_strings, &state);
    pg_scan_groups(seen, take_group, &state);
    for (size_t at = 0; at < state.open_count; at++)
        target_drop(&state.open[at]);
    pg_resolved_drop(&state.values);
}
