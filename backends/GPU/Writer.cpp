#include "GPU/Writer.h"
