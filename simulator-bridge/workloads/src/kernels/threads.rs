//! The adapter from a warp that executes PTX to the instructions that the timing model takes.

use std::sync::Arc;

use cohesim_protocols::{OpKind, Scope};
use cohesim_ptx::{self as ptx, AccessKind, Event, Running};

use super::file::Code;
use crate::stream::{
    Barrier, BarrierRole, Emitter, Error, Exchange, Flow, Instruction, Kernel, Request, Target,
    Threads, WarpState,
};

#[derive(Default)]
struct Interpreted {
    warp: ptx::Warp,
    access: Option<ptx::Access>,
    source: u32,
}

impl Threads for Interpreted {
    fn exchange(&self, request: usize) -> Exchange {
        let reads = |it: &ptx::Access| matches!(it.kind, AccessKind::Load | AccessKind::Atomic);
        Exchange {
            ticket: self.access.filter(reads).map(|it| it.ticket),
            change: self.warp.change(request).cloned(),
            is_progress: !self.warp.may_spin(),
        }
    }

    fn deliver(&mut self, ticket: u32, request: usize, line: &[u32]) {
        self.warp.deliver(ticket, request, line);
    }

    fn watch(&mut self, is_watched: bool) {
        self.warp.watch(is_watched);
    }

    fn may_get_further(&self) -> bool {
        self.warp.may_get_further()
    }

    fn source(&self) -> u32 {
        self.source
    }

    fn describe_wait(&self) -> Option<[String; 2]> {
        self.warp.describe_wait()
    }
}

pub(super) fn kernel(
    code: &Code,
    running: Arc<Running>,
    target: &Target,
    (blocks, warps): (u64, u32),
    widens_scopes: bool,
) -> Kernel {
    let sources = Arc::clone(&code.sources);
    let scope_of = move |scope| match scope {
        Scope::Gpu if widens_scopes => Scope::Sys,
        Scope::Cta | Scope::Gpu | Scope::Sys => scope,
    };
    Kernel::new(
        &code.name,
        target,
        blocks,
        warps,
        move |state: &mut WarpState, out: &mut Emitter| {
            let (block, index, is_first, cu, now) = (
                state.block,
                state.warp,
                state.iteration == 0,
                state.execution.cu,
                state.execution.cycle,
            );
            let threads: &mut Interpreted = state.execution.threads();
            if is_first {
                threads.warp.start(&running, block, index, cu);
            }
            let (work, event) = match threads.warp.run(now) {
                Ok(turn) => turn,
                Err(fault) => return Flow::Failed(Box::new(Error::Failed(fault.to_string()))),
            };
            threads.source = sources
                .get(threads.warp.site() as usize)
                .copied()
                .unwrap_or(0);
            if work.issues > 0 {
                out.push(Instruction::Execute);
            }
            match event {
                Event::Access(access) => {
                    threads.access = Some(access);
                    emit_access(&threads.warp, access, scope_of(access.scope), out)
                }
                Event::Wait { pending } => out.push(Instruction::Wait { pending }),
                Event::Drain => out.push(Instruction::Drain),
                Event::Fence(order, scope) => out.push(Instruction::Fence {
                    order,
                    scope: scope_of(scope),
                }),
                Event::Barrier(ptx::Arrival { id, warps, waits }) => {
                    let role = if waits {
                        BarrierRole::Sync
                    } else {
                        BarrierRole::Arrive
                    };
                    out.push(Instruction::Barrier(Barrier {
                        id,
                        quorum: warps,
                        role,
                    }))
                }
                Event::Sleep(nanoseconds) => out.push(Instruction::Sleep(nanoseconds.max(1))),
                // Time must pass in every turn, or a spinning warp would keep the others from running.
                Event::Yield | Event::Held if work.issues == 0 => out.push(Instruction::Idle(1)),
                Event::Yield | Event::Held | Event::Exit => out,
            };
            state.execution.work = work;
            Flow::more_if(event != Event::Exit)
        },
    )
}

fn emit_access<'a>(
    warp: &ptx::Warp,
    access: ptx::Access,
    scope: Scope,
    out: &'a mut Emitter,
) -> &'a mut Emitter {
    let kind = match access.kind {
        AccessKind::Load => OpKind::Load,
        AccessKind::Store => OpKind::Store,
        AccessKind::Atomic | AccessKind::Reduction => OpKind::Atomic,
    };
    for (index, request) in warp.requests().iter().enumerate() {
        match warp.change(index).filter(|_| kind == OpKind::Atomic) {
            Some(change) => change
                .pieces()
                .take(if access.is_combined { 1 } else { usize::MAX })
                .for_each(|(offset, bytes)| _ = out.atomic_lane(request.address + offset, bytes)),
            None => out.requests.push(Request {
                address: request.address,
                words: request.words,
            }),
        }
    }
    out.access(kind, access.order, scope);
    if access.kind == AccessKind::Reduction {
        out.without_result()
    } else {
        out
    }
}
