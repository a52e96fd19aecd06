//! Times several jobs in turns, so that a busy machine slows them alike.

use std::hint::black_box;
use std::time::{Duration, Instant};

const ROUNDS: usize = 301;
const BATCH: Duration = Duration::from_micros(400);

/// Runs its work the given number of times.
pub type Job<'j> = Box<dyn FnMut(u64) + 'j>;

/// A job that fails the run if `work` ever returns false.
pub fn job<'j>(mut work: impl FnMut() -> bool + 'j) -> Job<'j> {
    Box::new(move |times| (0..times).for_each(|_| assert!(black_box(work()))))
}

/// Each job's median nanoseconds for one run of its work.
pub fn interleave(jobs: &mut [Job<'_>]) -> Vec<f64> {
    let time = |job: &mut Job<'_>, times: u64| {
        // The first run refills the caches that the job before has emptied.
        job(1);
        let start = Instant::now();
        job(times);
        start.elapsed().as_nanos() as f64 / times as f64
    };
    let quickest = |job: &mut Job<'_>| (0..5).map(|_| time(job, 4)).fold(f64::MAX, f64::min);
    let sizes: Vec<_> = jobs
        .iter_mut()
        .map(|job| (BATCH.as_nanos() as f64 / quickest(job)).ceil() as u64)
        .collect();
    let mut samples = vec![Vec::with_capacity(ROUNDS); jobs.len()];
    for _ in 0..ROUNDS {
        for ((job, size), samples) in jobs.iter_mut().zip(&sizes).zip(&mut samples) {
            samples.push(time(job, *size));
        }
    }
    samples.into_iter().map(median).collect()
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}
