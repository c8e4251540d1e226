//! Messages with descriptors attached, over a Unix socket. Each is a length, then JSON.

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

/// The most descriptors that one message carries.
pub(super) const MAX_DESCRIPTORS: usize = 64;

/// Room for the most spans that a call can report. A damaged worker cannot ask for more.
const MAX_MESSAGE_BYTES: usize = 32 << 20;

pub(super) struct Channel(UnixStream);

impl Channel {
    pub(super) fn pair() -> io::Result<(Self, Self)> {
        UnixStream::pair().map(|(near, far)| (Self(near), Self(far)))
    }

    pub(super) fn send(&self, message: &impl Serialize, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
        let mut frame = vec![0; 4];
        serde_json::to_writer(&mut frame, message)?;
        let length = (frame.len() - 4) as u32;
        frame[..4].copy_from_slice(&length.to_le_bytes());

        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        if !descriptors.is_empty() && !attached.push(SendAncillaryMessage::ScmRights(descriptors)) {
            return Err(io::Error::other("too many descriptors for one message"));
        }
        let mut rest = frame.as_slice();
        while !rest.is_empty() {
            let sent =
                retry_on_intr(|| sendmsg(self, &[IoSlice::new(rest)], &mut attached, SendFlags::NOSIGNAL))?;
            rest = &rest[sent..];
            attached.clear();
        }
        Ok(())
    }

    /// Fails with [`ErrorKind::TimedOut`] at the deadline.
    pub(super) fn receive<T: DeserializeOwned>(
        &self,
        deadline: Option<Instant>,
    ) -> io::Result<(T, Vec<OwnedFd>)> {
        let (mut length, mut descriptors) = ([0; 4], Vec::new());
        self.fill(&mut length, &mut descriptors, deadline)?;
        let length = u32::from_le_bytes(length) as usize;
        if length > MAX_MESSAGE_BYTES {
            return Err(ErrorKind::InvalidData.into());
        }
        let mut body = vec![0; length];
        self.fill(&mut body, &mut descriptors, deadline)?;
        // The parser's own error could quote an unblinded proof.
        Ok((serde_json::from_slice(&body).map_err(|_| ErrorKind::InvalidData)?, descriptors))
    }

    fn fill(
        &self,
        mut out: &mut [u8],
        descriptors: &mut Vec<OwnedFd>,
        deadline: Option<Instant>,
    ) -> io::Result<()> {
        while !out.is_empty() {
            if deadline.is_some() && !self.wait_for(PollFlags::IN, deadline)? {
                return Err(ErrorKind::TimedOut.into());
            }
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
            let mut attached = RecvAncillaryBuffer::new(&mut space);
            let flags = RecvFlags::CMSG_CLOEXEC;
            let read =
                retry_on_intr(|| recvmsg(self, &mut [IoSliceMut::new(out)], &mut attached, flags))?.bytes;
            if read == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            for message in attached.drain() {
                if let RecvAncillaryMessage::ScmRights(received) = message {
                    descriptors.extend(received);
                }
            }
            out = &mut out[read..];
        }
        Ok(())
    }

    /// Whether the other end closes before the deadline.
    pub(super) fn closes_by(&self, deadline: Option<Instant>) -> bool {
        self.wait_for(PollFlags::RDHUP, deadline).unwrap_or(true)
    }

    /// Whether a message comes, or the other end closes, before the deadline.
    pub(super) fn is_readable_by(&self, deadline: Instant) -> bool {
        self.wait_for(PollFlags::IN, Some(deadline)).unwrap_or(true)
    }

    fn wait_for(&self, events: PollFlags, deadline: Option<Instant>) -> io::Result<bool> {
        let ready = retry_on_intr(|| {
            let left: Option<Duration> = deadline.map(|end| end.saturating_duration_since(Instant::now()));
            let left = left.and_then(|left| Timespec::try_from(left).ok());
            poll(&mut [PollFd::new(self, events)], left.as_ref())
        })?;
        Ok(ready > 0)
    }

    /// Wakes whoever waits on either end.
    pub(super) fn close(&self) {
        // It fails only when it is closed already.
        let _ = self.0.shutdown(Shutdown::Both);
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl From<OwnedFd> for Channel {
    fn from(socket: OwnedFd) -> Self {
        Self(socket.into())
    }
}

impl From<Channel> for OwnedFd {
    fn from(channel: Channel) -> Self {
        channel.0.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_larger_than_the_socket_buffer_arrives_whole_with_its_descriptor() {
        let ((near, far), text) = (Channel::pair().unwrap(), "x".repeat(3 << 20));
        std::thread::scope(|scope| {
            scope.spawn(|| near.send(&text, &[near.as_fd()]).unwrap());
            let (received, descriptors) = far.receive::<String>(None).unwrap();
            assert!(received == text && descriptors.len() == 1);
        });
    }

    #[test]
    fn silence_times_out_and_a_closed_end_is_seen() {
        let ((near, far), now) = (Channel::pair().unwrap(), Some(Instant::now()));
        assert_eq!(near.receive::<u8>(now).unwrap_err().kind(), ErrorKind::TimedOut);
        assert!(!near.closes_by(now));
        far.close();
        assert!(near.closes_by(now));
        assert_eq!(near.receive::<u8>(None).unwrap_err().kind(), ErrorKind::UnexpectedEof);
    }
}
