#include "core/util/util.h"

#include <netinet/in.h>
#include <pthread.h>
#include <setjmp.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

static void test_printable_text_has_no_control_character(void **state)
{
    (void)state;
    CT_SCOPED_TEXT text = {0};
    static const char raw[] = "a\x1b[2J\n\0\xff\xc2\x9b\xe2\x80\xa8 Gr\xc3\xbc\xed\xa0\x80\xc0\xaf";
    ct_text_add_printable(&text, raw, sizeof raw - 1);
    assert_string_equal(
        text.data, "a\\x1b[2J\\x0a\\x00\\xff\\u009b\\u2028 Gr\xc3\xbc\\xed\\xa0\\x80\\xc0\\xaf");
    json_auto_t *mended = ct_json_text("a\xffz");
    assert_string_equal(json_string_value(mended), "a\xef\xbf\xbdz");
}

static void test_encodings_give_back_any_bytes(void **state)
{
    (void)state;
    char bytes[256];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)(i * 77);
    for (size_t size = 0; size <= sizeof bytes; size++) {
        CT_SCOPED_TEXT base64 = {0};
        CT_SCOPED_TEXT percent = {0};
        CT_SCOPED_TEXT back = {0};
        ct_text_add_base64(&base64, bytes, size);
        ct_text_add_percent(&percent, bytes, size);
        assert_true(ct_text_decode_base64(&back, base64.data, base64.size));
        assert_true(ct_text_decode_percent(&back, percent.data, percent.size));
        assert_int_equal(back.size, 2 * size);
        assert_memory_equal(back.data, bytes, size);
        assert_memory_equal(back.data + size, bytes, size);
    }
}

static void test_malformed_encodings_add_nothing(void **state)
{
    (void)state;
    CT_SCOPED_TEXT text = {0};
    const char *base64[] = {"QQ", "Q===", "QQ=A", "Q Q=", "===="};
    const char *percent[] = {"a%", "a%4", "a%zz"};
    for (size_t i = 0; i < CT_COUNT(base64); i++)
        assert_false(ct_text_decode_base64(&text, base64[i], strlen(base64[i])));
    for (size_t i = 0; i < CT_COUNT(percent); i++)
        assert_false(ct_text_decode_percent(&text, percent[i], strlen(percent[i])));
    assert_int_equal(text.size, 0);
}

static void test_times_and_durations(void **state)
{
    (void)state;
    int64_t value = 0;
    const char *same[] = {"2024-02-29", "2024-02-29T00:00:00Z", "2024-02-29t01:30:00.123+01:30",
                          "2024-02-28 23:00:00-01:00"};
    for (size_t i = 0; i < CT_COUNT(same); i++) {
        assert_true(ct_time_parse(same[i], &value));
        assert_string_equal(ct_time_format(value).text, "2024-02-29T00:00:00Z");
    }
    const char *bad[] = {"",
                         "2023-02-29",
                         "2024-13-01",
                         "2024-1-1",
                         "2024-02-29T24:00:00Z",
                         "2024-02-29T00:00:00",
                         "2024-02-29T00:00:00Zx",
                         "2024-02-29T00:00:00+25:00"};
    for (size_t i = 0; i < CT_COUNT(bad); i++)
        assert_false(ct_time_parse(bad[i], &value));
    assert_true(ct_duration_parse("90d", &value));
    assert_int_equal(value, 90LL * 86400000);
    const char *no_durations[] = {"", "90", "d", "-1s", "1.5h", "1 h", "9999999999d"};
    for (size_t i = 0; i < CT_COUNT(no_durations); i++)
        assert_false(ct_duration_parse(no_durations[i], &value));
}

static void test_an_error_is_scrubbed_before_it_is_cut(void **state)
{
    (void)state;
    CT_SCOPED_SECRET secret = ct_secret_random(600);
    CT_SCOPED_SECRET word = ct_secret_new("postgres", 8);
    ct_secret_guard(secret);
    ct_secret_guard(word);
    ct_error error;
    ct_fail(&error, CT_FAILED, "postgres said %s twice", ct_secret_expose(secret));
    ct_hint(&error, "forget %s", ct_secret_expose(secret));
    assert_int_equal(ct_wrap(&error, "step %d", 1), CT_FAILED);
    assert_string_equal(error.message, "step 1: postgres said [secret] twice");
    assert_string_equal(error.hint, "forget [secret]");
    ct_fail(&error, CT_FAILED, "%475s\xc3\xbc and more", "");
    assert_string_equal(error.message + 474, " ...");
}

static void add_hit(void *hits, void *owner, size_t offset, size_t size)
{
    ct_text_printf(hits, "%s@%zu+%zu ", (const char *)owner, offset, size);
}

static void test_a_short_needle_matches_only_a_whole_text(void **state)
{
    (void)state;
    ct_needles needles = {0};
    CT_SCOPED_TEXT hits = {0};
    ct_needles_add(&needles, "app", 3, "short");
    ct_needles_add(&needles, "0123456789", 10, "long");
    const char *texts[] = {"app", "an app here", "x01234567890123456789", "123456789", ""};
    for (size_t i = 0; i < CT_COUNT(texts); i++)
        ct_needles_search(&needles, texts[i], strlen(texts[i]), add_hit, &hits);
    assert_string_equal(hits.data, "short@0+3 long@1+10 long@11+10 ");
    ct_needles_drop(&needles);
}

static void count_hit(void *context, void *count, size_t offset, size_t size)
{
    (void)context;
    *(size_t *)count += offset * 100 + size;
}

/* Of two letters, so that needles repeat, end in each other and part at every depth. */
static void test_needles_are_found_where_a_plain_search_finds_them(void **state)
{
    (void)state;
    enum { COUNT = 400, TEXT_SIZE = 600 };
    char text[2 * TEXT_SIZE];
    uint32_t random = 1;
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = ((random = random * 1103515245 + 12345) >> 16) % 5 ? 'a' : 'b';
    ct_needles needles = {0};
    size_t found[COUNT] = {0}, expected[COUNT] = {0}, absent = 0;
    for (size_t i = 0; i < COUNT; i++) {
        const char *needle = text + i * 37 % (sizeof text - 32);
        size_t size = CT_NEEDLE_MINIMUM + i % 23;
        ct_needles_add(&needles, needle, size, &found[i]);
        for (size_t offset = 0; offset + size <= TEXT_SIZE; offset++)
            if (memcmp(text + offset, needle, size) == 0)
                count_hit(NULL, &expected[i], offset, size);
        absent += !expected[i];
    }
    ct_needles_search(&needles, text, TEXT_SIZE, count_hit, NULL);
    assert_memory_equal(found, expected, sizeof found);
    assert_in_range(absent, 1, COUNT / 2);
    ct_needles_drop(&needles);
}

static void test_a_long_needle_that_differs_at_its_start_costs_little(void **state)
{
    (void)state;
    enum { TEXT_SIZE = 1 << 20, NEEDLE_SIZE = 1 << 14 };
    CT_SCOPED char *text = memset(ct_alloc(TEXT_SIZE, 1), 'a', TEXT_SIZE);
    ct_needles needles = {0};
    size_t found = 0;
    text[0] = 'b';
    ct_needles_add(&needles, text, NEEDLE_SIZE, &found);
    int64_t start = ct_clock_ms();
    ct_needles_search(&needles, text, TEXT_SIZE, count_hit, NULL);
    assert_in_range(ct_clock_ms() - start, 0, 3000);
    assert_int_equal(found, NEEDLE_SIZE);
    ct_needles_drop(&needles);
}

static void test_plain_http_is_for_loopback_only(void **state)
{
    (void)state;
    ct_error error;
    const char *good[] = {"https://example.com/v1", "http://127.0.0.9:1", "http://[::1]/",
                          "http://localhost"};
    const char *bad[] = {"http://example.com",      "http://127.0.0.1.example.com",
                         "http://169.254.0.1",      "http://[::2]/",
                         "http://[fd00:ec2::1]/",   "ftp://127.0.0.1",
                         "https://u:p@example.com", "example.com"};
    for (size_t i = 0; i < CT_COUNT(good); i++)
        assert_int_equal(ct_url_check(good[i], &error), CT_OK);
    for (size_t i = 0; i < CT_COUNT(bad); i++)
        assert_int_equal(ct_url_check(bad[i], &error), CT_INVALID);
}

static void test_a_line_break_never_enters_a_header(void **state)
{
    (void)state;
    ct_error error;
    CT_SCOPED_REPLY reply = {0};
    CT_SCOPED_SECRET token = ct_secret_new("a\r\nX-Other: b", 13);
    ct_http_request request = {
        .url = "http://127.0.0.1:0", .secret_header = "X-Token: ", .secret = token};
    assert_int_equal(ct_http_send(&request, &reply, &error), CT_INVALID);
    assert_string_equal(error.message, "a header for 127.0.0.1:0 holds a line break");
}

static ct_status run_shell(const char *script, ct_command command, ct_error *error)
{
    json_auto_t *argv = json_pack("[sss]", "sh", "-c", script);
    command.argv = argv;
    return ct_command_run(&command, error);
}

static void test_a_command_ends_however_its_pipes_behave(void **state)
{
    (void)state;
    ct_error error;
    CT_SCOPED_TEXT output = {0};
    CT_SCOPED_SECRET input = ct_secret_random(1 << 20);
    ct_command piped = {.input = ct_secret_expose(input), .input_size = 1 << 20, .output = &output};
    assert_int_equal(run_shell("cat", piped, &error), CT_OK);
    assert_string_equal(output.data, ct_secret_expose(input));
    assert_int_equal(run_shell("exit 7", piped, &error), CT_FAILED);
    assert_string_equal(error.message, "sh exited with status 7");
    assert_int_equal(run_shell("kill -9 $$", piped, &error), CT_FAILED);
    assert_string_equal(error.message, "sh was ended by signal 9");
    assert_int_equal(run_shell("head -c 20000000 /dev/zero", piped, &error), CT_FAILED);
    assert_string_equal(error.message, "sh printed more than 16 MiB");
    assert_int_equal(run_shell("sleep 600 & wait", (ct_command){.timeout_ms = 50}, &error),
                     CT_IN_DOUBT);
}

static void *raise_soon(void *flag)
{
    ct_sleep_ms(50);
    *(atomic_bool *)flag = true;
    return NULL;
}

static void test_another_thread_cuts_a_wait_short(void **state)
{
    (void)state;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int mute = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(mute, (struct sockaddr *)&address, size), 0);
    assert_int_equal(listen(mute, 4), 0);
    assert_int_equal(getsockname(mute, (struct sockaddr *)&address, &size), 0);
    CT_SCOPED char *url = ct_format("http://127.0.0.1:%d/", ntohs(address.sin_port));
    json_auto_t *argv = json_pack("[ss]", "sleep", "20");
    enum { READ, WRITE, COMMAND };
    for (int wait = READ; wait <= COMMAND; wait++) {
        atomic_bool flag = false;
        pthread_t other;
        ct_cancel_with(&flag);
        assert_int_equal(pthread_create(&other, NULL, raise_soon, &flag), 0);
        ct_error error;
        CT_SCOPED_REPLY reply = {0};
        ct_http_request request = {.url = url, .changes = wait == WRITE};
        ct_status status = wait == COMMAND ? ct_command_run(&(ct_command){.argv = argv}, &error)
                                           : ct_http_send(&request, &reply, &error);
        pthread_join(other, NULL);
        ct_cancel_with(NULL);
        assert_int_equal(status, wait == WRITE ? CT_IN_DOUBT : CT_FAILED);
        assert_non_null(strstr(error.message, wait == COMMAND ? "cannot run" : "stopped waiting"));
    }
    assert_false(ct_cancelled());
    close(mute);
}

int main(void)
{
    ct_runtime_init();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_printable_text_has_no_control_character),
        cmocka_unit_test(test_encodings_give_back_any_bytes),
        cmocka_unit_test(test_malformed_encodings_add_nothing),
        cmocka_unit_test(test_times_and_durations),
        cmocka_unit_test(test_an_error_is_scrubbed_before_it_is_cut),
        cmocka_unit_test(test_a_short_needle_matches_only_a_whole_text),
        cmocka_unit_test(test_needles_are_found_where_a_plain_search_finds_them),
        cmocka_unit_test(test_a_long_needle_that_differs_at_its_start_costs_little),
        cmocka_unit_test(test_plain_http_is_for_loopback_only),
        cmocka_unit_test(test_a_line_break_never_enters_a_header),
        cmocka_unit_test(test_a_command_ends_however_its_pipes_behave),
        cmocka_unit_test(test_another_thread_cuts_a_wait_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
