//! The cohesim timing model.
