/* The state's contract. It runs on SQLite, or on the PostgreSQL database in TEST_STATE_URL. */
#include "core/state/internal.h"
#include "core/state/trail.h"

#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#define CANARY "canary-4f1d9c0b7a2e"

static ct_config config;
static ct_error error;

#define assert_ok(call)                                                                            \
    do {                                                                                           \
        if ((call) != CT_OK)                                                                       \
            fail_msg("%s", error.message);                                                         \
    } while (0)

static void use_key(const char *name, const char *key)
{
    FILE *file = fopen(name, "we");
    assert_true(file && fputs(key, file) >= 0 && fclose(file) == 0 && chmod(name, 0600) == 0);
    json_decref(config.state_key);
    config.state_key = json_pack("{s:s}", "file", name);
}

static ct_state *open_state(ct_state_mode mode)
{
    ct_state *state = NULL;
    assert_ok(ct_state_open(&config, mode, &state, &error));
    return state;
}

static void run_sql(ct_state *state, const char *sql)
{
    assert_ok(ct_db_run(state->db, sql, NULL, &error));
}

static int set_up(void **unused)
{
    (void)unused;
    if (ct_getenv("TEST_STATE_URL")) {
        config.state_postgres = json_pack("{s:s}", "env", "TEST_STATE_URL");
        use_key("master", "0123456789abcdef0123456789abcdef");
        ct_db *db;
        assert_ok(ct_db_open_postgres(config.state_postgres, NULL, &db, &error));
        if (db)
            assert_ok(ct_db_run(db,
                                "DROP TABLE credturn_meta, credturn_rotations, credturn_trail,"
                                " credturn_credentials, credturn_checkpoints",
                                NULL, &error));
        ct_db_close(&db);
    } else {
        char parent[] = "state-XXXXXX";
        assert_non_null(mkdtemp(parent));
        config.state_directory = ct_format("%s/a ?#%%20/state", parent);
    }
    return 0;
}

static int tear_down(void **unused)
{
    (void)unused;
    ct_free(config.state_directory);
    json_decref(config.state_postgres);
    json_decref(config.state_key);
    config = (ct_config){0};
    return 0;
}

static bool claim_new(ct_state *state, const char *id, const char *resource)
{
    json_auto_t *body = json_pack("{s:s, s:i}", "secret", CANARY, "step", 0);
    ct_claim claim = {.id = id, .resource = resource, .body = body};
    assert_ok(ct_state_claim(state, &claim, 1, &error));
    return claim.granted;
}

static bool take_over(ct_state *state, const char *id, const char *from_run)
{
    ct_claim claim = {.id = id, .from_run = from_run};
    assert_ok(ct_state_claim(state, &claim, 1, &error));
    return claim.granted;
}

static json_t *rotations_of(ct_state *state)
{
    json_t *rotations = NULL;
    assert_ok(ct_state_rotations(state, &rotations, &error));
    return rotations;
}

/* A server frees a lock a moment after its holder has gone. */
static json_t *rotations_once_idle(ct_state *state)
{
    for (int64_t deadline = ct_clock_ms() + 30000;; ct_sleep_ms(5)) {
        json_t *rotations = rotations_of(state);
        if (!json_is_true(json_object_get(json_array_get(rotations, 0), "busy")))
            return rotations;
        json_decref(rotations);
        assert_true(ct_clock_ms() < deadline);
    }
}

static ct_status take_step(ct_state *state, const char *id, int step, ct_error *failure)
{
    ct_changes *changes = ct_changes_new();
    ct_changes_record(changes, "progress", json_pack("{s:i}", "step", step));
    ct_changes_merge_credential(changes, id, json_pack("{s:i}", "step", step));
    ct_changes_save_rotation(changes, id, json_pack("{s:s, s:i}", "secret", CANARY, "step", step));
    return ct_state_commit(state, changes, failure);
}

static json_int_t step_of(const json_t *object)
{
    return json_integer_value(json_object_get(object, "step"));
}

static ct_verdict verdict_of(ct_state *state)
{
    ct_verdict verdict;
    assert_ok(ct_trail_verify(state, &(ct_trail_check){0}, &verdict, &error));
    return verdict;
}

static void assert_refused(ct_state_mode mode, const char *words)
{
    ct_state *state = NULL;
    assert_int_not_equal(ct_state_open(&config, mode, &state, &error), CT_OK);
    assert_null(state);
    if (!strstr(error.message, words) || !error.hint[0])
        fail_msg("%s", error.message);
}

static void reading_no_state_creates_none(void **unused)
{
    (void)unused;
    for (int round = 0; round < 2; round++) {
        CT_SCOPED_STATE state = open_state(CT_STATE_READ);
        json_auto_t *rotations = rotations_of(state);
        json_auto_t *documents = NULL;
        assert_ok(ct_state_open_documents(state, &documents, &error));
        assert_true(ct_state_is_new(state));
        assert_int_equal(json_array_size(rotations) + json_object_size(documents), 0);
        assert_int_equal(ct_state_begin(state, NULL, &error), CT_FAILED);
    }
    assert_true(!config.state_directory || access(config.state_directory, F_OK) != 0);
    CT_SCOPED_STATE first = open_state(CT_STATE_WRITE);
    CT_SCOPED_STATE second = open_state(CT_STATE_WRITE);
    assert_true(ct_state_is_new(first));
    assert_false(ct_state_is_new(second));
    assert_string_not_equal(ct_state_run(first), ct_state_run(second));
}

static void fingerprints_follow_the_key(void **unused)
{
    (void)unused;
    CT_SCOPED_SECRET secret = ct_secret_new("bc", 2);
    CT_SCOPED_SECRET shifted = ct_secret_new("c", 1);
    CT_SCOPED_STATE writer = open_state(CT_STATE_WRITE);
    CT_SCOPED_STATE offline = open_state(CT_STATE_KEYS);
    ct_fingerprint print = ct_state_fingerprint(writer, "aws", "a", secret);
    ct_fingerprint other = ct_state_fingerprint(offline, "aws", "a", secret);
    assert_int_equal(strlen(print.hex), 32);
    assert_string_equal(print.hex, other.hex);
    other = ct_state_fingerprint(writer, "aws", "ab", shifted);
    assert_string_not_equal(print.hex, other.hex);
    use_key("other", "another key that is long enough to be one");
    CT_SCOPED_STATE stranger = open_state(CT_STATE_KEYS);
    other = ct_state_fingerprint(stranger, "aws", "a", secret);
    assert_string_not_equal(print.hex, other.hex);
    assert_refused(CT_STATE_READ, "was made with another key");
    use_key("short", "changeme");
    assert_refused(CT_STATE_WRITE, "shorter than 32");
}

static void documents_merge(void **unused)
{
    (void)unused;
    CT_SCOPED_STATE state = open_state(CT_STATE_WRITE);
    const char *key = "f'; DROP TABLE credturn_trail; --\n\xc3\xa9";
    ct_changes *changes = ct_changes_new();
    ct_changes_merge_credential(changes, key, json_pack("{s:i, s:i}", "a", 1, "b", 2));
    ct_changes_merge_credential(changes, key, json_pack("{s:n, s:s#}", "a", "c", "x\0y", 3));
    assert_ok(ct_state_commit(state, changes, &error));
    json_auto_t *expected = json_pack("{s:i, s:s#}", "b", 2, "c", "x\0y", 3);
    json_auto_t *document = NULL;
    json_auto_t *missing = NULL;
    assert_ok(ct_state_credential(state, key, &document, &error));
    assert_ok(ct_state_credential(state, "f", &missing, &error));
    assert_true(json_equal(document, expected));
    assert_null(missing);
    run_sql(state, "UPDATE credturn_credentials SET document = '{'");
    assert_int_equal(ct_state_credential(state, key, &missing, &error), CT_FAILED);
    assert_non_null(strstr(error.message, "is damaged"));
}

static void one_resource_has_one_writer(void **unused)
{
    (void)unused;
    CT_SCOPED_STATE first = open_state(CT_STATE_WRITE);
    CT_SCOPED_STATE second = open_state(CT_STATE_WRITE);
    CT_SCOPED_STATE third = open_state(CT_STATE_WRITE);
    CT_SCOPED char *first_run = ct_strdup(ct_state_run(first));
    assert_true(claim_new(first, "z", "role app"));
    assert_false(claim_new(second, "y", "role app"));
    assert_true(claim_new(second, "a", "role other"));
    assert_false(take_over(second, "z", first_run));
    assert_true(take_over(first, "z", first_run));

    CT_SCOPED_STATE reader = open_state(CT_STATE_READ);
    json_auto_t *before = rotations_of(reader);
    assert_string_equal(ct_json_string(json_array_get(before, 0), "id"), "z");
    assert_true(json_is_true(json_object_get(json_array_get(before, 0), "busy")));

    ct_state_drop(&first);
    json_auto_t *after = rotations_once_idle(second);
    assert_false(json_is_true(json_object_get(json_array_get(after, 1), "busy")));
    assert_true(take_over(second, "z", first_run));
    assert_false(take_over(third, "z", first_run));

    ct_changes *changes = ct_changes_new();
    ct_changes_erase_rotation(changes, "z");
    assert_ok(ct_state_commit(second, changes, &error));
    assert_true(claim_new(third, "x", "role app"));
}

static void a_refused_commit_leaves_nothing(void **unused)
{
    (void)unused;
    CT_SCOPED_STATE owner = open_state(CT_STATE_WRITE);
    CT_SCOPED_STATE other = open_state(CT_STATE_WRITE);
    assert_true(claim_new(owner, "r", "role"));
    assert_int_equal(take_step(other, "r", 1, &error), CT_CONFLICT);
    json_auto_t *document = NULL;
    assert_ok(ct_state_credential(other, "r", &document, &error));
    assert_null(document);
    assert_int_equal(verdict_of(other).records, 0);
    assert_ok(take_step(owner, "r", 1, &error));
    assert_int_equal(verdict_of(other).records, 1);
}

enum { THREADS = 8, STEPS = 25 };
typedef struct {
    ct_state *state;
    char id[8];
    int committed;
} worker;

static void *work(void *context)
{
    worker *self = context;
    ct_error failure;
    for (int step = 1; step <= STEPS; step++)
        self->committed += take_step(self->state, self->id, step, &failure) == CT_OK;
    return NULL;
}

/* The first worker owns no rotation, and its failures must not cost the others a commit. */
static void threads_share_commits(void **unused)
{
    (void)unused;
    CT_SCOPED_STATE one = open_state(CT_STATE_WRITE);
    CT_SCOPED_STATE two = open_state(CT_STATE_WRITE);
    worker workers[THREADS];
    pthread_t threads[THREADS];
    for (int at = 0; at < THREADS; at++) {
        workers[at] = (worker){.state = at % 2 ? one : two, .id = {(char)('a' + at)}};
        assert_true(!at || claim_new(workers[at].state, workers[at].id, workers[at].id));
    }
    for (int at = 0; at < THREADS; at++)
        assert_int_equal(pthread_create(&threads[at], NULL, work, &workers[at]), 0);
    for (int at = 0; at < THREADS; at++)
        pthread_join(threads[at], NULL);
    for (int at = 0; at < THREADS; at++)
        assert_int_equal(workers[at].committed, at ? STEPS : 0);
    ct_verdict verdict = verdict_of(one);
    assert_string_equal(verdict.problem, "");
    assert_int_equal(verdict.records, (THREADS - 1) * STEPS);
}

static void *take_one_step(void *state)
{
    ct_error failure;
    return take_step(state, "a", 1, &failure) ? NULL : state;
}

static void a_commit_waits_for_its_turn(void **unused)
{
    (void)unused;
    if (!config.state_directory)
        skip();
    CT_SCOPED_STATE writer = open_state(CT_STATE_WRITE);
    CT_SCOPED_STATE reader = open_state(CT_STATE_READ);
    assert_true(claim_new(writer, "a", "a"));
    CT_SCOPED char *path = ct_format("%s/runs.lock", config.state_directory);
    int locks = open(path, O_RDWR | O_CLOEXEC);
    assert_int_equal(fcntl(locks, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK, .l_len = 1}), 0);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, take_one_step, writer), 0);
    ct_sleep_ms(100);
    int64_t early = verdict_of(reader).records;
    close(locks);
    void *committed = NULL;
    pthread_join(thread, &committed);
    assert_int_equal(early, 0);
    assert_non_null(committed);
    assert_int_equal(verdict_of(reader).records, 1);
}

static pid_t start_writer(const char *id, int steps)
{
    pid_t child = fork();
    if (child)
        return child;
    ct_state *state;
    json_t *body = json_pack("{s:i}", "step", 0);
    ct_claim claim = {.id = id, .resource = id, .body = body};
    bool failed = ct_state_open(&config, CT_STATE_WRITE, &state, &error) ||
                  ct_state_claim(state, &claim, 1, &error);
    for (int step = 1; !failed && step <= steps; step++)
        failed = take_step(state, id, step, &error) != CT_OK;
    if (failed || ct_state_end(state, NULL, NULL, &error)) {
        (void)fprintf(stderr, "%s\n", error.message);
        _exit(1);
    }
    ct_state_drop(&state);
    _exit(0);
}

static void processes_create_one_state(void **unused)
{
    (void)unused;
    pid_t children[6];
    for (size_t at = 0; at < CT_COUNT(children); at++)
        children[at] = start_writer((const char[]){(char)('a' + at), 0}, 3);
    for (size_t at = 0; at < CT_COUNT(children); at++) {
        int status = -1;
        assert_true(waitpid(children[at], &status, 0) > 0 && status == 0);
    }
    CT_SCOPED_STATE state = open_state(CT_STATE_READ);
    ct_verdict verdict = verdict_of(state);
    assert_string_equal(verdict.problem, "");
    assert_int_equal(verdict.checkpoint.link.seq, CT_COUNT(children) * 4);
}

/* The early kills fall while the state is being made, the later ones among commits. */
static void a_kill_never_splits_a_commit(void **unused)
{
    (void)unused;
    for (int round = 0; round < 40; round++) {
        ct_db_number id = ct_db_number_of(round);
        pid_t child = start_writer(id.text, 1000000);
        usleep((unsigned)(round * round * 40));
        int status = -1;
        assert_true(kill(child, SIGKILL) == 0 && waitpid(child, &status, 0) > 0);
        assert_true(WIFSIGNALED(status));
    }
    CT_SCOPED_STATE state = open_state(CT_STATE_WRITE);
    json_auto_t *rotations = rotations_of(state);
    json_int_t steps = 0;
    size_t at;
    const json_t *rotation;
    json_array_foreach (rotations, at, rotation) {
        json_auto_t *document = NULL;
        assert_ok(ct_state_credential(state, ct_json_string(rotation, "id"), &document, &error));
        assert_int_equal(step_of(document), step_of(json_object_get(rotation, "body")));
        steps += step_of(document);
    }
    ct_verdict verdict = verdict_of(state);
    assert_string_equal(verdict.problem, "");
    assert_int_equal(verdict.records, steps);
    assert_int_equal(verdict.checkpoint.link.seq, 0);
    assert_ok(ct_state_end(state, NULL, NULL, &error));
    assert_int_equal(verdict_of(state).checkpoint.link.seq, steps + 1);
}

static void a_seal_is_bound_to_its_rotation(void **unused)
{
    (void)unused;
    CT_SCOPED_STATE state = open_state(CT_STATE_WRITE);
    assert_true(claim_new(state, "r", "role"));
    json_auto_t *rotations = rotations_of(state);
    assert_string_equal(
        ct_json_string(json_object_get(json_array_get(rotations, 0), "body"), "secret"), CANARY);
    CT_SCOPED char *sealed = NULL;
    CT_SCOPED_TEXT bytes = {0};
    assert_ok(
        ct_db_value(state->db, "SELECT sealed FROM credturn_rotations", NULL, &sealed, &error));
    assert_true(ct_text_decode_base64(&bytes, sealed, strlen(sealed)));
    assert_null(memmem(bytes.data, bytes.size, CANARY, strlen(CANARY)));
    for (size_t at = 0; at + 4 < strlen(sealed); at++) {
        CT_SCOPED char *changed = ct_strdup(sealed);
        changed[at] = changed[at] == 'A' ? 'B' : 'A';
        assert_null(ct_keys_unseal(&state->keys, "r", changed));
    }
    assert_null(ct_keys_unseal(&state->keys, "r", "AAAA"));
    run_sql(state, "UPDATE credturn_rotations SET id = 's'");
    assert_refused(CT_STATE_WRITE, "cannot be unsealed");
}

static ct_status keep_seal(void *context, const char *const *columns, ct_error *failure)
{
    (void)failure;
    json_array_append_new(context, json_string(columns[0]));
    return CT_OK;
}

/* Read by another process, since closing a database's file drops this one's locks on it. */
static void read_files(ct_text *content)
{
    json_auto_t *argv =
        json_pack("[s, s, s, s]", "sh", "-c", "cat \"$0\"/state.db*", config.state_directory);
    assert_ok(ct_command_run(&(ct_command){.argv = argv, .output = content}, &error));
}

static size_t count_in_files(const json_t *seals)
{
    CT_SCOPED_TEXT content = {0};
    read_files(&content);
    size_t found = 0, at;
    const json_t *seal;
    json_array_foreach (seals, at, seal)
        found += memmem(content.data, content.size, json_string_value(seal), 24) != NULL;
    return found;
}

static void finished_rotations_leave_the_files(void **unused)
{
    (void)unused;
    if (!config.state_directory)
        skip();
    enum { ROTATIONS = 150 };
    CT_SCOPED_STATE state = open_state(CT_STATE_WRITE);
    CT_SCOPED_STATE bystander = open_state(CT_STATE_READ);
    json_auto_t *seals = json_array();
    assert_true(claim_new(state, "stays", "stays"));
    for (int round = 0; round <= 4; round++) {
        ct_changes *changes = ct_changes_new();
        for (int at = 0; at < ROTATIONS; at++) {
            ct_db_number id = ct_db_number_of(at);
            if (round == 0)
                assert_true(claim_new(state, id.text, id.text));
            else if (round < 4)
                ct_changes_save_rotation(changes, id.text,
                                         json_sprintf("%*d", (at * 37 * round) % 5000, at));
            else
                ct_changes_erase_rotation(changes, id.text);
        }
        assert_ok(ct_state_commit(state, changes, &error));
        ct_query query = {"SELECT sealed FROM credturn_rotations WHERE id <> 'stays'", NULL,
                          keep_seal, seals};
        assert_ok(ct_db_query(state->db, query, &error));
    }
    assert_true(count_in_files(seals) >= ROTATIONS);
    assert_ok(ct_state_end(state, NULL, NULL, &error));
    assert_int_equal(count_in_files(seals), 0);
    json_auto_t *left = rotations_of(bystander);
    assert_int_equal(json_array_size(left), 1);
}

static ct_status keep_line(void *context, const char *line, size_t size, ct_error *failure)
{
    (void)failure;
    ct_text_add(context, line, size);
    ct_text_putc(context, '\n');
    return CT_OK;
}

static void records_hold_no_secret_and_no_forged_member(void **unused)
{
    (void)unused;
    CT_SCOPED_STATE state = open_state(CT_STATE_WRITE);
    CT_SCOPED_SECRET secret = ct_secret_new(CANARY, strlen(CANARY));
    ct_secret_guard(secret);
    json_auto_t *details =
        json_pack("{s:s, s:[{s:s}], s:s, s:i}", "reason", "a\n\x1b\xc3\xa9", "reports", "source",
                  "is " CANARY, "user", "mallory", "seq", 9);
    assert_ok(ct_state_begin(state, details, &error));
    CT_SCOPED_TEXT lines = {0};
    assert_ok(ct_trail_each(state, keep_line, &lines, &error));
    assert_non_null(strstr(lines.data,
                           "\"event\":\"run-started\",\"reason\":\"a\\n\\u001B\\u00E9\","
                           "\"reports\":[{\"source\":\"is [secret]\"}],\"hash\":\""));
    assert_null(strstr(lines.data, "mallory"));
}

static ct_state *state_with_two_runs(void)
{
    ct_state *state = open_state(CT_STATE_WRITE);
    for (int run = 0; run < 2; run++) {
        assert_ok(ct_state_begin(state, NULL, &error));
        assert_ok(ct_state_end(state, NULL, NULL, &error));
    }
    return state;
}

static void a_forged_tail_is_never_signed(void **unused)
{
    (void)unused;
    CT_SCOPED_STATE state = state_with_two_runs();
    ct_link link = verdict_of(state).checkpoint.link;
    assert_ok(ct_trail_append(state, &link, "\"event\":\"proven\"", NULL, &error));
    assert_string_equal(verdict_of(state).problem, "record 5 was added without the key");
    assert_refused(CT_STATE_WRITE, "is damaged");
    assert_int_equal(ct_state_end(state, NULL, NULL, &error), CT_FAILED);

    assert_ok(ct_head_set(state->db, &(ct_keys){0}, &link, &error));
    assert_int_equal(verdict_of(state).first_bad, 5);
    assert_refused(CT_STATE_WRITE, "written without its key");
    assert_int_equal(ct_state_end(state, NULL, NULL, &error), CT_FAILED);
}

static void a_rewritten_run_is_narrowed_down(void **unused)
{
    (void)unused;
    CT_SCOPED_STATE state = state_with_two_runs();
    CT_SCOPED char *line = NULL;
    ct_checkpoint first;
    assert_ok(ct_db_value(state->db, "SELECT line FROM credturn_checkpoints WHERE seq = 2", NULL,
                          &line, &error));
    assert_true(ct_checkpoint_parse(line, strlen(line), &first));
    run_sql(state, "DELETE FROM credturn_trail WHERE seq > 2");
    assert_string_equal(verdict_of(state).problem,
                        "record 3 is missing: the trail ran to record 4");
    for (int count = 0; count < 2; count++)
        assert_ok(ct_trail_append(state, &first.link, "\"event\":\"proven\"", NULL, &error));
    assert_non_null(strstr(verdict_of(state).problem, "from record 3 to record 4 was changed"));
    assert_ok(ct_state_end(state, NULL, NULL, &error));
    assert_string_equal(verdict_of(state).problem, "record 5 does not match its hash");
}

static void every_changed_byte_of_an_export_is_found(void **unused)
{
    (void)unused;
    CT_SCOPED_STATE state = state_with_two_runs();
    CT_SCOPED_TEXT export = {0};
    ct_verdict verdict;
    assert_ok(ct_trail_export(state, keep_line, &export, &verdict, &error));
    int64_t record = 1;
    for (size_t at = 0; at <= export.size; at++) {
        export.data[at] ^= 1;
        FILE *file = fmemopen(export.data, export.size, "r");
        assert_ok(ct_trail_verify_export(file, &(ct_trail_check){.key = ct_trail_key(state)},
                                         &verdict, &error));
        assert_int_equal(fclose(file), 0);
        export.data[at] ^= 1;
        assert_int_equal(verdict.problem[0] != 0, at < export.size);
        if (record <= 4)
            assert_int_equal(verdict.first_bad, record);
        record += export.data[at] == '\n';
    }
}

static void another_format_is_refused(void **unused)
{
    (void)unused;
    CT_SCOPED_STATE state = open_state(CT_STATE_WRITE);
    assert_ok(ct_meta_set(state->db, "version", "2", &error));
    assert_refused(CT_STATE_READ, "from a newer credturn");
    assert_refused(CT_STATE_WRITE, "from a newer credturn");
    assert_ok(ct_meta_set(state->db, "version", "x", &error));
    assert_refused(CT_STATE_WRITE, "is damaged");
}

static void a_lost_connection_is_made_again(void **unused)
{
    (void)unused;
    if (config.state_directory)
        skip();
    CT_SCOPED_STATE state = open_state(CT_STATE_WRITE);
    assert_true(claim_new(state, "kept", "kept") && claim_new(state, "lost", "lost"));
    CT_SCOPED_STATE other = open_state(CT_STATE_WRITE);
    run_sql(other, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                   " WHERE datname = current_database() AND pid <> pg_backend_pid()"
                   " AND application_name = 'credturn-state'");
    json_decref(rotations_once_idle(other));
    assert_true(take_over(other, "lost", ct_state_run(state)));
    assert_ok(take_step(state, "kept", 1, &error));
    assert_int_equal(take_step(state, "lost", 1, &error), CT_CONFLICT);
    assert_false(take_over(other, "kept", ct_state_run(state)));
}

int main(void)
{
    ct_runtime_init();
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(reading_no_state_creates_none),
        TEST(fingerprints_follow_the_key),
        TEST(documents_merge),
        TEST(one_resource_has_one_writer),
        TEST(a_refused_commit_leaves_nothing),
        TEST(threads_share_commits),
        TEST(a_commit_waits_for_its_turn),
        TEST(processes_create_one_state),
        TEST(a_kill_never_splits_a_commit),
        TEST(a_seal_is_bound_to_its_rotation),
        TEST(finished_rotations_leave_the_files),
        TEST(records_hold_no_secret_and_no_forged_member),
        TEST(a_forged_tail_is_never_signed),
        TEST(a_rewritten_run_is_narrowed_down),
        TEST(every_changed_byte_of_an_export_is_found),
        TEST(another_format_is_refused),
        TEST(a_lost_connection_is_made_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
