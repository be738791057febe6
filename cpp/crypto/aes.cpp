#include "crypto/aes.hpp"

#include <openssl/core_dispatch.h>
#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <openssl/provider.h>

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

// OpenSSL's AES-128-GCM, called through its provider's interface. For each packet, the EVP layer
// above that looks up parameters by name, which takes as long as encrypting 1,000 bytes.
struct GcmFunctions {
  GcmFunctions() {
    cipher = EVP_CIPHER_fetch(nullptr, "AES-128-GCM", nullptr);
    require(cipher, "AES-128-GCM");
    const OSSL_PROVIDER* const provider = EVP_CIPHER_get0_provider(cipher);
    provider_context = OSSL_PROVIDER_get0_provider_ctx(provider);
    int no_cache;
    const OSSL_ALGORITHM* algorithm =
        OSSL_PROVIDER_query_operation(provider, OSSL_OP_CIPHER, &no_cache);
    for (; algorithm && algorithm->algorithm_names; ++algorithm) {
      const std::string names = algorithm->algorithm_names;
      if (!EVP_CIPHER_is_a(cipher, names.substr(0, names.find(':')).c_str())) continue;
      for (auto* entry = algorithm->implementation; entry->function_id; ++entry) take(entry);
    }
    require(create && destroy && begin_sealing && begin_opening && update && finish && get && set,
            "AES-128-GCM");
  }

  void take(const OSSL_DISPATCH* entry) {
    const int id = entry->function_id;
    if (id == OSSL_FUNC_CIPHER_NEWCTX) create = OSSL_FUNC_cipher_newctx(entry);
    if (id == OSSL_FUNC_CIPHER_FREECTX) destroy = OSSL_FUNC_cipher_freectx(entry);
    if (id == OSSL_FUNC_CIPHER_ENCRYPT_INIT) begin_sealing = OSSL_FUNC_cipher_encrypt_init(entry);
    if (id == OSSL_FUNC_CIPHER_DECRYPT_INIT) begin_opening = OSSL_FUNC_cipher_decrypt_init(entry);
    if (id == OSSL_FUNC_CIPHER_UPDATE) update = OSSL_FUNC_cipher_update(entry);
    if (id == OSSL_FUNC_CIPHER_FINAL) finish = OSSL_FUNC_cipher_final(entry);
    if (id == OSSL_FUNC_CIPHER_GET_CTX_PARAMS) get = OSSL_FUNC_cipher_get_ctx_params(entry);
    if (id == OSSL_FUNC_CIPHER_SET_CTX_PARAMS) set = OSSL_FUNC_cipher_set_ctx_params(entry);
  }

  const EVP_CIPHER* cipher;  // Never freed, so that the provider stays loaded.
  void* provider_context;
  OSSL_FUNC_cipher_newctx_fn* create{};
  OSSL_FUNC_cipher_freectx_fn* destroy{};
  OSSL_FUNC_cipher_encrypt_init_fn* begin_sealing{};
  OSSL_FUNC_cipher_decrypt_init_fn* begin_opening{};
  OSSL_FUNC_cipher_update_fn* update{};
  OSSL_FUNC_cipher_final_fn* finish{};
  OSSL_FUNC_cipher_get_ctx_params_fn* get{};
  OSSL_FUNC_cipher_set_ctx_params_fn* set{};
};

const GcmFunctions& gcm() {
  static const GcmFunctions functions;
  return functions;
}

struct Nonce {
  explicit Nonce(uint64_t number) { store_word(bytes + 4, number); }
  uint8_t bytes[12]{};
};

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
  return derive_key(parent, Bytes(encoded));
}

Key derive_key(const Key& parent, Bytes context) {
  const OSSL_PARAM parameters[] = {
      text_parameter(OSSL_KDF_PARAM_MAC, "CMAC"),
      text_parameter(OSSL_KDF_PARAM_CIPHER, "AES-128-CBC"),
      bytes_parameter(OSSL_KDF_PARAM_KEY, parent.data(), parent.size()),
      bytes_parameter(OSSL_KDF_PARAM_SALT, "ISOF", 4),
      bytes_parameter(OSSL_KDF_PARAM_INFO, context.data(), context.size()),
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

Gcm::Gcm(const Key& key) : context_(gcm().create(gcm().provider_context), gcm().destroy) {
  require(
      context_ && gcm().begin_sealing(context_.get(), key.data(), key.size(), nullptr, 0, nullptr),
      "AES-128-GCM");
}

void Gcm::absorb(Bytes header, Bytes in, uint8_t* out) {
  size_t length;
  require(
      gcm().update(context_.get(), nullptr, &length, header.size(), header.data(), header.size()) &&
          gcm().update(context_.get(), out, &length, in.size(), in.data(), in.size()),
      "AES-128-GCM");
}

void Gcm::seal(uint64_t number, Bytes header, Bytes plaintext, uint8_t* out) {
  const Nonce nonce(number);
  require(gcm().begin_sealing(context_.get(), nullptr, 0, nonce.bytes, sizeof nonce.bytes, nullptr),
          "AES-128-GCM");
  absorb(header, plaintext, out);
  uint8_t* const end = out + plaintext.size();
  OSSL_PARAM tag[] = {OSSL_PARAM_octet_string(OSSL_CIPHER_PARAM_AEAD_TAG, end, kTagBytes),
                      OSSL_PARAM_END};
  size_t length;
  require(gcm().finish(context_.get(), end, &length, 0) && gcm().get(context_.get(), tag),
          "AES-128-GCM");
}

bool Gcm::open(uint64_t number, Bytes header, MutableBytes text) {
  const Nonce nonce(number);
  require(gcm().begin_opening(context_.get(), nullptr, 0, nonce.bytes, sizeof nonce.bytes, nullptr),
          "AES-128-GCM");
  absorb(header, text, text.data());
  uint8_t* const end = text.data() + text.size();
  OSSL_PARAM tag[] = {OSSL_PARAM_octet_string(OSSL_CIPHER_PARAM_AEAD_TAG, end, kTagBytes),
                      OSSL_PARAM_END};
  size_t length;
  return gcm().set(context_.get(), tag) && gcm().finish(context_.get(), end, &length, 0);
}

}  // namespace isof
