//! A TCP proxy on loopback in front of a test's NATS server, which delays, records and alters what passes.

use crate::support::TestFarm;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

pub struct Link {
    address: String,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    /// All that clients have sent.
    sent: Mutex<Vec<u8>>,
    /// What to look for in the server's replies, and what to write over its start.
    replacement: Mutex<Option<[Vec<u8>; 2]>>,
    is_closed: AtomicBool,
}

/// Copies one direction of a connection, each piece after `delay`, until either side closes.
fn relay(mut from: TcpStream, mut to: TcpStream, delay: Duration, see: impl Fn(&mut [u8]) + Send + 'static) {
    to.set_nodelay(true).unwrap();
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(size @ 1..) = from.read(&mut buffer) {
            see(&mut buffer[..size]);
            let _ = sender.send((Instant::now() + delay, buffer[..size].to_vec()));
        }
    });
    thread::spawn(move || {
        for (due, bytes) in receiver {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            let _ = to.write_all(&bytes);
        }
        let _ = to.shutdown(Shutdown::Both);
    });
}

impl Link {
    pub fn to(farm: &TestFarm, round_trip: Duration) -> Self {
        let (listener, server) = (TcpListener::bind("127.0.0.1:0").unwrap(), farm.address());
        let link = Self { address: listener.local_addr().unwrap().to_string(), shared: Arc::default() };
        let shared = Arc::clone(&link.shared);
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !shared.is_closed.load(SeqCst)) {
                let Ok(server) = TcpStream::connect(&server) else { continue };
                let (recorder, editor) = (Arc::clone(&shared), Arc::clone(&shared));
                let record = move |bytes: &mut [u8]| recorder.sent.lock().unwrap().extend_from_slice(bytes);
                relay(client.try_clone().unwrap(), server.try_clone().unwrap(), round_trip / 2, record);
                relay(server, client, round_trip / 2, move |bytes| editor.edit(bytes));
            }
        });
        link
    }

    pub fn url(&self) -> String {
        format!("nats://{}", self.address)
    }

    /// What clients have sent since the last call.
    pub fn take_sent(&self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut *self.shared.sent.lock().unwrap())).into()
    }

    /// How often clients have sent this text since the last [`Link::take_sent`].
    pub fn count(&self, text: &str) -> usize {
        String::from_utf8_lossy(&self.shared.sent.lock().unwrap()).matches(text).count()
    }

    /// The next time that the server sends `old`, writes `new` over its start.
    pub fn replace_once(&self, old: &[u8], new: &[u8]) {
        *self.shared.replacement.lock().unwrap() = Some([old.into(), new.into()]);
    }

    pub fn has_replaced(&self) -> bool {
        self.shared.replacement.lock().unwrap().is_none()
    }
}

impl Shared {
    fn edit(&self, bytes: &mut [u8]) {
        let mut replacement = self.replacement.lock().unwrap();
        if let Some([old, new]) = &*replacement
            && let Some(at) = bytes.windows(old.len()).position(|it| it == old)
        {
            bytes[at..at + new.len()].copy_from_slice(new);
            *replacement = None;
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.shared.is_closed.store(true, SeqCst);
        // This wakes the thread that accepts connections.
        let _ = TcpStream::connect(&self.address);
    }
}
