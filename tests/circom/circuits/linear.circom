pragma circom 2.1.0;

// No private wire and no product: L is empty, and so is matrix B.
template Linear() {
    signal input terms[2];
    signal output sum <== terms[0] + 2 * terms[1];
}

component main {public [terms]} = Linear();
