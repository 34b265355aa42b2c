//! Tests of the workloads through their public interface.

mod accel_sim;
mod accel_sim_2;
mod contexts;
mod generators;
mod graphs;
mod launch_files;
mod machine_code;
mod other_formats;
mod properties;
mod public_traces;
mod remapping;
mod support;
mod tensors;
