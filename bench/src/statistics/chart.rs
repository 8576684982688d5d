//! The comparison as a bar chart, with one scale for all backlogs.

use crate::race::Run;

const CONTESTANTS: [(&str, &str); 3] =
    [("Weir", "#1766c2"), ("Flink", "#8c96a3"), ("Kafka Streams", "#bcc3cc")];
const WIDTH: usize = 720;
const TOP: usize = 56;
const ROW: usize = 24;
const GROUP: usize = 3 * ROW + 18;
const BARS_LEFT: f64 = 190.0;
const LONGEST_BAR: f64 = 390.0;

pub struct Group {
    pub name: &'static str,
    pub records: u64,
    /// In the order of [`CONTESTANTS`].
    pub runs: Vec<Run>,
}

impl Group {
    fn millions_a_second(&self, run: &Run) -> f64 {
        self.records as f64 / run.seconds / 1e6
    }
}

pub fn svg(groups: &[Group]) -> String {
    let rates = groups.iter().flat_map(|group| group.runs.iter().map(|run| group.millions_a_second(run)));
    let (fastest, height) = (rates.fold(0.0, f64::max), TOP + GROUP * groups.len());
    let title = "Million orders a second, and peak memory";
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="system-ui, sans-serif" font-size="13" fill="#1f2328">
<title>{title}</title>
<rect width="100%" height="100%" rx="8" fill="#fff"/>
<text x="20" y="32" font-size="15" font-weight="600">{title}</text>
"##
    );
    for (group, top) in groups.iter().zip((TOP..).step_by(GROUP)) {
        svg += &format!("<text x=\"20\" y=\"{}\" font-weight=\"600\">{}</text>\n", top + 14, group.name);
        for ((run, (name, colour)), y) in group.runs.iter().zip(CONTESTANTS).zip((top..).step_by(ROW)) {
            let (rate, baseline) = (group.millions_a_second(run), y + 14);
            let length = LONGEST_BAR * rate / fastest;
            let (before, after) = (BARS_LEFT - 8.0, BARS_LEFT + length + 8.0);
            let memory = match run.usage.peak_megabytes {
                megabytes @ ..1000.0 => format!("{megabytes:.0} MB"),
                megabytes => format!("{:.1} GB", megabytes / 1000.0),
            };
            svg += &format!(
                r##"<text x="{before}" y="{baseline}" text-anchor="end">{name}</text>
<rect x="{BARS_LEFT}" y="{y}" width="{length:.1}" height="19" rx="2" fill="{colour}"/>
<text x="{after:.1}" y="{baseline}"><tspan font-weight="600">{rate:.2}</tspan> <tspan fill="#59636e">in {memory}</tspan></text>
"##
            );
        }
    }
    svg + "</svg>\n"
}
