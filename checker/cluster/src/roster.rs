//! The membership of a cluster: its processes, from a file of hosts or started on this computer.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::descriptors::require_descriptors;
use crate::error::ClusterError;
use crate::hosts::{self, Host, MOST_PROCESSES};
use crate::secret::{self, Secret};

/// Tells a process that [`Cluster::local`] started it: its number, where the first listens, and
/// the secret. Unlike its arguments, a process's environment is hidden from other users.
const PEER_VARIABLE: &str = "COHESIM_PEER";

/// The processes that share a check, and which of them this is.
#[derive(Debug)]
pub struct Cluster {
    pub(crate) hosts: Vec<Host>,
    pub(crate) index: usize,
    pub(crate) timeout: Duration,
    pub(crate) secret: Secret,
    pub(crate) listener: Option<TcpListener>,
    pub(crate) children: Children,
    /// Whether [`Cluster::local`] made it, here or in the parent.
    pub(crate) is_local: bool,
}

/// The processes that this one started. None outlives it.
#[derive(Debug, Default)]
pub struct Children(pub Vec<Child>);

impl Drop for Children {
    fn drop(&mut self) {
        for child in &mut self.0 {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

impl Cluster {
    fn new(hosts: Vec<Host>, index: usize) -> Self {
        Self {
            hosts,
            index,
            timeout: Duration::from_secs(20),
            secret: Secret::Default,
            listener: None,
            children: Children::default(),
            is_local: false,
        }
    }

    /// Process `index` of those that a file lists, counting from 0. The processes must share a
    /// secret: by default `cohesim/cluster-secret` in the user's configuration folder, which is made
    /// on first use.
    pub fn from_hosts(file: impl AsRef<Path>, index: usize) -> Result<Self, ClusterError> {
        let hosts = hosts::read(file.as_ref())?;
        if index >= hosts.len() {
            return Err(ClusterError::Invalid(format!(
                "there is no process {index}: {} lists processes 0 to {}",
                file.as_ref().display(),
                hosts.len() - 1
            )));
        }
        Ok(Self::new(hosts, index))
    }

    /// This many processes on this machine, linked over loopback with a secret of their own. The
    /// others are this program run again with the same arguments and no output; in them, this call
    /// joins rather than starts.
    pub fn local(processes: usize) -> Result<Self, ClusterError> {
        if !(1..=MOST_PROCESSES).contains(&processes) {
            let cause = format!("a cluster has from 1 to {MOST_PROCESSES} processes");
            return Err(ClusterError::Invalid(cause));
        }
        let any_port = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        let mut cluster = Self::new(vec![any_port.into(); processes], 0);
        cluster.is_local = true;
        if let Some((index, port, secret)) = peer_from_environment().filter(|it| it.0 < processes) {
            (cluster.index, cluster.hosts[0].port) = (index, port);
            cluster.secret = Secret::Text(secret);
            return Ok(cluster);
        }
        let failed =
            |cause| ClusterError::Invalid(format!("cannot start {processes} processes: {cause}"));
        // The port stays bound from here on, so nothing else can take it.
        let listener = cluster
            .listener
            .insert(TcpListener::bind(any_port).map_err(failed)?);
        require_descriptors(listener, processes)?;
        let mut start = || -> std::io::Result<()> {
            let (port, secret) = (listener.local_addr()?.port(), secret::random_text()?);
            for index in 1..processes {
                let mut command = Command::new(std::env::current_exe()?);
                command.args(std::env::args_os().skip(1));
                command.env(PEER_VARIABLE, format!("{index} {port} {secret}"));
                (command.stdin(Stdio::null()).stdout(Stdio::null())).stderr(Stdio::null());
                // Ctrl-C then reaches only this process, which stops the others in step.
                #[cfg(unix)]
                std::os::unix::process::CommandExt::process_group(&mut command, 0);
                cluster.children.0.push(command.spawn()?);
            }
            cluster.secret = Secret::Text(secret);
            Ok(())
        };
        start().map_err(failed)?;
        Ok(cluster)
    }

    /// Takes the secret from this file, which must be private and have at least 32 characters.
    #[must_use]
    pub fn with_secret(self, file: impl Into<PathBuf>) -> Self {
        let secret = Secret::File(file.into());
        Self { secret, ..self }
    }

    /// How long to wait for all the processes to start; by default 20 seconds.
    #[must_use]
    pub fn waiting(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// This process's number.
    pub fn index(&self) -> usize {
        self.index
    }

    /// How many processes there are.
    pub fn size(&self) -> usize {
        self.hosts.len()
    }

    /// How many of them run on this one's host, and so share its cores and memory.
    pub fn on_this_host(&self) -> usize {
        let own = &self.hosts[self.index].name;
        self.hosts.iter().filter(|host| host.name == *own).count()
    }

    pub(crate) fn name(&self, process: usize) -> String {
        match self.is_local {
            true => format!("process {process}"),
            false => format!("process {process} ({})", self.hosts[process]),
        }
    }
}

fn peer_from_environment() -> Option<(usize, u16, String)> {
    let value = std::env::var(PEER_VARIABLE).ok()?;
    let (index, rest) = value.split_once(' ')?;
    let (port, secret) = rest.split_once(' ')?;
    Some((index.parse().ok()?, port.parse().ok()?, secret.to_owned()))
}
