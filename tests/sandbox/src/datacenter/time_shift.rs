//! A relay in front of MongoDB that changes the time in its replies. The watchdog keeps MongoDB's
//! time, so this lets a week pass, or makes the host's clock seem wrong.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use mongodb::bson::doc;

use crate::{Site, wait};

const FIELD: &[u8] = b"\x09localTime\0";

pub struct TimeShift {
    site: Site,
    /// In milliseconds. No message is relayed while this is locked.
    shift: Arc<Mutex<i64>>,
}

impl TimeShift {
    /// Puts MongoDB's clock so many minutes ahead of the host's. The heartbeats move by the same
    /// step, as if a daemon had watched all along.
    pub fn set(&self, minutes: i64) {
        let mut shift = self.shift.lock().unwrap();
        let step = minutes * 60_000 - *shift;
        let heartbeats = doc! { "_id": { "$regex": "^heartbeat/" } };
        let moved = vec![doc! { "$set": { "read_at": { "$add": ["$read_at", step] } } }];
        wait(self.site.collection("oc_watchdog_retention").update_many(heartbeats, moved)).unwrap();
        *shift += step;
    }

    /// Moves only the clock, so that the next scan finds a gap in watching.
    pub fn skip_to(&self, minutes: i64) {
        *self.shift.lock().unwrap() = minutes * 60_000;
    }
}

impl Site {
    pub fn shift_time(&self) -> TimeShift {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("mongodb://{}/?directConnection=true", listener.local_addr().unwrap());
        self.set("mongo.url", url);
        let (port, shift) = (self.mongo.port, Arc::new(Mutex::new(0)));
        let handle = TimeShift { site: self.clone(), shift: Arc::clone(&shift) };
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

fn relay(mut from: TcpStream, mut to: TcpStream, shift: &Mutex<i64>) -> std::io::Result<()> {
    loop {
        let mut length = [0; 4];
        from.read_exact(&mut length)?;
        let mut message = vec![0; u32::from_le_bytes(length) as usize - 4];
        from.read_exact(&mut message)?;
        let shift = *shift.lock().unwrap();
        // The reply that has the time is short, and searching long ones would slow the relay.
        if let Some(at) = message.windows(FIELD.len()).take(4096).position(|bytes| bytes == FIELD) {
            let millis = message[at + FIELD.len()..].first_chunk_mut().unwrap();
            *millis = (i64::from_le_bytes(*millis) + shift).to_le_bytes();
        }
        to.write_all(&[&length[..], &message].concat())?;
    }
}
