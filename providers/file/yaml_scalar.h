/* Ties a scalar that libyaml decoded to its bytes in the file. */
#ifndef PROVIDERS_FILE_YAML_SCALAR_H
#define PROVIDERS_FILE_YAML_SCALAR_H

#include "document.h"

#include <yaml.h>

typedef struct {
    size_t from, to; /* in the file */
    yaml_scalar_style_t style;
    const char *value;
    size_t size;
    const char *parsed; /* the file as libyaml saw it */
} file_scalar;

/* Narrows from and to, which libyaml's marks give with anchor, tag, quotes and block header. */
void file_scalar_narrow(const document *doc, file_scalar *scalar);
/* Adds a narrowed scalar to the pending value. Compose reads $$ as $. */
enum { YAML_AS_WRITTEN, YAML_AS_COMPOSE, YAML_READINGS };
void file_scalar_build(document *doc, const file_scalar *scalar, size_t reading);

#endif
