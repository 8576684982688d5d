//! What a process has used so far. Only Linux tells; elsewhere each figure is NaN.

use std::fs;

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub cpu_seconds: f64,
    pub megabytes: f64,
    pub peak_megabytes: f64,
}

impl Usage {
    pub fn of(process: u32) -> Self {
        let read = |file: &str| fs::read_to_string(format!("/proc/{process}/{file}")).unwrap_or_default();
        let (status, stat) = (read("status"), read("stat"));
        let megabytes = |name: &str| {
            let kibibytes =
                status.split(name).nth(1).and_then(|rest| rest.split_whitespace().next()?.parse().ok());
            kibibytes.unwrap_or(f64::NAN) * 1024.0 / 1e6
        };
        // After the name come eleven other fields, and then the user's and the system's time in hundredths.
        let fields: Vec<_> = stat.rsplit(") ").next().unwrap_or_default().split(' ').collect();
        let seconds =
            |index: usize| fields.get(index).and_then(|ticks| ticks.parse().ok()).unwrap_or(f64::NAN) / 100.0;
        Self {
            cpu_seconds: seconds(11) + seconds(12),
            megabytes: megabytes("VmRSS:"),
            peak_megabytes: megabytes("VmHWM:"),
        }
    }
}
