//! Ratios of times, their geometric mean, and ranking.

/// How many times as long `time` is as `other`. Equal times give 1, even if both are zero.
pub fn ratio(time: f64, other: f64) -> f64 {
    if time == other { 1.0 } else { time / other }
}

pub(crate) fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}

/// A stable sort by rising index.
pub fn in_order<T>(items: Vec<T>, index: impl Fn(&T) -> usize) -> Vec<T> {
    largest_first(items, |item| -(index(item) as f64))
}

/// A stable sort by falling `size`.
pub fn largest_first<T>(items: Vec<T>, size: impl Fn(&T) -> f64) -> Vec<T> {
    // Indices are sorted in place of items, so that the sort is compiled only once.
    fn ranking(sizes: Vec<f64>) -> Vec<usize> {
        let mut indices = Vec::from_iter(0..sizes.len());
        // Adding zero turns −0 into 0, which `total_cmp` would tell apart.
        indices.sort_by(|&a, &b| (sizes[b] + 0.0).total_cmp(&(sizes[a] + 0.0)));
        indices
    }
    let ranking = ranking(items.iter().map(size).collect()).into_iter();
    let mut items = Vec::from_iter(items.into_iter().map(Some));
    ranking.filter_map(|index| items[index].take()).collect()
}
