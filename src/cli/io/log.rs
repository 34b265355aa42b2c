//! The libraries' log. Its warnings always reach standard error, and `-v` adds the rest.

use std::io::{self, Write};
use std::sync::Arc;

use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use super::progress::Progress;
use super::terminal::sanitise;

/// Prints a warning as the command prints its own.
struct Warnings(Arc<Progress>);

impl<S: Subscriber> Layer<S> for Warnings {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut text = "warning:".to_owned();
        event.record(&mut |_: &Field, value: &dyn std::fmt::Debug| text += &format!(" {value:?}"));
        self.0
            .suspend(|| _ = writeln!(io::stderr(), "{}", sanitise(&text)));
    }
}

pub fn start(verbosity: u8, progress: Arc<Progress>) {
    let level = match verbosity {
        0 => {
            let subscriber = tracing_subscriber::registry().with(LevelFilter::WARN);
            return subscriber.with(Warnings(progress)).init();
        }
        1 => Level::INFO,
        _ => Level::DEBUG,
    };
    tracing_subscriber::fmt()
        .with_max_level(level)
        .with_target(false)
        .with_writer(io::stderr)
        // The logger would panic on reporting to a closed standard error that it is closed.
        .log_internal_errors(false)
        .init();
}
