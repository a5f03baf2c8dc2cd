//! What the API server answers at `/version`.

use super::{is_unset, or_default, wire};
use crate::cluster::Version;

wire! {
    pub struct ServerVersion {
        /// Such as `v1.34.3-eks-4096722`.
        pub git_version: String,
        /// Set from 1.33. A server that emulates an older version has that version's defaults.
        emulation_minor: String,
    }
}

impl ServerVersion {
    /// None for a development build, which calls itself `v0.0.0`.
    pub fn get(&self) -> Option<Version> {
        let leading_number = |text: &str| text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
        let built = leading_number(self.git_version.trim_start_matches('v').strip_prefix("1.")?)?;
        Some(Version(leading_number(&self.emulation_minor).unwrap_or(built)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn reads_the_versions_of_distributions() {
        for (git_version, emulated, minor) in [
            ("v1.29.4", "", Some(29)),
            ("v1.33.5-eks-4096722", "33+", Some(33)),
            ("v1.36.1+k3s1", "35", Some(35)),
            ("1.37", "", Some(37)),
            ("v0.0.0-master", "", None),
        ] {
            let answer = json!({"gitVersion": git_version, "emulationMinor": emulated});
            let version: ServerVersion = serde_json::from_value(answer).unwrap();
            assert_eq!(version.get(), minor.map(Version), "{git_version}");
        }
    }
}
