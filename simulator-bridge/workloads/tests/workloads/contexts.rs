//! Programs on several GPUs, which have a CUDA context for each.

use std::collections::BTreeMap;

use cohesim_workloads::{Counts, Distribution, Step, Workload};
use tempfile::TempDir;

use crate::support::*;

/// A folder in which each context has these kernels, after a copy. The kernel `a2` loads 0xa200.
fn program(contexts: &[(&str, u32)], lists: fn(&str) -> Vec<String>) -> TempDir {
    let folder = folder_of(&[]);
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    for &(context, kernels) in contexts {
        let mut list = format!("MemcpyHtoD,0x{context}000,64\n");
        for number in 1..=kernels {
            let load = one_warp(&[&format!("0 LDG.E 0 4 1 0x{context}{number}00 0")]);
            let name = format!("kernel-{number}-ctx_0x{context}.traceg");
            write(&name, &format!("-kernel name = {context}{number}\n{load}"));
            list += &format!("{name}\n");
        }
        for name in lists(context) {
            match name.ends_with(".g") {
                true => write(&name, &list),
                false => write(&name, &list.replace(".traceg", ".trace")),
            }
        }
    }
    folder
}

/// The lists as the post-processor leaves them, if it met the context `b` first.
fn processed(context: &str) -> Vec<String> {
    let raw = format!("kernelslist_ctx_0x{context}");
    match context {
        "b" => vec![raw, "kernelslist.g".to_owned()],
        _ => vec![format!("{raw}.g"), raw],
    }
}

/// The name of each launch, with the GPU of each of its blocks.
fn launches(workload: &Workload, gpus: u32) -> Vec<String> {
    let kernels = kernels(workload, target(gpus, 32, 64)).into_iter();
    Vec::from_iter(kernels.map(|kernel| {
        let gpus = Vec::from_iter((0..kernel.blocks()).map(|it| kernel.gpu_of(it)));
        format!("{} {gpus:?}", kernel.name())
    }))
}

#[test]
fn each_context_of_a_folder_is_a_gpu() {
    let expected = "\
buffer 0xa000 64
in 0xa000 64
buffer 0xb000 64
in 0xb000 64
buffer 0x1000 64
in 0x1000 64
kernel a1 + b1
gpu0 0.0 Load Weak Sys 0xa100/1
gpu1 1.0 Load Weak Sys 0xb100/1
kernel b2
gpu1 0.0 Load Weak Sys 0xb200/1
";
    let folder = program(&[("1", 0), ("a", 1), ("b", 2)], processed);
    std::fs::write(folder.path().join("kernelslist_ctx_0x2"), "").unwrap();
    let trace = workload(&folder, "");
    assert_eq!(listing(&trace).unwrap(), expected);
    assert_eq!(census(&trace, target(4, 32, 64)).kernels, 3);
    assert_eq!(trace.files().unwrap().len(), 3 + 3);
    assert!(counts(&trace, 3).is_empty());
    let place = |step: Result<_, _>| match step.unwrap() {
        Step::Allocate(buffer) => Some(buffer.distribution),
        _ => None,
    };
    let places = trace.open(&target(4, 32, 64)).unwrap().filter_map(place);
    assert_eq!(Vec::from_iter(places), [0, 1, 2].map(Distribution::Gpu));
}

#[test]
fn a_context_with_several_lists_runs_once() {
    let every = |context: &str| {
        let own = format!("kernelslist_ctx_0x{context}");
        vec![
            format!("{own}.g"),
            format!("{own}.g.bak"),
            own,
            "kernelslist.g".to_owned(),
        ]
    };
    assert_eq!(
        launches(&workload(&program(&[("a", 1)], every), ""), 4),
        ["a1 [0]"]
    );
    let both = program(&[("a", 1), ("b", 1)], every);
    assert_eq!(launches(&workload(&both, ""), 4), ["a1 + b1 [0, 1]"]);
    // Here `kernelslist.g` has only a copy, and so no name that gives its context.
    let idle = program(&[("a", 1), ("b", 0)], processed);
    assert_eq!(
        census(&workload(&idle, ""), target(4, 32, 64)).copied_in,
        2 * 64
    );
}

#[test]
fn contexts_take_turns_if_there_are_too_few_gpus() {
    let folder = program(&[("a", 2), ("b", 1), ("c", 2)], processed);
    let trace = workload(&folder, "");
    let on_two = ["a1 + b1 [0, 1]", "c1 [0]", "a2 [0]", "c2 [0]"];
    assert_eq!(launches(&trace, 2), on_two);
    let shared = BTreeMap::from([(Counts::CONTEXTS_WITHOUT_GPU.to_owned(), 1)]);
    assert_eq!(counts(&trace, 2), shared);
    let on_one = ["a1 [0]", "b1 [0]", "c1 [0]", "a2 [0]", "c2 [0]"];
    assert_eq!(launches(&trace, 1), on_one);
    assert_eq!(launches(&workload(&folder, "spread=single"), 4), on_one);
}

#[test]
fn one_list_is_one_context_and_tells_of_the_others() {
    let folder = program(&[("a", 1), ("b", 1)], processed);
    let trace = workload(&folder.path().join("kernelslist.g"), "");
    assert_eq!(launches(&trace, 4), ["b1 [0]"]);
    assert_eq!(counts(&trace, 4)[Counts::CONTEXTS_LEFT_OUT], 1);
}

#[test]
fn a_context_whose_kernel_is_missing_is_not_dropped() {
    let folder = program(&[("a", 1), ("b", 1)], processed);
    std::fs::remove_file(folder.path().join("kernel-1-ctx_0xa.traceg")).unwrap();
    let error = listing(&workload(&folder, "")).unwrap_err().to_string();
    assert!(
        error.contains("kernelslist_ctx_0xa.g:2: the kernel file"),
        "{error}"
    );
}

#[test]
fn each_context_of_nvbit_is_a_gpu_whose_kernels_keep_their_own_blocks() {
    let mut text = String::new();
    for (id, (context, threads)) in [(9, 32), (9, 32), (5, 96)].into_iter().enumerate() {
        let start = format!("MEMTRACE: CTX {context:#018x}");
        let lanes = format!("{:#018x} ", 0x1000 * (id + 1)).repeat(32);
        text += &format!(
            "{start} - LAUNCH - Kernel pc 0x0 - Kernel name k{id} - grid launch id {id} - \
             grid size 1,1,1 - block size {threads},1,1 - nregs 8 - shmem {id} - cuda stream id 0\n\
             {start} - grid_launch_id {id} - CTA 0,0,0 - warp 0 - STG.E - {lanes}\n"
        );
    }
    let expected = "\
kernel k0 + k2
gpu0 0.0 Store Weak Sys 0x1000/1
gpu1 1.0 Store Weak Sys 0x3000/1
kernel k1
gpu0 0.0 Store Weak Sys 0x2000/1
";
    let file = file(text);
    for settings in ["", "layout=ideal"] {
        assert_eq!(listing(&workload(&file, settings)).unwrap(), expected);
    }
    let first = &kernels(&workload(&file, ""), target(4, 32, 64))[0];
    let needs = |gpu| {
        first
            .on(gpu)
            .map(|it| (it.warps_per_block(), it.shared_bytes()))
    };
    assert_eq!([0, 1, 2].map(needs), [Some((1, 0)), Some((3, 2)), None]);
    assert_eq!(census(&workload(&file, ""), target(4, 32, 64)).warps, 5);
}
