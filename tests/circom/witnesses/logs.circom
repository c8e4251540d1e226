pragma circom 2.0.0;

template Logs() {
    signal input secret;
    signal output square <== secret * secret;
    log("the secret is", secret);
}
