//! The checker, through its public interface.

mod agreement;
mod any_caches;
mod certificates;
mod features;
mod finite_queues;
mod floor;
mod language_features;
mod litmus;
mod loopholes;
mod monitors;
mod plain_machine;
mod polling;
mod races;
mod rumur;
mod stress;
mod transactions;
mod walks;
mod write_back;

use cohesim_checker::{Options, Report, check};
use cohesim_protocols::{Protocol, Shape, Source};

/// A shape as on a `verify` line.
fn shape(line: &str) -> Shape {
    line.split(", ").fold(Shape::default(), |shape, size| {
        let (key, size) = size.split_once(' ').unwrap();
        shape.with(key, size.parse().unwrap()).unwrap()
    })
}

/// One thread, no cache of certificates, and no random walks or views, which could stand in for a search.
fn options() -> Options {
    let mut options = Options::default();
    options.cache = None;
    options.threads = 1;
    (options.walks, options.views) = (false, false);
    options
}

fn check_on(protocol: &Protocol, line: &str, adjust: impl FnOnce(&mut Options)) -> Report {
    let mut options = options();
    options.shape = Some(shape(line));
    adjust(&mut options);
    check(protocol, &options).unwrap()
}

/// A built-in protocol with every occurrence of some texts replaced.
fn edited(name: &str, edits: &[(&str, &str)]) -> Protocol {
    let text = edits.iter().fold(
        Source::open(name).unwrap().standalone(),
        |text, (old, new)| {
            assert!(text.contains(old), "{name} has no `{old}`");
            text.replace(old, new)
        },
    );
    Protocol::parse(&text).unwrap_or_else(|error| panic!("{error}"))
}
