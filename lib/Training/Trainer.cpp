#include "ingot/Training.h"
