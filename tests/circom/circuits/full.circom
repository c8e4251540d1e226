pragma circom 2.1.0;

// 30 constraints and the rows that bind two public wires fill a domain of 32 to its last row.
template Full(n) {
    signal input start;
    signal output end;
    signal steps[n - 1];

    steps[0] <== start * start;
    for (var i = 1; i < n - 1; i++) {
        steps[i] <== (steps[i - 1] + i) * steps[i - 1];
    }
    end <== steps[n - 2] * start;
}

component main = Full(30);
