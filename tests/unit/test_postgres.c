#include "core/util/findings.h"
#include "providers/postgres/connection.h"
#include "providers/postgres/recognise.h"
#include "providers/postgres/settings.h"

#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

/* Takes lines of NAME=value. A text that starts with no name is the value of V, whole. */
static ct_variables *variables_of(const char *lines)
{
    ct_variables *seen = ct_variables_new();
    for (kit_span rest = kit_span_of(lines); rest.size;) {
        kit_span value = kit_span_cut(&rest, *lines == '=' ? '\0' : '\n');
        kit_span name = kit_span_cut(&value, '=');
        CT_SCOPED char *copy = name.size ? ct_strndup(name.data, name.size) : ct_strdup("V");
        ct_variables_add(seen, copy, value.data, value.size);
    }
    return seen;
}

static void describe(ct_text *out, const ct_finding *finding)
{
    const json_t *addresses = json_object_get(finding->facts, "addresses");
    const char *database = ct_json_string(finding->facts, "database");
    ct_text_puts(out, !out->size ? "" : finding->other_reading_of ? " or " : " and ");
    ct_text_printf(out, "%s%s|%s|", finding->tentative ? "?" : "",
                   finding->login.id ? finding->login.id : "",
                   finding->login.secret ? ct_secret_expose(finding->login.secret) : "");
    ct_text_join(out, addresses, ",");
    ct_text_printf(out, "|%s", database ? database : "");
}

/* The values, with the finding's ids replaced by U, its secrets by P, and what must stay by X. */
static void rewrite(ct_text *out, const ct_variables *seen, const ct_finding *finding)
{
    for (size_t index = 0; index < ct_variables_count(seen); index++) {
        const ct_variable *variable = ct_variables_at(seen, index);
        ct_text_puts(out, index ? " " : "");
        for (size_t at = 0; at < ct_secret_size(variable->value);) {
            const ct_place *place = finding->places, *end = place + finding->place_count;
            while (place < end && (place->variable != variable || place->offset != at))
                place++;
            if (place < end)
                ct_text_putc(out, "UPX"[place->field]);
            else
                ct_text_putc(out, ct_secret_expose(variable->value)[at]);
            at += place < end ? place->size : 1;
        }
    }
}

typedef struct {
    const char *input;
    const char *found;     /* user|password|addresses|database, after "?" if tentative */
    const char *rewritten; /* by the first finding; or NULL */
} example;

static void check_findings(const example *examples, size_t count, bool copies)
{
    size_t wrong = 0;
    for (const example *each = examples; each < examples + count; each++) {
        CT_SCOPED_VARIABLES seen = variables_of(each->input);
        CT_SCOPED_TEXT described = {0};
        CT_SCOPED_TEXT rewritten = {0};
        ct_findings found = {0};
        pg_recognise(seen, &found);
        CT_EACH (const ct_finding, finding, &found.list) {
            if (finding->only_copy != copies)
                continue;
            if (!described.size)
                rewrite(&rewritten, seen, finding);
            describe(&described, finding);
        }
        ct_findings_drop(&found);
        if (strcmp(ct_text_string(&described), each->found) != 0 ||
            (each->rewritten && strcmp(ct_text_string(&rewritten), each->rewritten) != 0)) {
            print_error("%s\n  found %s\n  wrote %s\n", each->input, ct_text_string(&described),
                        ct_text_string(&rewritten));
            wrong++;
        }
    }
    assert_int_equal(wrong, 0);
}

static void check(const example *examples, size_t count)
{
    check_findings(examples, count, false);
}

static void urls_are_read_as_people_type_them(void **state)
{
    (void)state;
    static const example examples[] = {
        {"=postgres://u:p@h/d", "u|p|h:5432|d", "postgres://U:P@h/d"},
        {"= POSTGRESQL+asyncpg://u:p@H.:1/d?schema=x ", "u|p|h:1|d", NULL},
        {"=db+postgresql://u:p@127.0.0.1,[::1]:2,[fe80::1]/d",
         "u|p|localhost:5432,localhost:2,[fe80::1]:5432|d", NULL},
        {"=postgis://u:p@%2Fvar%2Frun/d", "u|p|/var/run:5432|d", NULL},
        {"=postgres://u:p@%2Fvar%2Frun:7/d", "u|p|/var/run:7|d", NULL},
        {"=postgres://u:p@:7/d?host=/cloudsql/a:b:c", "u|p|/cloudsql/a:b:c:7|d", NULL},
        {"=postgres://u:p@%2Fcloudsql%2Fa%3Ab%3AC/d", "u|p|/cloudsql/a:b:C:5432|d", NULL},
        {"=postgres://u:p@/d?unix_sock=/cloudsql/a:b:c/.s.PGSQL.5432", "u|p|/cloudsql/a:b:c:5432|d",
         NULL},
        {"=postgres://u:p@/d?host=/var/run/postgresql/", "u|p|/run/postgresql:5432|d", NULL},
        {"=postgres://u:p@h:7/d?host=g&dbname=e", "u|p|g:7|e", NULL},
        {"=postgres://u:p@h:7/d?port=8", "u|p|h:8|d", NULL},
        {"=postgres://u:p@h:7,g:9/d?host=a,b", "u|p|a:7,b:9|d", NULL},
        {"=postgres://u:p@/d?host=a%2Cb&port=1%2C2", "u|p|a:1,b:2|d", NULL},
        {"=postgresql+psycopg2://u:p@/d?host=a:1&host=b", "u|p|a:1,b:5432|d", NULL},
        {"=postgres://u:p@/d?hostaddr=10.0.0.1", "u|p|10.0.0.1:5432|d", NULL},
        {"=postgres://u:p@h:1/d?hostaddr=10.0.0.1", "u|p|h:1,10.0.0.1:1|d", NULL},
        {"=postgres://u:p@h/d@e", "u|p@h/d|e:5432| or u|p|h:5432|d@e", NULL},
        {"=postgres://u:p@h/d,redis://:q@r", "u|p|h:5432|d", "postgres://U:P@h/d,redis://:q@r"},
        {"=postgres://u:p@h/d;TOKEN=t", "u|p|h:5432|", NULL},
        {"=postgres://u:p@h", "u|p|h:5432|", "postgres://u:P@h"},
        {"=postgres://u:se@cret@h/d", "u|se@cret|h:5432|d", "postgres://U:P@h/d"},
        {"=postgres://u:se/cret@h/d", "u|se/cret|h:5432|d", NULL},
        {"=postgres://u:12/3@h/d", "u|12/3|h:5432|d", NULL},
        {"=postgres://u:a@b/c#d?e:f@h/d", "u|a@b/c#d?e:f|h:5432|d or u|a|b:5432|c#d", NULL},
        {"=postgres://u:a@b?c@h/d", "u|a@b?c|h:5432|d or u|a|b:5432|", NULL},
        {"=postgres://u:two words@h/d", "u|two words|h:5432|d", NULL},
        {"=postgres://u:a@@@@@@@@@@@@@@@@@@@b@h/d", "u|a@@@@@@@@@@@@@@@@@@@b|h:5432|d", NULL},
        {"=postgres://u@server:p@h/d", "u@server|p|h:5432|d", NULL},
        {"=postgres://u%40x:p%40@h/d", "u@x|p@|h:5432|d or u@x|p%40|h:5432|d", NULL},
        {"=postgres://u:100%@h/d", "u|100%|h:5432|d", NULL},
        {"=postgres://u:a%00@h/d", "u|a%00|h:5432|d", NULL},
        {"=postgres://u:p@h/d?app=a@b", "u|p|h:5432|d or u|p@h/d?app=a|b:5432|", NULL},
        {"=postgres://u:p@h/d?user=u&password=p", "u|p|h:5432|d",
         "postgres://U:P@h/d?user=U&password=P"},
        {"=postgres://u:p@h/d?password=q", "u|q|h:5432|d or u|p|h:5432|d", NULL},
        {"=postgres://u:p@${HOST}/d", "u|p||d", NULL},
        {"=jdbc:postgresql://h:1/d?user=u&password=a+b@c&ssl=true",
         "u|a+b@c|h:1|d or u|a b@c|h:1|d", "jdbc:postgresql://h:1/d?user=U&password=P&ssl=true"},
        {"=jdbc:postgresql:d?user=u&password=p", "u|p|localhost:5432|d", NULL},
        {"={\"db\":\"postgres://u:p@h/d\",\"to\":\"a@b\"}", "u|p|h:5432|d", NULL},
        {"=--db=postgres://u:p@h/d --to a@b", "u|p|h:5432|d", NULL},
        {"=postgres://u:p@h/d a@b", "u|p|h:5432|d", NULL},
        {"=postgres://u:p@h/d,postgres://v:q@g/e", "u|p|h:5432|d and v|q|g:5432|e", NULL},
        {"=ecto://u:p@h/d", "?u|p|h:5432|d", NULL},
        {"=postgres://h:5432/d?user=me@corp", "", NULL},
        {"=postgres://u@h/d", "", NULL},
        {"=postgres://u:@h/d", "", NULL},
        {"=mysql://u:p@h/d", "", NULL},
        {"=notpostgres://u:p@h/d", "", NULL},
    };
    check(examples, CT_COUNT(examples));
}

static void pairs_are_read_in_each_syntax(void **state)
{
    (void)state;
    static const example examples[] = {
        {"=host=h port = 1 dbname=d user=u password=a;b", "u|a;b|h:1|d",
         "host=h port = 1 dbname=d user=U password=P"},
        {"=sslmode=require password='a\\' b' user='u' dbname=d", "u|a' b|localhost:5432|d",
         "sslmode=require password='P' user='U' dbname=d"},
        {"=psql \"host=h,g port=1,2 dbname=d user=u password=p\" -c x", "u|p|h:1,g:2|d", NULL},
        {"=host=h user=u password=p", "?u|p|h:5432|", "host=h user=u password=P"},
        {"=Host=h:1;Database=d;Username=u;Password=\"a;\"\"b\"", "u|a;\"b|h:1|d",
         "Host=h:1;Database=d;Username=U;Password=\"P\""},
        {"=Pooling=true; server=h; user id=u; password=a b; database=d;", "?u|a b|h:5432|d", NULL},
        {"=Driver={PostgreSQL Unicode};Server=h;Database=d;Uid=u;Pwd={p}",
         "u|p|h:5432|d or u|{p}|h:5432|d", NULL},
        {"=Driver=psqlODBC;Server=h;Uid=u;Pwd='a%3b+b", "u|'a; b|h:5432| or u|a%3b+b|h:5432|",
         NULL},
        {"=DSN=x;Server=h;Database={d};Uid={u};Pwd=p", "?u|p|h:5432|d",
         "DSN=x;Server=h;Database={d};Uid={U};Pwd=P"},
        {"=Server=h;Uid=u;Pwd={a;}}}", "?u|{a|h:5432| or ?u|a;}|h:5432|", NULL},
        {"=Host=h;Username=u;Password={a+b;Database=d",
         "u|{a+b|h:5432|d or u|a+b;Database=d|h:5432|", "Host=h;Username=U;Password=P;Database=d"},
        {"=Host=h;Username=u;Password=a+%41", "u|a+%41|h:5432|", NULL},
        {"=pgsql:host=h port=1;dbname=d;user=u;password='a\\'b'", "u|a'b|h:1|d", NULL},
        {"=host=h hostaddr=10.0.0.1 user=u password=p\\", "u|p|h:5432,10.0.0.1:5432|", NULL},
        {"=host=h\n port=1\r\n sslmode=require\n dbname=d\n user=u\n password=a\\ b;c\n",
         "u|a b;c|h:1|d", "host=h\n port=1\r\n sslmode=require\n dbname=d\n user=U\n password=P\n"},
        {"=Host=h;\nDatabase=d;\nUsername=u;\nPassword=p\nother=x", "u|p|h:5432|d",
         "Host=h;\nDatabase=d;\nUsername=U;\nPassword=P\nother=x"},
        {"=dbname=d user=u password=p\ndbname=e user=v password=q",
         "u|p|localhost:5432|d and v|q|localhost:5432|e", NULL},
        {"=host=h dbname=d user=u password=p\nPORT=80", "u|p|h:5432|d", NULL},
        {"=dsn = host=h dbname=d user=u password=p\nport = 80", "u|p|h:5432|d", NULL},
        {"=-e DSN=host=h dbname=d user=u password=p", "u|p|h:5432|d", NULL},
        {"=PORT=80 DSN=\"host=h dbname=d user=u password=p\" run", "u|p|h:5432|d",
         "PORT=80 DSN=\"host=h dbname=d user=U password=P\" run"},
        {"=host=h dbname=d user=u password='db=x'", "u|db=x|h:5432|d", NULL},
        {"=pgsql:host=h;dbname=d;user=u;password=p", "u|p|h:5432|d", NULL},
        {"=mysql:host=h;dbname=d;user=u;password=p", "", NULL},
        {"=Server=h;Initial Catalog=d;User Id=u;Password=p", "", NULL},
        {"=Server=tcp:h,1433;Database=d;User Id=u;Password=p", "", NULL},
        {"=user=u password=p", "", NULL},
    };
    check(examples, CT_COUNT(examples));
}

static void parts_are_grouped_by_their_names(void **state)
{
    (void)state;
    static const example examples[] = {
        {"PGHOST=h\nPGPORT=1\nPGUSER=u\nPGPASSWORD=p\nPGDATABASE=d", "u|p|h:1|d", "h 1 U P d"},
        {"PGUSER=u\nPGPASSWORD=p", "u|p||", "u P"},
        {"POSTGRES_SERVER=h\nPOSTGRES_DB=d\nPOSTGRES_USER=u\nPOSTGRES_PASSWORD=p", "u|p|h:5432|d",
         "h d U P"},
        {"DB_CONNECTION=pgsql\nDB_USER=u\nDB_USERNAME=u\nDB_PASS=p", "u|p||", "pgsql U U P"},
        {"dbHost=h:1\ndbUser=u\ndbPassword=p\ndbName=d", "?u|p|h:1|d", NULL},
        {"database.host=h\ndatabase.user=u\ndatabase.password=p", "?u|p|h:5432|", NULL},
        {"engine=aurora-postgresql\nhost=h\nusername=u\npassword=p\ndbname=d", "u|p|h:5432|d",
         NULL},
        {"line1.host=*\nline1.user=*\nline1.password=p\nline1.engine=postgres", "|p||", NULL},
        {"DB_HOST=h\nDB_READER_USER=u\nDB_READER_PASSWORD=p", "?u|p|h:5432|", NULL},
        {"DB_HOST_2=h\nDB_USER_2=u\nDB_PASSWORD_2=p", "?u|p|h:5432|", NULL},
        {"DB_USER=u\nDB_PASSWORD=p\nDB_USER=v\nDB_PASSWORD=q", "?u|p|| and ?v|q||", "U P v q"},
        {"SPRING_DATASOURCE_URL=jdbc:postgresql://h/d\nSPRING_DATASOURCE_USERNAME=u\n"
         "SPRING_DATASOURCE_PASSWORD=p",
         "u|p|h:5432|d", "jdbc:postgresql://h/d U P"},
        {"DATABASE_URL=postgres://u@h/d\nPGPASSWORD=p", "u|p|h:5432|d", "postgres://U@h/d P"},
        {"A=postgres://u@h/d\nPGUSER=u\nPGDATABASE=d\nPGPASSWORD=p", "u|p||d",
         "postgres://U@h/d U d P"},
        {"DB_URL=postgres://u:${DB_PASSWORD}@h/d\nDB_PASSWORD=p", "u|p|h:5432|d", NULL},
        {"A=postgres://u@h/d\nB=postgres://v@h/d\nPGPASSWORD=p", "|p||", NULL},
        {"A_URL=postgres://u@h/d\nA_PASSWORD=p\nB_URL=postgres://u@g/d\nB_PASSWORD=q",
         "u|p|h:5432|d and u|q|g:5432|d", "postgres://U@h/d P postgres://u@g/d q"},
        {"PGUSER=u\nPGDATABASE=d\nPGPASSWORD=p\nB_URL=postgres://u@g/d\nB_PASSWORD=q",
         "u|p||d and u|q|g:5432|d", "U d P postgres://u@g/d q"},
        {"PGPASSWORD=p\nA=postgres://u@h/d\nB_URL=postgres://v@g/d\nB_PASSWORD=q",
         "u|p|h:5432|d and v|q|g:5432|d", NULL},
        {"A_URL=postgres://u@h/d\nA_PASSWORD=p\nB_URL=postgres://u@g/d\nB_PASSWORD=p",
         "u|p|h:5432|d and u|p|g:5432|d", "postgres://U@h/d P postgres://u@g/d p"},
        {"A_URL=postgres://u@h/d\nA_PASSWORD=p\nB_URL=postgres://u@g/d #x\n"
         "B_URL=postgres://u@g/d\nB_PASSWORD=q",
         "u|p|h:5432|d and u|q|g:5432|d",
         "postgres://U@h/d P postgres://u@g/d #x postgres://u@g/d q"},
        {"PGPASSWORD=p\nB_URL=postgres://u@g/d\nB_PASSWORD=p\nA=postgres://u@h/d",
         "u|p|h:5432|d and u|p|g:5432|d", "P postgres://u@g/d p postgres://U@h/d"},
        {"A=host=h dbname=d user= password=q password=p", "|p|h:5432|d",
         "host=h dbname=d user= password=q password=P"},
        {"A=postgres://a%3Db:p@h/d", "a=b|p|h:5432|d", NULL},
        {"A=host=h dbname=d user= password=q\nPGPASSWORD=p", "|p||", NULL},
        {"DB_URL=postgres://u@h/d\nDB_LOGIN=user=u password=q\nDB_PASSWORD=p", "u|p|h:5432|d",
         "postgres://U@h/d user=u password=q P"},
        {"PGUSER=u\nPGPASSWORD=p\nPGDATABASE=mysql://v:q@g/e", "u|p||", NULL},
        {"POSTGRES_HOST=h\nPOSTGRES_PORT=tcp://10.0.0.1:1\nPOSTGRES_USER=u\nPOSTGRES_PASSWORD=p",
         "u|p|h:1|", NULL},
        {"pgpass=*:*:*:u:p", "u|p||", "*:*:*:u:P"},
        {"db_password=p", "?|p||", NULL},
        {"SHOP_HOST=h\nSHOP_PORT=1\nSHOP_USER=u\nSHOP_PASSWORD=p", "?u|p|h:1|", NULL},
        {"ADMIN_HOST=localhost\nADMIN_USER=u\nADMIN_PASSWORD=p", "", NULL},
        {"SMTP_HOST=h\nSMTP_PORT=5432\nSMTP_USER=u\nSMTP_PASSWORD=p", "", NULL},
        {"DB_PORT=3306\nDB_USER=u\nDB_PASSWORD=p", "", NULL},
        {"DB_CONNECTION=mysql\nDB_ROOT_PASSWORD=p\nDB_PASSWORD=q", "", NULL},
        {"DB_URL=jdbc:mysql://h/d\nDB_USER=u\nDB_PASSWORD=p", "", NULL},
        {"PWD=/\nDB_BYPASS=1\nPGPASSFILE=f\nPG_USER_FILE=f\nPG_PASSWORD_FILE=f\nDB_PASSWORD_MIN=8\n"
         "PGADMIN_DEFAULT_PASSWORD=p\nPGPASSWORD=",
         "", NULL},
    };
    check(examples, CT_COUNT(examples));
}

static void a_reference_holds_its_default(void **state)
{
    (void)state;
    static const example examples[] = {
        {"=postgres://${A:u}:${B:-p}@${C:h}:${D:1}/d", "u|p|h:1|d",
         "postgres://${A:U}:${B:-P}@${C:h}:${D:1}/d"},
        {"=${URL:postgres://u:${a.b:p}@h/d}", "u|p|h:5432|d", "${URL:postgres://U:${a.b:P}@h/d}"},
        {"=host=h dbname=d user=u password=${A:=p}", "u|p|h:5432|d", NULL},
        {"DB_USER=${A:u}\nDB_PASSWORD=${B:${C:p:q}}", "?u|p:q||", "${A:U} ${B:${C:P}}"},
        {"DB_USER=u\nDB_PASSWORD=<%= ENV.fetch('A') { \"p\" } %>", "?u|p||",
         "U <%= ENV.fetch('A') { \"P\" } %>"},
        {"DB_USER=${WHO}\nDB_PASSWORD=p\nDB_HOST=${WHERE}", "?|p||", "${WHO} P ${WHERE}"},
        {"=postgres://${WHO}:p@h/d", "|p|h:5432|d", "postgres://${WHO}:P@h/d"},
        {"DB_USER=u\nDB_PASSWORD=a${b:c}d", "?u|a${b:c}d||", "U P"},
        {"DB_USER=u\nDB_PASSWORD=$ECRET_1", "?u|$ECRET_1||", "U P"},
        {"PGPASSWORD=${A:?set it}\nDB_PASS=${A:-}\nDB_PW=$(A)\nPG_PW=$A_PW\nDB_PWD={{ a }}", "",
         NULL},
    };
    check(examples, CT_COUNT(examples));
}

static void what_names_no_database_is_only_a_copy(void **state)
{
    (void)state;
    static const example examples[] = {
        {"=postgres://u:${PW}@h/d", "u||h:5432|", "postgres://U:${PW}@h/d"},
        {"=postgres://u:${PW}@h", "u||h:5432|", "postgres://X:${PW}@h"},
        {"=postgres://u@h/d", "u||h:5432|", "postgres://X@h/d"},
        {"DB_USER=u\nDB_PASSWORD=<%= ENV['A'] %>", "u|||", "U <%= ENV['A'] %>"},
        {"web.environment.PGUSER=u\nweb.environment.PGPASSWORD=${A}", "u|||", "X ${A}"},
        {"PGUSER=u", "u|||", "X"},
        {"USER=u\nSMTP_USER=u\nSMTP_PASSWORD=${A}\nREDIS_PASSWORD=p\nADMIN_PASSWORD=p", "", NULL},
        {"data.username=u\ndata.password=p", "?u|p||", "U P"},
        {"SHOP_USER=u\nSHOP_PASSWORD=p", "u|p||", "u X"},
        {"password=p", "|p||", "X"},
        {"DB_SECRET=p", "|p||", "X"},
        {"=# mine\nh:1:d:u:p\\:q\n", "u|p:q|h:1|d", "# mine\nh:1:d:u:P\n"},
    };
    check_findings(examples, CT_COUNT(examples), true);
}

/* Whatever a password holds, one reading has it, and at the right place. */
static void any_password_is_among_the_readings(void **state)
{
    (void)state;
    static const char alphabet[] = "ab1@/:#?%&=+ ;,4";
    uint32_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        char password[8] = "x";
        for (size_t at = (size_t)round % 2; at < sizeof password - 1; at++) {
            seed = seed * 1664525 + 1013904223;
            password[at] = alphabet[seed >> 28];
        }
        CT_SCOPED char *line = ct_format("=postgresql://app:%s@db.internal:5433/shop", password);
        CT_SCOPED_VARIABLES seen = variables_of(line);
        ct_findings found = {0};
        bool among = false;
        pg_recognise(seen, &found);
        CT_EACH (const ct_finding, finding, &found.list) {
            CT_SCOPED_TEXT rewritten = {0};
            rewrite(&rewritten, seen, finding);
            among |= !finding->only_copy &&
                     strcmp(ct_secret_expose(finding->login.secret), password) == 0 &&
                     strcmp(rewritten.data, "postgresql://U:P@db.internal:5433/shop") == 0;
        }
        ct_findings_drop(&found);
        if (!among)
            fail_msg("%s", line);
    }
}

static const char *option_of(const PQconninfoOption *options, const char *keyword)
{
    while (strcmp(options->keyword, keyword) != 0)
        options++;
    return options->val;
}

/* Whatever password libpq takes from a string, one reading has it, at libpq's host. */
static void what_libpq_reads_is_among_the_readings(void **state)
{
    (void)state;
    static const char *const forms[][2] = {
        {"postgresql://app:", "@db/shop"},
        {"postgresql://app:secret@db/s", ""},
        {"postgresql://db/shop?password=", "&user=app"},
        {"host=db password=", " user=app"},
        {"host=db user=app password='", "'"},
    };
    static const char alphabet[] = "a1@/:#?%&=+;,'\\\"";
    uint32_t seed = 1;
    size_t compared = 0;
    for (size_t round = 0; round < 10000; round++) {
        char filling[6] = "";
        for (size_t at = 0; at < sizeof filling - 1; at++) {
            seed = seed * 1664525 + 1013904223;
            filling[at] = alphabet[seed >> 28];
        }
        const char *const *form = forms[round % CT_COUNT(forms)];
        CT_SCOPED char *line = ct_format("=%s%s%s", form[0], filling, form[1]);
        PQconninfoOption *options = PQconninfoParse(line + 1, NULL);
        const char *password = options ? option_of(options, "password") : NULL;
        if (password && *password && kit_same(option_of(options, "host"), "db") &&
            kit_same(option_of(options, "user"), "app")) {
            CT_SCOPED_VARIABLES seen = variables_of(line);
            ct_findings found = {0};
            bool among = false;
            pg_recognise(seen, &found);
            CT_EACH (const ct_finding, finding, &found.list)
                among |= !finding->only_copy &&
                         kit_same(ct_secret_expose(finding->login.secret), password) &&
                         kit_same(finding->login.id, "app") &&
                         kit_list_has(json_object_get(finding->facts, "addresses"), "db:5432");
            ct_findings_drop(&found);
            if (!among)
                fail_msg("%s", line);
            compared++;
        }
        PQconninfoFree(options);
    }
    assert_true(compared > 3000);
}

static void names_and_values_stay_text_in_sql(void **state)
{
    (void)state;
    CT_SCOPED_TEXT script = {0};
    /* libpq gives up on this text before it contacts anything, and its handle still escapes. */
    pg_connection offline = {.handle = PQconnectStart("no_such_option=1")};
    pg_sql(&offline, &script, "%s %I %L", "GRANT", "a\"b'\\", "a\"b'\\");
    assert_string_equal(script.data, "GRANT \"a\"\"b'\\\"  E'a\"b''\\\\'");
    CT_SCOPED char *pinned = pg_search_path_pin(&offline, "\"$user\", Public,\"a\"\"b\"", "App");
    assert_string_equal(pinned, "\"App\", \"public\", \"a\"\"b\"");
    assert_null(pg_search_path_pin(&offline, "public, \"unclosed", "app"));
    PQfinish(offline.handle);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(urls_are_read_as_people_type_them),
        cmocka_unit_test(pairs_are_read_in_each_syntax),
        cmocka_unit_test(parts_are_grouped_by_their_names),
        cmocka_unit_test(a_reference_holds_its_default),
        cmocka_unit_test(what_names_no_database_is_only_a_copy),
        cmocka_unit_test(any_password_is_among_the_readings),
        cmocka_unit_test(what_libpq_reads_is_among_the_readings),
        cmocka_unit_test(names_and_values_stay_text_in_sql),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
