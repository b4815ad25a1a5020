#pragma once

// Every header reaches this one first, so that an older standard gives one plain error before the obscure ones.

#if __cplusplus < 202002L
#error \
    "Rushlight's own headers need C++20 (-std=c++20). For C++17, use its stand-in for libtorch, or rushlight/c_api.h."
#endif
