#include "abilities.h"
#include "scopes.h"

static const struct {
    const char *words, *method, *path;
    const char *scope, *alias; /* either grants it */
    const char *beside;        /* a scope that may grant it as well */
} abilities[OPENAI_ABILITY_COUNT] = {
    [OPENAI_LISTING_MODELS] = {"list models", "GET", "/models", OPENAI_LIST_MODELS, "model.read",
                               NULL},
    [OPENAI_READING_FILES] = {"read files", "GET", "/files?limit=1", OPENAI_READ_FILES, NULL,
                              OPENAI_WRITE_FILES},
    [OPENAI_RESPONDING] = {"create responses", "POST", "/responses", "api.responses.write", NULL,
                           NULL},
    [OPENAI_CHATTING] = {"call chat models", "POST", "/chat/completions",
                         "api.model.chat_completions.request", "model.request", NULL},
    [OPENAI_EMBEDDING] = {"call embedding models", "POST", "/embeddings",
                          "api.model.embeddings.request", "model.request", NULL},
    [OPENAI_WRITING_FILES] = {"upload files", "POST", "/files", OPENAI_WRITE_FILES, NULL, NULL},
    [OPENAI_READING_BATCHES] = {"read batches", "GET", "/batches?limit=1", OPENAI_READ_BATCHES,
                                NULL, OPENAI_WRITE_BATCHES},
    [OPENAI_RUNNING_BATCHES] = {"run batches", "POST", "/batches", OPENAI_WRITE_BATCHES, NULL,
                                NULL},
    [OPENAI_READING_FINE_TUNING] = {"read fine-tuning jobs", "GET", "/fine_tuning/jobs?limit=1",
                                    "api.fine_tuning.jobs.read", NULL,
                                    "api.fine_tuning.jobs.write"},
};

const char *openai_ability_words(openai_ability ability)
{
    return abilities[ability].words;
}

bool openai_grants(const json_t *scopes, openai_ability ability)
{
    const char *alias = abilities[ability].alias;
    return openai_scopes_cover(scopes, abilities[ability].scope) ||
           (alias && openai_scopes_name(scopes, alias));
}

bool openai_withholds(const json_t *scopes, openai_ability ability)
{
    const char *beside = abilities[ability].beside;
    return !openai_grants(scopes, ability) && !(beside && openai_scopes_name(scopes, beside));
}

/* An empty request that is found wanting, or out of quota, has got past the scopes. */
openai_verdict openai_verdict_of(const openai_reply *reply)
{
    long status = reply->http.status;
    if (openai_lacks_scope(reply))
        return OPENAI_CANNOT;
    return openai_is_alive(reply) || status == 400 || status == 415 ? OPENAI_CAN
                                                                    : OPENAI_UNANSWERED;
}

static ct_status send_try(const openai_job *job, const ct_secret *key, openai_ability ability,
                          openai_reply *reply)
{
    json_auto_t *nothing = json_object();
    const char *method = abilities[ability].method;
    openai_request request = {.method = method,
                              .path = abilities[ability].path,
                              .body = kit_same(method, "POST") ? nothing : NULL,
                              .key = key};
    return openai_send(job, "check the key's scopes", request, reply);
}

ct_status openai_try(const openai_job *job, const ct_secret *key, openai_ability ability,
                     openai_verdict *verdict)
{
    OPENAI_SCOPED_REPLY reply = {0};
    ct_status status = send_try(job, key, ability, &reply);
    *verdict = status == CT_OK ? openai_verdict_of(&reply) : OPENAI_UNANSWERED;
    return status;
}

static const json_t *recorded_answer(const openai_job *job, openai_ability ability)
{
    return json_object_get(json_object_get(job->rotation->journal, "could"),
                           abilities[ability].scope);
}

void openai_record_answer(const openai_job *job, openai_ability ability, const openai_reply *reply)
{
    openai_verdict verdict = openai_verdict_of(reply);
    json_t *answer =
        verdict == OPENAI_UNANSWERED ? json_null() : json_boolean(verdict == OPENAI_CAN);
    json_auto_t *entry = json_pack("{s{so}}", "could", abilities[ability].scope, answer);
    json_object_update_recursive(job->rotation->journal, entry);
}

ct_status openai_try_old(const openai_job *job, openai_ability ability)
{
    OPENAI_SCOPED_REPLY reply = {0};
    if (recorded_answer(job, ability) || job->rotation->liveness != CT_LIVE)
        return CT_OK;
    if (send_try(job, job->rotation->old.secret, ability, &reply) == CT_OK)
        openai_record_answer(job, ability, &reply);
    return job->error->status;
}

openai_verdict openai_could(const openai_job *job, openai_ability ability)
{
    const json_t *answer = recorded_answer(job, ability);
    if (!json_is_boolean(answer))
        return OPENAI_UNANSWERED;
    return json_is_true(answer) ? OPENAI_CAN : OPENAI_CANNOT;
}

/* That a key gets through counts only where OpenAI documents the scope, and shows a list. */
bool openai_belies(const openai_job *job, const json_t *scopes)
{
    for (openai_ability each = 0; each < OPENAI_ABILITY_COUNT; each++) {
        bool is_plain = each == OPENAI_LISTING_MODELS || each == OPENAI_READING_FILES;
        if (openai_could(job, each) == OPENAI_CANNOT && openai_grants(scopes, each))
            return true;
        if (openai_could(job, each) == OPENAI_CAN && is_plain && openai_withholds(scopes, each))
            return true;
    }
    return false;
}

static bool grants_something_denied(const openai_job *job, json_t *scope)
{
    json_auto_t *alone = json_pack("[O]", scope);
    for (openai_ability each = 0; each < OPENAI_ABILITY_COUNT; each++)
        if (openai_could(job, each) == OPENAI_CANNOT && openai_grants(alone, each))
            return true;
    return false;
}

/* The scopes that a key which can do this usually has. */
static json_t *usual_scopes(const openai_job *job, openai_ability ability)
{
    if (ability == OPENAI_RESPONDING)
        return json_pack("[ss]", abilities[ability].scope, "api.responses.read");
    bool calls_models = ability == OPENAI_CHATTING || ability == OPENAI_EMBEDDING;
    if (calls_models && openai_could(job, OPENAI_CHATTING) != OPENAI_CANNOT &&
        openai_could(job, OPENAI_EMBEDDING) != OPENAI_CANNOT)
        return json_pack("[ss]", "api.model.request", "model.request");
    return json_pack("[s]", abilities[ability].scope);
}

json_t *openai_less_denied(const openai_job *job, const json_t *scopes)
{
    json_t *left = json_array();
    for (size_t i = 0; i < json_array_size(scopes); i++)
        if (!grants_something_denied(job, json_array_get(scopes, i)))
            json_array_append(left, json_array_get(scopes, i));
    for (openai_ability each = 0; each < OPENAI_ABILITY_COUNT; each++) {
        if (openai_could(job, each) != OPENAI_CAN || !openai_grants(scopes, each) ||
            openai_grants(left, each))
            continue;
        json_auto_t *usual = usual_scopes(job, each);
        openai_scopes_add(left, usual);
    }
    return left;
}
