//! The cohesim model checker.
