//! Write a multi-GPU coherence protocol once, model-check it, and time it.
