/*
 * libproofrack_prover: Groth16 proofs from snarkjs' zkeys, with the names, arguments and codes of rapidsnark's C API.
 *
 * The first call that opens a key starts one prover for the process, with the config that the environment variable
 * PROOFRACK_CONFIG names, if any. Every function may be called from any thread, also with the same handle, and none
 * keeps a pointer that it was given. After its first call, the library does not work in a child made by fork().
 *
 * A function that fails writes its reason to `error`, cut to `error_capacity` bytes and ended by a NUL. `error` may be
 * null. Any other null pointer is an error. No reason holds a value of the witness.
 */

#ifndef PROOFRACK_PROVER_H
#define PROOFRACK_PROVER_H

#ifdef __cplusplus
extern "C" {
#endif

#define PROVER_OK 0
/* Bad arguments, a bad key or config, a witness that does not satisfy the circuit, or no backend that could prove. */
#define PROVER_ERROR 1
/* An output does not fit. Neither buffer was touched, and both sizes now say what is enough, with the NUL. */
#define PROVER_ERROR_SHORT_BUFFER 2
/* The witness has another number of wires than the key. */
#define PROVER_INVALID_WITNESS_LENGTH 3

#define VERIFIER_VALID_PROOF 0
#define VERIFIER_INVALID_PROOF 1
/* A text is not what it should be, or anyone can forge proofs for the key. */
#define VERIFIER_ERROR 2

/* The capacity that holds any proof on BN254. One on BLS12-381 needs 1100 bytes. */
void groth16_proof_size(unsigned long long *proof_size);

/* The capacity that holds any public signals of a zkey. These two read only the key's header. */
int groth16_public_size_for_zkey_buf(const void *zkey, unsigned long long zkey_size, unsigned long long *public_size,
                                     char *error, unsigned long long error_capacity);

int groth16_public_size_for_zkey_file(const char *zkey_path, unsigned long long *public_size,
                                      char *error, unsigned long long error_capacity);

/* Opens a key, which stays open at least until its handle is destroyed. */
int groth16_prover_create(void **handle, const void *zkey, unsigned long long zkey_size,
                          char *error, unsigned long long error_capacity);

int groth16_prover_create_zkey_file(void **handle, const char *zkey_path,
                                    char *error, unsigned long long error_capacity);

/* No call may be using the handle. A null one is ignored. */
void groth16_prover_destroy(void *handle);

/*
 * Proves the witness in the bytes of a .wtns file. The proof is blinded, and has verified.
 *
 * `proof` gets snarkjs' JSON, and `public_signals` a JSON list of decimal strings. Each is ended by a NUL. The two sizes
 * go in as the buffers' capacities, and after PROVER_OK are the texts' lengths without the NUL.
 */
int groth16_prover_prove(void *handle, const void *wtns, unsigned long long wtns_size,
                         char *proof, unsigned long long *proof_size,
                         char *public_signals, unsigned long long *public_size,
                         char *error, unsigned long long error_capacity);

/* The same with no handle. A key with the contents of a recent one is not loaded again, wherever it now lies. */
int groth16_prover(const void *zkey, unsigned long long zkey_size, const void *wtns, unsigned long long wtns_size,
                   char *proof, unsigned long long *proof_size,
                   char *public_signals, unsigned long long *public_size,
                   char *error, unsigned long long error_capacity);

int groth16_prover_zkey_file(const char *zkey_path, const void *wtns, unsigned long long wtns_size,
                             char *proof, unsigned long long *proof_size,
                             char *public_signals, unsigned long long *public_size,
                             char *error, unsigned long long error_capacity);

/* Checks a proof. The three texts are snarkjs' JSON, each ended by a NUL. It returns one of the VERIFIER_ codes. */
int groth16_verify(const char *proof, const char *public_signals, const char *verification_key,
                   char *error, unsigned long error_capacity);

#ifdef __cplusplus
}
#endif

#endif
