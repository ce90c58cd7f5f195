//! Work on all cores, with results in order and only a few of them in memory.

use std::{
    collections::VecDeque,
    sync::mpsc::{self, Receiver, SyncSender},
    thread,
};

use parking_lot::Mutex;

use crate::cli::CommandError;

/// Items in one hand-over, so that threads seldom wait for each other.
const BATCH: usize = 16;

type Job<T, R> = (Vec<T>, SyncSender<Vec<R>>);

pub fn in_order<T: Send, R: Send>(
    mut items: impl Iterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
    mut take: impl FnMut(R) -> Result<(), CommandError>,
) -> Result<(), CommandError> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let (jobs, queue) = mpsc::channel::<Job<T, R>>();
    let queue = Mutex::new(queue);
    let worker = || {
        let next = || queue.lock().recv();
        while let Ok((batch, results)) = next() {
            // The receiver is gone only if printing failed.
            let _ = results.send(batch.into_iter().map(&work).collect());
        }
    };
    thread::scope(move |scope| {
        let (mut waiting, mut workers) = (VecDeque::<Receiver<Vec<R>>>::new(), 0);
        loop {
            let batch: Vec<_> = items.by_ref().take(BATCH).collect();
            let is_last = batch.len() < BATCH;
            if workers < cores {
                workers += 1;
                scope.spawn(worker);
            }
            let (sender, results) = mpsc::sync_channel(1);
            let _ = jobs.send((batch, sender));
            waiting.push_back(results);
            let due = if is_last { waiting.len() } else { waiting.len().saturating_sub(2 * cores) };
            for results in waiting.drain(..due) {
                results.recv().map_err(|_| "a worker thread failed")?.into_iter().try_for_each(&mut take)?;
            }
            if is_last {
                return Ok(());
            }
        }
    })
}
