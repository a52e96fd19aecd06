//! What the speed and growth benchmarks share.

pub mod engines;
pub mod scenario;
pub mod timing;
