#pragma once

// The whole public interface.

#include "rushlight/base/error.h"
#include "rushlight/base/version.h"
#include "rushlight/core/object.h"
#include "rushlight/core/sharing.h"
#include "rushlight/io/tensor_files.h"
#include "rushlight/jit/script_module.h"
#include "rushlight/ops/call.h"
#include "rushlight/ops/functions.h"
