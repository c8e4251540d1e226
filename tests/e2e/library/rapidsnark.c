/*
 * A program written for rapidsnark. `rapidsnark.rs` builds it, and gives it a folder of files.
 *
 *   client prove ZKEY WTNS   proves from the key's bytes, writes proof.json and public.json, and exits with the code
 *   client contract          checks the rest of the API
 */

#include <prover.h>
#include <verifier.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(claim) ((claim) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #claim), exit(99)))

typedef unsigned long long Size;

typedef struct {
    char *bytes; /* A NUL follows them. */
    Size size;
} File;

typedef struct {
    char proof[2048], signals[2048], error[512];
    Size proof_size, signals_size;
} Result;

/* The last six arguments of a call that proves. */
#define INTO(r) (r).proof, &(r).proof_size, (r).signals, &(r).signals_size, (r).error, sizeof (r).error

static const Result EMPTY = {.proof_size = sizeof EMPTY.proof, .signals_size = sizeof EMPTY.signals};
static File witness, verifying_key;

static File read_file(const char *name) {
    FILE *in = fopen(name, "rb");
    CHECK(in && fseek(in, 0, SEEK_END) == 0);
    File file = {.size = (Size)ftell(in)};
    file.bytes = calloc(file.size + 1, 1);
    rewind(in);
    CHECK(fread(file.bytes, 1, file.size, in) == file.size && fclose(in) == 0);
    return file;
}

static void write_file(const char *name, const char *bytes, Size size) {
    FILE *out = fopen(name, "wb");
    CHECK(out && fwrite(bytes, 1, size, out) == size && fclose(out) == 0);
}

static int verify(Result *r, File key) {
    return groth16_verify(r->proof, r->signals, key.bytes, r->error, sizeof r->error);
}

static int prove_files(const char *zkey_name, const char *witness_name) {
    File zkey = read_file(zkey_name), wtns = read_file(witness_name);
    Result r = EMPTY;
    int code = groth16_prover(zkey.bytes, zkey.size, wtns.bytes, wtns.size, INTO(r));
    if (code == PROVER_OK) {
        write_file("proof.json", r.proof, r.proof_size);
        write_file("public.json", r.signals, r.signals_size);
    }
    printf("%s", r.error);
    return code;
}

static void *prove_with_handle(void *handle) {
    Result r = EMPTY;
    CHECK(groth16_prover_prove(handle, witness.bytes, witness.size, INTO(r)) == PROVER_OK);
    CHECK(r.proof_size == strlen(r.proof) && r.signals_size == strlen(r.signals));
    CHECK(verify(&r, verifying_key) == VERIFIER_VALID_PROOF);
    return NULL;
}

static void *prove_with_new_handle(void *unused) {
    File zkey = read_file("circuit_final.zkey");
    void *handle;
    CHECK(groth16_prover_create(&handle, zkey.bytes, zkey.size, NULL, 0) == PROVER_OK);
    memset(zkey.bytes, 0, zkey.size);
    prove_with_handle(handle);
    groth16_prover_destroy(handle);
    return unused;
}

static void on_four_threads(void *(*work)(void *), void *argument) {
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) CHECK(pthread_create(&threads[i], NULL, work, argument) == 0);
    for (int i = 0; i < 4; i++) CHECK(pthread_join(threads[i], NULL) == 0);
}

static void handles_work_on_any_thread(void) {
    on_four_threads(prove_with_new_handle, NULL);
    void *handle;
    CHECK(groth16_prover_create_zkey_file(&handle, "circuit_final.zkey", NULL, 0) == PROVER_OK);
    on_four_threads(prove_with_handle, handle);
    groth16_prover_destroy(handle);
    groth16_prover_destroy(NULL);
}

static void a_short_buffer_is_left_alone_and_the_sizes_that_come_back_are_enough(File zkey) {
    Size proof_size, from_bytes, from_file;
    groth16_proof_size(&proof_size);
    CHECK(groth16_public_size_for_zkey_buf(zkey.bytes, zkey.size, &from_bytes, NULL, 0) == PROVER_OK);
    CHECK(groth16_public_size_for_zkey_file("circuit_final.zkey", &from_file, NULL, 0) == PROVER_OK);
    CHECK(proof_size == 810 && from_bytes == 82 + 4 && from_file == from_bytes);
    for (int is_proof = 0; is_proof < 2; is_proof++) {
        Result r = EMPTY;
        *(is_proof ? &r.proof_size : &r.signals_size) = 4;
        CHECK(groth16_prover(zkey.bytes, zkey.size, witness.bytes, witness.size, INTO(r)) == PROVER_ERROR_SHORT_BUFFER);
        CHECK(!r.proof[0] && !r.signals[0] && r.proof_size == proof_size && r.signals_size <= from_bytes);
        Size asked = r.signals_size--;
        CHECK(groth16_prover(zkey.bytes, zkey.size, witness.bytes, witness.size, INTO(r)) == PROVER_ERROR_SHORT_BUFFER);
        CHECK(groth16_prover(zkey.bytes, zkey.size, witness.bytes, witness.size, INTO(r)) == PROVER_OK);
        CHECK(r.signals_size + 1 == asked && verify(&r, verifying_key) == VERIFIER_VALID_PROOF);
    }
}

static void another_key_at_the_same_address_or_path_is_another_key(File zkey) {
    File keys[] = {read_file("other.zkey"), zkey}, verifying[] = {read_file("other.json"), verifying_key};
    char *place = malloc(zkey.size);
    CHECK(keys[0].size == zkey.size);
    for (int i = 0; i < 4; i++) {
        Result from_bytes = EMPTY, from_file = EMPTY;
        memcpy(place, keys[i % 2].bytes, zkey.size);
        write_file("changing.zkey", place, zkey.size);
        /* Only a file that has been left alone for a while is known by its inode. */
        if (i == 2) sleep(3);
        CHECK(groth16_prover(place, zkey.size, witness.bytes, witness.size, INTO(from_bytes)) == PROVER_OK);
        CHECK(groth16_prover_zkey_file("changing.zkey", witness.bytes, witness.size, INTO(from_file)) == PROVER_OK);
        CHECK(verify(&from_bytes, verifying[i % 2]) == VERIFIER_VALID_PROOF);
        CHECK(verify(&from_file, verifying[i % 2]) == VERIFIER_VALID_PROOF);
        CHECK(verify(&from_file, verifying[1 - i % 2]) == VERIFIER_INVALID_PROOF);
    }
}

/* Bytes after a zkey's last section are ignored, and make it another key. */
static void a_handle_outlasts_the_keys_that_push_its_own_out(File zkey) {
    void *first, *later;
    char *longer = memcpy(calloc(zkey.size + 16, 1), zkey.bytes, zkey.size);
    CHECK(groth16_prover_create(&first, zkey.bytes, zkey.size, NULL, 0) == PROVER_OK);
    for (Size more = 1; more <= 16; more++) {
        CHECK(groth16_prover_create(&later, longer, zkey.size + more, NULL, 0) == PROVER_OK);
        groth16_prover_destroy(later);
    }
    prove_with_handle(first);
    prove_with_new_handle(NULL);
    groth16_prover_destroy(first);
}

static void bad_arguments_get_a_code_and_a_reason(File zkey) {
    Result r = EMPTY;
    CHECK(groth16_prover(NULL, 9, witness.bytes, witness.size, INTO(r)) == PROVER_ERROR && strstr(r.error, "null"));
    CHECK(groth16_prover(zkey.bytes, zkey.size, witness.bytes, (Size)-1, INTO(r)) == PROVER_ERROR);
    CHECK(groth16_prover(zkey.bytes, zkey.size / 2, witness.bytes, witness.size, INTO(r)) == PROVER_ERROR);
    CHECK(strstr(r.error, "cut short"));
    CHECK(groth16_prover(witness.bytes, witness.size, zkey.bytes, zkey.size, INTO(r)) == PROVER_ERROR);
    CHECK(strstr(r.error, "this is a witness"));
    CHECK(groth16_prover_prove(NULL, witness.bytes, witness.size, INTO(r)) == PROVER_ERROR);
    CHECK(groth16_prover_zkey_file(".", witness.bytes, witness.size, INTO(r)) == PROVER_ERROR);
    CHECK(groth16_prover_create(NULL, zkey.bytes, zkey.size, NULL, 100) == PROVER_ERROR);
    CHECK(verify(&r, verifying_key) == VERIFIER_ERROR && groth16_verify(NULL, "", "", NULL, 0) == VERIFIER_ERROR);

    /* The message starts with the path, whose second letter has two bytes. */
    char cut[] = "xxxx";
    CHECK(groth16_public_size_for_zkey_file("a\xc3\xa9.zkey", &r.proof_size, cut, 3) == PROVER_ERROR);
    CHECK(memcmp(cut, "a\0xx", 4) == 0);
}

static void a_forked_child_gets_an_error_and_does_not_hang(File zkey) {
    Result r = EMPTY;
    int status;
    if (fork() == 0) {
        alarm(60);
        int code = groth16_prover(zkey.bytes, zkey.size, witness.bytes, witness.size, INTO(r));
        _exit(code == PROVER_ERROR && strstr(r.error, "fork") ? 0 : 1);
    }
    CHECK(wait(&status) > 0 && status == 0);
}

int main(int count, char **arguments) {
    if (count == 4 && strcmp(arguments[1], "prove") == 0) return prove_files(arguments[2], arguments[3]);
    /* This also fails if the library ever starts this program as its worker. */
    CHECK(count == 2 && strcmp(arguments[1], "contract") == 0);
    File zkey = read_file("circuit_final.zkey");
    witness = read_file("witness.wtns");
    verifying_key = read_file("verification_key.json");
    handles_work_on_any_thread();
    a_short_buffer_is_left_alone_and_the_sizes_that_come_back_are_enough(zkey);
    another_key_at_the_same_address_or_path_is_another_key(zkey);
    a_handle_outlasts_the_keys_that_push_its_own_out(zkey);
    bad_arguments_get_a_code_and_a_reason(zkey);
    a_forked_child_gets_an_error_and_does_not_hang(zkey);
    return 0;
}
