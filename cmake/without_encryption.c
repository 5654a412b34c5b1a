// What the packages hold in the place of OpenSSL's 7 MB. libzip needs random
// bytes from it, and the rest only for encrypted archives, for which thunkrt
// cannot be given a password. Those functions fail as OpenSSL's may, with 0.

#include <sys/random.h>

int RAND_bytes(unsigned char* bytes, int count) {
  return getrandom(bytes, count, 0) == count;
}

#define FAILS(name) \
  void* name(void) { return 0; }

FAILS(EVP_CIPHER_CTX_free)
FAILS(EVP_CIPHER_CTX_new)
FAILS(EVP_EncryptInit_ex)
FAILS(EVP_EncryptUpdate)
FAILS(EVP_MAC_CTX_free)
FAILS(EVP_MAC_CTX_new)
FAILS(EVP_MAC_fetch)
FAILS(EVP_MAC_final)
FAILS(EVP_MAC_free)
FAILS(EVP_MAC_init)
FAILS(EVP_MAC_update)
FAILS(EVP_aes_128_ecb)
FAILS(EVP_aes_192_ecb)
FAILS(EVP_aes_256_ecb)
FAILS(OSSL_PARAM_construct_end)
FAILS(OSSL_PARAM_construct_utf8_string)
FAILS(PKCS5_PBKDF2_HMAC_SHA1)
