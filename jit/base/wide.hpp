#pragma once

/// Compiles a function for AVX2 as well. Clang clones no function that a header has declared and another file
/// has called, so the function must be private.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__SANITIZE_THREAD__)
#define JACANA_WIDE __attribute__((target_clones("avx2", "default")))
#else
#define JACANA_WIDE
#endif
