#include "rushlight/base/version.h"

namespace rush {

std::string_view version() { return RUSHLIGHT_VERSION; }

}  // namespace rush
