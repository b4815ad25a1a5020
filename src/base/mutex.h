// The library's locks.
#pragma once

#include <mutex>
#include <shared_mutex>

namespace rush {

using Mutex = std::mutex;
using SharedMutex = std::shared_mutex;

}  // namespace rush
