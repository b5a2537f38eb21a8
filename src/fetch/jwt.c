/*
 * jwt.c
 *	  Signing a JSON Web Token (RFC 7519) for a token request.
 *
 * The key decides between RS256 and ES256 (RFC 7518, section 3).
 */
#include "postgres.h"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>

#include "utils/json.h"
#include "utils/timestamp.h"

#include "base/failure.h"
#include "fetch/jwt.h"

/* Providers refuse a token from their future, and many refuse one that lasts over five minutes. */
constexpr int BACKDATING = 30;
constexpr int LIFETIME = 300;

constexpr int P256_BYTES = 32;
constexpr int MAX_SIGNATURE_BYTES = 1024;

static char *
base64url(SwrSpan bytes)
{
	char *text = swr_render_base64(bytes);

	text[strcspn(text, "=")] = '\0';
	for (char *c = text; *c != '\0'; c++)
		*c = (char) (*c == '+' ? '-' : *c == '/' ? '_' : *c);
	return text;
}

/* Returns the members that a header has besides "alg", each with a comma before it. */
static char *
header_members(const SwrClient *client, SwrBindings *bindings)
{
	StringInfoData members;
	ListCell *cell;

	initStringInfo(&members);
	appendStringInfoString(&members, ",\"typ\":\"JWT\"");
	foreach(cell, client->jwt_header)
	{
		const SwrHeader *member = lfirst(cell);
		const char *value = swr_render(bindings, &member->value, SWR_SYNTAX_PLAIN);

		appendStringInfo(&members, ",\"%s\":", member->name);
		escape_json(&members, value != NULL ? value : "");
	}
	return members.data;
}

static char *
claims_of(const SwrClient *client, SwrBindings *bindings)
{
	const char *given = client->jwt_claims != NULL
							? swr_render(bindings, client->jwt_claims, SWR_SYNTAX_JSON)
							: "{}";
	long long issued_at = (long long) timestamptz_to_time_t(GetCurrentTimestamp()) - BACKDATING;

	return psprintf("{\"iat\":%lld,\"exp\":%lld%s%s", issued_at, issued_at + LIFETIME,
					given[1] != '}' ? "," : "", given + 1);
}

/* An encrypted key fails, rather than prompting on the server's terminal. */
static EVP_PKEY *
read_key(const char *pem)
{
	BIO *input = BIO_new_mem_buf(pem, -1);
	EVP_PKEY *key = input != NULL ? PEM_read_bio_PrivateKey(input, NULL, NULL, "") : NULL;

	BIO_free(input);
	return key;
}

static bool
is_on_p256(const EVP_PKEY *key)
{
	char curve[NAMEDATALEN];

	return EVP_PKEY_get_group_name(key, curve, sizeof(curve), NULL) == 1 &&
		   strcmp(curve, SN_X9_62_prime256v1) == 0;
}

/* OpenSSL gives an ECDSA signature in DER, and a JWT wants its two numbers side by side. */
static size_t
unwrap_ecdsa(unsigned char *signature, size_t len)
{
	const unsigned char *der = signature;
	ECDSA_SIG *numbers = d2i_ECDSA_SIG(NULL, &der, (long) len);
	bool unwrapped =
		numbers != NULL && BN_bn2binpad(ECDSA_SIG_get0_r(numbers), signature, P256_BYTES) > 0 &&
		BN_bn2binpad(ECDSA_SIG_get0_s(numbers), signature + P256_BYTES, P256_BYTES) > 0;

	ECDSA_SIG_free(numbers);
	return unwrapped ? 2 * P256_BYTES : 0;
}

/* Returns the signature's length, or 0. */
static size_t
sign(EVP_PKEY *key, const char *text, unsigned char *signature)
{
	EVP_MD_CTX *context = EVP_MD_CTX_new();
	size_t len = MAX_SIGNATURE_BYTES;
	bool is_signed =
		context != NULL && EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, key) == 1 &&
		EVP_DigestSign(context, signature, &len, (const unsigned char *) text, strlen(text)) == 1;

	EVP_MD_CTX_free(context);
	return is_signed ? len : 0;
}

/* The token is noted for redaction. */
char *
swr_jwt_sign(const SwrClient *client, SwrBindings *bindings)
{
	const char *members = header_members(client, bindings);
	const char *claims = base64url(swr_span_of(claims_of(client, bindings)));
	EVP_PKEY *key = read_key(swr_render_secret(bindings, client->jwt_key, NULL));
	bool is_rsa = key != NULL && EVP_PKEY_base_id(key) == EVP_PKEY_RSA;
	bool is_p256 = key != NULL && is_on_p256(key);
	const char *header = psprintf("{\"alg\":\"%s\"%s}", is_rsa ? "RS256" : "ES256", members);
	char *jwt = psprintf("%s.%s", base64url(swr_span_of(header)), claims);
	unsigned char signature[MAX_SIGNATURE_BYTES];
	size_t len = is_rsa || is_p256 ? sign(key, jwt, signature) : 0;

	if (is_p256 && len > 0)
		len = unwrap_ecdsa(signature, len);
	EVP_PKEY_free(key);
	/* libcurl would take what is left in OpenSSL's queue for its own errors. */
	ERR_clear_error();
	if (len == 0)
		swr_failure_raise(
			"the secret that jwt_key names is not an unencrypted RSA or P-256 private key in PEM");
	return swr_render_note_secret(
		bindings,
		psprintf("%s.%s", jwt, base64url((SwrSpan){(const char *) signature, (int) len})));
}
