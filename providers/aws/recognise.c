/* Pairs key ids with their secrets: inside one value by position, across variables by name. */
#include "shapes.h"
#include "steps.h"

#include <ctype.h>
#include <string.h>

/* A secret is searched for in every value, at a cost that can grow with its length. */
enum { MANGLED_LIMIT = 512 };

/* What a variable can be to an id whose name has the same stem. Secrets come likeliest first. */
typedef enum {
    NAMED_SECRET,   /* has the shape, and SECRET and ACCESS in its name */
    SHAPED_SECRET,  /* has the shape */
    MANGLED_SECRET, /* has only the name */
    TOKEN,
    MAIL_PASSWORD, /* has the shape of one that SES derives from a secret */
    ENDPOINT,
    FOREIGN_ID, /* is named as a key id, but is none of AWS's */
    KEY_ID,
    UNRELATED,
} role;

typedef struct {
    role role;
    ct_place place;
    char *stem;
    bool is_taken;
    bool names_aws; /* its name alone says that it is an AWS secret key */
} part;

typedef struct {
    ct_findings *found;
    part *parts; /* one for each variable */
    size_t count;
    json_t *index; /* "ROLE STEM" to an array of positions */
} pairing;

static char *normal_name(const char *name)
{
    ct_text normal = {0};
    for (; *name; name++)
        if (isalnum((unsigned char)*name))
            ct_text_putc(&normal, (char)toupper((unsigned char)*name));
    return ct_text_take(&normal);
}

/* Gives the stem of a name. S3_ACCESS_KEY_ID, S3_SECRET_KEY and s3.endpoint_url all have the stem
 * S3. */
static char *stem_of(const char *normal)
{
    static const char *const words[] = {"ACCESS",   "SECRET",   "SESSION",  "SECURITY", "TOKEN",
                                        "ENDPOINT", "PASSWORD", "USERNAME", "USER",     "PASS",
                                        "LOGIN",    "URL",      "KEY",      "ID"};
    ct_text stem = {0};
    while (*normal) {
        size_t at = 0;
        while (at < CT_COUNT(words) && !kit_starts_with(normal, words[at]))
            at++;
        if (at < CT_COUNT(words))
            normal += strlen(words[at]);
        else
            ct_text_putc(&stem, *normal++);
    }
    return ct_text_take(&stem);
}

/* Whether an id is only an example. AWS's manuals use ids that end in EXAMPLE, and templates repeat
 * one character. */
static bool is_placeholder(const ct_place *id)
{
    const char *text = ct_secret_expose(id->variable->value) + id->offset;
    return memcmp(text + id->size - 7, "EXAMPLE", 7) == 0 ||
           memcmp(text + 4, text + 5, id->size - 5) == 0;
}

static ct_finding *add_finding(ct_findings *found, const ct_place *id, const ct_place *secret,
                               const ct_place *token)
{
    ct_finding *finding = ct_findings_add(found);
    if (id) {
        finding->login.id =
            ct_strndup(ct_secret_expose(id->variable->value) + id->offset, id->size);
        ct_finding_place(finding, *id);
    }
    if (secret) {
        finding->login.secret = aws_shape_decode(secret);
        ct_finding_place(finding, *secret);
    }
    if (token && id && kit_starts_with(finding->login.id, "ASIA")) {
        finding->extra = aws_shape_decode(token);
        ct_finding_place(finding, *token);
    }
    return finding;
}

static void flush(ct_findings *found, ct_place places[static 3])
{
    const ct_place *id = &places[CT_FIELD_ID], *secret = &places[CT_FIELD_SECRET];
    const ct_place *token = &places[CT_FIELD_EXTRA];
    /* An id alone in a longer value, as in a presigned URL, exposes nothing. A scanner's finding
     * is different: it says that the secret is near. */
    if (id->variable && !is_placeholder(id) &&
        (secret->variable || id->variable->flags & CT_VARIABLE_UNNAMED))
        add_finding(found, id, secret->variable ? secret : NULL, token->variable ? token : NULL);
    memset(places, 0, 3 * sizeof *places);
}

/* Finds keys inside one value. A JSON value, a URL or a whole credentials file: an id goes with the
 * secret next to it. */
static void find_inside(const ct_variable *variable, ct_findings *found)
{
    ct_place places[3] = {0};
    for (aws_shape shape = {0}; aws_shape_next(variable, &shape);) {
        ct_field field = shape.place.field;
        bool is_complete = places[CT_FIELD_ID].variable && places[CT_FIELD_SECRET].variable;
        if ((field != CT_FIELD_EXTRA && is_complete) ||
            (field == CT_FIELD_ID && places[field].variable))
            flush(found, places);
        places[field] = shape.place;
    }
    flush(found, places);
}

/* Lists what may be SES's SMTP passwords. True if the whole value is one. */
static bool find_mail_passwords(const ct_variable *variable, ct_findings *found)
{
    bool is_whole = false;
    for (aws_shape shape = {.mail = true}; aws_shape_next(variable, &shape);) {
        if (shape.place.field != CT_FIELD_SECRET)
            continue;
        add_finding(found, NULL, &shape.place, NULL)->only_copy = true;
        is_whole = shape.place.size == ct_secret_size(variable->value);
    }
    return is_whole;
}

static role role_by_name(const char *normal, size_t size)
{
    if (strstr(normal, "ENDPOINT"))
        return ENDPOINT;
    if (strstr(normal, "SESSIONTOKEN") || strstr(normal, "SECURITYTOKEN"))
        return TOKEN;
    if (strstr(normal, "SECRETACCESSKEY"))
        return size >= 16 && size <= MANGLED_LIMIT ? MANGLED_SECRET : UNRELATED;
    return strstr(normal, "ACCESSKEY") && !strstr(normal, "SECRET") ? FOREIGN_ID : UNRELATED;
}

/* The place of the whole value, less any blank space round it. */
static ct_place whole_value(const ct_variable *variable)
{
    const char *value = ct_secret_expose(variable->value);
    size_t start = strspn(value, " \t\r\n"), end = ct_secret_size(variable->value);
    while (end > start && isspace((unsigned char)value[end - 1]))
        end--;
    return (ct_place){variable, start, end - start, CT_FIELD_SECRET, CT_PLAIN};
}

/* Whether it is an id of another length. Keys of today have 20 characters, but the API allows other
 * lengths. */
static bool is_unusual_id(const ct_place *whole)
{
    const char *text = ct_secret_expose(whole->variable->value) + whole->offset;
    return kit_starts_with(text, "AKIA") && whole->size >= 16 && whole->size <= 128 &&
           strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789") == whole->size;
}

static part classify(const ct_variable *variable, bool is_mail_password)
{
    part made = {.role = UNRELATED, .place = whole_value(variable)};
    if (made.place.size == 0)
        return made;
    CT_SCOPED char *normal = normal_name(variable->name);
    aws_shape shape = {0};
    bool is_whole = aws_shape_next(variable, &shape) && shape.place.size == made.place.size;
    if ((is_whole && shape.place.field == CT_FIELD_ID) || is_unusual_id(&made.place)) {
        made.place.field = CT_FIELD_ID;
        made.role = is_placeholder(&made.place) ? FOREIGN_ID : KEY_ID;
    } else if (is_whole && shape.place.field == CT_FIELD_SECRET) {
        bool says_secret = strstr(normal, "SECRET");
        made.role = says_secret && strstr(normal, "ACCESS") ? NAMED_SECRET : SHAPED_SECRET;
        made.names_aws = strstr(normal, "AWS") &&
                         !strstr(ct_secret_expose(variable->value), "EXAMPLE") &&
                         (says_secret || variable->flags & CT_VARIABLE_UNNAMED);
        made.place = shape.place;
    } else if (is_mail_password && role_by_name(normal, made.place.size) == UNRELATED) {
        made.role = MAIL_PASSWORD;
        made.place.field = CT_FIELD_EXTRA;
    } else {
        made.role = role_by_name(normal, made.place.size);
        made.names_aws = made.role == MANGLED_SECRET && variable->flags & CT_VARIABLE_UNNAMED;
        made.place.field = made.role == TOKEN ? CT_FIELD_EXTRA : CT_FIELD_SECRET;
    }
    made.stem = made.role == UNRELATED ? NULL : stem_of(normal);
    return made;
}

static json_t *positions(const pairing *self, role wanted, const char *stem, bool create)
{
    CT_SCOPED char *key = ct_format("%d %s", (int)wanted, stem);
    if (create && !json_object_get(self->index, key))
        json_object_set_new(self->index, key, json_array());
    return json_object_get(self->index, key);
}

/* The last part of this role and stem. With `take`, the one before it comes next, so that names
 * which repeat pair up from the end; the first one serves all that remain. */
static part *neighbour(const pairing *self, role wanted, const char *stem, bool take)
{
    json_t *list = positions(self, wanted, stem, false);
    size_t count = json_array_size(list);
    if (count == 0)
        return NULL;
    part *last = &self->parts[json_integer_value(json_array_get(list, count - 1))];
    last->is_taken |= take;
    if (take && count > 1)
        json_array_remove(list, count - 1);
    return last;
}

/* Records the endpoint beside a key. AWS_ENDPOINT_URL on this machine is an emulator of AWS itself,
 * not another vendor. */
static void note_endpoint(const pairing *self, const char *stem, ct_finding *finding)
{
    const part *endpoint = neighbour(self, ENDPOINT, stem, false);
    if (!endpoint)
        return;
    const ct_variable *variable = endpoint->place.variable;
    CT_SCOPED char *url = ct_strndup(ct_secret_expose(variable->value) + endpoint->place.offset,
                                     endpoint->place.size);
    CT_SCOPED char *authority = aws_authority(url);
    if (aws_is_own_host(authority) || (strcmp(variable->name, "AWS_ENDPOINT_URL") == 0 &&
                                       kit_starts_with(authority, "127.0.0.1:")))
        return;
    finding->tentative = true;
    json_object_set_new(finding->facts, "endpoint", ct_json_text(authority));
}

static void add_pair(const pairing *self, part *id, part *secret)
{
    const part *token = id ? neighbour(self, TOKEN, id->stem, true) : NULL;
    ct_finding *finding = add_finding(self->found, id ? &id->place : NULL,
                                      secret ? &secret->place : NULL, token ? &token->place : NULL);
    note_endpoint(self, id ? id->stem : secret->stem, finding);
    const part *mail = id && !secret ? neighbour(self, MAIL_PASSWORD, id->stem, true) : NULL;
    if (mail)
        ct_finding_place(finding, mail->place);
    if (id)
        id->is_taken = true;
    if (secret)
        secret->is_taken = true;
}

static void pair_by_stem(const pairing *self)
{
    for (size_t at = self->count; at-- > 0;) {
        part *id = &self->parts[at], *secret = NULL;
        if (id->role != KEY_ID)
            continue;
        for (int wanted = NAMED_SECRET; !secret && wanted <= MANGLED_SECRET; wanted++)
            secret = neighbour(self, (role)wanted, id->stem, true);
        if (secret)
            add_pair(self, id, secret);
    }
}

static bool is_spare_secret(const pairing *self, const part *candidate)
{
    return (candidate->role <= SHAPED_SECRET || candidate->names_aws) && !candidate->is_taken &&
           !neighbour(self, FOREIGN_ID, candidate->stem, false);
}

/* Pairs what is left. Names that do not match: one id and one likely secret that are left over
 * belong together. */
static void pair_the_rest(const pairing *self)
{
    part *id = NULL, *secret = NULL;
    size_t ids = 0, secrets = 0;
    for (part *each = self->parts; each < self->parts + self->count; each++) {
        if (each->role == KEY_ID && !each->is_taken) {
            id = each;
            ids++;
        } else if (is_spare_secret(self, each) &&
                   (each->names_aws || strcasestr(each->place.variable->name, "secret"))) {
            secret = each;
            secrets++;
        }
    }
    if (ids == 1 && secrets == 1)
        add_pair(self, id, secret);
    for (part *each = self->parts; each < self->parts + self->count; each++) {
        if (each->role == KEY_ID && !each->is_taken)
            add_pair(self, each, NULL);
        else if (each->names_aws && is_spare_secret(self, each))
            add_pair(self, NULL, each);
    }
}

void aws_recognise(const ct_variables *seen, ct_findings *found)
{
    json_auto_t *index = json_object();
    size_t count = ct_variables_count(seen);
    CT_SCOPED part *parts = ct_alloc(count + 1, sizeof *parts);
    pairing self = {found, parts, count, index};
    for (size_t at = 0; at < count; at++) {
        const ct_variable *variable = ct_variables_at(seen, at);
        parts[at] = classify(variable, find_mail_passwords(variable, found));
        if (parts[at].role != KEY_ID &&
            memmem(ct_secret_expose(variable->value), ct_secret_size(variable->value), "IA", 2))
            find_inside(variable, found);
        if (parts[at].role < KEY_ID)
            json_array_append_new(positions(&self, parts[at].role, parts[at].stem, true),
                                  json_integer((json_int_t)at));
    }
    pair_by_stem(&self);
    pair_the_rest(&self);
    for (size_t at = 0; at < count; at++)
        ct_free(parts[at].stem);
}
