pragma circom 2.1.0;

// No public signal: IC has one point, and the domain two rows, which is the least.
template Secret() {
    signal input root;
    root * root === 49;
}

component main = Secret();
