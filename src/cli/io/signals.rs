//! The signals that stop a command: Ctrl-C, SIGTERM and SIGHUP.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// `timeout` signals a process and then its group, so two signals this close together are one.
const ECHO: Duration = Duration::from_millis(100);

pub struct Signals {
    ctrl_c: Arc<AtomicBool>,
    first_ctrl_c: Option<Instant>,
}

impl Signals {
    /// Makes each of the signals set `interrupted`. One that cannot be caught still ends the process.
    pub fn catch(interrupted: &Arc<AtomicBool>) -> Self {
        let catch = |signal, flag: &Arc<AtomicBool>| _ = flag::register(signal, Arc::clone(flag));
        let ctrl_c = Arc::default();
        catch(SIGINT, &ctrl_c);
        catch(SIGINT, interrupted);
        catch(SIGTERM, interrupted);
        #[cfg(unix)]
        {
            use signal_hook::consts::{SIGHUP, SIGXFSZ};
            if !is_under_nohup() {
                catch(SIGHUP, interrupted);
            }
            // A write past `ulimit -f` then fails as one to a full disk does.
            catch(SIGXFSZ, &Arc::default());
        }
        Self {
            ctrl_c,
            first_ctrl_c: None,
        }
    }

    /// Whether a second Ctrl-C has come. The other signals never insist: a closing terminal or a
    /// service manager sends several, and that must not cost a checkpoint.
    pub fn user_insists(&mut self) -> bool {
        self.ctrl_c.swap(false, Ordering::Relaxed)
            && self.first_ctrl_c.get_or_insert_with(Instant::now).elapsed() > ECHO
    }
}

/// Whether the process was started with SIGHUP ignored, so that it is meant to outlive its terminal.
/// Only Linux tells that safely. Elsewhere the sign is that `nohup` takes the output off the terminal.
#[cfg(unix)]
fn is_under_nohup() -> bool {
    use std::io::{IsTerminal, stderr};
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    match mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok()) {
        Some(ignored) => ignored >> (signal_hook::consts::SIGHUP - 1) & 1 == 1,
        None => !stderr().is_terminal(),
    }
}
