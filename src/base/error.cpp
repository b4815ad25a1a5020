#include "rushlight/base/error.h"

#include <algorithm>

namespace rush {

void Error::name_subject(std::string_view subject) {
  message_.insert(0, ": ").insert(0, subject);
  std::ranges::replace(message_, '\0', '?');  // It would end what `what` gives.
}

void Error::add_note(std::string_view note) { message_.append("\n  ").append(note); }

}  // namespace rush
