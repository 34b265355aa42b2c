//! Finding a protocol's leases, which are the parameters that its handlers add to times.

use cohesim_protocols::{Protocol, Source};

use crate::settings::{Settings, protocol_key};

/// The protocol as `sim` would compile it with one more `--set`, if it does compile. A parameter that
/// is computed from this one follows it, unless the user has set that too.
pub fn compile_with(
    source: &Source,
    settings: Settings<'_>,
    key: &str,
    value: &str,
) -> Option<Protocol> {
    let mut pairs = settings.0.to_vec();
    pairs.retain(|(other, _)| protocol_key(source, other) != Some(key));
    pairs.push((key.to_owned(), value.to_owned()));
    Some(Settings(&pairs).compile(source).ok()?.protocol)
}

/// The parameters whose change alters `effect`, each with its current value. Lowering folds parameters
/// into constants, so they can be recognised only in this way.
fn that_alter<T: PartialEq>(
    effect: impl Fn(&Protocol) -> T,
    (source, protocol): (&Source, &Protocol),
    settings: Settings<'_>,
) -> Vec<(String, i64)> {
    let alters = |(key, value): &&(String, i64)| {
        let longer = compile_with(source, settings, key, &value.saturating_add(1).to_string());
        longer.is_some_and(|longer| effect(&longer) != effect(protocol))
    };
    protocol.params.iter().filter(alters).cloned().collect()
}

/// Each lease, which is a parameter that changes a constant that is added to a time.
pub fn find(source: &Source, protocol: &Protocol, settings: Settings<'_>) -> Vec<(String, i64)> {
    that_alter(Protocol::leases, (source, protocol), settings)
}

/// The leases, and the periods of ticks and spontaneous events, which decide how long a lease lasts.
pub fn find_with_periods(
    source: &Source,
    protocol: &Protocol,
    settings: Settings<'_>,
) -> Vec<(String, i64)> {
    let durations = |it: &Protocol| {
        let ticks = it.machines.iter().map(|machine| machine.tick_period);
        let events = it.spontaneous_ids().map(|id| it.spontaneous(id).period);
        (it.leases(), Vec::from_iter(ticks.chain(events)))
    };
    that_alter(durations, (source, protocol), settings)
}
