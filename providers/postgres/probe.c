#include "probe.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pg_verdict judge_failure(const pg_fault *fault, const pg_endpoint *endpoint)
{
    if (pg_fault_is(fault, "28P01"))
        return fault->used_password ? PG_REFUSED : PG_UNANSWERED;
    if (pg_fault_is(fault, "28000"))
        return PG_DISALLOWED;
    if (pg_fault_is(fault, "3D000|42501|53300|55000") && fault->used_password)
        return PG_BARRED;
    /* PgBouncer gives all its errors one SQLSTATE. */
    if (endpoint->kind == PG_ALIAS && pg_fault_is(fault, "08P01") &&
        (strstr(fault->reason, "authentication failed") || strstr(fault->reason, "no such user") ||
         strstr(fault->reason, "not permitted to log in")))
        return PG_REFUSED;
    return PG_UNANSWERED;
}

static void ask(PGconn *connection, int64_t timeout_ms, pg_answer *answer)
{
    PGresult *row = pg_wire_run(connection, "SELECT current_user, pg_catalog.pg_backend_pid()",
                                NULL, timeout_ms, &answer->fault);
    if (row && PQntuples(row) == 1 && PQnfields(row) == 2) {
        (void)snprintf(answer->acting, sizeof answer->acting, "%s", PQgetvalue(row, 0, 0));
        answer->pooled = strtol(PQgetvalue(row, 0, 1), NULL, 10) != PQbackendPID(connection);
    } else {
        answer->verdict = PG_UNANSWERED;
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
    const ct_service *service = admin->service;
    CT_SCOPED char *user = ct_format("%s%s", attempt->login->id, suffix_for(service, attempt));
    pg_destination to = {
        .endpoint = attempt->endpoint,
        .user = user,
        .database = attempt->database ? attempt->database : PQdb(admin->handle),
        .password = attempt->login->secret,
        .like = attempt->endpoint == admin->endpoint ? admin->handle : NULL,
    };
    pg_answer answer = {0};
    PGconn *connection = pg_wire_connect(service, &to, &answer.fault);
    if (!connection) {
        answer.verdict = judge_failure(&answer.fault, attempt->endpoint);
        return answer;
    }
    answer.verdict = answer.fault.used_password ? PG_ENTERED : PG_TRUSTED;
    if (attempt->ask)
        ask(connection, service->timeout_ms, &answer);
    PQfinish(connection);
    return answer;
}

pg_verdict pg_knock(const pg_connection *admin, const char *user, const char *database)
{
    pg_destination to = {admin->endpoint, user, database, NULL, admin->handle, true};
    pg_fault fault;
    PGconn *connection = pg_wire_connect(admin->service, &to, &fault);
    if (!connection)
        return fault.wants_password ? PG_REFUSED : judge_failure(&fault, admin->endpoint);
    PQfinish(connection);
    return PG_TRUSTED;
}

bool pg_is_silence(const pg_answer *answer)
{
    return answer->verdict == PG_UNANSWERED && !answer->fault.state[0];
}

ct_status pg_probe_fail(const pg_attempt *attempt, const pg_answer *answer, ct_error *error)
{
    const char *user = attempt->login->id, *address = attempt->endpoint->address;
    if (answer->verdict == PG_TRUSTED) {
        ct_fail(error, CT_FAILED, "PostgreSQL at %s lets \"%s\" in without a password", address,
                user);
        return ct_hint(error,
                       "a new password protects nothing until pg_hba.conf asks for it: "
                       "change trust to scram-sha-256, reload the server and run this again");
    }
    bool passing = answer->verdict == PG_UNANSWERED || pg_fault_is(&answer->fault, "53300");
    ct_fail(error, passing ? CT_TRANSIENT : CT_FAILED, "cannot log in as \"%s\" at %s: %s", user,
            address, answer->fault.reason);
    if (answer->verdict == PG_DISALLOWED)
        ct_hint(error, "let this host log in as that user, with a password, in pg_hba.conf");
    return error->status;
}
