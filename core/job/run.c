#include "core/job/run.h"

void ct_run_progress(const ct_run *run, const char *format, ...)
{
    if (!run->request->progress)
        return;
    CT_SCOPED_TEXT line = {0};
    va_list arguments;
    va_start(arguments, format);
    ct_text_vprintf(&line, format, arguments);
    va_end(arguments);
    run->request->progress(line.data);
}

void ct_run_warn(ct_run *run, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    CT_SCOPED char *text = ct_vformat_scrubbed(format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&run->lock);
    ct_json_add_once(run->warnings, text);
    pthread_mutex_unlock(&run->lock);
}

void ct_run_fail(ct_run *run, const ct_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    CT_SCOPED char *context = ct_vformat_scrubbed(format, arguments);
    va_end(arguments);
    CT_SCOPED char *text =
        ct_format("%s: %s%s%s", context, error->message, error->hint[0] ? "; " : "", error->hint);
    pthread_mutex_lock(&run->lock);
    ct_json_add_once(run->errors, text);
    pthread_mutex_unlock(&run->lock);
}
