pragma circom 2.0.0;

// Every operator, on two signals, and on a signal and a constant.
function results(a, b) {
    var divisor = b == 0 ? 7 : b;
    return [
        a + b, a - b, a * b, a / b, a ** b, a \ divisor, a % divisor, -a,
        a == b, a != b, a < b, a > b, a <= b, a >= b, a && b, a || b, !a,
        a & b, a | b, a ^ b, ~a, a << b, a >> b
    ];
}

function compound(a, b) {
    var x = a;
    x += b; x *= a; x -= 3; x /= b + 1; x **= 3; x |= b; x <<= 5; x ^= a; x >>= 2; x \= 3; x %= 1 << 200;
    x &= ~b; x++; x--; x++;
    return x;
}

template Operators() {
    signal input a[4];
    signal input b[4];
    signal output both[4][23];
    signal output left[4][23];
    signal output right[4][23];
    signal output assigned[4];

    var constants[4] = [64, 1, -5, 2 ** 130 + 253];
    for (var i = 0; i < 4; i++) {
        var ofBoth[23] = results(a[i], b[i]);
        var ofLeft[23] = results(a[i], constants[i]);
        // A product is in Montgomery's form in circom's library, which has other paths for that.
        var ofRight[23] = results(constants[i], a[i] * b[i]);
        for (var j = 0; j < 23; j++) {
            both[i][j] <-- ofBoth[j];
            left[i][j] <-- ofLeft[j];
            right[i][j] <-- ofRight[j];
        }
        assigned[i] <-- compound(a[i], b[i]);
    }
}
