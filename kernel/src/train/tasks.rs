//! This module runs training's tasks on several threads, and lets the caller interrupt them. The
//! threads end with the call.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use crate::error::{Failure, Result};

/// A poll is called often during long work, on the caller's thread. An error ends the work.
pub type Poll<'a> = &'a mut dyn FnMut() -> Result<()>;

/// Runs each task below `tasks` once, with a thread for each of `states`. Of several failures, the
/// one with the lowest index is given.
pub fn run_tasks<S: Send>(
    tasks: usize,
    states: &mut [S],
    poll: Poll,
    work: impl Fn(&mut S, usize) -> std::result::Result<(), Failure> + Sync,
) -> std::result::Result<(), Failure> {
    let (next, failures) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    let run = |state: &mut S, poll: Poll| {
        while let task = next.fetch_add(1, Relaxed)
            && task < tasks
        {
            if let Err(failure) = work(state, task).and_then(|()| poll().map_err(|e| (0, e))) {
                next.store(tasks, Relaxed);
                failures.lock().expect("no holder panics").push(failure);
            }
        }
    };
    thread::scope(|scope| {
        let mut states = states.iter_mut().take(tasks);
        let own = states.next();
        for state in states {
            // If the system gives no more threads, the others do the work.
            _ = thread::Builder::new().spawn_scoped(scope, || run(state, &mut || Ok(())));
        }
        own.into_iter().for_each(|state| run(state, poll));
    });
    let failures = failures.into_inner().expect("no holder panics");
    failures.into_iter().min_by_key(|failure| failure.0).map_or(Ok(()), Err)
}
