#include "aliases.h"

#include "probe.h"

/* Whether an alias leads to a standby. Where the administrator is not let in, an old login asks. */
static bool is_reader(const pg_connection *admin, const pg_batch *batch, const pg_endpoint *alias)
{
    ct_login login = pg_admin_login(admin->service);
    pg_answer answer = pg_probe(admin, &(pg_attempt){alias, &login, NULL, NULL, true});
    ct_login_drop(&login);
    for (size_t at = 0; !answer.acting[0] && at < batch->count; at++) {
        const ct_rotation *rotation = batch->items[at];
        if (rotation->liveness != CT_LIVE || (rotation->scheduled && !pg_uses(rotation, alias)))
            continue;
        pg_attempt attempt = {alias, &rotation->old, pg_noted(rotation, "database"),
                              rotation->facts, true};
        return pg_probe(admin, &attempt).standby;
    }
    return answer.standby;
}

static void plan_alias(const pg_connection *admin, const pg_batch *batch, const pg_endpoint *alias)
{
    pg_answer answer = pg_knock_at(admin, alias);
    bool silent = pg_is_silence(&answer), insecure = answer.verdict == PG_INSECURE;
    bool reader = !silent && !insecure && is_reader(admin, batch, alias);
    for (size_t at = 0; at < batch->count; at++) {
        ct_rotation *rotation = batch->items[at];
        if (reader) {
            if (!json_object_get(rotation->journal, "readers"))
                json_object_set_new(rotation->journal, "readers", json_array());
            kit_list_add_once(json_object_get(rotation->journal, "readers"), alias->address);
        } else if (silent && pg_uses(rotation, alias)) {
            pg_warn_unreachable(rotation, alias);
        } else if (insecure && rotation->replace && pg_uses(rotation, alias)) {
            pg_fail_tls(alias, &answer.fault, &rotation->error);
            rotation->error.status = CT_REFUSED;
        }
    }
}

void pg_aliases_plan(pg_connection *admin, const pg_batch *batch)
{
    for (size_t at = 0; at < admin->service->endpoint_count; at++)
        if (admin->service->endpoints[at].kind == PG_ALIAS)
            plan_alias(admin, batch, &admin->service->endpoints[at]);
}

ct_status pg_aliases_examine(pg_connection *admin, ct_text *summary, ct_error *error)
{
    for (size_t at = 0; at < admin->service->endpoint_count; at++) {
        const pg_endpoint *alias = &admin->service->endpoints[at];
        if (alias->kind != PG_ALIAS)
            continue;
        pg_answer answer = pg_knock_at(admin, alias);
        if (answer.verdict == PG_INSECURE)
            return pg_fail_tls(alias, &answer.fault, error);
        if (pg_is_silence(&answer))
            ct_text_printf(summary, "; " PG_UNREACHABLE, alias->address);
    }
    return CT_OK;
}
