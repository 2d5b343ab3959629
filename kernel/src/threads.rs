//! This module runs a plain loop on all cores. The results keep their order, and the threads end
//! with the call.

use std::num::NonZero;
use std::thread;

/// Gives the number of threads that this process can run at once.
pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

/// Runs `work` on each index below `count`. Each thread takes one range of indexes, and has a
/// `state` of its own. A range whose thread cannot be started runs on the caller's.
pub fn map_in_parallel<S, T: Send>(
    count: usize,
    state: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, usize) -> T + Sync,
) -> Vec<T> {
    let share = count.div_ceil(cores()).max(4096);
    let run = |start: usize| {
        let mut state = state();
        (start..count.min(start + share)).map(|index| work(&mut state, index)).collect::<Vec<_>>()
    };
    thread::scope(|scope| {
        let spawn = |start| {
            thread::Builder::new().spawn_scoped(scope, move || run(start)).map_err(|_| start)
        };
        let others: Vec<_> = (share..count).step_by(share).map(spawn).collect();
        let mut all = run(0);
        for other in others {
            all.extend(
                other.map_or_else(run, |thread| thread.join().expect("work does not panic")),
            );
        }
        all
    })
}
