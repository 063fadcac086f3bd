#pragma once

// JACANA_SANITIZED says that a sanitizer has taken the allocator's place. GCC and clang each have their own
// sign.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define JACANA_SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define JACANA_SANITIZED
#endif
#endif
