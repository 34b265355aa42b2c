//! The timing model, through its public interface.

mod arrays;
mod buffers;
mod constructs;
mod cpu_cores;
mod faults;
mod figures;
mod fixture;
mod issue;
mod library;
mod limits;
mod modules;
mod noise;
mod planned;
mod properties;
mod residence;
mod rollover;
mod synchronisation;
mod systems;
mod transactions;
mod transitions;
mod translation;
mod units;

use cohesim_protocols::{Protocol, Source};
use cohesim_timing::{Error, Options, Run, Simulation, System};
use cohesim_workloads::Workload;
use tempfile::{NamedTempFile, TempDir};

/// Each word of `settings` is a `key=value`.
fn pairs(settings: &str) -> impl Iterator<Item = (&str, &str)> {
    let words = settings.split_whitespace();
    words.map(|word| word.split_once('=').unwrap())
}

/// A built-in system. It has no TLBs, unless the settings ask for them.
fn system(name: &str, settings: &str) -> System {
    let settings = pairs("translation=free").chain(pairs(settings));
    System::open(name).unwrap().with(settings).unwrap()
}

fn protocol(name: &str) -> Protocol {
    Protocol::load(name).unwrap()
}

/// A built-in protocol with one piece of its text replaced.
fn edited(name: &str, old: &str, new: &str) -> Protocol {
    let text = Source::open(name).unwrap().standalone();
    assert!(text.contains(old), "{name} has no `{old}`");
    Protocol::parse(&text.replacen(old, new, 1)).unwrap()
}

fn workload(name: &str, settings: &str) -> Workload {
    let mut workload = Workload::find(name).unwrap();
    pairs(settings).for_each(|(key, value)| workload.set(key, value).unwrap());
    workload
}

/// Rows of `gpu,warp,kernel,delay,operation,address,size,order`, between blanks.
fn script(rows: &str, settings: &str) -> (Workload, NamedTempFile) {
    let file = NamedTempFile::new().unwrap();
    let rows: Vec<_> = rows.split_whitespace().collect();
    let heading = "gpu,warp,kernel,delay,operation,address,size,order";
    std::fs::write(&file, format!("{heading}\n{}\n", rows.join("\n"))).unwrap();
    (workload(file.path().to_str().unwrap(), settings), file)
}

const BARRIER: &str = "0000 ffffffff 0 BAR.SYNC 0 0";

/// An `LDG` or an `STG` of one word by one lane.
fn access(opcode: &str, address: u64) -> String {
    format!("0000 00000001 0 {opcode}.E 1 R4 4 0 {address:#x}")
}

/// An Accel-Sim trace, since a CSV has no barriers. Each block has the instructions of two warps.
fn block_trace(blocks: &[[Vec<String>; 2]]) -> (Workload, TempDir) {
    let mut text = format!(
        "-kernel name = k\n-grid dim = ({},1,1)\n-block dim = (64,1,1)\n\
         -accelsim tracer version = 3\n#traces format\n",
        blocks.len()
    );
    for (block, warps) in blocks.iter().enumerate() {
        text += &format!("#BEGIN_TB\nthread block = {block},0,0\n");
        for (warp, code) in warps.iter().enumerate() {
            let (count, code) = (code.len() + 1, code.join("\n"));
            text += &format!("warp = {warp}\ninsts = {count}\n{code}\n0000 ffffffff 0 EXIT 0 0\n");
        }
        text += "#END_TB\n";
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("kernel-1.traceg");
    std::fs::write(&path, text).unwrap();
    (workload(path.to_str().unwrap(), ""), folder)
}

/// Runs with the audit.
fn try_run(protocol: &Protocol, system: &System, workload: &Workload) -> Result<Run, Error> {
    let mut options = Options::default();
    (options.audit, options.patience) = (true, 200_000);
    Simulation::unverified(protocol, system)?.run(workload, &options)
}

fn run(name: &str, system: &System, workload: &Workload) -> Run {
    let run = try_run(&protocol(name), system, workload);
    run.unwrap_or_else(|error| panic!("{name} on {}: {error}", workload.name()))
}

fn run_script(name: &str, system: &System, rows: &str) -> Run {
    run(name, system, &script(rows, "").0)
}
