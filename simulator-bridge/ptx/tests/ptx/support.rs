//! Runs kernels on ideal memory, with one buffer as their only argument.

use std::collections::VecDeque;
use std::sync::Arc;

use cohesim_ptx::{
    AccessKind, Event, Extent, Launch, Module, Pipeline, Running, Scope, Warp, Work,
};

const BASE: u64 = 1 << 32;
/// The buffer's size. The workspace and the module's variables follow it.
pub const WORDS: usize = 4096;
const LINE_WORDS: usize = 16;

pub struct Outcome {
    pub memory: Vec<u32>,
    /// What the first warp did.
    pub events: Vec<(Work, Event)>,
}

pub fn run(
    text: &str,
    kernel: &str,
    [blocks, threads]: [u32; 2],
    input: &[u32],
) -> Result<Outcome, String> {
    let module = Module::parse(text).map_err(|it| it.to_string())?;
    let program = module
        .kernel(kernel)
        .ok_or("no such kernel")?
        .map_err(|it| it.to_string())?;
    let (workspace, variables) = (BASE + 4 * WORDS as u64 + 256, BASE + 4 * WORDS as u64 + 512);
    let (mut globals, mut constants) = (Vec::new(), Vec::new());
    for symbol in module.symbols() {
        let bytes = if symbol.is_constant {
            &mut constants
        } else {
            &mut globals
        };
        bytes.resize(symbol.offset as usize, 0);
        bytes.extend(module.initial_bytes(symbol, variables).unwrap());
        bytes.resize(
            (symbol.offset + symbol.bytes).next_multiple_of(64) as usize,
            0,
        );
    }
    let mut memory = input.to_vec();
    memory.resize(WORDS + 128, 0);
    memory.extend(
        globals
            .as_chunks()
            .0
            .iter()
            .map(|it| u32::from_le_bytes(*it)),
    );
    let extent = |name: &str, address, bytes| Extent {
        name: name.to_owned(),
        address,
        bytes,
    };
    let extents = [
        extent("buffer", BASE, 4 * WORDS as u64),
        extent("others", workspace, 256 + globals.len() as u64),
    ];
    let launch = Launch {
        program: Arc::new(program),
        file: "test.ptx".to_owned(),
        gpu: None,
        grid: [blocks, 1, 1],
        block: [threads, 1, 1],
        dynamic_shared_bytes: 0,
        arguments: BASE.to_le_bytes().into(),
        constants: constants.into(),
        variables,
        workspace,
        extents: extents.into(),
        line_bytes: 4 * LINE_WORDS as u32,
        widest_scope: Scope::Gpu,
        cus: 1,
        pipeline: Pipeline {
            issue: 1,
            integer: 2,
            double: 2,
            special: 8,
            latency: 4,
            shared_latency: 30,
        },
        cycle_nanoseconds: 1.0,
    };
    let (count, running) = (launch.warps(), Running::new(launch));
    let mut warps = VecDeque::from_iter((0..blocks * count).map(|number| {
        let mut warp = Warp::default();
        warp.start(&running, (number / count).into(), number % count, 0);
        (number, warp, VecDeque::new())
    }));
    let mut events = Vec::new();
    for _ in 0..2_000_000 {
        let Some((number, mut warp, mut replies)) = warps.pop_front() else {
            return Ok(Outcome { memory, events });
        };
        let (work, event) = warp.run(0).map_err(|it| it.to_string())?;
        events.extend((number == 0).then_some((work, event)));
        match event {
            Event::Exit => continue,
            Event::Access(access) => {
                let lines = warp.requests().iter().enumerate().map(|(index, request)| {
                    let line = &mut memory[(request.address - BASE) as usize / 4..][..LINE_WORDS];
                    let found = line.to_vec();
                    warp.change(index).inspect(|change| change.apply(line));
                    found
                });
                let lines = Vec::from_iter(lines);
                if matches!(access.kind, AccessKind::Load | AccessKind::Atomic) {
                    replies.push_back((access.ticket, lines));
                }
            }
            // Results come as late as they may, so a missing wait gives a wrong value.
            Event::Wait { pending } => {
                for (ticket, lines) in replies.drain(..replies.len() - pending as usize) {
                    lines
                        .iter()
                        .enumerate()
                        .for_each(|(index, line)| warp.deliver(ticket, index, line));
                }
            }
            _ => {}
        }
        warps.push_back((number, warp, replies));
    }
    Err("the kernel does not end".to_owned())
}

/// A kernel `k` around `body`, which begins on line 2. It has the buffer's address in `%m`, the
/// thread's number in `%t`, and the address of the thread's word in `%own`.
pub fn kernel(body: &str) -> String {
    format!(
        ".version 8.0 .target sm_90 .address_size 64 .entry k(.param .u64 m) {{ \
         .reg .b64 %m, %own, %d<9>; .reg .b32 %t, %r<9>; .reg .b16 %h<4>; .reg .pred %p<4>; \
         ld.param.u64 %m, [m]; mov.u32 %t, %tid.x; mad.wide.u32 %own, %t, 4, %m;\n{body}\n}}"
    )
}

pub fn run_body(body: &str, threads: u32) -> Result<Outcome, String> {
    run(&kernel(body), "k", [1, threads], &[])
}
