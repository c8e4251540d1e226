pragma circom 2.0.0;

include "operators.circom";
include "branches.circom";

function bitLength(a) {
    var length = 0;
    while (a != 0) {
        a >>= 1;
        length++;
    }
    return length;
}

// The other circuits, beside a loop and an index that signals decide, which no straight-line program can follow.
template Loops() {
    signal input a[4];
    signal input b[4];
    signal output length;
    signal output picked;
    signal output tower;

    length <-- bitLength(a[3]);
    picked <-- b[a[3] & 3];
    // circom's library gets this wrong, and proofrack must agree with it.
    tower <-- a[2] ** a[2];
    component operators = Operators();
    component branches = Branches();
    for (var i = 0; i < 4; i++) {
        operators.a[i] <== a[i];
        operators.b[i] <== b[i];
        if (i < 3) {
            branches.a[i] <== a[i];
            branches.b[i] <== b[i];
        }
    }
}
