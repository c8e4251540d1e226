//! A worker process, from outside. It may crash, hang or print at any moment.

use crate::protocol::{Order, Reply, receive, send};
use std::io::{self, BufRead, BufReader, ErrorKind, PipeReader, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, ExitStatus};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const MAX_LINE_BYTES: u64 = 4 << 10;

/// A process that is stuck in a driver may never exit, and one of its own may keep its output open.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Worker {
    process: Child,
    socket: BufReader<UnixStream>,
    relay: JoinHandle<()>,
    /// What it printed last, since the last order. A failed assertion explains itself there.
    last_words: Arc<Mutex<Option<String>>>,
}

impl Worker {
    pub(crate) fn start(mut command: Command) -> io::Result<Self> {
        let ((ours, theirs), (output, output_end)) = (UnixStream::pair()?, io::pipe()?);
        command.stdin(OwnedFd::from(theirs)).stdout(output_end.try_clone()?).stderr(output_end);
        let last_words = Arc::new(Mutex::default());
        let kept = Arc::clone(&last_words);
        let relay = std::thread::Builder::new().spawn(move || relay(output, &kept))?;
        Ok(Self { process: command.spawn()?, socket: BufReader::new(ours), relay, last_words })
    }

    /// Gives an order, and waits for the first reply.
    pub(crate) fn ask(&mut self, order: &Order, timeout: Duration) -> Result<Reply, String> {
        *self.last_words.lock().unwrap_or_else(PoisonError::into_inner) = None;
        // A worker that cannot hear it has died, which the wait reports.
        let _ = send(self.socket.get_ref(), order);
        self.next(timeout)
    }

    /// The next reply, or what became of the worker.
    pub(crate) fn next(&mut self, timeout: Duration) -> Result<Reply, String> {
        let reply =
            self.socket.get_ref().set_read_timeout(Some(timeout)).and_then(|()| receive(&mut self.socket));
        reply.map_err(|cause| {
            let fate = match cause.kind() {
                ErrorKind::WouldBlock | ErrorKind::TimedOut => {
                    format!("there was no answer in {timeout:.0?}")
                }
                _ => match self.wait() {
                    Some(status) => format!("the process ended ({status})"),
                    None => format!("the process stopped answering ({cause})"),
                },
            };
            match &*self.last_words.lock().unwrap_or_else(PoisonError::into_inner) {
                Some(line) => format!("{fate}, after it printed: {line}"),
                None => fate,
            }
        })
    }

    fn wait(&mut self) -> Option<ExitStatus> {
        let start = Instant::now();
        loop {
            let status = self.process.try_wait().ok()?;
            if (status.is_some() && self.relay.is_finished()) || start.elapsed() > EXIT_TIMEOUT {
                return status;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Waiting frees its device for the next worker.
        if self.process.kill().is_ok() {
            self.wait();
        }
    }
}

fn relay(output: PipeReader, last_words: &Mutex<Option<String>>) {
    let (mut output, mut line) = (BufReader::new(output), Vec::new());
    while output.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line).is_ok_and(|bytes| bytes > 0) {
        let text = String::from_utf8_lossy(&line).trim().replace(char::is_control, " ");
        if !text.is_empty() {
            log::info!(target: "plugin", "plugin: {text}");
            *last_words.lock().unwrap_or_else(PoisonError::into_inner) = Some(text);
        }
        line.clear();
    }
}
