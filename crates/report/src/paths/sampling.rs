//! What a reader must know of sampled paths.

use crate::text::style::number;
use profile::paths::{Module, Path, Paths, Sampling};

/// How the profile was sampled, and what follows from that.
pub fn remarks(paths: &Paths) -> Vec<String> {
    let mut remarks = Vec::new();
    for sampling in paths.modules.iter().flat_map(|module| &module.sampling) {
        let remark = match *sampling {
            Sampling::Counted { period, burst } => {
                format!("Sampled: {} of every {} paths of each thread.", number(burst as f64), number(period as f64))
            }
            Sampling::Timed { bursts, common_margin: Some(margin) } => format!(
                "Sampled in {} timed bursts. Code runs slower in a burst, and the correction for that may put all \
                 runs off together by {:.0}%. The margins include that. Shares are off only as far as \
                 some code is slowed more than other code.",
                number(bursts as f64),
                100.0 * margin
            ),
            Sampling::Timed { bursts, common_margin: None } => format!(
                "Sampled in {} timed bursts. Code runs slower in a burst, so runs read low, commonly by 5% to 40%. \
                 The margins leave that out: rely on shares, or use --period.",
                number(bursts as f64)
            ),
        };
        if !remarks.contains(&remark) {
            remarks.push(remark);
        }
    }
    if paths.is_sampled() {
        remarks.push("Runs are estimates, with 95% margins. A path that was not seen may still have run.".into());
    }
    remarks
}

/// The path's margin as a share of its count, or nothing if that is exact.
pub fn margin(module: &Module, path: &Path) -> String {
    match module.margin(path) {
        0.0 => String::new(),
        margin => format!("±{:.0}%", (100.0 * margin / path.count.max(1) as f64).ceil()),
    }
}
