//! An interactive explorer: stateright's web page on the plain machine, with states and steps in
//! words.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use cohesim_protocols::{Protocol, Shape};
use itertools::Itertools;
use stateright::{Model, Path, Property};

use crate::model::fabric::line_name;
use crate::model::monitors::witness::Witness;
use crate::model::shapes;
use crate::model::system::{Part, Role, State, Step, System};
use crate::report::{CheckError, Failure, TraceStep};
use crate::settings::Options;
use crate::trace::chart::Chart;
use crate::trace::narration::Narrator;

/// Why an [`Explorer`] did not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ExploreError {
    /// The shape is past a limit.
    #[error(transparent)]
    Check(#[from] CheckError),
    /// The port cannot be used.
    #[error("cannot listen on {0}")]
    Port(SocketAddr, #[source] io::Error),
}

/// A web page for stepping through a protocol, served on loopback until the process ends.
#[derive(Debug)]
pub struct Explorer {
    address: SocketAddr,
    shape: Shape,
    server: JoinHandle<()>,
}

impl Explorer {
    /// Serves [`Options::shape`], or else the protocol's first. Port 0 asks for any free one.
    pub fn start(protocol: &Protocol, options: &Options, port: u16) -> Result<Self, ExploreError> {
        let (protocol, shape) = shapes::first(protocol, options);
        let model = ExplorerModel(Arc::new(System::new(protocol, shape, options)?));
        let wanted = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        let refused = |error| ExploreError::Port(wanted, error);
        // Stateright panics if it cannot bind, so the port is tried first.
        let address = TcpListener::bind(wanted)
            .and_then(|listener| listener.local_addr())
            .map_err(refused)?;
        let server = std::thread::spawn(move || drop(model.checker().serve(address)));
        while let Err(error) = TcpStream::connect(address) {
            if server.is_finished() {
                return Err(refused(error));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(Self {
            address,
            shape,
            server,
        })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The shape that it shows.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// Whether it still serves.
    pub fn is_running(&self) -> bool {
        !self.server.is_finished()
    }
}

struct ExplorerModel(Arc<System>);

/// A state, or why the move that led here fails. It is shown through `Debug`.
#[derive(Clone)]
struct ShownState {
    system: Arc<System>,
    state: Result<State, String>,
}

impl PartialEq for ShownState {
    fn eq(&self, other: &Self) -> bool {
        self.state == other.state
    }
}

impl Hash for ShownState {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.state.hash(hasher);
    }
}

/// A move, by its index among [`ShownState::steps`].
#[derive(Clone, PartialEq)]
struct Choice {
    index: usize,
    label: String,
}

impl fmt::Debug for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label)
    }
}

fn failure_line(failure: &Failure) -> String {
    format!("✗ {}: {}", failure.kind, failure.message)
}

impl ShownState {
    fn steps(&self) -> Vec<Step> {
        self.state.as_ref().map_or(Vec::new(), |state| {
            self.system.steps(state, self.system.bounded_times())
        })
    }

    fn failure(&self) -> Option<String> {
        match &self.state {
            Ok(state) => self
                .system
                .state_failure(state, self.system.bounded_times())
                .as_ref()
                .map(failure_line),
            Err(failure) => Some(failure.clone()),
        }
    }

    fn narrated(&self, step: &Step) -> TraceStep {
        let mut narrator = Narrator::new(&self.system);
        (self.state.iter()).for_each(|state| narrator.step(state, step));
        narrator.steps()[0].clone()
    }
}

impl fmt::Debug for ShownState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.failure()
            .iter()
            .try_for_each(|failure| writeln!(f, "{failure}\n"))?;
        let Ok(state) = &self.state else {
            return Ok(());
        };
        let (system, fabric) = (&self.system, &self.system.fabric);
        let (narrator, name) = (Narrator::new(system), |id| {
            fabric.topology.controller_name(id)
        });
        for (part, &role) in state.iter().zip(&system.roles) {
            match (part, role) {
                (Part::Controller(controller), Role::Controller(id)) => {
                    writeln!(f, "{}: {}", name(id), narrator.contents(id, controller))?
                }
                (Part::Channel(channel), Role::Inbox(to) | Role::Uplink(_, to)) => {
                    for packet in &channel.0 {
                        let from = packet
                            .sender
                            .map(|from| format!(" from {}", name(from)))
                            .unwrap_or_default();
                        writeln!(
                            f,
                            "in flight: {}{from} to {}",
                            narrator.event(fabric.arrival(packet)),
                            name(to)
                        )?;
                    }
                }
                (Part::Warp(warp), _) => {
                    for entry in &warp.0 {
                        let lacks = if entry.life.performed {
                            "completed"
                        } else {
                            "performed"
                        };
                        writeln!(f, "not yet {lacks}: {}", narrator.op_at_l1(entry.op))?;
                    }
                }
                (&Part::Witness(Witness::After { line, .. }), _) => {
                    writeln!(f, "1 has been written to {}", line_name(line.into()))?
                }
                (Part::Boundary(it), _) if it.due != 0 => {
                    let pending = fabric.controllers().filter(|&id| it.is_due(id)).map(name);
                    writeln!(
                        f,
                        "{} is due at {}",
                        fabric
                            .protocol
                            .trigger_name(system.stages[it.stage].trigger),
                        pending.format(", ")
                    )?;
                }
                _ => {}
            }
        }
        if fabric.protocol.uses.now {
            writeln!(f, "now = {}", system.now(state))?;
        }
        Ok(())
    }
}

impl Model for ExplorerModel {
    type State = ShownState;
    type Action = Choice;

    fn init_states(&self) -> Vec<ShownState> {
        vec![ShownState {
            system: Arc::clone(&self.0),
            state: Ok(self.0.initial()),
        }]
    }

    fn actions(&self, shown: &ShownState, actions: &mut Vec<Choice>) {
        for (index, step) in shown.steps().iter().enumerate() {
            if step.state().is_some() || step.failure().is_some() {
                let narrated = shown.narrated(step);
                let mut label = narrated.node.into_iter().chain([narrated.event]).join(": ");
                // Two moves may differ only in what they choose, or in the value that they write.
                label.extend(
                    narrated
                        .changes
                        .iter()
                        .filter(|change| {
                            change.contains(" writes ")
                                || ["take ", "choose "].iter().any(|it| change.starts_with(it))
                        })
                        .map(|change| format!(" ({change})")),
                );
                actions.push(Choice { index, label });
            }
        }
    }

    fn next_state(&self, shown: &ShownState, choice: Choice) -> Option<ShownState> {
        let step = shown.steps().into_iter().nth(choice.index)?;
        let state = step
            .state()
            .cloned()
            .map(Ok)
            .or(step.failure().map(failure_line).map(Err))?;
        Some(ShownState {
            system: Arc::clone(&self.0),
            state,
        })
    }

    fn format_step(&self, shown: &ShownState, choice: Choice) -> Option<String> {
        let narrated = shown.narrated(shown.steps().get(choice.index)?);
        let (source, changes) = (
            narrated.source.map(|source| format!(" ({source})")),
            narrated
                .changes
                .iter()
                .map(|change| format!("  {change}\n")),
        );
        let heading = format!(
            "{}{}\n{}",
            choice.label,
            source.unwrap_or_default(),
            changes.format("")
        );
        Some(format!("{heading}\n{:?}", self.next_state(shown, choice)?))
    }

    fn as_svg(&self, path: Path<ShownState, Choice>) -> Option<String> {
        let fabric = &self.0.fabric;
        let (mut narrator, ending) = (Narrator::new(&self.0), path.last_state().failure());
        for (shown, choice) in path.into_vec() {
            if let Some(choice) = choice {
                narrator.step(shown.state.as_ref().ok()?, shown.steps().get(choice.index)?);
            }
        }
        let chart = Chart {
            title: format!("{} on {}", fabric.protocol.name, fabric.shape),
            nodes: &fabric
                .controllers()
                .map(|id| fabric.topology.controller_name(id))
                .collect_vec(),
            steps: narrator.steps(),
            cycle: None,
            ending: ending.into_iter().collect(),
        };
        Some(chart.to_svg())
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always(
            "safe and free of deadlock",
            |_, shown: &ShownState| shown.failure().is_none(),
        )]
    }
}
