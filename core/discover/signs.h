#include "core/classify/heuristics.h"
