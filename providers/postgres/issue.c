/* Makes the new login. A successor's group and grants come first, and can be repeated; the login
 * is made in one transaction, so its existence shows that all is done. */
#include "group.h"
#include "probe.h"
#include "profile.h"
#include "roles.h"
#include "settings.h"
#include "steps.h"
#include "verifier.h"

/* A schedule replaces a password two days before it expires. */
enum { PASSWORD_LENGTH = 40, EXPIRY_MARGIN_S = 2 * 24 * 3600 };

/* They would otherwise be recorded in the server's log or statistics, password and all. */
static const char hide_statements[] =
    "SET log_statement = none; SET log_min_error_statement = panic;"
    "SET log_min_duration_statement = -1; SET log_min_duration_sample = -1;"
    "SET log_transaction_sample_rate = 0; SET track_activities = off;"
    "SET pg_stat_statements.track_utility = off; SET pgaudit.log = none";

static bool makes_group(const ct_rotation *rotation)
{
    return pg_noted(rotation, "group") != NULL;
}

/* Moves an expiry on, if it would end the new password before a schedule replaces that. */
static void choose_expiry(ct_rotation *rotation)
{
    int64_t expires = kit_integer(rotation->journal, "expires");
    int64_t soonest = ct_now() + ct_rotation_max_age(rotation) + EXPIRY_MARGIN_S;
    if (!expires)
        return;
    expires = expires < soonest ? soonest : expires;
    json_object_set_new(rotation->journal, "expires", json_integer(expires));
    ct_rotation_expires(rotation, expires);
}

static void add_expiry(ct_text *script, const ct_rotation *rotation)
{
    int64_t expires = kit_integer(rotation->journal, "expires");
    if (expires)
        ct_text_printf(script, " VALID UNTIL '%s'", ct_time_format(expires).text);
}

static bool choose_passwords(const pg_batch *batch)
{
    for (size_t at = 0; at < batch->count; at++) {
        ct_rotation *rotation = batch->items[at];
        const char *login = pg_noted(rotation, "login");
        bool in_place = kit_flag(rotation->journal, "in_place");
        if (!rotation->fresh.id)
            rotation->fresh.id = ct_strdup(in_place ? rotation->old.id : login);
        if (!rotation->fresh.secret) {
            rotation->fresh.secret = ct_secret_random(PASSWORD_LENGTH);
            choose_expiry(rotation);
        }
        ct_secret_guard(rotation->fresh.secret);
        ct_rotation_note(rotation, CT_NOTE_NEW_KEY, "%s", login);
        if (!in_place)
            ct_rotation_note(rotation, CT_NOTE_NEW_PRINCIPAL, "%s", login);
        json_object_set(rotation->memory, "origin",
                        json_object_get(json_object_get(rotation->journal, "mark"), "origin"));
    }
    return ct_rotations_commit(batch->items, batch->count);
}

/* Whether an earlier call made this role. Someone else's role of that name is an error. */
static bool was_made(ct_rotation *rotation, const json_t *role, const char *kind)
{
    json_auto_t *mark = role ? pg_mark_read(role, kind) : NULL;
    if (role && !kit_same(ct_json_string(mark, "tag"), rotation->tag))
        ct_fail(&rotation->error, CT_FAILED, "role %s exists, and credturn did not make it",
                ct_json_string(role, "quoted"));
    return role != NULL;
}

/* Writes the SQL that makes the group. The old role joins an heir, so that its other members and
 * `original` still reach the objects. */
static void write_group(const pg_connection *admin, ct_text *script, const ct_rotation *rotation)
{
    const char *group = pg_noted(rotation, "group");
    bool heir = kit_flag(rotation->journal, "heir");
    json_auto_t *mark = json_pack("{ssssss*}", "kind", "group", "tag", rotation->tag, "heir_of",
                                  heir ? pg_marked(rotation, "origin") : NULL);
    pg_sql(admin, script, "CREATE ROLE %I NOLOGIN%s;", group,
           kit_flag(rotation->journal, "bypassrls") ? " BYPASSRLS" : "");
    if (heir)
        pg_sql(admin, script, "GRANT %I TO %I;", group, pg_noted(rotation, "acting"));
    pg_mark_write(admin, script, group, mark);
}

static void make_groups(pg_connection *admin, const pg_batch *all)
{
    pg_batch batch = pg_batch_select(all, makes_group);
    json_auto_t *groups = pg_batch_roles(admin, &batch, "group", PG_BRIEF);
    ct_text scripts[PG_BATCH_LIMIT] = {0};
    for (size_t at = 0; at < batch.count; at++) {
        ct_rotation *rotation = batch.items[at];
        if (!was_made(rotation, pg_role_at(groups, &batch, at), "group"))
            write_group(admin, &scripts[at], rotation);
    }
    pg_batch_execute(admin, &batch, "", scripts);
    pg_batch_each_database(admin->service, &batch, pg_group_grant);
}

/* Whether the server still keeps md5 passwords, as for clients and poolers that know no SCRAM. */
static bool wants_md5(const pg_connection *admin)
{
    return !admin->service->plaintext &&
           kit_same(ct_json_string(admin->admin, "encryption"), "md5");
}

static void add_md5(ct_text *script, const pg_connection *admin, ct_rotation *rotation)
{
    char *hash = PQencryptPasswordConn(admin->handle, ct_secret_expose(rotation->fresh.secret),
                                       pg_noted(rotation, "login"), "md5");
    if (hash)
        ct_text_printf(script, " PASSWORD '%s'", hash);
    else
        ct_fail(&rotation->error, CT_FAILED, "libpq could not make an md5 hash");
    PQfreemem(hash);
    if (!pg_admin_has(admin, "superuser"))
        ct_rotation_note(rotation, CT_NOTE_WARNING,
                         "the server asks for md5, and may have logged the new password's hash, "
                         "which logs in: set password_encryption = scram-sha-256");
}

/* Adds the password or its verifier. Neither holds a quote or a backslash, and libpq's escaping
 * would leave a copy that is not wiped. */
static void add_password(ct_text *script, const pg_connection *admin, ct_rotation *rotation)
{
    CT_SCOPED_TEXT verifier = {0};
    int iterations = (int)kit_integer(admin->admin, "iterations");
    if (admin->service->plaintext)
        ct_text_printf(script, " PASSWORD '%s'", ct_secret_expose(rotation->fresh.secret));
    else if (wants_md5(admin) && !kit_flag(rotation->journal, "scram"))
        add_md5(script, admin, rotation);
    else if (pg_verifier_add(&verifier, rotation->fresh.secret, iterations, &rotation->error) ==
             CT_OK)
        ct_text_printf(script, " PASSWORD '%s'", verifier.data);
    if (admin->service->plaintext && !pg_admin_has(admin, "superuser"))
        ct_rotation_note(
            rotation, CT_NOTE_WARNING,
            "the new password was sent as plaintext, so the server may have logged it");
}

static void write_change_in_place(ct_text *script, const pg_connection *admin,
                                  ct_rotation *rotation)
{
    const char *login = pg_noted(rotation, "login");
    json_t *mark = json_object_get(rotation->journal, "mark");
    pg_sql(admin, script, "ALTER ROLE %I LOGIN", login);
    add_password(script, admin, rotation);
    add_expiry(script, rotation);
    ct_text_putc(script, ';');
    if (kit_flag(rotation->journal, "own")) {
        json_object_set_new(mark, "created", json_integer(ct_now()));
        pg_mark_write(admin, script, login, mark);
    }
}

static void write_successor(ct_text *script, const pg_connection *admin, ct_rotation *rotation)
{
    const char *login = pg_noted(rotation, "login"), *parent = pg_noted(rotation, "parent");
    const json_t *memberships = json_object_get(rotation->journal, "memberships");
    pg_sql(admin, script, "CREATE ROLE %I %s", login, pg_noted(rotation, "attributes"));
    add_password(script, admin, rotation);
    add_expiry(script, rotation);
    for (size_t at = 0; at < json_array_size(memberships); at++)
        pg_sql(admin, script, "%s%I", at ? ", " : " IN ROLE ",
               json_string_value(json_array_get(memberships, at)));
    pg_sql(admin, script, ";ALTER ROLE %I SET role = %L;", login, parent);
    pg_settings_write(admin, script, login, json_object_get(rotation->journal, "settings"));

    pg_write_demotion(admin, script, rotation, false);
    pg_write_login_mark(admin, script, rotation);
}

static void make_logins(pg_connection *admin, const pg_batch *batch)
{
    ct_text scripts[PG_BATCH_LIMIT] = {0};
    ct_error error = {0};
    bool hidden =
        (admin->service->plaintext || wants_md5(admin)) && pg_admin_has(admin, "superuser");
    if (hidden && pg_execute(admin, hide_statements, &error) != CT_OK)
        pg_batch_fail(batch, &error);
    for (size_t at = 0; at < batch->count; at++) {
        ct_rotation *rotation = batch->items[at];
        if (rotation->error.status != CT_OK)
            continue;
        if (kit_flag(rotation->journal, "in_place"))
            write_change_in_place(&scripts[at], admin, rotation);
        else
            write_successor(&scripts[at], admin, rotation);
    }
    pg_batch_execute(admin, batch, "", scripts);
    /* The session is not used again, so that the server logs credturn's other statements. */
    admin->spent |= hidden;
}

/* Ends the sessions that hold up the change for a second time. */
static void end_blockers(pg_connection *admin, const pg_batch *batch)
{
    for (size_t at = 0; at < batch->count; at++) {
        ct_rotation *rotation = batch->items[at];
        if (rotation->error.status != CT_CONFLICT)
            continue;
        if (kit_flag(rotation->journal, "blocked"))
            pg_end_writers(admin, rotation);
        pg_set_flag(rotation, "blocked", true);
        ct_hint(&rotation->error, "an open transaction has changed a role: end it (see "
                                  "pg_stat_activity), and run this again");
    }
}

/* Changes to SCRAM where pg_hba.conf asks for that, whatever password_encryption says. */
static void try_md5(pg_connection *admin, ct_rotation *rotation)
{
    pg_attempt attempt = {admin->endpoint, &rotation->fresh, pg_noted(rotation, "database"),
                          rotation->facts, false};
    if (pg_probe(admin, &attempt).verdict != PG_REFUSED)
        return;
    CT_SCOPED_TEXT script = {0};
    pg_set_flag(rotation, "scram", true);
    pg_sql(admin, &script, "ALTER ROLE %I", pg_noted(rotation, "login"));
    add_password(&script, admin, rotation);
    if (rotation->error.status == CT_OK)
        pg_execute(admin, script.data, &rotation->error);
}

void pg_issue(pg_connection *admin, const pg_batch *batch)
{
    if (!choose_passwords(batch))
        return;
    json_auto_t *logins = pg_batch_roles(admin, batch, "login", PG_BRIEF);
    pg_batch missing = {0};
    for (size_t at = 0; at < batch->count; at++)
        if (kit_flag(batch->items[at]->journal, "in_place") ||
            !was_made(batch->items[at], pg_role_at(logins, batch, at), "login"))
            missing.items[missing.count++] = batch->items[at];
    make_groups(admin, &missing);
    make_logins(admin, &missing);
    end_blockers(admin, &missing);
    for (size_t at = 0; at < batch->count; at++)
        if (batch->items[at]->error.status == CT_OK && wants_md5(admin) &&
            !kit_flag(batch->items[at]->journal, "scram"))
            try_md5(admin, batch->items[at]);
    for (size_t at = 0; at < missing.count; at++)
        if (missing.items[at]->error.status != CT_OK)
            ct_wrap(&missing.items[at]->error, "cannot set up login \"%s\"",
                    pg_noted(missing.items[at], "login"));
}
