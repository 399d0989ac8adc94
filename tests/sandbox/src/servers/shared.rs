//! A server that tests share. A scan reads all that earlier tests have left on a server, so after
//! some tests a new server replaces it. The old one stops when its last test ends.

use std::sync::{Arc, Mutex, Weak};
use std::thread::{self, ThreadId};

pub struct Shared<T> {
    start: fn() -> Arc<T>,
    tests_per_server: usize,
    state: Mutex<State<T>>,
}

struct State<T> {
    current: Option<Arc<T>>,
    /// The server that each thread was given. The test harness runs each test on a new thread.
    given: Vec<(ThreadId, Weak<T>)>,
}

impl<T> Shared<T> {
    pub const fn new(tests_per_server: usize, start: fn() -> Arc<T>) -> Self {
        let state = Mutex::new(State { current: None, given: Vec::new() });
        Self { start, tests_per_server, state }
    }

    /// A thread gets the same server for as long as that server is in use.
    pub fn get(&self) -> Arc<T> {
        let thread = thread::current().id();
        let mut state = self.state.lock().unwrap();
        let earlier = state.given.iter().rfind(|(given_to, _)| *given_to == thread);
        if let Some(server) = earlier.and_then(|(_, server)| server.upgrade()) {
            return server;
        }
        if state.given.len().is_multiple_of(self.tests_per_server) {
            state.current = None;
        }
        let server = Arc::clone(state.current.get_or_insert_with(self.start));
        state.given.push((thread, Arc::downgrade(&server)));
        server
    }
}
