//! Computes the witnesses of circom circuits from their inputs.
