#include "core/util/util.h"

#include <ctype.h>
#include <errno.h>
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

/* Reads exactly `digits` digits, then one of `after` unless that is empty. */
static bool take_number(const char **at, int digits, const char *after, int *number)
{
    *number = 0;
    for (; digits; digits--, ++*at) {
        if (!isdigit((unsigned char)**at))
            return false;
        *number = *number * 10 + (**at - '0');
    }
    if (!*after)
        return true;
    if (!**at || !strchr(after, **at))
        return false;
    ++*at;
    return true;
}

static bool parse_zone(const char *at, int *offset_seconds)
{
    int hours;
    int minutes;
    if (*at == 'Z' || *at == 'z')
        return !at[1];
    int sign = *at == '-' ? -1 : 1;
    if (*at != '+' && *at != '-')
        return false;
    at++;
    if (!take_number(&at, 2, ":", &hours) || !take_number(&at, 2, "", &minutes))
        return false;
    *offset_seconds = sign * (hours * 3600 + minutes * 60);
    return !*at && hours < 24 && minutes < 60;
}

static bool parse_clock(const char *at, struct tm *parts, int *offset_seconds)
{
    if (!strchr("Tt ", *at++) || !take_number(&at, 2, ":", &parts->tm_hour) ||
        !take_number(&at, 2, ":", &parts->tm_min) || !take_number(&at, 2, "", &parts->tm_sec))
        return false;
    if (*at == '.')
        at += 1 + strspn(at + 1, "0123456789");
    return parse_zone(at, offset_seconds);
}

bool ct_time_parse(const char *text, int64_t *unix_seconds)
{
    struct tm given = {0};
    int offset_seconds = 0;
    if (!text || !take_number(&text, 4, "-", &given.tm_year) ||
        !take_number(&text, 2, "-", &given.tm_mon) || !take_number(&text, 2, "", &given.tm_mday) ||
        (*text && !parse_clock(text, &given, &offset_seconds)))
        return false;
    given.tm_year -= 1900;
    given.tm_mon -= 1;
    struct tm normal = given;
    time_t moment = timegm(&normal);
    if (normal.tm_mon != given.tm_mon || normal.tm_mday != given.tm_mday ||
        normal.tm_hour != given.tm_hour || normal.tm_min != given.tm_min)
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
    int number;
    take_number(&text, (int)digits, "", &number);
    for (size_t i = 0; i < CT_COUNT(units); i++) {
        if (strcmp(text, units[i].name) == 0) {
            *milliseconds = number * units[i].ms;
            return true;
        }
    }
    return false;
}
