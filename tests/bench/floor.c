/* The least that a rotation under `keep` can cost on libpq: for each role the old login, a
 * verifier, the new login and the refused one, with all statements batched. It keeps no state and
 * no trail, reads no catalog and looks for no login under way.
 *
 * Usage: floor LOGINS, a file of VARIABLE ROLE PASSWORD lines. The administrator's login comes from
 * the PG variables, and the new URLs go to standard output. */
#include <libpq-fe.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_ROLES = 10000, BATCH = 64, WORKERS_PER_CORE = 2, ITERATIONS = 4096, KEY_SIZE = 32 };

typedef struct {
    char variable[64], name[64], password[64];
    char successor[72], fresh[64];
} role;

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    (void)fprintf(stderr, "floor: %s failed\n", what);
    _exit(1);
}

static PGconn *log_in(const char *user, const char *password)
{
    return PQconnectdbParams((const char *[]){"user", "password", NULL},
                             (const char *[]){user, password, NULL}, 0);
}

static void expect_login(const char *user, const char *password, bool accepted)
{
    PGconn *connection = log_in(user, password);
    require(accepted ? PQstatus(connection) == CONNECTION_OK
                     : strstr(PQerrorMessage(connection), "authentication failed") != NULL,
            accepted ? "a login" : "a proof");
    PQfinish(connection);
}

static void put_base64(FILE *sql, const char *lead, const unsigned char *bytes, int size)
{
    unsigned char text[2 * KEY_SIZE];
    EVP_EncodeBlock(text, bytes, size);
    (void)fprintf(sql, "%s%s", lead, (const char *)text);
}

static void put_verifier(FILE *sql, const char *password)
{
    unsigned char salt[16], salted[KEY_SIZE], client[KEY_SIZE], stored[KEY_SIZE], server[KEY_SIZE];
    const EVP_MD *sha256 = EVP_sha256();
    require(RAND_bytes(salt, sizeof salt) == 1 &&
                PKCS5_PBKDF2_HMAC(password, -1, salt, sizeof salt, ITERATIONS, sha256, KEY_SIZE,
                                  salted) &&
                HMAC(sha256, salted, KEY_SIZE, (const void *)"Client Key", 10, client, NULL) &&
                HMAC(sha256, salted, KEY_SIZE, (const void *)"Server Key", 10, server, NULL) &&
                SHA256(client, KEY_SIZE, stored),
            "a verifier");
    (void)fprintf(sql, "SCRAM-SHA-256$%d", ITERATIONS);
    put_base64(sql, ":", salt, sizeof salt);
    put_base64(sql, "$", stored, KEY_SIZE);
    put_base64(sql, ":", server, KEY_SIZE);
}

static void put_create(FILE *sql, const role *each)
{
    (void)fprintf(sql, "CREATE ROLE %s LOGIN PASSWORD '", each->successor);
    put_verifier(sql, each->fresh);
    (void)fprintf(sql, "' IN ROLE %s; ALTER ROLE %s SET role = %s;", each->name, each->successor,
                  each->name);
}

static void put_lock(FILE *sql, const role *each)
{
    (void)fprintf(sql, "ALTER ROLE %s NOLOGIN PASSWORD NULL;", each->name);
}

static void put_name(FILE *sql, const role *each)
{
    (void)fprintf(sql, ",'%s'", each->name);
}

/* One round trip and one transaction. */
static void execute(PGconn *admin, const char *head, void (*put)(FILE *, const role *),
                    const role *roles, size_t count, const char *tail)
{
    char *text = NULL;
    size_t size = 0;
    FILE *sql = open_memstream(&text, &size);
    require(sql, "an allocation");
    (void)fputs(head, sql);
    for (size_t i = 0; i < count; i++)
        put(sql, &roles[i]);
    require(fputs(tail, sql) >= 0 && fclose(sql) == 0, "an allocation");
    PGresult *result = PQexec(admin, text);
    require(PQresultStatus(result) != PGRES_FATAL_ERROR, PQerrorMessage(admin));
    PQclear(result);
    free(text);
}

static void issue(PGconn *admin, const role *roles, size_t count)
{
    for (size_t i = 0; i < count; i++)
        expect_login(roles[i].name, roles[i].password, true);
    execute(admin, "", put_create, roles, count, "");
    for (size_t i = 0; i < count; i++)
        expect_login(roles[i].successor, roles[i].fresh, true);
}

static void revoke_old(PGconn *admin, const role *roles, size_t count)
{
    execute(admin, "", put_lock, roles, count, "");
    execute(admin, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename IN (''",
            put_name, roles, count, ")");
    execute(admin, "", put_lock, roles, count, "");
    for (size_t i = 0; i < count; i++)
        expect_login(roles[i].name, roles[i].password, false);
}

typedef void phase(PGconn *admin, const role *roles, size_t count);

static void take_share(phase *work, const role *roles, size_t count)
{
    PGconn *admin = log_in(NULL, NULL);
    for (size_t done = 0; done < count; done += BATCH)
        work(admin, roles + done, count - done < BATCH ? count - done : BATCH);
    PQfinish(admin);
}

/* In processes, since threads would contend for OpenSSL's locks. */
static void on_all_cores(phase *work, const role *roles, size_t count)
{
    cpu_set_t cores;
    require(sched_getaffinity(0, sizeof cores, &cores) == 0, "counting the cores");
    size_t workers = (size_t)CPU_COUNT(&cores) * WORKERS_PER_CORE;
    workers = workers < 32 ? workers : 32; /* the server takes 100 connections */
    for (size_t i = 0; i < workers; i++) {
        size_t first = count * i / workers, end = count * (i + 1) / workers;
        pid_t child = fork();
        require(child >= 0, "fork");
        if (child == 0) {
            take_share(work, roles + first, end - first);
            _exit(0);
        }
    }
    for (int how = 0; wait(&how) > 0;)
        require(how == 0, "a worker");
}

static bool read_role(FILE *logins, role *each)
{
    unsigned char random[20];
    if (fscanf(logins, "%63s %63s %63s", each->variable, each->name, each->password) != 3)
        return false;
    require(RAND_bytes(random, sizeof random) == 1, "randomness");
    for (size_t i = 0; i < sizeof random; i++)
        (void)snprintf(each->fresh + 2 * i, 3, "%02x", random[i]);
    memcpy(mempcpy(each->successor, "new_", 4), each->name, sizeof each->name);
    return true;
}

int main(int argc, char **argv)
{
    static role roles[MOST_ROLES];
    FILE *logins = argc == 2 ? fopen(argv[1], "re") : NULL;
    require(logins, "opening the list of logins");
    size_t count = 0;
    while (count < MOST_ROLES && read_role(logins, &roles[count]))
        count++;
    (void)fclose(logins);

    on_all_cores(issue, roles, count);
    PGconn *admin = log_in(NULL, NULL);
    for (const role *each = roles; each < roles + count; each++)
        (void)printf("%s=postgresql://%s:%s@%s:%s/%s\n", each->variable, each->successor,
                     each->fresh, PQhost(admin), PQport(admin), PQdb(admin));
    PQfinish(admin);
    require(fflush(stdout) == 0 && fsync(STDOUT_FILENO) == 0, "the delivery");
    on_all_cores(revoke_old, roles, count);
    expect_login(NULL, NULL, true);
    return 0;
}
