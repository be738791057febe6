#include "crypto/aes.hpp"

#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>

#include <stdexcept>
#include <string>

namespace isof {
namespace {

void require(bool succeeded, const char* what) {
  if (!succeeded) throw std::runtime_error(std::string("OpenSSL could not run ") + what);
}

OSSL_PARAM bytes_parameter(const char* name, const void* data, size_t size) {
  return OSSL_PARAM_construct_octet_string(name, const_cast<void*>(data), size);
}

OSSL_PARAM text_parameter(const char* name, const char* text) {
  return OSSL_PARAM_construct_utf8_string(name, const_cast<char*>(text), 0);
}

}  // namespace

Block cmac(const Key& key, Bytes message) {
  Block mac;
  require(EVP_Q_mac(nullptr, "CMAC", nullptr, "AES-128-CBC", nullptr, key.data(), key.size(),
                    message.data(), message.size(), mac.data(), mac.size(), nullptr),
          "AES-CMAC");
  return mac;
}

Key derive_key(const Key& parent, const KeyContext& context) {
  uint8_t encoded[KeyContext::kBytes];
  context.store(encoded);
  const OSSL_PARAM parameters[] = {
      text_parameter(OSSL_KDF_PARAM_MAC, "CMAC"),
      text_parameter(OSSL_KDF_PARAM_CIPHER, "AES-128-CBC"),
      bytes_parameter(OSSL_KDF_PARAM_KEY, parent.data(), parent.size()),
      bytes_parameter(OSSL_KDF_PARAM_SALT, "ISOF", 4),
      bytes_parameter(OSSL_KDF_PARAM_INFO, encoded, sizeof encoded),
      OSSL_PARAM_END,
  };
  EVP_KDF* kdf = EVP_KDF_fetch(nullptr, "KBKDF", nullptr);
  EVP_KDF_CTX* derivation = EVP_KDF_CTX_new(kdf);
  Key key;
  const bool derived = EVP_KDF_derive(derivation, key.data(), key.size(), parameters) == 1;
  EVP_KDF_CTX_free(derivation);
  EVP_KDF_free(kdf);
  require(derived, "the SP 800-108 key derivation");
  return key;
}

bool equal_in_constant_time(const Block& expected, const uint8_t* actual) {
  return CRYPTO_memcmp(expected.data(), actual, expected.size()) == 0;
}

Gcm::Gcm(const Key& key) : context_(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free) {
  require(context_ && EVP_CipherInit_ex2(context_.get(), EVP_aes_128_gcm(), key.data(), nullptr, 1,
                                         nullptr) == 1,
          "AES-128-GCM");
}

void Gcm::run(bool sealing, uint64_t number, Bytes header, Bytes in, uint8_t* out) {
  uint8_t nonce[12] = {};
  store_word(nonce + 4, number);
  int length;
  require(EVP_CipherInit_ex2(context_.get(), nullptr, nullptr, nonce, sealing, nullptr) == 1 &&
              EVP_CipherUpdate(context_.get(), nullptr, &length, header.data(),
                               int(header.size())) == 1 &&
              (in.empty() ||
               EVP_CipherUpdate(context_.get(), out, &length, in.data(), int(in.size())) == 1),
          "AES-128-GCM");
}

void Gcm::seal(uint64_t number, Bytes header, Bytes plaintext, uint8_t* out) {
  run(true, number, header, plaintext, out);
  uint8_t* const end = out + plaintext.size();
  OSSL_PARAM tag[] = {bytes_parameter(OSSL_CIPHER_PARAM_AEAD_TAG, end, kTagBytes), OSSL_PARAM_END};
  int length;
  require(EVP_CipherFinal_ex(context_.get(), end, &length) == 1 &&
              EVP_CIPHER_CTX_get_params(context_.get(), tag) == 1,
          "AES-128-GCM");
}

bool Gcm::open(uint64_t number, Bytes header, MutableBytes text) {
  run(false, number, header, text, text.data());
  uint8_t* const end = text.data() + text.size();
  OSSL_PARAM tag[] = {bytes_parameter(OSSL_CIPHER_PARAM_AEAD_TAG, end, kTagBytes), OSSL_PARAM_END};
  int length;
  return EVP_CIPHER_CTX_set_params(context_.get(), tag) == 1 &&
         EVP_CipherFinal_ex(context_.get(), end, &length) == 1;
}

}  // namespace isof
