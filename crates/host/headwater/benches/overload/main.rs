//! Measures real agents with more work than CPU: `cargo bench -p headwater --bench overload [-- PART…]`.
//!
//! The parts are `shedding`, `policies`, `trains`, `sharing` and `windows`, and together they take about five minutes.
//! Tables go to standard output, and plots to `docs/plots/`.

mod agent;
#[path = "../plot/mod.rs"]
mod plot;
mod policies;
mod sharing;
mod shedding;
mod traffic;
mod trains;
mod windows;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
type Part = fn() -> Result;

/// The most trials that run at once.
const SIDE_BY_SIDE: usize = 7;

fn main() -> Result {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let parts: [(&str, Part); 5] = [
        ("shedding", shedding::run),
        ("policies", policies::run),
        ("trains", trains::run),
        ("sharing", sharing::run),
        ("windows", windows::run),
    ];
    for (name, part) in parts {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            println!("\n## {name}\n");
            part()?;
        }
    }
    Ok(())
}

/// Runs trials side by side. Each agent keeps to a small budget, so they hardly disturb each other.
fn side_by_side<T: Sync, R: Send>(trials: &[T], run: impl Fn(&T) -> Result<R> + Sync) -> Result<Vec<R>> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = trials.iter().map(|trial| scope.spawn(|| run(trial))).collect();
        threads.into_iter().map(|thread| thread.join().map_err(|_| "a trial panicked")?).collect()
    })
}

/// The 99th percentile, by nearest rank.
fn p99(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get((values.len() * 99).div_ceil(100).saturating_sub(1)).copied().unwrap_or(f64::NAN)
}
