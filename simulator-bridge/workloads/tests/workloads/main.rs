//! Tests of the workloads through their public interface.

mod accel_sim;
mod generators;
mod graphs;
mod other_formats;
mod properties;
mod public_traces;
mod remapping;
mod support;
mod tensors;
