#include "core/util/findings.h"

#include <arpa/inet.h>
#include <kit.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

static void another_dialect_finds_its_own_logins_and_no_others(void **state)
{
    (void)state;
    static const kit_dialect mysql = {
        .port = 3306, .schemes = "mysql", .pdo_drivers = "mysql", .name_words = "mysql|mariadb"};
    static const char *const given[][2] = {
        {"A", "mysql://a:one@h"},
        {"B", "postgres://b:no@h/d"},
        {"C", "mysql:host=h;user=c;password=two"},
        {"D", "pgsql:host=h;user=d;password=no"},
        {"MYSQL_USER", "e"},
        {"MYSQL_PASSWORD", "three"},
        {"MYSQL_HOST", "h"},
        {"PG_USER", "f"},
        {"PG_PASSWORD", "no"},
        {"DB_PASSWORD", "no"},
        {"DB_PORT", "5432"},
    };
    CT_SCOPED_VARIABLES seen = ct_variables_new();
    for (size_t at = 0; at < CT_COUNT(given); at++)
        ct_variables_add(seen, given[at][0], given[at][1], strlen(given[at][1]));
    ct_findings found = {0};
    kit_recognise_logins(&mysql, seen, &found);
    CT_SCOPED_TEXT text = {0};
    CT_EACH (const ct_finding, finding, &found.list) {
        const json_t *addresses = json_object_get(finding->facts, "addresses");
        ct_text_printf(&text, "%s:%s@%s in %zu places;", finding->login.id,
                       ct_secret_expose(finding->login.secret),
                       json_string_value(json_array_get(addresses, 0)), finding->place_count);
    }
    ct_findings_drop(&found);
    assert_string_equal(
        text.data, "a:one@h:3306 in 2 places;c:two@h:3306 in 2 places;e:three@h:3306 in 2 places;");
}

static void a_list_that_stands_still_or_never_ends_fails(void **state)
{
    (void)state;
    ct_error error = {0};
    KIT_SCOPED_PAGER pager = {0};
    assert_int_equal(kit_pager_turn(&pager, "a", 1, &error), CT_OK);
    assert_string_equal(pager.cursor, "a");
    assert_int_equal(kit_pager_turn(&pager, "a", 1, &error), CT_FAILED);
    assert_int_equal(kit_pager_turn(&pager, "b", 64 << 20, &error), CT_FAILED);
    assert_int_equal(kit_pager_turn(&pager, NULL, 1, &error), CT_OK);
    assert_null(pager.cursor);
}

static json_t *count_loads(void *loads, ct_error *error)
{
    if (++*(int *)loads > 1)
        return json_integer(*(int *)loads);
    ct_fail(error, CT_TRANSIENT, "down");
    return NULL;
}

static void a_cache_keeps_values_but_not_failures(void **state)
{
    (void)state;
    kit_cache *cache = kit_cache_new();
    ct_error error = {0};
    int loads = 0;
    assert_null(kit_cache_once(cache, "a", count_loads, &loads, &error));
    assert_int_equal(error.status, CT_TRANSIENT);
    for (int turn = 0; turn < 2; turn++)
        assert_int_equal(
            json_integer_value(kit_cache_once(cache, "a", count_loads, &loads, &error)), 2);
    json_auto_t *newer = kit_cache_get(cache, "a", ct_clock_ms(), count_loads, &loads, &error);
    assert_int_equal(json_integer_value(newer), 3);
    kit_cache_free(cache);
}

/* Answers each request on a loopback port with the next of `heads`, and then stops. */
typedef struct {
    int listener;
    const char *heads[3];
    atomic_size_t requests;
} server;

static void *serve(void *context)
{
    server *self = context;
    for (size_t at = 0; at < CT_COUNT(self->heads); at++) {
        int client = accept(self->listener, NULL, NULL);
        char request[4096];
        if (read(client, request, sizeof request) > 0)
            self->requests++;
        (void)dprintf(client, "HTTP/1.1 %s\r\nContent-Length: 0\r\nConnection: close\r\n\r\n",
                      self->heads[at]);
        close(client);
    }
    return NULL;
}

static void throttling_holds_back_its_own_lane_alone(void **state)
{
    (void)state;
    server service = {
        socket(AF_INET, SOCK_STREAM, 0), {"200 OK", "429 Slow\r\nRetry-After: 600", "200 OK"}, 0};
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    assert_int_equal(bind(service.listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(getsockname(service.listener, (struct sockaddr *)&address, &size), 0);
    assert_int_equal(listen(service.listener, 1), 0);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, serve, &service), 0);

    CT_SCOPED char *url = ct_format("http://127.0.0.1:%d/", ntohs(address.sin_port));
    static const struct {
        const char *lane;
        long answer; /* 0 if it is throttled or held back */
    } calls[] = {{"busy", 200}, {"busy", 0}, {"busy", 0}, {"other", 200}, {"busy", 0}};
    for (size_t at = 0; at < CT_COUNT(calls); at++) {
        CT_SCOPED_REPLY reply = {0};
        ct_error error = {0};
        ct_status status =
            kit_send(calls[at].lane, NULL, &(ct_http_request){.url = url}, &reply, &error);
        assert_int_equal(status, calls[at].answer ? CT_OK : CT_TRANSIENT);
        assert_int_equal(reply.status, calls[at].answer);
        assert_true(calls[at].answer || error.delay_ms > 500000);
    }
    pthread_join(thread, NULL);
    close(service.listener);
    assert_int_equal(service.requests, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(another_dialect_finds_its_own_logins_and_no_others),
        cmocka_unit_test(a_list_that_stands_still_or_never_ends_fails),
        cmocka_unit_test(a_cache_keeps_values_but_not_failures),
        cmocka_unit_test(throttling_holds_back_its_own_lane_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
