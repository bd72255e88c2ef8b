/* Whatever JSON is accepted: an edit changes its own value, and no other. */
#include <credturn/document.h>

#include <stdlib.h>

static void check_edit(const ct_document *document, const ct_variables *before, ct_edit *edit)
{
    ct_error error = {0};
    CT_SCOPED_TEXT text = {0};
    CT_SCOPED_VARIABLES after = ct_variables_new();
    CT_SCOPED_DOCUMENT again = NULL;
    if (ct_document_rewrite(document, edit, 1, &text, &error) != CT_OK ||
        ct_document_read(text.data, text.size, NULL, after, &again, &error) != CT_OK ||
        ct_variables_count(after) != ct_variables_count(before))
        abort();

    CT_SCOPED_VARIABLES edited = ct_edits_apply(edit, 1);
    for (size_t i = 0; i < ct_variables_count(before); i++) {
        const ct_variable *wanted =
            i == edit->variable->index ? ct_variables_at(edited, 0) : ct_variables_at(before, i);
        if (!ct_secret_equal(wanted->value, ct_variables_at(after, i)->value))
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const within[] = {"data", NULL};
    ct_error error = {0};
    CT_SCOPED_VARIABLES variables = ct_variables_new();
    CT_SCOPED_DOCUMENT document = NULL;
    if (ct_document_read((const char *)data, size, size % 2 ? within : NULL, variables, &document,
                         &error) != CT_OK ||
        ct_variables_count(variables) == 0)
        return 0;

    const ct_variable *variable = ct_variables_at(variables, size % ct_variables_count(variables));
    size_t length = ct_secret_size(variable->value);
    CT_SCOPED_SECRET replacement = ct_secret_new("a\"\\\n", 4);
    ct_edit edit = {variable, length / 3, length / 2, replacement, NULL, NULL, NULL};
    ct_document_prepare(document, &edit, 1);
    ct_secret_drop(&edit.spelling);
    if (!edit.refusal)
        check_edit(document, variables, &edit);
    return 0;
}
