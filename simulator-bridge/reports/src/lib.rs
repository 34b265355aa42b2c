//! Comparisons of cohesim timing runs.
