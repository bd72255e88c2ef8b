#include "providers/aws/xml.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_decref(aws_xml_parse((const char *)data, size));
    return 0;
}
