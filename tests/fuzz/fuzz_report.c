/* Any bytes as a report: detected, and then in one format that the size picks. Each is resolved
 * against a store of its own variables, so that masks and cuts have something to match. */
#include "core/report/report.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static ct_report *parse(const uint8_t *data, size_t size, const char *format)
{
    CT_SCOPED_TEXT content = {0};
    ct_report *report = NULL;
    ct_error error = {0};
    ct_text_add(&content, data, size);
    ct_status status = ct_report_parse("input", &content, format, &report, &error);
    if (status == CT_OK ? !report->format || !report->environments.count
                        : status != CT_INVALID || !error.message[0])
        abort();
    return report;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t formats = 1;
    while (ct_report_formats[formats])
        formats++;
    CT_SCOPED_REPORT store = parse(data, size / 2, NULL);
    CT_SCOPED_REPORT detected = parse(data, size, NULL);
    CT_SCOPED_REPORT forced = parse(data, size, ct_report_formats[size % formats]);
    ct_list none = {0};
    if (detected)
        ct_report_resolve(detected, store ? &store->environments : &none);
    if (forced)
        ct_report_resolve(forced, detected ? &detected->environments : &none);
    return 0;
}
