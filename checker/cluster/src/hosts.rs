//! The file that lists a cluster: one `HOST` or `HOST:PORT` on each line.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::path::Path;

use cohesim_text::file::{LINE_BREAK, read_text};

use crate::error::ClusterError;

pub const MOST_PROCESSES: usize = 1024;
const SIZE_LIMIT_MIB: u64 = 1;
/// Where the first process listens if its line does not say.
const FIRST_PORT: u16 = 2101;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    pub name: String,
    /// 0 for any that is free.
    pub port: u16,
}

impl From<SocketAddr> for Host {
    fn from(address: SocketAddr) -> Self {
        Self {
            name: address.ip().to_string(),
            port: address.port(),
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.port, self.name.contains(':')) {
            (0, _) => f.write_str(&self.name),
            (port, true) => write!(f, "[{}]:{port}", self.name),
            (port, false) => write!(f, "{}:{port}", self.name),
        }
    }
}

pub fn read(path: &Path) -> Result<Vec<Host>, ClusterError> {
    let refuse = |cause: String| ClusterError::Invalid(format!("{}{cause}", path.display()));
    let text = read_text(path, SIZE_LIMIT_MIB)
        .map_err(|cause| refuse(format!(" cannot be read: {cause}")))?;
    let mut hosts: Vec<Host> = Vec::new();
    let lines = text.lines().flat_map(|line| line.split(LINE_BREAK));
    for (number, line) in (1..).zip(lines) {
        let entry = line.split('#').next().unwrap_or_default().trim();
        if entry.is_empty() {
            continue;
        }
        let at_line = |cause: &str| refuse(format!(":{number}: {cause}"));
        let mut host = parse(entry).map_err(|cause| {
            let entry: String = entry.chars().take(80).collect();
            at_line(&format!("{cause}, found `{}`", entry.escape_debug()))
        })?;
        if hosts.is_empty() && host.port == 0 {
            host.port = FIRST_PORT;
        } else if host.port != 0 && hosts.contains(&host) {
            return Err(at_line(&format!("{host} is listed twice")));
        } else if hosts.len() == MOST_PROCESSES {
            return Err(at_line(&format!("more than {MOST_PROCESSES} hosts")));
        }
        hosts.push(host);
    }
    match hosts.is_empty() {
        true => Err(refuse(" lists no hosts".to_owned())),
        false => Ok(hosts),
    }
}

fn parse(entry: &str) -> Result<Host, &'static str> {
    let (name, port) = match entry.rsplit_once(':') {
        Some((name, port)) if name.ends_with(']') || !name.contains(':') => (name, Some(port)),
        _ => (entry, None),
    };
    let name = name
        .strip_prefix('[')
        .and_then(|it| it.strip_suffix(']'))
        .unwrap_or(name);
    let in_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_');
    if name.parse::<IpAddr>().is_err() && (name.is_empty() || !name.chars().all(in_name)) {
        return Err("expected one HOST or HOST:PORT on each line");
    }
    let port = port.map_or(Some(0), |port| {
        port.trim().parse().ok().filter(|&it| it != 0)
    });
    Ok(Host {
        name: name.to_ascii_lowercase(),
        port: port.ok_or("expected one port, from 1 to 65535")?,
    })
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn a_damaged_entry_is_refused_or_reads_back_as_it_is_shown() {
        for entry in ["node-1:2101", "[::1]:7", "::1", "10.0.0.1"] {
            assert_eq!(parse(entry).unwrap().to_string(), entry);
            for (at, _) in entry.char_indices() {
                for new in ["", ":", "[", "]", " ", "é", "0", "65536"] {
                    if let Ok(host) = parse(&format!("{}{new}{}", &entry[..at], &entry[at + 1..])) {
                        assert_eq!(parse(&host.to_string()), Ok(host));
                    }
                }
            }
        }
    }
}
