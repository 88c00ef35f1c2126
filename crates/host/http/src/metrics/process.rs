//! The figures that dashboards expect of any process, under their usual names.

use headwater_runtime::cpu_time;

use super::exposition::{Family, labels};

pub(super) fn families() -> impl Iterator<Item = Family> {
    let only = |value: f64| vec![(String::new(), value)];
    let version = vec![(labels([("version", env!("CARGO_PKG_VERSION"))]), 1.0)];
    let build = Family::gauge("headwater_build_info", "The agent's version.", version);
    let cpu = cpu_time().as_secs_f64();
    let cpu = Family { is_counter: true, ..Family::gauge("process_cpu_seconds_total", "CPU time spent.", only(cpu)) };
    let memory =
        resident_bytes().map(|bytes| Family::gauge("process_resident_memory_bytes", "Resident size.", only(bytes)));
    [build, cpu].into_iter().chain(memory)
}

fn resident_bytes() -> Option<f64> {
    let pages: f64 = std::fs::read_to_string("/proc/self/statm").ok()?.split(' ').nth(1)?.parse().ok()?;
    Some(pages * rustix::param::page_size() as f64)
}
