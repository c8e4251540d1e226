pragma circom 2.0.0;

// Each call takes 400 KB of the module's memory.
function deep(a) {
    var frame[10000];
    frame[a & 1] = a;
    if (a == 0) return 0;
    var below = deep(a - 1);
    return below + frame[1];
}

function turns(a) {
    var count = 0;
    while (count != a) count++;
    return count;
}

// It takes as much time and memory as its inputs say.
template Runaway() {
    signal input time;
    signal input memory;
    signal output out;
    var first = turns(time);
    var second = deep(memory);
    out <-- first + second;
}
