//! Checks on names that users type.

/// The known word that a few typos would turn into this one.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_ascii_lowercase();
    let slips = |candidate: &str| {
        let allowed = (candidate.len() / 5).clamp(1, 4);
        // The lengths are compared first, because the distance costs their product.
        (candidate.len().abs_diff(word.len()) <= allowed)
            .then(|| strsim::osa_distance(&word, &candidate.to_ascii_lowercase()))
            .filter(|distance| *distance <= allowed)
    };
    known
        .into_iter()
        .filter_map(|candidate| Some((slips(candidate)?, candidate)))
        .min()
        .map(|(_, word)| word)
}

pub fn is_namespace_name(name: &str) -> bool {
    !name.is_empty()
        && name
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}
