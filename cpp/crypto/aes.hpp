// OpenSSL's AES-128 in the three forms that the protocol uses.
#pragma once

#include <memory>

#include "wire/layout.hpp"

namespace isof {

using Key = Block;

Block cmac(const Key& key, Bytes message);

// SP 800-108 in counter mode with AES-CMAC and the label "ISOF".
Key derive_key(const Key& parent, Bytes context);
Key derive_key(const Key& parent, const KeyContext& context);

bool equal_in_constant_time(const Block& expected, const uint8_t* actual);

// AES-128-GCM under one key. The nonce is four zero bytes and the packet number.
class Gcm {
 public:
  explicit Gcm(const Key& key);

  // Writes the ciphertext and then the tag to `out`, which may be where `plaintext` is.
  void seal(uint64_t number, Bytes header, Bytes plaintext, uint8_t* out);

  // Decrypts in place; the tag follows `text`. On false, `text` holds rubbish.
  bool open(uint64_t number, Bytes header, MutableBytes text);

 private:
  void absorb(Bytes header, Bytes in, uint8_t* out);

  std::unique_ptr<void, void (*)(void*)> context_;
};

}  // namespace isof
