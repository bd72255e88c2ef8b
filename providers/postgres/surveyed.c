/* Reads and writes the journal's "survey". */
#include "survey.h"

#include <stdio.h>

enum { SENTENCE_LIMIT = 400 };

json_t *pg_survey_member(ct_rotation *rotation, const char *key, json_t *(*make)(void))
{
    if (!json_object_get(rotation->journal, "survey"))
        json_object_set_new(rotation->journal, "survey", json_object());
    json_t *survey = json_object_get(rotation->journal, "survey");
    if (!json_object_get(survey, key))
        json_object_set_new(survey, key, make());
    return json_object_get(survey, key);
}

const json_t *pg_surveyed(const ct_rotation *rotation, const char *key)
{
    return json_object_get(json_object_get(rotation->journal, "survey"), key);
}

void pg_survey_take(ct_rotation *rotation, const char *key, const char *text)
{
    kit_list_add_once(pg_survey_member(rotation, key, json_array), text);
}

void pg_survey_add(ct_rotation *rotation, const char *key, const char *format, ...)
{
    char sentence[SENTENCE_LIMIT];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    pg_survey_take(rotation, key, sentence);
}

const char *pg_survey_reason(const ct_rotation *rotation, const char *key)
{
    return json_string_value(json_array_get(pg_surveyed(rotation, key), 0));
}

bool pg_survey_can_demote(const ct_rotation *rotation)
{
    return pg_survey_reason(rotation, "administration") &&
           !pg_survey_reason(rotation, "entrenched");
}

const json_t *pg_survey_search_paths(const ct_rotation *rotation)
{
    return pg_surveyed(rotation, "search_paths");
}
