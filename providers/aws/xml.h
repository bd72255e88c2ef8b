/* Reads the XML of an IAM or STS reply. */
#ifndef AWS_XML_H
#define AWS_XML_H

#include <credturn/base.h>

/* An object with one member, the root. An element becomes its text, or an array if its children
 * are named `member`, or else an object. NULL if the text is malformed, has a DOCTYPE, or is too
 * deep or too large. */
json_t *aws_xml_parse(const char *bytes, size_t size);

#endif
