//! Whether a system can hold the cores of a protocol that has a cache for them.

use crate::config::System;
use crate::config::spec::MOST_CUS;
use crate::error::Error;

pub(super) fn check_fit(system: &System) -> Result<(), Error> {
    let host = system.interconnect.endpoints.host;
    let cause = if system.interconnect.unreachable(0..host + 1).is_some() {
        "no route joins the cores to the GPUs; add a link from `host` under [links]".to_owned()
    } else if u64::from(system.spec.l1_count()) > MOST_CUS {
        format!("the CUs and the cores are more than the limit of {MOST_CUS}; lower `cus`")
    } else {
        return Ok(());
    };
    Err(Error::Unfit(format!("{cause}, or set core.count=0")))
}
