#include "probe.h"

#include "selection.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* An alias that only the application can reach must not hold up the plan for long. */
enum { KNOCK_MS = 3000 };

static pg_verdict judge_failure(const pg_fault *fault)
{
    if (pg_fault_is(fault, "28P01"))
        return fault->used_password ? PG_REFUSED : PG_UNANSWERED;
    if (pg_fault_is(fault, "28000"))
        return PG_DISALLOWED;
    if (pg_fault_is(fault, "3D000|42501|53300|55000") && fault->used_password)
        return PG_BARRED;
    if (pg_fault_is_relayed_refusal(fault))
        return PG_REFUSED;
    return fault->insecure ? PG_INSECURE : PG_UNANSWERED;
}

static void ask(PGconn *connection, int64_t timeout_ms, pg_answer *answer)
{
    PGresult *row = pg_wire_run(connection,
                                "SELECT current_user, pg_catalog.pg_backend_pid(),"
                                " pg_catalog.pg_is_in_recovery()",
                                NULL, timeout_ms, &answer->fault);
    if (row && PQntuples(row) == 1 && PQnfields(row) == 3) {
        (void)snprintf(answer->acting, sizeof answer->acting, "%s", PQgetvalue(row, 0, 0));
        answer->pooled = strtol(PQgetvalue(row, 0, 1), NULL, 10) != PQbackendPID(connection);
        answer->standby = *PQgetvalue(row, 0, 2) == 't';
    } else {
        bool refused =
            pg_fault_is(&answer->fault, "28") || pg_fault_is_relayed_refusal(&answer->fault);
        answer->verdict = refused ? PG_REFUSED : PG_UNANSWERED;
    }
    PQclear(row);
}

static const char *suffix_for(const ct_service *service, const pg_attempt *attempt)
{
    if (!service->suffix || attempt->endpoint->kind != PG_ALIAS)
        return "";
    for (size_t at = 0; at < json_array_size(attempt->facts); at++) {
        const json_t *facts = json_array_get(attempt->facts, at);
        if (pg_facts_name(facts, attempt->endpoint) && !json_object_get(facts, "suffixed"))
            return "";
    }
    return service->suffix;
}

pg_answer pg_probe(const pg_connection *admin, const pg_attempt *attempt)
{
    ct_service *service = admin->service;
    CT_SCOPED char *user = ct_format("%s%s", attempt->login->id, suffix_for(service, attempt));
    pg_destination to = {
        .endpoint = attempt->endpoint,
        .user = user,
        .database = attempt->database ? attempt->database : PQdb(admin->handle),
        .password = attempt->login->secret,
        .like = attempt->endpoint == admin->endpoint ? admin->handle : NULL,
    };
    pg_answer answer = {0};
    PGconn *connection = pg_connect(service, &to, &answer.fault);
    if (!connection) {
        answer.verdict = judge_failure(&answer.fault);
        return answer;
    }
    answer.verdict = answer.fault.used_password ? PG_ENTERED : PG_TRUSTED;
    if (attempt->ask || (to.like && admin->route == PG_SESSION_POOL))
        ask(connection, service->timeout_ms, &answer);
    PQfinish(connection);
    return answer;
}

static pg_answer knock(ct_service *service, const pg_destination *to)
{
    pg_answer answer = {.verdict = PG_TRUSTED};
    PGconn *connection = pg_connect(service, to, &answer.fault);
    if (!connection)
        answer.verdict = answer.fault.wants_password ? PG_REFUSED : judge_failure(&answer.fault);
    PQfinish(connection);
    return answer;
}

pg_verdict pg_knock(const pg_connection *admin, const char *user, const char *database)
{
    pg_destination to = {admin->endpoint, user, database, NULL, admin->handle, true, 0};
    return knock(admin->service, &to).verdict;
}

pg_answer pg_knock_at(const pg_connection *admin, const pg_endpoint *alias)
{
    ct_service *service = admin->service;
    CT_SCOPED char *user = ct_format("%s%s", ct_json_string(admin->admin, "name"),
                                     suffix_for(service, &(pg_attempt){.endpoint = alias}));
    pg_destination to = {alias,
                         user,
                         PQdb(admin->handle),
                         NULL,
                         NULL,
                         true,
                         service->timeout_ms < KNOCK_MS ? service->timeout_ms : KNOCK_MS};
    return knock(service, &to);
}

bool pg_is_silence(const pg_answer *answer)
{
    return answer->verdict == PG_UNANSWERED && !answer->fault.state[0];
}

ct_status pg_fail_tls(const pg_endpoint *endpoint, const pg_fault *fault, ct_error *error)
{
    ct_fail(error, CT_FAILED, "TLS with %s fails, so no login can be tested there: %s",
            endpoint->address, fault->reason);
    return ct_hint(error, "give that address TLS settings of its own, as in "
                          "HOST:PORT?sslmode=verify-full&sslrootcert=FILE");
}

ct_status pg_probe_fail(const pg_attempt *attempt, const pg_answer *answer, ct_error *error)
{
    const char *user = attempt->login->id, *address = attempt->endpoint->address;
    if (answer->verdict == PG_INSECURE && attempt->endpoint->kind != PG_PRIMARY)
        return pg_fail_tls(attempt->endpoint, &answer->fault, error);
    if (answer->verdict == PG_TRUSTED) {
        ct_fail(error, CT_FAILED, "PostgreSQL at %s lets \"%s\" in without a password", address,
                user);
        return ct_hint(error,
                       "a new password protects nothing until pg_hba.conf asks for it: "
                       "change trust to scram-sha-256, reload the server and run this again");
    }
    bool full = pg_fault_is(&answer->fault, "53300");
    bool passing = answer->verdict == PG_UNANSWERED || answer->verdict == PG_INSECURE || full;
    ct_fail(error, passing ? CT_TRANSIENT : CT_FAILED, "cannot log in as \"%s\" at %s: %s%s", user,
            address, answer->fault.reason, full ? PG_FULL_MARK : "");
    if (answer->verdict == PG_DISALLOWED)
        ct_hint(error, "let this host log in as that user, with a password, in pg_hba.conf");
    return error->status;
}
