#include "core/deliver/templates.h"
#include "core/job/row.h"

#include <string.h>

static bool carries(const json_t *templates, const char *name)
{
    for (size_t i = 0; i < json_array_size(templates); i++)
        if (strcmp(json_string_value(json_array_get(json_array_get(templates, i), 0)), name) == 0)
            return true;
    return false;
}

static size_t number_at(const json_t *array, size_t index)
{
    return (size_t)json_integer_value(json_array_get(array, index));
}

static bool carries_id(const json_t *templates)
{
    for (size_t i = 0; i < json_array_size(templates); i++) {
        const json_t *places = json_array_get(json_array_get(templates, i), 2);
        for (size_t j = 0; j < json_array_size(places); j++)
            if (number_at(json_array_get(places, j), 2) == CT_FIELD_ID)
                return true;
    }
    return false;
}

void ct_templates_gather(ct_job *job, const ct_store_handle *store, const ct_search *search)
{
    const json_t *declared = ct_store_declared(store);
    json_t *templates = json_object_get(job->templates, store->info.name);
    bool adds_id = search->holds_id && !carries_id(templates);
    if (!search->holds_secret || (templates && !declared && !adds_id))
        return;
    json_t *places = NULL;
    for (size_t i = 0; i < search->count; i++) {
        const ct_place *place = &search->places[i];
        const char *name = place->variable->name;
        if (i == 0 || place->variable != place[-1].variable) {
            places = NULL;
            if ((declared && !ct_json_has(declared, name)) || carries(templates, name))
                continue;
            if (!job->templates)
                job->templates = json_object();
            if (!templates)
                json_object_set_new(job->templates, store->info.name, templates = json_array());
            json_array_append_new(templates, json_pack("[ooo]", ct_json_text(name),
                                                       ct_secret_to_json(place->variable->value),
                                                       places = json_array()));
            job->rotation.id_writable &= !search->id_fixed;
        }
        if (places)
            json_array_append_new(places, json_pack("[IIii]", (json_int_t)place->offset,
                                                    (json_int_t)place->size, place->field,
                                                    place->encoding));
    }
}

void ct_templates_locate(const ct_job *job, ct_store_handle *store, ct_search *search)
{
    size_t index;
    const json_t *each_template;
    json_array_foreach (json_object_get(job->templates, store->info.name), index, each_template) {
        const char *name = json_string_value(json_array_get(each_template, 0));
        CT_SCOPED_SECRET value = ct_secret_from_json(json_array_get(each_template, 1));
        /* Two credentials in one variable must be edits of one value. */
        const ct_variable *variable = ct_variables_find(store->snapshot.variables, name);
        if (!variable || !ct_secret_equal(variable->value, value))
            variable = ct_variables_add(store->snapshot.variables, name, ct_secret_expose(value),
                                        ct_secret_size(value));
        const json_t *places = json_array_get(each_template, 2);
        for (size_t i = 0; i < json_array_size(places); i++) {
            const json_t *place = json_array_get(places, i);
            ct_search_add(search, (ct_place){variable, number_at(place, 0), number_at(place, 1),
                                             (ct_field)number_at(place, 2),
                                             (ct_encoding)number_at(place, 3)});
        }
    }
}
