//! A TCP relay in front of the API server, which counts its replies as they are on the wire:
//! compressed, and with their headers and TLS framing.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{Site, User};

pub struct Meter(Arc<AtomicUsize>);

impl Meter {
    /// The bytes that the API server sends during `work`.
    pub fn bytes_of(&self, work: impl FnOnce()) -> usize {
        let before = self.0.load(Ordering::SeqCst);
        work();
        self.0.load(Ordering::SeqCst) - before
    }
}

impl Site {
    pub fn meter_cluster(&self) -> Meter {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        self.log_in(&format!("https://{}", listener.local_addr().unwrap()), User::Watchdog);
        let (port, received) = (self.cluster.port, Arc::new(AtomicUsize::new(0)));
        let meter = Meter(Arc::clone(&received));
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
                let back = (server.try_clone().unwrap(), client.try_clone().unwrap());
                let received = Arc::clone(&received);
                std::thread::spawn(move || relay(client, server, &AtomicUsize::new(0)));
                std::thread::spawn(move || relay(back.0, back.1, &received));
            }
        });
        meter
    }
}

fn relay(mut from: TcpStream, mut to: TcpStream, count: &AtomicUsize) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    to.set_nodelay(true)?;
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        count.fetch_add(length, Ordering::SeqCst);
        to.write_all(&buffer[..length])?;
    }
    to.shutdown(Shutdown::Both)
}
