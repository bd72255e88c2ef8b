#include "core/util/findings.h"

ct_finding *ct_findings_add(ct_findings *found)
{
    ct_finding *finding = ct_alloc(1, sizeof *finding);
    finding->facts = json_object();
    ct_list_add(&found->list, finding);
    return finding;
}

void ct_finding_place(ct_finding *finding, ct_place place)
{
    size_t count = finding->place_count;
    if ((count & (count - 1)) == 0) /* zero or a power of two: the array is full */
        finding->places = ct_resize(finding->places, count ? count * 2 : 1, sizeof place);
    finding->places[finding->place_count++] = place;
}

void ct_findings_drop(ct_findings *found)
{
    CT_EACH (ct_finding, finding, &found->list) {
        ct_login_drop(&finding->login);
        ct_secret_drop(&finding->extra);
        json_decref(finding->facts);
        ct_free(finding->places);
        ct_free(finding);
    }
    ct_list_drop(&found->list);
}
