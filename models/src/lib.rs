//! Memory models and litmus tests for cohesim.
