#include "core/process/reference.h"
