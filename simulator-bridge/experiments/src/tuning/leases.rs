//! Finding a protocol's leases, which are the parameters that its handlers add to times.

use cohesim_protocols::{Protocol, Source};

use crate::settings::Settings;

/// The protocol as `sim` would compile it with one more `--set`, if it does compile. A parameter that
/// is computed from this one follows it, unless the user has set that too.
pub fn compile_with(
    source: &Source,
    settings: Settings<'_>,
    key: &str,
    value: &str,
) -> Option<Protocol> {
    let mut pairs = settings.0.to_vec();
    pairs.retain(|(other, _)| other != key);
    pairs.push((key.to_owned(), value.to_owned()));
    Some(Settings(&pairs).compile(source).ok()?.protocol)
}

/// Each lease, with its current length. Lowering folds parameters into constants, so a lease is
/// recognised by its effect: changing it changes a constant that is added to a time.
pub fn find(source: &Source, protocol: &Protocol, settings: Settings<'_>) -> Vec<(String, i64)> {
    let is_lease = |(key, value): &&(String, i64)| {
        let longer = compile_with(source, settings, key, &value.saturating_add(1).to_string());
        longer.is_some_and(|longer| longer.leases() != protocol.leases())
    };
    protocol.params.iter().filter(is_lease).cloned().collect()
}
