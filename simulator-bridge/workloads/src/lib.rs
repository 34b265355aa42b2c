//! Workload generators and trace readers for cohesim.
