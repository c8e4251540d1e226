//! The command's handle on a worker process, which may crash, hang or print at any moment.

use crate::protocol::{WorkerReply, WorkerRequest, receive, send};
use parking_lot::Mutex;
use std::io::{self, BufRead, BufReader, ErrorKind, PipeReader, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const MAX_LINE_BYTES: u64 = 4 << 10;

/// A process that is stuck in a driver may never exit, and a child of it may keep its output open.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Worker {
    process: Child,
    socket: BufReader<UnixStream>,
    log_output: JoinHandle<()>,
    /// The last line that the worker printed since the last request, such as the message of a failed assertion.
    last_line: Arc<Mutex<Option<String>>>,
}

impl Worker {
    pub(crate) fn start(mut command: Command) -> io::Result<Self> {
        let ((ours, theirs), (output, output_end)) = (UnixStream::pair()?, io::pipe()?);
        command.stdin(OwnedFd::from(theirs)).stdout(output_end.try_clone()?).stderr(output_end);
        let last_line = Arc::new(Mutex::default());
        let shared = Arc::clone(&last_line);
        let log_output = std::thread::Builder::new().spawn(move || log_output(output, &shared))?;
        Ok(Self { process: command.spawn()?, socket: BufReader::new(ours), log_output, last_line })
    }

    /// Sends a request, and waits for the first reply.
    pub(crate) fn request(
        &mut self,
        request: &WorkerRequest,
        timeout: Duration,
    ) -> Result<WorkerReply, String> {
        *self.last_line.lock() = None;
        // Sending fails only if the worker has died, which `next` reports.
        let _ = send(self.socket.get_ref(), request);
        self.next(timeout)
    }

    /// The next reply, or why there is none.
    pub(crate) fn next(&mut self, timeout: Duration) -> Result<WorkerReply, String> {
        let reply =
            self.socket.get_ref().set_read_timeout(Some(timeout)).and_then(|()| receive(&mut self.socket));
        reply.map_err(|cause| {
            let reason = match cause.kind() {
                ErrorKind::WouldBlock | ErrorKind::TimedOut => {
                    format!("there was no answer in {timeout:.0?}")
                }
                _ => match self.wait() {
                    Some(status) => format!("the process ended ({status})"),
                    None => format!("the process stopped answering ({cause})"),
                },
            };
            match &*self.last_line.lock() {
                Some(line) => format!("{reason}, after it printed: {line}"),
                None => reason,
            }
        })
    }

    fn wait(&mut self) -> Option<ExitStatus> {
        let start = Instant::now();
        loop {
            let status = self.process.try_wait().ok()?;
            if (status.is_some() && self.log_output.is_finished()) || start.elapsed() > EXIT_TIMEOUT {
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

fn log_output(output: PipeReader, last_line: &Mutex<Option<String>>) {
    let (mut output, mut line) = (BufReader::new(output), Vec::new());
    while output.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line).is_ok_and(|bytes| bytes > 0) {
        let text = String::from_utf8_lossy(&line).trim().replace(char::is_control, " ");
        if !text.is_empty() {
            log::info!(target: "plugin", "plugin: {text}");
            *last_line.lock() = Some(text);
        }
        line.clear();
    }
}
