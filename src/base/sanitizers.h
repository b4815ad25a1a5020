#pragma once

namespace rush {

/// Whether AddressSanitizer is on. It finds more if each block is allocated alone, at its exact size.
#if defined(__SANITIZE_ADDRESS__)
constexpr bool kAddressesAreChecked = true;
#elif defined(__has_feature)
constexpr bool kAddressesAreChecked = __has_feature(address_sanitizer);
#else
constexpr bool kAddressesAreChecked = false;
#endif

}  // namespace rush
