//! A relay in front of MongoDB that changes the time in its replies. The watchdog keeps MongoDB's
//! time, so this lets a week pass, or makes the host's clock seem wrong.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use crate::Site;

const FIELD: &[u8] = b"\x09localTime\0";

pub struct TimeShift(Arc<AtomicI64>);

impl TimeShift {
    /// Puts MongoDB's clock so many minutes ahead of the host's.
    pub fn set(&self, minutes: i64) {
        self.0.store(minutes * 60_000, Ordering::SeqCst);
    }
}

impl Site {
    pub fn shift_time(&self) -> TimeShift {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("mongodb://{}/?directConnection=true", listener.local_addr().unwrap());
        self.set("mongo.url", url);
        let (port, shift) = (self.mongo.port, Arc::new(AtomicI64::new(0)));
        let handle = TimeShift(Arc::clone(&shift));
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
                let back = (server.try_clone().unwrap(), client.try_clone().unwrap());
                for (from, to) in [(client, server), back] {
                    let shift = Arc::clone(&shift);
                    std::thread::spawn(move || relay(from, to, &shift));
                }
            }
        });
        handle
    }
}

fn relay(mut from: TcpStream, mut to: TcpStream, shift: &AtomicI64) -> std::io::Result<()> {
    loop {
        let mut length = [0; 4];
        from.read_exact(&mut length)?;
        let mut message = vec![0; u32::from_le_bytes(length) as usize - 4];
        from.read_exact(&mut message)?;
        if let Some(at) = message.windows(FIELD.len()).position(|bytes| bytes == FIELD) {
            let millis = message[at + FIELD.len()..].first_chunk_mut().unwrap();
            *millis = (i64::from_le_bytes(*millis) + shift.load(Ordering::SeqCst)).to_le_bytes();
        }
        to.write_all(&[&length[..], &message].concat())?;
    }
}
