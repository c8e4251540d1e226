pragma circom 2.0.0;

// Branches on signals that have a bound: nested, with early returns, and with assertions and divisions on one side.
function compare(a, b) {
    for (var i = 0; i < 3; i++) {
        if (a[i] > b[i]) return 1;
        if (a[i] < b[i]) return -1;
    }
    return 0;
}

function sorted(a) {
    var list[3] = a;
    for (var i = 0; i < 3; i++) {
        for (var j = 0; j < 2 - i; j++) {
            if (list[j] > list[j + 1]) {
                var larger = list[j];
                list[j] = list[j + 1];
                list[j + 1] = larger;
            }
        }
    }
    return list;
}

function guarded(a, b) {
    if (a & 1) {
        if (b == 0) return 11;
        assert(b != 2);
        return a % b;
    } else if (a == 2) {
        // The compiler does not see that this always fails.
        assert(b - b);
    } else if (a == 254) {
        return 1000 \ b;
    }
    return a;
}

template Scaled(factor) {
    signal input in;
    signal output out;
    signal inverse;
    inverse <-- in != 0 ? 1 / in : 0;
    out <== factor * in * inverse;
    assert(in != 255);
}

template Branches() {
    signal input a[3];
    signal input b[3];
    signal output order;
    signal output ascending[3];
    signal output chosen;
    signal output scaled[3];
    signal output last;

    order <-- compare(a, b);
    var list[3] = sorted(a);
    var choice;
    if (a[0] < b[0]) {
        choice = a[1] ? a[2] : b[2];
    } else {
        choice = b[1] / a[1];
    }
    chosen <-- choice;
    // Components of different templates in one array are called through the module's table.
    component parts[3];
    for (var i = 0; i < 3; i++) {
        ascending[i] <-- list[i];
        parts[i] = Scaled(i + 2);
        parts[i].in <== b[i];
        scaled[i] <== parts[i].out;
    }
    last <-- guarded(a[0], b[0]);
}
