pragma circom 2.2.0;

bus Point() {
    signal x;
    signal y[2];
}

bus Segment() {
    Point() ends[2];
    signal weight;
}

template Buses() {
    input Segment() segments[2];
    input Point() origin;
    signal input scale;
    signal output sum;

    signal area <== segments[0].ends[1].x * segments[1].ends[0].y[1];
    assert(scale != 13);
    sum <== area + scale * segments[1].weight + origin.x + 2 * origin.y[1];
}
