#pragma once

#include <gmock/gmock.h>

#include "rushlight/base/error.h"

/// Expects the statement to throw a rush::Error whose message holds the text.
#define EXPECT_ERROR(statement, text) \
  EXPECT_THAT([&] { static_cast<void>(statement); }, testing::ThrowsMessage<rush::Error>(testing::HasSubstr(text)))
