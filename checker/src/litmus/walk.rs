//! Random runs of a test, for those too large to search.

use cohesim_models::{Incomplete, Outcome, Test, Variable};
use cohesim_protocols::Protocol;
use cohesim_protocols::ir::Level;
use fastrand::Rng;
use foldhash::HashMap;

use super::agents::{Agent, Can};
use super::errands::End;
use super::moves::Stop;
use super::placement::{Placement, placements};
use super::tables::{Content, Id};
use super::trace::Log;
use super::world::{State, World};
use crate::report::{Failure, Kind, Violation};

/// From this step on no move is slower than another, so that a run that can end does.
const UNEVEN_STEPS: usize = 1000;
const MOST_STEPS: usize = 10_000;

/// A test on a protocol in one random placement.
pub struct Walker<'a> {
    world: World<'a>,
    named: Vec<Variable>,
    observed: Vec<Variable>,
    cold: State,
    /// Evictions and lapses of time. A test's own threads are bystanders enough.
    disturbances: Vec<Id>,
    pub steps: u64,
    /// The last run's writes in the order of their performing, each as a thread and an instruction.
    pub writes: Vec<(usize, usize)>,
}

impl<'a> Walker<'a> {
    pub fn new(protocol: &Protocol, test: &'a Test, rng: &mut Rng) -> Result<Self, Incomplete> {
        let mut world = World::new(
            protocol,
            test,
            &random_placement(protocol, test, rng),
            1,
            false,
        )?;
        let mut disturbances = world.disturbances(0);
        disturbances
            .retain(|&it| !matches!(world.tables.letters[it as usize].content, Content::Op(_)));
        Ok(Self {
            named: test.examined(),
            observed: test.observed(),
            cold: world.cold(),
            world,
            disturbances,
            steps: 0,
            writes: Vec::new(),
        })
    }

    /// The outcome of the run that `seed` picks, unless it is filtered out or stops at a barrier.
    pub fn run(&mut self, seed: u64) -> Result<Option<Outcome>, Stop> {
        let end = self.walk(seed, &mut self.cold.clone(), &mut { Log::OFF });
        self.world.tables.has_room()?;
        Ok(match end? {
            End::Finished(end) if self.world.test.passes_filter(&end) => {
                Some(end.outcome(&self.observed))
            }
            _ => None,
        })
    }

    /// The same run again, in words.
    pub fn tell(&mut self, seed: u64, failure: Failure) -> Violation {
        let (mut state, mut log, _) = self.world.begin(&[]);
        let _ = self.walk(seed, &mut state, &mut log);
        self.world.tell(log, &state, failure)
    }

    fn walk(&mut self, seed: u64, state: &mut State, log: &mut Log) -> Result<End, Stop> {
        let (world, mut rng) = (&mut self.world, Rng::with_seed(seed));
        self.writes.clear();
        let warmth = rng.u8(..4);
        for warming in world.warmings() {
            if rng.u8(..if warming.loads { 4 } else { 24 }) < warmth {
                world.warm(state, warming, log)?;
            }
        }
        let mut disturbances = rng.usize(..4);
        // Races need one message to be far slower than others, so each kind of move has a speed.
        let mut speeds = HashMap::default();
        let (mut agents, mut weights) = (Vec::new(), Vec::new());
        for step in 0..MOST_STEPS {
            if disturbances > 0
                && rng.u8(..16) == 0
                && let Some(&letter) = rng.choice(&self.disturbances)
            {
                disturbances -= 1;
                world.post(state, letter);
            }
            world.agents(state, &mut agents);
            agents.retain(Agent::is_enabled);
            if agents.is_empty() {
                return world.end(state, &self.named, log);
            }
            weights.clear();
            let mut total = 0;
            for agent in &agents {
                let speed = speeds.entry(world.label(agent));
                let speed = *speed.or_insert_with(|| [1, 32, 1024, 1024][rng.usize(..4)]);
                total += if step < UNEVEN_STEPS { speed } else { 1_u32 };
                weights.push(total);
            }
            let pick = rng.u32(..total);
            self.steps += 1;
            let agent = agents[weights.partition_point(|&sum| sum <= pick)];
            if let Can::Step(step) = agent.can {
                let answers = world.tables.steps[step as usize].answers.iter();
                let writes = answers.filter(|it| it.found.is_some() && it.op.class.kind.writes());
                self.writes.extend(writes.filter_map(|write| {
                    let thread = world.thread_of(write.op)?;
                    let code = &world.runners[thread].program.code;
                    Some((thread, code[usize::from(write.op.tag)].origin))
                }));
            }
            world.play(state, agent, log)?;
        }
        Err(match world.test.loops() {
            true => Incomplete::States(MOST_STEPS as u64).into(),
            false => Failure::new(
                Kind::Livelock,
                format!("the run goes on past {MOST_STEPS} steps"),
            )
            .into(),
        })
    }
}

/// Each CTA on a compute unit of its own, and unplaced threads anywhere; the modules, lines, banks and homes vary.
fn random_placement(protocol: &Protocol, test: &Test, rng: &mut Rng) -> Placement {
    let apart = placements(protocol, test, 0).and_then(|all| all.into_iter().next());
    let mut seats = apart.map(|it| it.seats).unwrap_or_default();
    if (protocol.machines.iter()).any(|machine| machine.level == Level::Module) && rng.bool() {
        (seats.iter_mut()).for_each(|seat| *seat = [seat[0], seat[1] / 2, seat[1] % 2]);
    }

    for thread in 1..seats.len() {
        if test.threads[thread].placement.is_none() && rng.u8(..4) == 0 {
            seats[thread] = seats[rng.usize(..thread)];
        }
    }
    let mut placement = Placement::spread(seats, test.locations.len());
    if rng.u8(..4) == 0 {
        placement.words = (placement.words + rng.usize(1..4)).min(8);
    }
    placement.one_bank = rng.u8(..4) == 0;
    rng.shuffle(&mut placement.homes);
    placement
}
