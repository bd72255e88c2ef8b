/* Opens a store's file without trusting the path to it.
 *
 * credturn often runs as root in a directory that the application's user controls, and that user
 * ran the code that leaked. So the path is walked one component at a time, and everything after
 * works on descriptors. */
#ifndef PROVIDERS_FILE_PLACE_H
#define PROVIDERS_FILE_PLACE_H

#include <credturn/host.h>

#include <limits.h>
#include <sys/stat.h>

typedef struct {
    int directory; /* O_PATH, with symlinks resolved */
    int file;      /* O_RDONLY, a regular file */
    char name[NAME_MAX + 1];
    struct stat status;
} file_place;

/* Drop the place whatever the result. Errors do not name the path. */
ct_status file_place_open(file_place *place, const char *path, ct_error *error);
void file_place_drop(file_place *place);
#define SCOPED_PLACE __attribute__((cleanup(file_place_drop))) file_place

ct_status file_place_read(const file_place *place, ct_text *content, ct_error *error);

/* Fails with "what: " and errno's text, and a hint where there is one. */
ct_status file_fail(ct_error *error, ct_status status, const char *what);

void file_close(int *descriptor);
#define SCOPED_DESCRIPTOR __attribute__((cleanup(file_close))) int

#endif
