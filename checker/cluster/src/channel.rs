//! A connection on which two processes prove the cluster's secret, and then greet each other.
//!
//! The proof is the Noise handshake `NNpsk0`, with the secret as its pre-shared key. The greetings
//! are sealed with the keys that it gives, so a recorded handshake is of no use. Nothing here waits,
//! so a silent stranger holds nobody up.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use snow::{Builder, HandshakeState, TransportState};

const NOISE: &str = "Noise_NNpsk0_25519_ChaChaPoly_SHA256";
/// Starts every frame, so that stray connections can be told from peers. The length of the frame's
/// body follows, as a little-endian 16-bit number.
const MAGIC: [u8; 8] = *b"cohesim2";
const HEADING: usize = MAGIC.len() + 2;
/// What Noise adds to a message, at most: a public key and a tag.
const OVERHEAD: usize = 48;
const WRITE_TIMEOUT: Duration = Duration::from_secs(2);

/// Why a channel is of no use.
#[derive(Debug, thiserror::Error)]
pub enum ChannelError {
    #[error("it does not have the same secret")]
    WrongSecret,
    #[error(transparent)]
    Broken(#[from] io::Error),
}

impl From<snow::Error> for ChannelError {
    fn from(cause: snow::Error) -> Self {
        match cause {
            snow::Error::Decrypt => Self::WrongSecret,
            other => io::Error::other(other.to_string()).into(),
        }
    }
}

/// Which end of a connection a process is.
#[derive(Clone, Copy)]
pub enum End {
    Caller,
    Listener,
}

pub struct Channel {
    stream: TcpStream,
    /// The part of the next frame that has come.
    frame: Vec<u8>,
    /// The handshake while it lasts, and then the keys that it gave.
    handshake: Option<Box<HandshakeState>>,
    keys: Option<Box<TransportState>>,
}

impl Channel {
    pub fn new(stream: TcpStream, end: End, secret: &[u8; 32]) -> Result<Self, ChannelError> {
        stream.set_nonblocking(true)?;
        stream.set_nodelay(true)?;
        let builder = Builder::new(NOISE.parse()?).psk(0, secret)?;
        let handshake = match end {
            End::Caller => builder.build_initiator()?,
            End::Listener => builder.build_responder()?,
        };
        let mut channel = Self {
            stream,
            frame: Vec::new(),
            handshake: Some(Box::new(handshake)),
            keys: None,
        };
        channel.prove()?;
        Ok(channel)
    }

    /// Whether the handshake is over.
    pub fn is_proved(&self) -> bool {
        self.keys.is_some()
    }

    /// Takes the handshake as far as it can go now, and says whether it is over.
    pub fn prove(&mut self) -> Result<bool, ChannelError> {
        while let Some(mut handshake) = self.handshake.take() {
            let mut buffer = [0; 2 * OVERHEAD];
            if handshake.is_handshake_finished() {
                self.keys = Some(Box::new(handshake.into_transport_mode()?));
                break;
            } else if handshake.is_my_turn() {
                let length = handshake.write_message(&[], &mut buffer)?;
                self.write_frame(&buffer[..length])?;
            } else if let Some(message) = self.read_frame()? {
                if handshake.read_message(&message, &mut buffer).is_err() {
                    // An empty frame fails the other end's handshake too, so it learns why.
                    let _ = self.write_frame(&[]);
                    return Err(ChannelError::WrongSecret);
                }
            } else {
                self.handshake = Some(handshake);
                break;
            }
            self.handshake = Some(handshake);
        }
        Ok(self.is_proved())
    }

    /// Sends a greeting, once the handshake is over.
    pub fn send(&mut self, greeting: &impl Serialize) -> Result<(), ChannelError> {
        let text = serde_json::to_vec(greeting).map_err(io::Error::from)?;
        let mut sealed = vec![0; text.len() + OVERHEAD];
        let length = self.keys()?.write_message(&text, &mut sealed)?;
        Ok(self.write_frame(&sealed[..length])?)
    }

    /// The other end's greeting, if it has proved the secret and sent one by now.
    pub fn receive<T: DeserializeOwned>(&mut self) -> Result<Option<T>, ChannelError> {
        if !self.prove()? {
            return Ok(None);
        }
        let Some(sealed) = self.read_frame()? else {
            return Ok(None);
        };
        let mut text = vec![0; sealed.len()];
        let length = self.keys()?.read_message(&sealed, &mut text)?;
        Ok(Some(
            serde_json::from_slice(&text[..length]).map_err(io::Error::from)?,
        ))
    }

    pub fn into_stream(self) -> TcpStream {
        self.stream
    }

    fn keys(&mut self) -> Result<&mut TransportState, ChannelError> {
        self.keys.as_deref_mut().ok_or(ChannelError::WrongSecret)
    }

    fn write_frame(&mut self, body: &[u8]) -> io::Result<()> {
        let length = u16::try_from(body.len()).map_err(io::Error::other)?;
        self.stream.set_nonblocking(false)?;
        self.stream.set_write_timeout(Some(WRITE_TIMEOUT))?;
        (self.stream).write_all(&[&MAGIC[..], &length.to_le_bytes(), body].concat())?;
        self.stream.set_write_timeout(None)?;
        self.stream.set_nonblocking(true)
    }

    /// The next frame's body, if all of it has come. It reads no further: what follows the greetings
    /// is timely's.
    fn read_frame(&mut self) -> io::Result<Option<Vec<u8>>> {
        loop {
            let length = match self.frame.first_chunk::<HEADING>() {
                None => HEADING,
                Some(&[ref magic @ .., low, high]) if *magic == MAGIC => {
                    HEADING + usize::from(u16::from_le_bytes([low, high]))
                }
                Some(_) => return Err(io::Error::other("it is not this version of cohesim")),
            };
            if self.frame.len() == length {
                return Ok(Some(std::mem::take(&mut self.frame).split_off(HEADING)));
            }
            let missing = (length - self.frame.len()) as u64;
            match (&self.stream).take(missing).read_to_end(&mut self.frame) {
                Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Ok(_) => {}
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => return Ok(None),
                Err(cause) => return Err(cause),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    /// A connection's two ends, the caller's first.
    fn connection() -> [TcpStream; 2] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let caller = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        [caller, listener.accept().unwrap().0]
    }

    fn eventually<T>(
        mut attempt: impl FnMut() -> Result<Option<T>, ChannelError>,
    ) -> Result<T, ChannelError> {
        let pause = |_| std::thread::sleep(Duration::from_millis(1));
        (0..10_000)
            .map(pause)
            .find_map(|()| attempt().transpose())
            .unwrap()
    }

    fn proved(channel: &mut Channel) -> Result<(), ChannelError> {
        eventually(|| Ok(channel.prove()?.then_some(())))
    }

    fn answer(stream: TcpStream, secret: u8) -> Result<Channel, ChannelError> {
        let mut channel = Channel::new(stream, End::Listener, &[secret; 32])?;
        proved(&mut channel).map(|()| channel)
    }

    #[test]
    fn both_ends_learn_whether_their_secrets_agree() {
        let [near, far] = connection();
        let mut caller = Channel::new(near, End::Caller, &[1; 32]).unwrap();
        let mut listener = answer(far, 1).unwrap();
        proved(&mut caller).and_then(|()| caller.send(&7)).unwrap();
        assert_eq!(eventually(|| listener.receive::<u8>()).unwrap(), 7);

        let [near, far] = connection();
        let mut caller = Channel::new(near, End::Caller, &[1; 32]).unwrap();
        assert!(matches!(answer(far, 2), Err(ChannelError::WrongSecret)));
        assert!(matches!(
            proved(&mut caller),
            Err(ChannelError::WrongSecret)
        ));
    }

    #[test]
    fn a_greeting_counts_only_on_the_connection_that_it_was_made_for() {
        let recorded = |stream: &TcpStream| {
            let mut bytes = [0; 256];
            let length = eventually(|| Ok(stream.peek(&mut bytes).ok())).unwrap();
            bytes[..length].to_vec()
        };
        let [near, far] = connection();
        let mut caller = Channel::new(near, End::Caller, &[1; 32]).unwrap();
        let opening = recorded(&far);
        let listener = answer(far, 1).unwrap();
        proved(&mut caller).and_then(|()| caller.send(&7)).unwrap();

        let [mut near, far] = connection();
        near.write_all(&[opening, recorded(&listener.stream)].concat())
            .unwrap();
        let mut listener = answer(far, 1).unwrap();
        assert!(matches!(
            eventually(|| listener.receive::<u8>()),
            Err(ChannelError::WrongSecret)
        ));
    }
}
