#pragma once

#include "distributed/transport.h"

namespace rush::distributed {

/// Whether a launcher of MPI jobs started this process, and perhaps others with it.
bool has_peers();

/// Loads the plug-in, which begins MPI. Throws an UnsupportedError that says what is missing if that fails.
Transport& open_transport();

}  // namespace rush::distributed
