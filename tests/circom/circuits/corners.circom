pragma circom 2.1.0;

// Every way that a wire can sit in a zkey, and every kind of row and coefficient.
template Corners() {
    signal input shown[3];  // public: shown[1] is 0, and shown[2] is in no constraint
    signal input left;      // only in A
    signal input right;     // only in B
    signal input bits[8];
    signal input idle;      // in no constraint, so its point in L is infinity
    signal output product;
    signal output minusOne; // the largest value of the field

    signal onlyInC <== left * right;

    var packed = 0;
    for (var i = 0; i < 8; i++) {
        bits[i] * (bits[i] - 1) === 0;
        packed += bits[i] * 2 ** (31 * i);
    }
    // A long row with wide, negative and fractional coefficients, and constants on both sides.
    product <== (packed - 7 * shown[0] + 1 / 3) * (shown[1] - packed - 2 ** 250);

    // A linear constraint has empty rows in A and in B.
    minusOne <== shown[1] - 1;
}

component main {public [shown]} = Corners();
