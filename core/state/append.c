/* Writing to the audit trail. */
#include "internal.h"

#include <inttypes.h>
#include <openssl/crypto.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static char *head_text(const ct_keys *keys, const ct_link *link)
{
    CT_SCOPED char *claim = ct_format("%" PRId64 " %s", link->seq, link->hash.hex);
    ct_digest mac = ct_keys_mac(keys->head, claim, strlen(claim));
    return ct_format("%s %s", claim, mac.hex);
}

ct_status ct_head_set(ct_db *db, const ct_keys *keys, const ct_link *link, ct_error *error)
{
    CT_SCOPED char *text = head_text(keys, link);
    return ct_meta_set(db, "head", text, error);
}

ct_status ct_head_get(ct_state *state, ct_head *head, ct_error *error)
{
    *head = (ct_head){.link = ct_link_first()};
    CT_SCOPED char *text = NULL;
    if (ct_meta_get(state->db, "head", &text, error))
        return error->status;
    if (!text)
        return CT_OK;
    char *rest;
    ct_link link = {.seq = strtoll(text, &rest, 10)};
    if (strlen(rest) < sizeof link.hash.hex)
        return CT_OK;
    memcpy(link.hash.hex, rest + 1, sizeof link.hash.hex - 1);
    CT_SCOPED char *expected = head_text(&state->keys, &link);
    if (strlen(text) == strlen(expected) && !CRYPTO_memcmp(text, expected, strlen(text)))
        *head = (ct_head){link, true};
    return CT_OK;
}

ct_status ct_head_to_extend(ct_state *state, ct_link *link, ct_error *error)
{
    ct_head head;
    CT_SCOPED char *moved_to = NULL;
    if (ct_head_get(state, &head, error) || ct_meta_get(state->db, "moved", &moved_to, error))
        return error->status;
    *link = head.link;
    if (moved_to) {
        ct_fail(error, CT_INVALID, "the state in %s has moved to %s", state->where, moved_to);
        return ct_hint(error, "point `state` in the configuration there");
    }
    if (!head.authentic)
        return ct_db_damaged(state->db, "the end of its trail was written without its key", error);
    return CT_OK;
}

static json_t *scrubbed_string(json_t *string)
{
    if (!ct_holds_guarded(json_string_value(string), json_string_length(string)))
        return json_incref(string);
    CT_SCOPED_TEXT text = {0};
    ct_text_add_scrubbed(&text, json_string_value(string), json_string_length(string));
    return ct_json_text(ct_text_string(&text));
}

/* A copy without any guarded secret. What is once in the chain cannot be taken out. */
static json_t *scrubbed(json_t *value) /* NOLINT(misc-no-recursion): our own shallow records */
{
    json_t *copy, *member;
    if (json_is_string(value))
        return scrubbed_string(value);
    if (json_is_array(value)) {
        size_t at;
        copy = json_array();
        json_array_foreach (value, at, member)
            json_array_append_new(copy, scrubbed(member));
        return copy;
    }
    if (json_is_object(value)) {
        const char *name;
        copy = json_object();
        json_object_foreach (value, name, member)
            json_object_set_new(copy, name, scrubbed(member));
        return copy;
    }
    return json_incref(value);
}

static char *members_of(const json_t *object)
{
    char *members = json_dumps(object, CT_STORED_JSON | JSON_EMBED);
    if (!members)
        ct_out_of_memory();
    return members;
}

char *ct_trail_members(const char *event, const json_t *fields)
{
    static const char *const reserved[] = {"seq",       "time", "run",   "user",
                                           "sudo_user", "host", "event", "hash"};
    json_auto_t *record = json_pack("{s:o}", "event", ct_json_text(event));
    json_auto_t *safe = scrubbed((json_t *)fields);
    for (size_t at = 0; at < CT_COUNT(reserved); at++)
        json_object_del(safe, reserved[at]);
    json_object_update(record, safe);
    return members_of(record);
}

char *ct_trail_actor(const char *run)
{
    char host[256] = "", buffer[4096];
    struct passwd entry, *found = NULL;
    (void)gethostname(host, sizeof host - 1);
    (void)getpwuid_r(geteuid(), &entry, buffer, sizeof buffer, &found);
    CT_SCOPED char *user = found ? ct_strdup(found->pw_name) : ct_format("uid %u", geteuid());
    const char *sudo_user = ct_getenv("SUDO_USER");
    json_auto_t *actor =
        json_pack("{s:s, s:o, s:o*, s:o}", "run", run, "user", ct_json_text(user), "sudo_user",
                  sudo_user ? ct_json_text(sudo_user) : NULL, "host", ct_json_text(host));
    return members_of(actor);
}

ct_status ct_trail_append(ct_state *state, ct_link *link, const char *members, ct_text *lines,
                          ct_error *error)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    ct_timestamp second = ct_time_format(now.tv_sec);
    CT_SCOPED char *all = ct_format("\"time\":\"%.19s.%03ldZ\",%s,%s", second.text,
                                    now.tv_nsec / 1000000, state->actor, members);
    CT_SCOPED_TEXT line = {0};
    ct_chain_extend(link, all, &line);
    if (line.size > CT_RECORD_LIMIT)
        return ct_fail(error, CT_FAILED, "a record for the audit trail is larger than %d MiB",
                       CT_RECORD_LIMIT >> 20);
    if (lines)
        ct_text_printf(lines, "%s\n", line.data);
    ct_db_number seq = ct_db_number_of(link->seq);
    return ct_db_run(state->db, "INSERT INTO credturn_trail VALUES ($1, $2)",
                     CT_PARAMETERS(seq.text, line.data), error);
}

ct_status ct_trail_sign(ct_state *state, const ct_link *link, ct_text *lines, ct_error *error)
{
    ct_checkpoint checkpoint = ct_checkpoint_sign(&state->keys, link);
    CT_SCOPED char *line = ct_checkpoint_line(&checkpoint);
    if (lines)
        ct_text_printf(lines, "%s\n", line);
    ct_db_number seq = ct_db_number_of(link->seq);
    return ct_db_run(state->db, "INSERT INTO credturn_checkpoints VALUES ($1, $2)",
                     CT_PARAMETERS(seq.text, line), error);
}
