#include "core/util/util.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/x509.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static ct_status too_large(const char *name, size_t limit, ct_error *error)
{
    bool in_mib = limit >= 1 << 20;
    return ct_fail(error, CT_INVALID, "%s is larger than the limit of %zu %s", name,
                   in_mib ? limit >> 20 : limit, in_mib ? "MiB" : "bytes");
}

static ct_status read_all(int file, const char *name, size_t limit, ct_text *content,
                          ct_error *error)
{
    enum { CHUNK = 1 << 16 };
    struct stat about;
    if (fstat(file, &about) == 0 && S_ISREG(about.st_mode) && (size_t)about.st_size > limit)
        return too_large(name, limit, error);
    CT_SCOPED char *chunk = ct_alloc(CHUNK, 1);
    ct_text_add(content, "", 0);
    for (size_t total = 0;;) {
        ssize_t got = read(file, chunk, CHUNK);
        if (got == 0)
            return CT_OK;
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return ct_fail(error, CT_INVALID, "cannot read %s: %s", name, strerror(errno));
        total += (size_t)got;
        if (total > limit)
            return too_large(name, limit, error);
        ct_text_add(content, chunk, (size_t)got);
    }
}

ct_status ct_file_read(const char *path, size_t limit, ct_text *content, ct_error *error)
{
    if (strcmp(path, "-") == 0)
        return read_all(STDIN_FILENO, "standard input", limit, content, error);
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (file < 0)
        return ct_fail(error, CT_INVALID, "cannot read %s: %s", path, strerror(errno));
    ct_status status = read_all(file, path, limit, content, error);
    close(file);
    return status;
}

bool ct_file_write_durably(int file, const ct_text *content)
{
    for (size_t done = 0; done < content->size;) {
        ssize_t written = write(file, content->data + done, content->size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            return false;
    }
    return fsync(file) == 0;
}

const char *ct_libpq_roots(void)
{
    const char *home = ct_getenv("HOME");
    CT_SCOPED char *own = ct_format("%s/.postgresql/root.crt", home ? home : "");
    const char *system = X509_get_default_cert_file();
    return access(own, R_OK) != 0 && access(system, R_OK) == 0 ? system : NULL;
}
