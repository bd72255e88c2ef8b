#include "core/util/util.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

int64_t ct_clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int64_t ct_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec;
}

void ct_sleep_ms(int64_t duration_ms)
{
    struct timespec left = {.tv_sec = duration_ms / 1000, .tv_nsec = duration_ms % 1000 * 1000000};
    while (duration_ms > 0 && nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

ct_timestamp ct_time_format(int64_t unix_seconds)
{
    ct_timestamp stamp = {"unknown"};
    time_t moment = unix_seconds;
    struct tm parts;
    if (gmtime_r(&moment, &parts))
        (void)strftime(stamp.text, sizeof stamp.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return stamp;
}

/* Returns the text after `format`, which must take exactly `width` bytes of it; or NULL. */
static const char *take(const char *text, const char *format, int width, struct tm *parts)
{
    const char *rest = text ? strptime(text, format, parts) : NULL;
    return rest && rest - text == width ? rest : NULL;
}

/* Reads a time of day and its zone, which must end the text. */
static bool parse_clock(const char *text, struct tm *parts, int *offset_seconds)
{
    const char *rest = strchr("Tt ", *text) ? take(text + 1, "%H:%M:%S", 8, parts) : NULL;
    if (!rest)
        return false;
    if (*rest == '.')
        rest += 1 + strspn(rest + 1, "0123456789");
    if (*rest != '+' && *rest != '-')
        return strcasecmp(rest, "Z") == 0;
    struct tm zone = {0}; /* musl's %z reads no colon */
    const char *end = take(rest + 1, "%H:%M", 5, &zone);
    *offset_seconds = (*rest == '-' ? -60 : 60) * (zone.tm_hour * 60 + zone.tm_min);
    return end && !*end;
}

bool ct_time_parse(const char *text, int64_t *unix_seconds)
{
    struct tm parts = {0};
    int offset_seconds = 0;
    const char *rest = take(text, "%Y-%m-%d", 10, &parts);
    if (!rest || (*rest && !parse_clock(rest, &parts, &offset_seconds)))
        return false;
    int day = parts.tm_mday;
    time_t moment = timegm(&parts);
    if (parts.tm_mday != day) /* the month has no such day */
        return false;
    *unix_seconds = moment - offset_seconds;
    return true;
}

bool ct_duration_parse(const char *text, int64_t *milliseconds)
{
    static const struct {
        const char *name;
        int64_t ms;
    } units[] = {{"ms", 1}, {"s", 1000}, {"m", 60000}, {"h", 3600000}, {"d", 86400000}};
    size_t digits = strspn(text, "0123456789");
    if (!digits || digits > 9)
        return false;
    for (size_t i = 0; i < CT_COUNT(units); i++) {
        if (strcmp(text + digits, units[i].name) == 0) {
            *milliseconds = strtol(text, NULL, 10) * units[i].ms;
            return true;
        }
    }
    return false;
}
