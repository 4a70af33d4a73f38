//! The memory and the processor time of an agent's processes, in words and as a column of the list.

use muxhive_protocol::Agent;

/// The width of the list's column for memory and processor time.
pub(crate) const COLUMN_WIDTH: usize = " 1.2G 100%".len();

/// Describes an agent's memory and processor time, if they have been measured.
pub fn resources(agent: &Agent) -> Option<String> {
    let cpu = agent.cpu_percent.map(|percent| format!(", {percent}% CPU")).unwrap_or_default();
    Some(format!("{}B{cpu}", memory(agent.memory_mb?)))
}

/// Returns an agent's memory and processor time for its row. The column is blank if they have not been measured.
pub(crate) fn column(agent: &Agent) -> String {
    let memory = agent.memory_mb.map(memory).unwrap_or_default();
    let cpu = agent.cpu_percent.map(|percent| format!("{}%", percent.min(999))).unwrap_or_default();
    format!(" {memory:>4} {cpu:>4}")
}

/// Writes megabytes in at most four characters, for anything under a terabyte.
fn memory(megabytes: u32) -> String {
    match megabytes {
        ..1000 => format!("{megabytes}M"),
        1000..9950 => format!("{:.1}G", f64::from(megabytes) / 1000.0),
        _ => format!("{:.0}G", f64::from(megabytes) / 1000.0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_column_keeps_its_width_at_every_size() {
        for (megabytes, shown) in [(0, "0M"), (999, "999M"), (1000, "1.0G"), (9949, "9.9G"), (9950, "10G")] {
            let agent = Agent { memory_mb: Some(megabytes), cpu_percent: Some(1200), ..Agent::default() };
            assert_eq!(column(&agent), format!(" {shown:>4} 999%"));
            assert_eq!(column(&agent).len(), COLUMN_WIDTH);
        }
        assert_eq!((resources(&Agent::default()), column(&Agent::default()).trim()), (None, ""));
    }
}
