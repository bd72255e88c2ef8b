#include "password.h"

ct_status pg_add_own_password(const pg_connection *own, ct_text *script, const ct_secret *password,
                              ct_error *error)
{
    const char *role = ct_json_string(own->admin, "name"), *text = ct_secret_expose(password);
    char *verifier = NULL;
    if (!own->service->plaintext) {
        text = verifier =
            PQencryptPasswordConn(own->handle, text, role, kit_text(own->admin, "encryption"));
        if (!verifier)
            return ct_fail(error, CT_FAILED, "libpq could not make a verifier");
    }
    /* libpq's escaping would leave a copy that is not wiped. */
    pg_sql(own, script, "ALTER ROLE %I PASSWORD %s'", role, verifier ? "" : "E");
    for (; *text; text++) {
        if (kit_is_one_of(*text, "'\\"))
            ct_text_putc(script, *text);
        ct_text_putc(script, *text);
    }
    ct_text_puts(script, "';");
    PQfreemem(verifier);
    return CT_OK;
}
